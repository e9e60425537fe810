"""Negative log-likelihood (NLL) of tokens whose logits are `features @ kernel.T + bias`.

The output projection dominates the cost of training a decoder. These functions fuse it with the
cross-entropy to minimize the passes over the logits. They use `tf.gather`, whose gradient is
sparse and which, unlike `keras.ops.take`, does not preprocess its indices.
"""

from collections.abc import Callable
from functools import cache

import numpy as np
import tensorflow as tf

from keras_textgan import randomness


@tf.custom_gradient
def _compute_logsumexp(inputs: tf.Tensor, kernel: tf.Tensor) -> tuple[tf.Tensor, Callable]:
    """Computes `logsumexp(inputs @ kernel.T)`, with no elementwise backward pass on the logits."""
    logits = tf.matmul(inputs, kernel, transpose_b=True)
    max_logits = tf.reduce_max(logits, 1, keepdims=True)
    exponentials = tf.exp(logits - max_logits)
    normalizers = tf.reduce_sum(exponentials, 1, keepdims=True)

    def compute_gradients(upstream: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        scale = upstream[:, None] / normalizers
        return (
            tf.matmul(exponentials, kernel) * scale,
            tf.matmul(exponentials, inputs * scale, transpose_a=True),
        )

    return (tf.math.log(normalizers) + max_logits)[:, 0], compute_gradients


def _compute_log_partition(features: tf.Tensor, kernel: tf.Tensor, bias: tf.Tensor) -> tf.Tensor:
    # Folding the bias into the kernel saves one pass over the logits.
    inputs = tf.pad(features, [[0, 0], [0, 1]], constant_values=1.0)
    return _compute_logsumexp(inputs, tf.concat([kernel, bias[:, None]], 1))


def _compute_target_logits(
    features: tf.Tensor, kernel: tf.Tensor, bias: tf.Tensor, targets: tf.Tensor
) -> tf.Tensor:
    return tf.reduce_sum(features * tf.gather(kernel, targets), 1) + tf.gather(bias, targets)


def softmax_nll(
    features: tf.Tensor, kernel: tf.Tensor, bias: tf.Tensor, targets: tf.Tensor
) -> tf.Tensor:
    """Computes `-log(softmax(features @ kernel.T + bias))` at each target id.

    Args:
        features: float tensor of shape `(token_count, feature_size)`.
        kernel: float tensor of shape `(vocabulary_size, feature_size)`.
        bias: float tensor of shape `(vocabulary_size,)`.
        targets: int tensor of shape `(token_count,)`. Target token ids.

    Returns:
        A tensor of shape `(token_count,)`.

    Example:

    >>> nll = softmax_nll(tf.ones((1, 3)), tf.zeros((8, 3)), tf.zeros(8), tf.constant([5]))
    >>> round(float(tf.exp(nll[0])), 3)
    8.0
    """
    log_partition = _compute_log_partition(features, kernel, bias)
    return log_partition - _compute_target_logits(features, kernel, bias, targets)


@cache
def _get_stratum_sizes(vocabulary_size: int, stratum_count: int) -> np.ndarray:
    """Partitions the ids into strata. The first half have size 1, and the rest grow linearly."""
    singleton_count = stratum_count // 2
    fractions = np.linspace(0, 1, stratum_count - singleton_count + 1) ** 2
    boundaries = ((vocabulary_size - stratum_count) * fractions).round().astype(np.int32)
    return 1 + np.pad(np.diff(boundaries), (singleton_count, 0))


def sampled_softmax_nll(
    features: tf.Tensor,
    kernel: tf.Tensor,
    bias: tf.Tensor,
    targets: tf.Tensor,
    candidates: int,
    seed: tf.Tensor,
) -> tf.Tensor:
    """Approximates `softmax_nll` with a stratified, unbiased estimate of the partition function.

    The ids are partitioned into `candidates` contiguous strata. One id is sampled from each, and
    weighted by the size of its stratum. Each of the lowest ids, which are the most frequent tokens,
    is a singleton stratum, and the term of the target is always exact. Unlike
    `tf.nn.sampled_softmax_loss`, the sampling is stateless and compiles with XLA.

    Args:
        features: float tensor of shape `(token_count, feature_size)`.
        kernel: float tensor of shape `(vocabulary_size, feature_size)`.
        bias: float tensor of shape `(vocabulary_size,)`.
        targets: int tensor of shape `(token_count,)`. Target token ids.
        candidates: int. Number of logits to compute per token. If it is at least
            `vocabulary_size`, the result is exact.
        seed: int64 scalar. All tokens share the sampled ids.

    Returns:
        A tensor of shape `(token_count,)`.

    Example:

    >>> features, kernel, bias = tf.ones((2, 3)), tf.zeros((100, 3)), tf.zeros(100)
    >>> targets, seed = tf.constant([0, 1]), tf.constant(0, "int64")
    >>> nll = sampled_softmax_nll(features, kernel, bias, targets, candidates=10, seed=seed)
    >>> tf.exp(nll).numpy().round().tolist()
    [100.0, 100.0]
    """
    if candidates >= kernel.shape[0]:
        return softmax_nll(features, kernel, bias, targets)
    sizes = _get_stratum_sizes(kernel.shape[0], candidates)
    weights = sizes.astype(np.float32)
    offsets = tf.cast(randomness.uniform(seed, candidates) * weights, tf.int32)
    sampled_ids = (sizes.cumsum() - sizes).astype(np.int32) + tf.minimum(offsets, sizes - 1)
    log_partition = _compute_log_partition(
        features, tf.gather(kernel, sampled_ids), tf.gather(bias, sampled_ids) + np.log(weights)
    )
    nll = log_partition - _compute_target_logits(features, kernel, bias, targets)
    # Correct the weight of the target to 1. It is its stratum size if sampled, and 0 otherwise.
    weights_by_id = tf.scatter_nd(sampled_ids[:, None], weights, kernel.shape[:1])
    correction = 1 - tf.gather(weights_by_id, targets)
    shift = tf.stop_gradient(tf.maximum(nll, 0.0))
    return shift + tf.math.log(tf.exp(nll - shift) + correction * tf.exp(-shift))
