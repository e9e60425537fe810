"""Resolution of a run's settings from a preset, the user's values and stored runs."""

import hashlib
import logging
import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from keras_textgan.errors import InputError
from keras_textgan.registry import MODEL_TYPES
from keras_textgan.storage import find_model_file
from keras_textgan.training import run_directory

if TYPE_CHECKING:
    from keras_textgan.models.config import ModelConfig

_DEFAULT_MODEL = "latextgan"
_DEFAULT_PRESET = "base"

logger = logging.getLogger(__name__)


class SourceRun:
    """The finished run or trained preset that a fine-tuning run starts from.

    Attributes:
        model_file: `Path`. Its `.keras` file.
        settings: dict. Its settings before resolution, so that the new data determines an
            automatic `max_length`.
    """

    def __init__(self, name: str | Path) -> None:
        self.model_file = find_model_file(name)
        if not self.model_file.with_name(run_directory.SETTINGS_FILE).exists():
            raise InputError(
                f"`start_from` (--from) must be a run directory with a "
                f"{run_directory.SETTINGS_FILE}. Received: {name}"
            )
        self.settings = run_directory.read_requested_settings(self.model_file.parent)

    def compute_fingerprint(self) -> str:
        with self.model_file.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()


@dataclass(frozen=True)
class RunOptions:
    """The arguments of `workflows.train` that identify a run, besides its config and data.

    `start_from` is the fingerprint of the source run's model.
    """

    model: str
    preset: str
    seed: int
    minutes: float | None
    steps: int | None
    start_from: str | None


def resolve_options(
    model: str | None,
    preset: str | None,
    seed: int,
    minutes: float | None,
    steps: int | None,
    source_run: SourceRun | None,
) -> RunOptions:
    """Validates the options and fills in their defaults, without importing TensorFlow."""
    if source_run:
        source_preset = source_run.settings["preset"]
        if preset not in (None, source_preset):
            raise InputError(
                f"Fine-tuning keeps the trained model's preset, {source_preset}. "
                f"Received: preset={preset!r}"
            )
        model, preset = model or source_run.settings["model"], source_preset
    model = model or _DEFAULT_MODEL
    if model not in MODEL_TYPES:
        raise InputError(
            f"`model` must be one of {', '.join(MODEL_TYPES)}. Received: model={model!r}"
        )
    check_positive(minutes=minutes, steps=steps)
    fingerprint = source_run.compute_fingerprint() if source_run else None
    return RunOptions(model, preset or _DEFAULT_PRESET, seed, minutes, steps, fingerprint)


def check_positive(**values: float | None) -> None:
    for name, value in values.items():
        if value is not None and not 0 < value < math.inf:
            raise InputError(f"`{name}` must be positive and finite. Received: {name}={value}")


def resolve_run_config(
    directory: Path, options: RunOptions, settings: Mapping[str, Any], source_run: SourceRun | None
) -> tuple[ModelConfig, dict[str, Any]]:
    """Returns the model's config, and the values that a run in `directory` must have stored.

    A format 1 run keeps its stored config, because the presets have changed since. Only the
    options and the user's `settings` are compared with it.
    """
    from keras_textgan.models import config as configs

    model_class = MODEL_TYPES[options.model].load_class()
    if is_format_1(directory):
        stored = run_directory.read_settings(directory)
        if stored.get("model") == options.model:
            logger.warning(f"Using the settings stored in {directory}, with `privacy=False`.")
            return configs.restore_config(model_class, stored), asdict(options) | {**settings}
    base = None
    if source_run:
        source_class = MODEL_TYPES[source_run.settings["model"]].load_class()
        base = configs.build_fine_tuning_config(
            model_class, options.preset, source_class, source_run.settings
        )
    config = configs.resolve_config(model_class, options.preset, settings, base)
    return config, asdict(options) | config.to_dict()


def is_format_1(directory: Path) -> bool:
    """Returns whether `directory` contains a run that was started in format version 1."""
    if not run_directory.has_started(directory):
        return False
    return run_directory.read_settings(directory)["format_version"] == 1
