"""Rejection sampling of generated texts that copy a training text, in graph mode."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import tensorflow as tf

from keras_textgan import randomness
from keras_textgan.errors import MemorizationError
from keras_textgan.text.copy_filter import CopyFilter
from keras_textgan.text.tokens import pad_to_width

# At a copy rate of 95%, one example in 500,000 needs more attempts.
_MAX_ATTEMPTS = 256
# A large batch of a model that only copies fails long before `_MAX_ATTEMPTS`.
_MAX_CONSECUTIVE_COPIES = 2048
_RESAMPLING_STREAM = "resampling"
_MEMORIZATION_MESSAGE = (
    "The model generates only copies of its training texts for this request, and `privacy` blocks "
    "them. Raise the temperature, or train on more data or for fewer steps. For a public corpus, "
    "train with `privacy=False` (--no-privacy)."
)


class Generation(NamedTuple):
    """Generated `texts` of shape `(batch_size,)`, and their padded `tokens`."""

    texts: tf.Tensor
    tokens: tf.Tensor


def resample_copies(
    sample_texts: Callable[[tf.Tensor, tf.Tensor], Generation],
    copy_filter: CopyFilter,
    seeds: tf.Tensor,
    prompts: tf.Tensor | None,
    max_length: int,
) -> Generation:
    """Samples each example until it is not a copy. Each result depends only on its seed.

    The first attempt uses `seeds` unchanged, so a text that is not a copy is the same with and
    without the filter. If an example remains a copy, the graph fails with an assertion error.

    Args:
        sample_texts: Maps example indices and one seed per index to a `Generation`.
        copy_filter: Flags the copies.
        seeds: int64 tensor of shape `(batch_size,)`.
        prompts: Optional string tensor of shape `(batch_size,)`.
        max_length: int. An upper bound on the width of the sampled tokens.
    """
    batch_size = tf.size(seeds)

    def should_continue(
        attempt: tf.Tensor, copy_count: tf.Tensor, pending_indices: tf.Tensor, _: tuple
    ) -> tf.Tensor:
        has_budget = (attempt < _MAX_ATTEMPTS) & (copy_count < _MAX_CONSECUTIVE_COPIES)
        return has_budget & (tf.size(pending_indices) > 0)

    def run_attempt(
        attempt: tf.Tensor, copy_count: tf.Tensor, pending_indices: tf.Tensor, results: Generation
    ) -> tuple:
        example_seeds = tf.gather(seeds, pending_indices)
        retry_seeds = randomness.fork(randomness.fork(example_seeds, _RESAMPLING_STREAM), attempt)
        texts, tokens = sample_texts(
            pending_indices, tf.where(attempt == 0, example_seeds, retry_seeds)
        )
        is_copy = copy_filter.call(
            texts, None if prompts is None else tf.gather(prompts, pending_indices)
        )
        results = Generation(
            tf.tensor_scatter_nd_update(results.texts, pending_indices[:, None], texts),
            tf.tensor_scatter_nd_update(
                results.tokens, pending_indices[:, None], pad_to_width(tokens, max_length)
            ),
        )
        copy_count = tf.where(tf.reduce_all(is_copy), copy_count + tf.size(pending_indices), 0)
        return attempt + 1, copy_count, tf.boolean_mask(pending_indices, is_copy), results

    empty = Generation(tf.fill([batch_size], ""), tf.zeros([batch_size, max_length], tf.int32))
    scalar, vector = tf.TensorShape([]), tf.TensorShape([None])
    _, _, pending_indices, results = tf.while_loop(
        should_continue,
        run_attempt,
        (tf.constant(0), tf.constant(0), tf.range(batch_size), empty),
        shape_invariants=(scalar, scalar, vector, Generation(vector, tf.TensorShape([None, None]))),
    )
    check = tf.debugging.Assert(tf.size(pending_indices) == 0, [_MEMORIZATION_MESSAGE])
    with tf.control_dependencies([check]):
        return tf.nest.map_structure(tf.identity, results)


@contextmanager
def translate_copy_error() -> Iterator[None]:
    """Raises the assertion error of `resample_copies` as a `MemorizationError`."""
    try:
        yield
    except tf.errors.InvalidArgumentError as error:
        if _MEMORIZATION_MESSAGE not in error.message:
            raise
        raise MemorizationError(_MEMORIZATION_MESSAGE) from None
