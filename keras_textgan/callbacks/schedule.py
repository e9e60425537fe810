"""The trainer's schedule: stage length, validation intervals and learning rates."""

import math
import time
from typing import Any

import keras
from tqdm import tqdm

from keras_textgan.distribute import broadcast_from_chief, is_chief
from keras_textgan.models.optimization import unwrap_optimizer

DEFAULT_MAX_INTERVALS = 10
_MIN_STEPS_PER_INTERVAL = 10
_MIN_SECONDS_PER_INTERVAL = 15
_MAX_WARMUP_STEPS = 30
_DECAY_FRACTION = 0.6
_FINAL_RATE_FACTOR = 0.01
_BAR_FORMAT = "{desc:<14} {percentage:3.0f}%|{bar}| {elapsed}, {remaining} left{postfix}"


class StageSchedule(keras.callbacks.Callback):
    """Trains until a step or time limit, in equal validation intervals.

    Use it with an unbounded `steps_per_epoch`. It ends the epoch at the end of each interval, so
    Keras validates and calls `on_epoch_end`, and it ends `fit` after the last interval.

    Args:
        name: string. Label of the progress bar.
        model: The compiled model. Its current learning rates are the peak rates.
        steps: int. Step limit.
        seconds: optional float. Time limit, including validation.
        decays: bool. Whether the learning rates warm up, stay constant, and decay linearly over
            the last 60% of the stage. If false, the optimizers are not modified.
        max_intervals: int. Maximum number of validation intervals.
        verbose: bool. Whether to show a progress bar.
    """

    def __init__(
        self,
        name: str,
        model: keras.Model,
        steps: int,
        seconds: float | None = None,
        decays: bool = True,
        max_intervals: int = DEFAULT_MAX_INTERVALS,
        verbose: bool = True,
    ) -> None:
        super().__init__()
        self.name = name
        self.steps = steps
        self.seconds = seconds and broadcast_from_chief(model, seconds)
        self.max_intervals = max_intervals
        self.verbose = verbose
        self.completed_intervals = 0
        self.completed_steps = 0
        self.progress = 0.0
        optimizers = map(unwrap_optimizer, model.optimizers.values()) if decays else ()
        self._peak_rates = [
            (optimizer, float(optimizer.learning_rate.numpy())) for optimizer in optimizers
        ]
        self._progress_bar: tqdm | None = None
        self._start_time = time.monotonic()
        self._last_step_time: float | None = None
        self._validation_seconds = 0.0

    @property
    def state(self) -> dict[str, Any]:
        """The values that `Checkpoint` saves. The keys are part of the checkpoint format."""
        return {
            "round": self.completed_intervals,
            "steps_done": self.completed_steps,
            "progress": self.progress,
            "seconds": self.seconds,
            "elapsed": self.elapsed_seconds,
        }

    @state.setter
    def state(self, state: dict[str, Any]) -> None:
        self.completed_intervals = state["round"]
        self.completed_steps = state["steps_done"]
        self.progress = state["progress"]
        self.seconds = state["seconds"]
        self._start_time = time.monotonic() - state["elapsed"]

    @property
    def interval_count(self) -> int:
        """The number of validation intervals. A short stage has fewer, to limit overhead."""
        limit_by_time = self.seconds / _MIN_SECONDS_PER_INTERVAL if self.seconds else math.inf
        limit_by_steps = self.steps / _MIN_STEPS_PER_INTERVAL
        return math.ceil(min(self.max_intervals, limit_by_steps, limit_by_time))

    @property
    def is_finished(self) -> bool:
        return self.completed_intervals >= self.interval_count

    @property
    def elapsed_seconds(self) -> float:
        return time.monotonic() - self._start_time

    def on_train_begin(self, logs: dict | None = None) -> None:
        if self.verbose and is_chief(self.model):
            self._progress_bar = tqdm(
                desc=self.name,
                total=1,
                initial=self.progress,
                bar_format=_BAR_FORMAT,
                mininterval=1,
                smoothing=0,
            )

    def on_epoch_begin(self, epoch: int, logs: dict | None = None) -> None:
        if self._last_step_time:
            self._validation_seconds = time.monotonic() - self._last_step_time

    def on_train_batch_begin(self, batch: int, logs: dict | None = None) -> None:
        warmup_factor = (self.completed_steps + 1) / min(_MAX_WARMUP_STEPS, self.steps // 10 + 1)
        decay_factor = (1 - self.progress) / _DECAY_FRACTION + _FINAL_RATE_FACTOR
        self._scale_learning_rates(min(1, warmup_factor, decay_factor))

    def on_train_batch_end(self, batch: int, logs: dict) -> None:
        self.completed_steps += self.model.steps_per_execution
        self._last_step_time = time.monotonic()
        time_progress = 0.0
        if self.seconds:
            # The final validation has to fit into the time limit too.
            committed_seconds = self.elapsed_seconds + self._validation_seconds
            time_progress = broadcast_from_chief(self.model, committed_seconds / self.seconds)
        self.progress = min(1.0, max(self.completed_steps / self.steps, time_progress))
        if self._progress_bar is not None:
            self._progress_bar.set_postfix_str(f"loss {logs['loss']:.3f}", refresh=False)
            self._progress_bar.update(self.progress - self._progress_bar.n)
        if int(self.progress * self.interval_count) > self.completed_intervals:
            self.model.stop_training = True

    def on_epoch_end(self, epoch: int, logs: dict | None = None) -> None:
        self.completed_intervals = int(self.progress * self.interval_count)
        self.model.stop_training = self.is_finished

    def close(self) -> None:
        """Closes the progress bar, and restores the peak learning rates for further training."""
        if self._progress_bar is not None:
            self._progress_bar.close()
        self._scale_learning_rates(1)

    def _scale_learning_rates(self, factor: float) -> None:
        for optimizer, peak_rate in self._peak_rates:
            optimizer.learning_rate = peak_rate * factor
