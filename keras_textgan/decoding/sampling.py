"""Stateless sampling from categorical distributions."""

import tensorflow as tf

BLOCK_SIZE = 64
"""The number of token ids per block in `sample_tokens`."""


def sample_index(weights: tf.Tensor, uniforms: tf.Tensor) -> tf.Tensor:
    """Samples indices on the last axis of `weights` by inverse transform sampling.

    Args:
        weights: float tensor of shape `(..., category_count)`. Unnormalized probabilities.
        uniforms: float tensor that broadcasts against `weights.shape[:-1]`. Uniform samples in
            `(0, 1)`.

    Returns:
        An int32 tensor with one index per uniform sample.
    """
    cumulative = tf.cumsum(weights, axis=-1)
    is_below = cumulative < uniforms[..., None] * cumulative[..., -1:]
    return tf.reduce_sum(tf.cast(is_below, tf.int32), axis=-1)


def sample_tokens(
    probabilities: tf.Tensor, block_uniforms: tf.Tensor, offset_uniforms: tf.Tensor
) -> tf.Tensor:
    """Samples token ids in two stages: a block of ids, then an offset within the block.

    This takes two random numbers per sample. The Gumbel-max trick takes one per token id.

    Args:
        probabilities: float tensor of shape `(batch_size, padded_vocabulary_size)`, whose last
            dimension is a multiple of `BLOCK_SIZE`. Need not be normalized.
        block_uniforms: float tensor of shape `(batch_size, sample_count)`, in `(0, 1)`.
        offset_uniforms: float tensor of shape `(batch_size, sample_count)`, in `(0, 1)`.

    Returns:
        An int32 tensor of shape `(batch_size, sample_count)`.
    """
    block_count = probabilities.shape[1] // BLOCK_SIZE
    blocks = tf.reshape(probabilities, [-1, BLOCK_SIZE])
    block_weights = tf.reshape(tf.reduce_sum(blocks, 1), [-1, 1, block_count])
    block_ids = sample_index(block_weights, block_uniforms)
    flat_block_ids = tf.range(tf.shape(block_ids)[0])[:, None] * block_count + block_ids
    return block_ids * BLOCK_SIZE + sample_index(tf.gather(blocks, flat_block_ids), offset_uniforms)


def truncate_distribution(
    probabilities: tf.Tensor, top_k: tf.Tensor, top_p: tf.Tensor
) -> tf.Tensor:
    """Applies top-k truncation, then nucleus (top-p) truncation.

    Args:
        probabilities: float tensor of shape `(batch_size, vocabulary_size)`.
        top_k: int scalar. Number of most likely tokens to keep.
        top_p: float scalar. Of those tokens, keep the fewest that have this fraction of their
            total probability. The most likely token is always kept, even if `top_p` underflows
            to 0.

    Returns:
        `probabilities` with 0 for the other tokens, not renormalized.
    """
    top_values = tf.math.top_k(probabilities, tf.minimum(top_k, probabilities.shape[1])).values
    preceding_mass = tf.cumsum(top_values, axis=1, exclusive=True)
    in_nucleus = preceding_mass < top_p * tf.reduce_sum(top_values, 1, keepdims=True)
    threshold = tf.reduce_min(tf.where(in_nucleus, top_values, top_values[:, :1]), 1, keepdims=True)
    return tf.where(probabilities >= threshold, probabilities, 0.0)
