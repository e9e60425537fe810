"""Callbacks that stop diverged or collapsed training with a `TrainingError`."""

import math
from contextlib import nullcontext

import keras

from keras_textgan.errors import TrainingError

_SAMPLE_COUNT = 200
# A generator that never produced this many distinct samples is undertrained, not collapsed.
_MIN_DISTINCT_COUNT = 20
# The key in stored checkpoints.
_MAX_DISTINCT_KEY = "most_distinct"


class NaNGuard(keras.callbacks.Callback):
    """Raises `TrainingError` when a training metric is NaN or infinite.

    List it before callbacks that save the model.

    Example:
        >>> NaNGuard().on_train_batch_end(0, {"loss": 2.5})
    """

    def on_train_batch_end(self, batch: int, logs: dict | None = None) -> None:
        for name, value in (logs or {}).items():
            if not math.isfinite(value):
                raise TrainingError(
                    f"Training stopped: {name} became {value} by step {self.model.step.numpy()}. "
                    "A lower learning rate may help."
                )


class CollapseGuard(keras.callbacks.Callback):
    """Raises `TrainingError` on mode collapse.

    After each epoch, it counts the distinct texts among 200 samples with a fixed seed. The copy
    filter does not apply to these samples.

    Args:
        share: float in `[0, 1]`. Training stops when the count falls below this fraction of its
            maximum in earlier epochs.

    Example:
        >>> callbacks = [NaNGuard(), CollapseGuard(share=0.25)]
    """

    def __init__(self, share: float = 0.1) -> None:
        super().__init__()
        self.share = share
        self.state = {_MAX_DISTINCT_KEY: 0}

    def on_epoch_end(self, epoch: int, logs: dict | None = None) -> None:
        distinct_count, max_count = len(set(self._sample_texts())), self.state[_MAX_DISTINCT_KEY]
        if max_count >= _MIN_DISTINCT_COUNT and distinct_count < self.share * max_count:
            raise TrainingError(
                f"Training stopped on mode collapse: the generator collapsed to {distinct_count} "
                f"distinct texts in {_SAMPLE_COUNT} samples, from a maximum of {max_count}."
            )
        self.state = {_MAX_DISTINCT_KEY: max(max_count, distinct_count)}

    def _sample_texts(self) -> list[str]:
        # A custom model may define `generate` without `allow_copies` or `generates_stories`.
        with getattr(self.model, "allow_copies", nullcontext)():
            # Whole stories are slow to sample, and differ even when their sentences repeat.
            if getattr(self.model, "generates_stories", False):
                return self.model.sentences(_SAMPLE_COUNT).texts
            return self.model.generate(_SAMPLE_COUNT, seed=0)
