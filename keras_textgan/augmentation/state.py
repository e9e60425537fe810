"""The directory of intermediate results from which an interrupted augmentation resumes."""

import hashlib
import json
import logging
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock

from keras_textgan.errors import InputError, TrainingError
from keras_textgan.storage import FORMAT_VERSION
from keras_textgan.training.run_directory import read_json, write_json

_STATE_SUFFIX = ".augment-state"
_LOCK_FILE = "lock"

logger = logging.getLogger(__name__)


@contextmanager
def open_state_directory(output_path: Path | None, identity: Mapping[str, Any]) -> Iterator[Path]:
    """Locks and yields the state directory of an output.

    The directory is removed on success, and after a `TrainingError`, which resuming would repeat.
    After any other exception, such as an interrupt or a full disk, it is kept.

    Args:
        output_path: The output file. `None` yields a temporary directory that is always removed.
        identity: JSON values that determine the result: options and data fingerprints. Only their
            hash is stored. State that was saved under another hash is deleted.
    """
    if output_path is None:
        with tempfile.TemporaryDirectory() as temporary_directory:
            yield Path(temporary_directory)
        return

    root = output_path.with_name(output_path.name + _STATE_SUFFIX)
    serialized = json.dumps([FORMAT_VERSION, identity], sort_keys=True, default=str)
    directory = root / hashlib.sha256(serialized.encode()).hexdigest()[:32]
    root.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(root / _LOCK_FILE, blocking=False).acquire()
    except filelock.Timeout:
        raise InputError(f"Another process is already writing {output_path}.") from None
    is_finished = False
    try:
        with lock:
            for stale_directory in set(root.glob("*/")) - {directory}:
                logger.warning(f"Discarding the state in {root}: the data or options have changed.")
                shutil.rmtree(stale_directory)
            if directory.exists():
                logger.info(f"Resuming from {root}.")
            yield directory
        is_finished = True
    except TrainingError:
        is_finished = True
        raise
    finally:
        if is_finished:
            shutil.rmtree(root, ignore_errors=True)


def load_or_compute(path: Path, compute: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    """Returns the JSON object at `path`, after saving `compute()` there if it does not exist."""
    if not path.exists():
        write_json(path, compute())
    return read_json(path)
