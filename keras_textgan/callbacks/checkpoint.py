"""Resumable checkpoints and their file format."""

import json
import signal
import threading
import time
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import FrameType
from typing import Any

import keras
import numpy as np

from keras_textgan.distribute import is_chief
from keras_textgan.errors import InputError, TrainingError
from keras_textgan.storage import FORMAT_VERSION, check_format_version, write_atomically

# The name of the JSON entry in stored `.npz` files.
_METADATA_KEY = "facts"


class Checkpoint(keras.callbacks.Callback):
    """Saves the training state, so that a repeated `fit` call resumes exactly.

    The state consists of the weights, all optimizers and the step count, which determines the
    data position and all random numbers. A resumed `fit` therefore ends with the same weights as
    an uninterrupted one. SIGINT (Ctrl-C) and SIGTERM take effect after the current step is
    saved; a second signal takes effect immediately.

    List this callback last, and pass `initial_epoch=checkpoint.epoch` to `fit` to continue the
    epoch numbering.

    Args:
        path: string or `Path`. The `.npz` file. Use one file per stage.
        seconds: float. Interval between saves, in seconds.
        companions: dict from names to objects whose `state` attribute, a dict of JSON values,
            is saved and restored with the model.

    Example:
        >>> Checkpoint("checkpoints/language_model.npz", seconds=60).epoch
        0
    """

    def __init__(
        self, path: str | Path, seconds: float = 30.0, companions: Mapping[str, Any] | None = None
    ) -> None:
        super().__init__()
        self.path = Path(path)
        self.seconds = seconds
        self.companions = companions or {}
        self._origin_step = 0
        self._is_restored = False
        self._was_finished = False
        self._save_at_epoch_end = False
        self._last_save_time = time.monotonic()
        self._signals = _DeferredSignals()

    @property
    def epoch(self) -> int:
        """The number of completed epochs in the file, or 0 if it does not exist."""
        return read_snapshot(self.path)["epoch"] if self.path.exists() else 0

    def restore(self, model: keras.Model) -> None:
        """Loads the file into `model`, if the file exists. `fit` calls this automatically."""
        self.set_model(model)
        self._origin_step = self._get_step()
        if self.path.exists():
            metadata = read_snapshot(self.path, self._get_variables())
            self._origin_step = metadata["origin"]
            for name in self.companions.keys() & metadata["companions"].keys():
                self.companions[name].state = metadata["companions"][name]
        self._is_restored = True

    @contextmanager
    def resume(self, model: keras.Model) -> Iterator[int]:
        """Restores `model` and defers signals. The model's `fit` runs inside this context.

        Yields:
            The step at which the first, interrupted `fit` call started.
        """
        if not self._is_restored:
            self.restore(model)
        with self._signals.defer():
            yield self._origin_step

    def on_train_begin(self, logs: dict | None = None) -> None:
        self._was_finished = self._is_finished()

    def on_train_batch_end(self, batch: int, logs: dict | None = None) -> None:
        if self._is_finished():
            self.model.stop_training = True
        if self.model.stop_training:
            # A resumed run would skip this epoch's validation, so the save has to follow it.
            self._save_at_epoch_end = not self._was_finished
        elif self._signals.pending or time.monotonic() - self._last_save_time >= self.seconds:
            self._save()

    def on_epoch_end(self, epoch: int, logs: dict | None = None) -> None:
        if self._save_at_epoch_end:
            self._save_at_epoch_end = False
            self._save()

    def on_train_end(self, logs: dict | None = None) -> None:
        if self._was_finished:
            # Keras cannot be stopped before its first step, so that step is reverted.
            self.restore(self.model)
        self._save()

    def _save(self) -> None:
        steps_per_epoch = self.params["steps"]
        completed_steps = self._get_step() - self._origin_step
        metadata = {
            "origin": self._origin_step,
            "epoch": completed_steps // steps_per_epoch if steps_per_epoch else 0,
            "companions": {name: companion.state for name, companion in self.companions.items()},
        }
        if is_chief(self.model):
            write_snapshot(self.path, self._get_variables(), metadata)
        self._last_save_time = time.monotonic()
        self._signals.deliver()

    def _is_finished(self) -> bool:
        if not self.params["steps"]:
            return False
        return self._get_step() - self._origin_step >= self.params["epochs"] * self.params["steps"]

    def _get_step(self) -> int:
        return int(self.model.step.numpy())

    def _get_variables(self) -> list[keras.Variable]:
        optimizers = self.model.optimizers.values()
        return [
            *self.model.weights,
            *(variable for optimizer in optimizers for variable in optimizer.variables),
        ]


class _DeferredSignals:
    """Postpones SIGINT and SIGTERM until `deliver` passes them to their original handlers."""

    def __init__(self) -> None:
        self.pending: int | None = None
        self._original_handlers: dict[int, Any] = {}

    @contextmanager
    def defer(self) -> Iterator[None]:
        self.pending = None
        # Only the main thread can install handlers.
        if threading.current_thread() is threading.main_thread():
            for signal_number in (signal.SIGINT, signal.SIGTERM):
                self._original_handlers[signal_number] = signal.signal(
                    signal_number, self._handle_signal
                )
        try:
            yield
        finally:
            self._restore_handlers()
        self.deliver()

    def deliver(self) -> None:
        if self.pending is not None:
            signal_number, self.pending = self.pending, None
            self._restore_handlers()
            signal.raise_signal(signal_number)

    def _handle_signal(self, signal_number: int, frame: FrameType | None) -> None:
        is_repeated = self.pending is not None
        self.pending = signal_number
        if is_repeated:
            self.deliver()

    def _restore_handlers(self) -> None:
        while self._original_handlers:
            signal.signal(*self._original_handlers.popitem())


def write_snapshot(
    path: Path, variables: Sequence[keras.Variable], metadata: dict[str, Any]
) -> None:
    """Atomically writes `variables` and JSON `metadata` to an `.npz` file without pickles."""
    values = [variable.numpy() for variable in variables]
    if not all(np.isfinite(value).all() for value in values):
        raise TrainingError("Training stopped: some weights are NaN or infinite.")
    entries: dict[str, Any] = {
        _METADATA_KEY: json.dumps(metadata | {"format_version": FORMAT_VERSION})
    }
    with write_atomically(path) as temporary_path, temporary_path.open("wb") as file:
        np.savez(file, *values, **entries)


def read_snapshot(path: Path, variables: Sequence[keras.Variable] | None = None) -> dict[str, Any]:
    """Returns the metadata of a snapshot, and assigns its values to `variables` if given.

    No variable is assigned unless all shapes match.
    """
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
            metadata = json.loads(str(archive[_METADATA_KEY]))
            value_count = 0 if variables is None else len(archive.files) - 1
            values = [archive[f"arr_{index}"] for index in range(value_count)]
    except zipfile.BadZipFile, EOFError, KeyError, ValueError:
        raise InputError(
            f"The checkpoint {path} is truncated or corrupt. "
            "Delete the checkpoints to restart training."
        ) from None
    check_format_version(metadata.pop("format_version", None), str(path))
    variables = variables or ()
    if [value.shape for value in values] != [tuple(variable.shape) for variable in variables]:
        raise InputError(f"The checkpoint {path} was written by another model or optimizer.")
    for variable, value in zip(variables, values, strict=True):
        variable.assign(value)
    return metadata
