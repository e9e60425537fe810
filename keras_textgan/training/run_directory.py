"""The files of a run directory, and the lock that gives one process write access."""

import json
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock

from keras_textgan.errors import InputError
from keras_textgan.storage import (
    FORMAT_VERSION,
    MODEL_FILE,
    PARTIAL_PREFIX,
    SUMMARY_FILE,
    check_format_version,
    write_text,
)

SETTINGS_FILE = "settings.json"
SAMPLES_FILE = "samples.txt"
REPORT_FILE = "report.html"
LOG_DIRECTORY = "logs"
CHECKPOINT_DIRECTORY = "checkpoints"
_HISTORY_FILE = "history.json"
_LOCK_FILE = ".lock"
# In settings.json: the original values of the settings that were resolved from the data.
_REQUESTED_KEY = "requested"
_OUTPUT_HINT = "Choose another output directory (`out`, or --out)."

History = list[dict[str, float]]
"""The logs of each validation interval of a stage, with its `"step"`."""


@contextmanager
def lock_run_directory(
    directory: Path, settings: dict[str, Any], is_writer: bool
) -> Iterator[None]:
    """Locks a new directory, or one whose run was started with the same `settings`.

    Args:
        directory: `Path`. The run directory.
        settings: dict of JSON values that identify the run. They are written to a new directory.
        is_writer: bool. If `False`, as for a non-chief worker, the directory is only validated.

    Raises:
        InputError: If the directory is locked, or contains other files or another run.
    """
    if directory.is_file():
        raise InputError(f"{directory} is a file. {_OUTPUT_HINT}")
    _validate_directory(directory, settings)
    if not is_writer:
        yield
        return
    directory.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(directory / _LOCK_FILE, blocking=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise InputError(f"Another process is training in {directory}. {_OUTPUT_HINT}") from None
    try:
        # Another process may have used the directory between the first check and the lock.
        _validate_directory(directory, settings)
        for partial_path in list(directory.rglob(f"{PARTIAL_PREFIX}*")):
            shutil.rmtree(partial_path, ignore_errors=True)
        if not has_started(directory):
            write_settings(directory, settings)
        yield
    finally:
        lock.release()


def _validate_directory(directory: Path, settings: dict[str, Any]) -> None:
    if not (directory / SETTINGS_FILE).exists():
        internal_prefixes = (_LOCK_FILE, PARTIAL_PREFIX)
        if any(not path.name.startswith(internal_prefixes) for path in directory.glob("*")):
            raise InputError(f"{directory} is neither empty nor a run directory. {_OUTPUT_HINT}")
        return
    stored_settings = read_requested_settings(directory)
    if not has_started(directory):
        return
    for name, value in json.loads(json.dumps(settings, default=str)).items():
        if stored_settings.get(name) != value:
            conflict = (
                "other data"
                if name == "data"
                else f"{name} {stored_settings.get(name)}, not {value}"
            )
            raise InputError(f"{directory} contains a run with {conflict}. {_OUTPUT_HINT}")


def has_started(directory: Path) -> bool:
    """Returns whether `directory` has trained weights, which another run must not overwrite."""
    # The paper reruns keep one subdirectory per model.
    patterns = MODEL_FILE, f"{CHECKPOINT_DIRECTORY}/*.npz"
    has_weights = any(any(directory.rglob(pattern)) for pattern in patterns)
    return has_weights and (directory / SETTINGS_FILE).exists()


def has_finished(directory: Path) -> bool:
    """Returns whether `directory` has the final model and its summary."""
    return (directory / SUMMARY_FILE).exists() and (directory / MODEL_FILE).exists()


def write_settings(
    directory: Path, requested: Mapping[str, Any], resolved: Mapping[str, Any] | None = None
) -> None:
    """Writes settings.json. `resolved` has the values that the model was built with."""
    settings = {**requested, **(resolved or {})}
    if changed_settings := {
        name: value for name, value in requested.items() if value != settings[name]
    }:
        settings[_REQUESTED_KEY] = changed_settings
    write_json(directory / SETTINGS_FILE, settings | {"format_version": FORMAT_VERSION})


def read_settings(directory: Path) -> dict[str, Any]:
    """Returns the content of settings.json."""
    settings = read_json(directory / SETTINGS_FILE)
    check_format_version(settings.get("format_version"), str(directory / SETTINGS_FILE))
    if settings["format_version"] == 1:
        settings.setdefault("privacy", False)
    return settings


def read_requested_settings(directory: Path) -> dict[str, Any]:
    """Returns the settings before resolution, such as `None` for an automatic `max_length`."""
    settings = read_settings(directory)
    requested = settings.pop(_REQUESTED_KEY, {})
    return settings | requested


def describe_classifier_accuracy(summary: Mapping[str, Any]) -> str | None:
    """Returns a sentence with the classifier's accuracy in `summary`, if it has one."""
    if (accuracy := summary.get("classifier_accuracy")) is None:
        return None
    split_name = "held-out" if summary["held_out_texts"] else "training"
    # A format 1 summary has no count, and its texts also selected the checkpoint.
    details = "these texts also selected the checkpoint"
    if count := summary.get("classifier_accuracy_count"):
        low, high = summary["classifier_accuracy_interval"]
        details = f"{round(accuracy * count):,} of {count:,}; 95% interval {low:.1%} to {high:.1%}"
    return f"Classifier accuracy on {split_name} texts: {accuracy:.1%} ({details})."


def get_log_directory(directory: Path, stage_name: str) -> Path:
    return directory / LOG_DIRECTORY / stage_name


def write_history(directory: Path, stage_name: str, history: History) -> None:
    write_json(get_log_directory(directory, stage_name) / _HISTORY_FILE, {"intervals": history})


def read_history(directory: Path, stage_name: str) -> History:
    """Returns the history of a stage, which is empty if its logs are missing."""
    path = get_log_directory(directory, stage_name) / _HISTORY_FILE
    return read_json(path)["intervals"] if path.exists() else []


def read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_text(encoding="utf-8")))
    except ValueError, TypeError:
        raise InputError(f"{path} is truncated or corrupt.") from None


def write_json(path: Path, content: dict[str, Any]) -> None:
    text = json.dumps(content, indent=2, ensure_ascii=False) + "\n"
    # A file name that is not UTF-8 contains surrogates, whose escapes are still valid JSON.
    write_text(path, text.encode(errors="backslashreplace").decode())
