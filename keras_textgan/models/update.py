"""The types with which a model declares its training step."""

from collections.abc import Callable
from typing import Any, NamedTuple

import keras
import tensorflow as tf

type Batch = dict[str, Any]


class Tally(NamedTuple):
    """A mean stored as a sum and a count, for aggregation over batches and replicas.

    Attributes:
        total: Scalar float tensor. The sum of the values.
        count: Scalar float tensor. The number of values.
    """

    total: tf.Tensor
    count: tf.Tensor


def tally(values: tf.Tensor, mask: tf.Tensor | None = None) -> Tally:
    """Returns the mean of `values` as a `Tally`.

    Args:
        values: Tensor of any shape.
        mask: Optional boolean tensor of the same shape. Selects the values to include.

    Example:

    >>> total, count = tally(tf.constant([1.0, 2.0, 9.0]), tf.constant([True, True, False]))
    >>> float(total / count)
    1.5
    """
    values = tf.cast(values, tf.float32)
    weights = tf.ones_like(values) if mask is None else tf.cast(mask, tf.float32)
    return Tally(tf.reduce_sum(values * weights), tf.reduce_sum(weights))


def apply_sample_weight(values: tf.Tensor, batch: Batch) -> tf.Tensor:
    """Multiplies losses of shape `(batch_size, ...)` by `batch["sample_weight"]`, if present."""
    if "sample_weight" not in batch:
        return values
    return values * tf.reshape(batch["sample_weight"], [-1] + [1] * (values.shape.rank - 1))


type Objective = tuple[Tally, dict[str, Tally]]
"""The mean loss to minimize, and the metrics to log."""


class Update(NamedTuple):
    """One gradient update of one network within a training step.

    Attributes:
        network: The layer or model whose trainable weights are updated. Its `losses`, such as
            those of regularizers, are added to `loss`.
        loss: Function `(batch, training)` that returns the loss as a `Tally` and a dict of
            metric tallies.
        times: int. The update frequency relative to the other updates. Each step reads one batch:
            with `times` of 5 and 1, the first update runs on every step and the second on every
            fifth. `0` disables the update.
        inputs: Optional function `(batch, training)` that returns extra batch entries which need
            no gradient, such as rewards.
        gate: Optional function of the batch that returns a scalar boolean tensor, equal on all
            replicas. If it is false, the weights and the optimizer state stay unchanged.
        after: Optional function that runs after each change of the weights.
        fixed_shapes: bool. Whether the loss has few distinct input shapes, in which case
            `jit_compile="auto"` compiles it.
    """

    network: keras.layers.Layer
    loss: Callable[[Batch, bool], Objective]
    times: int = 1
    inputs: Callable[[Batch, bool], Batch] | None = None
    gate: Callable[[Batch], tf.Tensor] | None = None
    after: Callable[[], None] | None = None
    fixed_shapes: bool = False
