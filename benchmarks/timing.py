"""Timing utilities that the benchmarks share."""

import statistics
import time
from collections.abc import Callable
from typing import NamedTuple

import keras
import tensorflow as tf

UNBOUNDED_STEPS = 10**9

_MATRIX_SIZE = 2048


class Case(NamedTuple):
    """One workload, implemented with keras_textgan and with stock Keras layers.

    Attributes:
        run_library: Runs the keras_textgan implementation.
        run_baseline: Runs the implementation in `baseline.py`.
        flops: Floating-point operations per repetition, if known.
        repetitions: Number of repetitions of the workload per call.
    """

    run_library: Callable[[], object]
    run_baseline: Callable[[], object]
    flops: float | None = None
    repetitions: int = 1


def measure_seconds(function: Callable[[], object], total_seconds: float = 3.0) -> float:
    """Returns the median duration of `function`, after a warmup call that traces and compiles."""
    function()
    durations: list[float] = []
    while sum(durations) < total_seconds:
        start = time.perf_counter()
        function()
        durations.append(time.perf_counter() - start)
    return statistics.median(durations)


def measure_peak_flops() -> float:
    """Returns the floating-point operations per second of a large matrix product."""
    matrix = tf.random.normal((_MATRIX_SIZE, _MATRIX_SIZE))
    matmul = tf.function(tf.matmul)
    return 2 * _MATRIX_SIZE**3 / measure_seconds(lambda: matmul(matrix, matrix).numpy(), 1.5)


def build_execution(model: keras.Model, dataset: tf.data.Dataset) -> Callable[[], object]:
    """Returns a function that runs one execution of `fit`, including the input pipeline."""
    model.make_train_function()
    iterator = iter(dataset)
    return lambda: model.train_function(iterator)["loss"].numpy()
