"""Stateless random number generation with one int64 seed per example.

The samples of an example depend only on its seed, not on its batch, its replica or earlier calls.
This makes distributed training, resumed training and serving reproducible.

TensorFlow's stateless ops take one seed per tensor, so this module implements SplitMix64
([Steele et al., 2014](https://doi.org/10.1145/2660193.2660195)) in core ops.
"""

import math
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import tensorflow as tf

__all__ = ["dropout", "fork", "normal", "uniform"]

_INCREMENT = 0x9E3779B97F4A7C15 - 2**64
_MULTIPLIERS = (0xBF58476D1CE4E5B9 - 2**64, 0x94D049BB133111EB - 2**64)
_MANTISSA_BITS = 23

_requires_explicit_seeds = ContextVar("requires_explicit_seeds", default=False)


def _get_high_bits(values: tf.Tensor, bit_count: int) -> tf.Tensor:
    shifted = tf.bitwise.right_shift(values, tf.constant(64 - bit_count, tf.int64))
    return tf.bitwise.bitwise_and(shifted, tf.constant(2**bit_count - 1, tf.int64))


def _mix_bits(values: tf.Tensor) -> tf.Tensor:
    values = tf.bitwise.bitwise_xor(values, _get_high_bits(values, 34)) * _MULTIPLIERS[0]
    values = tf.bitwise.bitwise_xor(values, _get_high_bits(values, 37)) * _MULTIPLIERS[1]
    return tf.bitwise.bitwise_xor(values, _get_high_bits(values, 33))


def fork(seeds: tf.Tensor, key: str | int | tf.Tensor) -> tf.Tensor:
    """Derives the seeds of an independent random stream.

    Args:
        seeds: int64 tensor of any shape.
        key: string, int, or integer tensor that broadcasts against `seeds`. Identifies the stream.

    Returns:
        An int64 tensor with the broadcast shape of `seeds` and `key`.

    Example:

    >>> fork(tf.constant([1, 2], "int64"), "noise").shape
    TensorShape([2])
    """
    stream_id = zlib.crc32(key.encode()) if isinstance(key, str) else key
    stream_id = tf.cast(tf.convert_to_tensor(stream_id, dtype_hint=tf.int64), tf.int64)
    return _mix_bits(tf.convert_to_tensor(seeds, tf.int64) + (stream_id + 1) * _INCREMENT)


def uniform(seeds: tf.Tensor, count: int | tf.Tensor) -> tf.Tensor:
    """Samples from the uniform distribution on the open interval `(0, 1)`.

    Args:
        seeds: int64 tensor of shape `(batch_size,)`.
        count: int. Number of samples per seed. The result for a smaller `count` is a prefix of
            the result for a larger one.

    Returns:
        A float32 tensor of shape `(batch_size, count)`.

    Example:

    >>> uniform(tf.constant([1, 2], "int64"), 3).shape
    TensorShape([2, 3])
    """
    bits = _get_high_bits(fork(tf.expand_dims(seeds, -1), tf.range(count)), _MANTISSA_BITS)
    return (tf.cast(bits, tf.float32) + 0.5) * 2.0**-_MANTISSA_BITS


def normal(seeds: tf.Tensor, count: int) -> tf.Tensor:
    """Samples from the standard normal distribution.

    Args:
        seeds: int64 tensor of shape `(batch_size,)`.
        count: int. Number of samples per seed.

    Returns:
        A float32 tensor of shape `(batch_size, count)`.

    Example:

    >>> normal(tf.constant([1, 2], "int64"), 3).shape
    TensorShape([2, 3])
    """
    return math.sqrt(2) * tf.math.erfinv(2 * uniform(seeds, count) - 1)


def dropout(values: tf.Tensor, rate: float, seeds: tf.Tensor | None, purpose: str) -> tf.Tensor:
    """Applies inverted dropout, with one mask per example that all timesteps share.

    Args:
        values: float tensor of shape `(batch_size, features)` or
            `(batch_size, timesteps, features)`.
        rate: float in `[0, 1)`. Fraction of the features to drop.
        seeds: int64 tensor of shape `(batch_size,)`. `None` disables dropout.
        purpose: string. Key of the random stream. Use a different key at each call site.

    Returns:
        A tensor with the shape and dtype of `values`.

    Example:

    >>> outputs = dropout(tf.ones((1, 64)), 0.5, tf.constant([7], "int64"), "features")
    >>> sorted(set(outputs.numpy()[0].tolist()))
    [0.0, 2.0]
    """
    if seeds is None or not rate:
        return values
    keep_mask = uniform(fork(seeds, purpose), values.shape[-1]) >= rate
    scale = tf.cast(keep_mask, values.dtype) / (1 - rate)
    return values * (scale[:, None] if values.shape.rank == 3 else scale)


def resolve_dropout_seeds(
    seeds: tf.Tensor | None, training: bool | None, inputs: tf.Tensor
) -> tf.Tensor | None:
    """Returns `seeds` if set, otherwise new seeds for each example of `inputs` in training mode.

    New seeds come from TensorFlow's global generator, which `keras.utils.set_random_seed` seeds.
    A `keras.random.SeedGenerator` would add a variable to every checkpoint.
    """
    if seeds is not None or not training or _requires_explicit_seeds.get():
        return seeds
    return tf.random.uniform(tf.shape(inputs)[:1], maxval=tf.int64.max, dtype=tf.int64)


@contextmanager
def require_explicit_seeds() -> Iterator[None]:
    """Opens a scope in which `resolve_dropout_seeds` never generates seeds."""
    with _requires_explicit_seeds.set(True):
        yield
