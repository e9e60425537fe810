"""The trainer that `train`, `augment` and the paper reruns use for every stage."""

import math
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import keras
import tensorflow as tf

from keras_textgan.callbacks import Checkpoint, NaNGuard, TensorBoardScalars, Throughput
from keras_textgan.callbacks.schedule import DEFAULT_MAX_INTERVALS, StageSchedule
from keras_textgan.distribute import is_chief
from keras_textgan.models.text_model import TextModel
from keras_textgan.text.examples import Examples
from keras_textgan.training import run_directory

# `StageSchedule` ends each epoch, so the dataset and the epochs are effectively unbounded.
_UNBOUNDED_STEPS = 2**40
# Validation computes the full softmax, whose memory grows with the tokens per batch.
_MAX_VALIDATION_TOKENS = 16_384


class StageResult(NamedTuple):
    """The result of `Trainer.fit_stage`, including the work done before an interruption.

    Attributes:
        steps: int. Number of completed steps.
        seconds: float. Training time.
        history: list with one dict per validation interval: its logs, and under `"step"` the
            number of steps that the stage had completed.
    """

    steps: int
    seconds: float
    history: run_directory.History


@dataclass
class Trainer:
    """Fits the stages of a model, with validation, checkpoints and logs.

    Args:
        train: `Examples`. The training data.
        validation: optional `Examples`, evaluated after each validation interval.
        directory: optional `Path`. Receives `checkpoints/<name>.npz` for each stage, from which
            a repeated call resumes exactly. If `None`, no file is written.
        write_logs: bool. Whether to write TensorBoard summaries and `history.json` to
            `logs/<name>` in `directory`.
        verbose: bool. Whether to show progress bars.
    """

    train: Examples
    validation: Examples | None = None
    directory: Path | None = None
    write_logs: bool = True
    verbose: bool = True

    def get_best_weights_path(self, name: str) -> Path:
        """Returns the path for the `BestWeights` callback of the stage `name`."""
        if self.directory is None:
            raise ValueError("Saving the best weights requires a `directory`. Received: None")
        return self.directory / run_directory.CHECKPOINT_DIRECTORY / f"{name}.best.npz"

    def fit_stage(
        self,
        name: str,
        stage: TextModel,
        steps: int,
        *,
        seconds: float | None = None,
        decays: bool = True,
        callbacks: Sequence[keras.callbacks.Callback] = (),
        stateful_callbacks: Mapping[str, keras.callbacks.Callback] | None = None,
        max_intervals: int = DEFAULT_MAX_INTERVALS,
    ) -> StageResult:
        """Trains the remaining steps of a stage. A finished stage is only restored.

        Args:
            name: string. Names the stage's files and progress bar.
            stage: A compiled model. Its optimizers are not replaced.
            steps: int. Step limit.
            seconds: optional float. Time limit.
            decays: bool. Whether to apply learning rate warmup and decay. Pass `False` for an
                optimizer that has a `LearningRateSchedule`.
            callbacks: Additional callbacks, for which a validation interval is an epoch. The
                values that they add to the logs go to the history and to TensorBoard.
            stateful_callbacks: dict of those `callbacks` whose `state` is checkpointed, by name.
            max_intervals: int. Maximum number of validation intervals.

        Returns:
            A `StageResult`.
        """
        if stage.max_steps_per_execution > 1:
            steps_per_execution = math.gcd(steps, stage.max_steps_per_execution)
            jit_compile = stage.get_compile_config()["jit_compile"]
            stage.compile(
                stage.optimizers, jit_compile=jit_compile, steps_per_execution=steps_per_execution
            )
        schedule = StageSchedule(name, stage, steps, seconds, decays, max_intervals, self.verbose)
        log_directory = self.directory if self.write_logs and is_chief(stage) else None
        history = _HistoryRecorder(schedule, log_directory)
        all_callbacks = [NaNGuard(), schedule, Throughput(), *callbacks, history]
        if log_directory:
            log_path = run_directory.get_log_directory(log_directory, name)
            all_callbacks.append(TensorBoardScalars(log_path))
        if self.directory:
            checkpoint = Checkpoint(
                self.directory / run_directory.CHECKPOINT_DIRECTORY / f"{name}.npz",
                companions={"schedule": schedule, "history": history, **(stateful_callbacks or {})},
            )
            checkpoint.restore(stage)
            all_callbacks.append(checkpoint)
        # Also built for a finished stage, because it adds the texts to the model's copy filter.
        validation_dataset = self._build_validation_dataset(stage)
        with closing(schedule):
            if not schedule.is_finished:
                stage.fit(
                    stage.dataset(self.train, steps=_UNBOUNDED_STEPS),
                    validation_data=validation_dataset,
                    steps_per_epoch=_UNBOUNDED_STEPS,
                    initial_epoch=schedule.completed_intervals,
                    epochs=schedule.interval_count,
                    callbacks=all_callbacks,
                    shuffle=False,
                    verbose=0,
                )
        records = history.state["records"]
        return StageResult(schedule.completed_steps, schedule.elapsed_seconds, records)

    def _build_validation_dataset(self, stage: TextModel) -> tf.data.Dataset | None:
        if self.validation is None:
            return None
        batch_size = min(stage.batch_size, max(1, _MAX_VALIDATION_TOKENS // stage.max_length))
        return stage.dataset(self.validation, batch_size)


class _HistoryRecorder(keras.callbacks.Callback):
    """Records the logs of each interval, and writes them to the run `directory` if given."""

    def __init__(self, schedule: StageSchedule, directory: Path | None) -> None:
        super().__init__()
        self.schedule = schedule
        self.directory = directory
        self.state: dict[str, run_directory.History] = {"records": []}

    def on_epoch_end(self, epoch: int, logs: dict) -> None:
        metrics = {name: float(value) for name, value in logs.items()}
        self.state["records"].append({"step": self.schedule.completed_steps} | metrics)
        if self.directory:
            run_directory.write_history(self.directory, self.schedule.name, self.state["records"])
