"""Atomic file writes, the format version check, and model path resolution."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from keras_textgan.errors import InputError

FORMAT_VERSION = 2
MODEL_FILE = "model.keras"
ORIGIN_FILE = "origin.json"
SUMMARY_FILE = "summary.json"
PARTIAL_PREFIX = ".partial-"
TRAINED_PRESETS = {"movie-plots": Path(__file__).parent / "trained" / "movie-plots"}


@contextmanager
def write_atomically(path: str | Path, keep: bool = True) -> Iterator[Path]:
    """Yields a temporary path for a file or directory, and renames it to `path` on success.

    Args:
        path: str or `Path`. The destination. An existing file is replaced.
        keep: bool. If false, the result is discarded. In multi-worker training every worker must
            run the save operation, and only the chief keeps its output.
    """
    path = Path(path)
    if keep:
        path.parent.mkdir(parents=True, exist_ok=True)
    directory = Path(tempfile.mkdtemp(prefix=PARTIAL_PREFIX, dir=path.parent if keep else None))
    try:
        yield directory / path.name
        if not keep:
            return
        for file_path in filter(Path.is_file, directory.rglob("*")):
            with file_path.open("r+b") as file:
                os.fsync(file.fileno())
        (directory / path.name).replace(path)
    finally:
        shutil.rmtree(directory, ignore_errors=True)


def write_text(path: str | Path, text: str) -> None:
    """Writes `text` to `path` atomically, as UTF-8."""
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(text, encoding="utf-8")


def check_format_version(version: object, source_name: str) -> None:
    """Raises `InputError` if `version`, read from `source_name`, is missing or unsupported."""
    if not isinstance(version, int):
        raise InputError(f"{source_name} is damaged: it has no integer format version.")
    if version > FORMAT_VERSION:
        raise InputError(
            f"{source_name} has format version {version}, and the latest supported version is "
            f"{FORMAT_VERSION}. Upgrade keras_textgan."
        )


def find_model_file(path: str | Path) -> Path:
    """Returns the `.keras` file that a file path, a run directory or a preset name refers to.

    Raises:
        InputError: If there is no such file, or it belongs to a run that has not finished.
    """
    model_path = Path(path, MODEL_FILE) if Path(path).is_dir() else Path(path)
    is_in_run = model_path.name == MODEL_FILE and model_path.with_name(ORIGIN_FILE).exists()
    if is_in_run and not model_path.with_name(SUMMARY_FILE).exists():
        raise InputError(
            f"The run in {model_path.parent} has not finished. To resume it, repeat the "
            "`textgan train` command or the `workflows.train` call that started it. To use its "
            f"best model so far, copy {MODEL_FILE} out of the directory."
        )
    if model_path.is_file():
        return model_path
    if str(path) in TRAINED_PRESETS:
        return TRAINED_PRESETS[str(path)] / MODEL_FILE
    raise InputError(
        f"There is no model at {model_path}. Train one with `textgan train`, or use a trained "
        f"preset: {', '.join(TRAINED_PRESETS)}."
    )
