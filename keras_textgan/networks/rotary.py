"""Rotary position embeddings ([Su et al., 2021](https://arxiv.org/abs/2104.09864))."""

import numpy as np
import tensorflow as tf

type Rotation = list[tf.Tensor]
"""The cosines and the sines of the rotation angles, one per feature."""


def compute_rotation(
    positions: tf.Tensor | int, frequencies: np.ndarray, dtype: tf.DType | str
) -> Rotation:
    """Returns the rotation of feature pair `i` by the angle `positions * frequencies[i]`."""
    angles = tf.cast(positions, tf.float32)[..., None] * np.tile(frequencies, 2).astype(np.float32)
    return [tf.cast(tf.cos(angles), dtype), tf.cast(tf.sin(angles), dtype)]


def apply_rotation(vectors: tf.Tensor, rotation: Rotation) -> tf.Tensor:
    """Rotates each pair of features `(i, i + size // 2)` of `vectors`."""
    cosines, sines = rotation
    first, second = tf.split(vectors, 2, -1)
    return vectors * cosines + tf.concat([-second, first], -1) * sines


def rotate_by_position(vectors: tf.Tensor, positions: tf.Tensor | int) -> tf.Tensor:
    """Binds vectors to positions, as in holographic reduced representations (Plate, 1995).

    The frequencies are evenly spaced in `(0, pi)`, so rotations of one vector to different
    positions are nearly orthogonal. Rotating a sum of bound vectors by `-position` recovers the
    vector at that position, plus noise from the other terms.

    Args:
        vectors: float tensor whose last dimension is even.
        positions: int, or int tensor that broadcasts against `vectors.shape[:-1]`.

    Returns:
        A tensor with the shape of `vectors`.
    """
    pair_count = vectors.shape[-1] // 2
    frequencies = np.pi * (np.arange(pair_count, dtype=np.float32) + 0.5) / pair_count
    return apply_rotation(vectors, compute_rotation(positions, frequencies, vectors.dtype))
