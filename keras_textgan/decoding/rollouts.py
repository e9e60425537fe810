"""Monte Carlo rollouts, which estimate the expected reward of each prefix of a sequence."""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

from keras_textgan import randomness
from keras_textgan.decoding.loop import decode
from keras_textgan.decoding.policy import Policy
from keras_textgan.text.tokens import count_tokens, pad_to_width, shift_right

Scorer = Callable[[tf.Tensor, tf.Tensor], tf.Tensor]
"""Maps sequences, and the index of each in the original batch, to one reward per sequence."""

_TOKENS_PER_CHUNK = 16_384
_MIN_CHUNK_SIZE = 128


class Samples(NamedTuple):
    """Generated sequences, with the arguments that are needed to continue or differentiate them.

    Attributes:
        tokens: int tensor of shape `(batch_size, sequence_length)`. The generated token ids.
        context: float tensor of shape `(batch_size, context_size)`, or `None`.
        seeds: int64 tensor of shape `(batch_size,)`.
        temperature: float. The sampling temperature.
        max_length: int. Maximum number of tokens, including `END`.
    """

    tokens: tf.Tensor
    context: tf.Tensor | None
    seeds: tf.Tensor
    temperature: float
    max_length: int


def _append_continuations(
    tokens: tf.Tensor, prefix_lengths: tf.Tensor, continuations: tf.Tensor
) -> tf.Tensor:
    """Concatenates `tokens[i, :prefix_lengths[i]]` and `continuations[i]` for each example."""
    width = tf.reduce_max(prefix_lengths + count_tokens(continuations))
    offsets = tf.range(width) - prefix_lengths[:, None]
    shifted = tf.gather(pad_to_width(continuations, width), tf.maximum(offsets, 0), batch_dims=1)
    return tf.where(offsets < 0, pad_to_width(tokens[:, :width], width), shifted)


def rollout_rewards(
    policy: Policy,
    samples: Samples,
    scorer: Scorer,
    count: int,
    stride: int = 1,
    rewards: tf.Tensor | None = None,
) -> tf.Tensor:
    """Estimates a reward per token by Monte Carlo rollouts, as in SeqGAN.

    Each prefix whose length is a multiple of `stride` is completed `count` times from its cached
    decoder state, and its last `stride` tokens get the mean score of the completions. The tokens
    after the last such prefix get the score of the sampled sequence. See
    [Yu et al., 2017](https://arxiv.org/abs/1609.05473).

    Args:
        policy: `Policy`. Completes the prefixes.
        samples: `Samples`. The sequences to evaluate.
        scorer: callable. Maps token ids of shape `(n, length)`, and the index of each sequence in
            the batch of `samples`, to rewards of shape `(n,)`.
        count: int. Number of rollouts per prefix. With 0, every token gets the score of the
            sampled sequence.
        stride: int. Number of tokens between consecutive prefixes.
        rewards: optional float tensor of shape `(batch_size,)`. Precomputed scores of `samples`.

    Returns:
        A float tensor of shape `(batch_size, sequence_length)`. Its values at padding positions
        are undefined.

    Example:

    >>> from keras_textgan.networks import RecurrentDecoder
    >>> policy = Policy(RecurrentDecoder(vocabulary_size=20, embedding_size=4, units=8))
    >>> samples = Samples(tf.constant([[7, 2]]), None, tf.constant([0], "int64"), 1.0, 2)
    >>> scorer = lambda tokens, batch_indices: tf.cast(tokens[:, 0], "float32")
    >>> rollout_rewards(policy, samples, scorer, count=2).numpy().tolist()
    [[7.0, 7.0]]
    """
    tokens = samples.tokens
    batch_size, width = tf.shape(tokens)[0], tf.shape(tokens)[1]
    if rewards is None:
        rewards = scorer(tokens, tf.range(batch_size))
    if not count:
        return tf.broadcast_to(rewards[:, None], tf.shape(tokens))

    prefix_lengths = (tf.range(width) // stride + 1) * stride
    has_rollouts = prefix_lengths < count_tokens(tokens)[:, None]
    is_prefix_end = has_rollouts & (prefix_lengths == tf.range(width) + 1)
    # `(timestep, batch_index)` pairs in time order, so rollouts in a chunk have similar lengths.
    origins = tf.repeat(tf.cast(tf.where(tf.transpose(is_prefix_end)), "int32"), count, axis=0)
    gather_state = policy.decoder.states(shift_right(tokens), samples.context)
    chunk_size = max(_MIN_CHUNK_SIZE, _TOKENS_PER_CHUNK // samples.max_length)
    chunk_size = min(chunk_size, policy.decoder.get_max_batch_size(samples.max_length))

    def score_chunk(start: tf.Tensor, score_sums: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        chunk = origins[start : start + chunk_size]
        timesteps, batch_indices = chunk[:, 0], chunk[:, 1]
        rollout_ids = timesteps * count + (start + tf.range(tf.shape(chunk)[0])) % count
        prefixes = tf.gather(tokens, batch_indices)
        continuations = decode(
            policy,
            gather_state(timesteps, batch_indices),
            tf.gather(prefixes, timesteps, batch_dims=1),
            randomness.fork(tf.gather(samples.seeds, batch_indices), rollout_ids),
            samples.temperature,
            samples.max_length - timesteps - 1,
        )
        sequences = _append_continuations(prefixes, timesteps + 1, continuations)
        scores = scorer(sequences, batch_indices)
        return start + chunk_size, tf.tensor_scatter_nd_add(score_sums, chunk[:, ::-1], scores)

    _, score_sums = tf.while_loop(
        lambda start, _: start < tf.shape(origins)[0],
        score_chunk,
        (tf.constant(0), tf.zeros(tf.shape(tokens))),
        parallel_iterations=2,
    )
    mean_scores = tf.gather(score_sums, tf.minimum(prefix_lengths, width) - 1, axis=1) / count
    return tf.where(has_rollouts, mean_scores, rewards[:, None])
