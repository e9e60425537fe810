import gc
import os

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# Idle BLAS and OpenMP threads spin, and would slow down the other test process.
os.environ.setdefault("OMP_NUM_THREADS", "1")
# Compiled functions run only a few times, so compile time dominates.
os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=0")

import keras
import pytest
import tensorflow as tf

import keras_textgan

tf.config.set_logical_device_configuration(
    tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * 2
)
# Tests run in parallel processes, on tensors too small to benefit from threads.
tf.config.threading.set_intra_op_parallelism_threads(1)
# Graphs run too few times for Grappler to save time. It stays enabled in subprocesses.
tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})
# Traceback filtering wraps every op and layer call.
tf.debugging.disable_traceback_filtering()
keras.config.disable_traceback_filtering()
# Tracing creates millions of long-lived objects, which the garbage collector would rescan.
gc.freeze()
gc.set_threshold(100_000)


@pytest.fixture
def two_replicas(monkeypatch):
    """Returns a `MirroredStrategy` on two CPU devices, with TensorFlow's polling delays reduced."""
    # Each device's iterator has an autotuning thread, and cannot close while that thread sleeps.
    options, iterate = tf.data.Options(), tf.data.Dataset.__iter__
    options.autotune.enabled = False
    monkeypatch.setattr(
        tf.data.Dataset, "__iter__", lambda self: iterate(self.with_options(options))
    )
    # The coordinator polls a replica thread that is still exiting only once per second.
    wait = tf.train.Coordinator.wait_for_stop
    monkeypatch.setattr(tf.train.Coordinator, "wait_for_stop", lambda self, _: wait(self, 0.01))
    return keras_textgan.runtime.get_strategy(2)
