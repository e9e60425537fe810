"""Process setup: the TensorFlow import, the distribution strategy and SIGTERM handling."""

import json
import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from types import FrameType
from typing import TYPE_CHECKING

from keras_textgan.errors import InputError

if TYPE_CHECKING:
    import tensorflow as tf


class Terminated(KeyboardInterrupt):
    """Raised on SIGTERM inside `interrupt_on_sigterm`."""


@contextmanager
def interrupt_on_sigterm() -> Iterator[None]:
    """Raises `Terminated` on SIGTERM, so that cleanup code runs as it does on Ctrl-C.

    It has no effect outside the main thread, or if the application handles SIGTERM itself.
    """

    def raise_terminated(signal_number: int, frame: FrameType | None) -> None:
        raise Terminated

    is_main_thread = threading.current_thread() is threading.main_thread()
    if not is_main_thread or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return
    signal.signal(signal.SIGTERM, raise_terminated)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


def start_tensorflow() -> None:
    """Imports TensorFlow without its startup logs, unless `TF_CPP_MIN_LOG_LEVEL` enables them."""
    if "tensorflow" in sys.modules or os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3") != "3":
        return
    # C++ code writes some messages to file descriptor 2 before the log level applies.
    stderr_copy = os.dup(2)
    with open(os.devnull, "w") as null_device:  # noqa: PTH123
        os.dup2(null_device.fileno(), 2)
    try:
        import tensorflow as tf

        tf.config.list_physical_devices()
    finally:
        os.dup2(stderr_copy, 2)
        os.close(stderr_copy)
    tf.get_logger().setLevel("ERROR")
    warnings.filterwarnings("ignore", module="keras")


# Two strategies in one process would use the same collective keys and abort each other.
@cache
def get_strategy(devices: int | None) -> tf.distribute.Strategy:
    """Returns the strategy for `devices` replicas. The default is one per GPU, on every worker."""
    import tensorflow as tf

    if _read_tf_config().get("cluster"):
        if devices:
            raise InputError(
                "With TF_CONFIG, each worker uses all its devices, so `devices` must be omitted. "
                f"Received: devices={devices}"
            )
        return tf.distribute.MultiWorkerMirroredStrategy()
    gpu_count = len(tf.config.list_physical_devices("GPU"))
    replica_count = devices or gpu_count
    if gpu_count and replica_count > gpu_count:
        raise InputError(
            f"`devices` must be at most the number of GPUs, {gpu_count}. "
            f"Received: devices={devices}"
        )
    if replica_count <= 1:
        return tf.distribute.get_strategy()
    cpu = tf.config.list_physical_devices("CPU")[0]
    if not gpu_count and not tf.config.get_logical_device_configuration(cpu):
        logical_devices = [tf.config.LogicalDeviceConfiguration()] * replica_count
        tf.config.set_logical_device_configuration(cpu, logical_devices)
    device_type = "GPU" if gpu_count else "CPU"
    return tf.distribute.MirroredStrategy([f"{device_type}:{i}" for i in range(replica_count)])


def is_chief_process() -> bool:
    """Returns whether this process is standalone or the chief, without importing TensorFlow."""
    config = _read_tf_config()
    task = config.get("task", {})
    chief_type = "chief" if "chief" in config.get("cluster", {}) else "worker"
    return (task.get("type", chief_type), int(task.get("index", 0))) == (chief_type, 0)


def _read_tf_config() -> dict:
    value = os.environ.get("TF_CONFIG") or "{}"
    try:
        return dict(json.loads(value))
    except ValueError, TypeError:
        raise InputError(f"TF_CONFIG must be a JSON object. Received: {value!r}") from None
