"""Batches for `StoryGAN`: padded stories, which a step flattens to one example per sentence."""

from collections.abc import Callable

import numpy as np
import tensorflow as tf

from keras_textgan import randomness
from keras_textgan.models.update import Batch
from keras_textgan.text.examples import Examples

_SENTENCE_CHOICE_STREAM = "picked"


def build_story_fields(
    examples: Examples,
    encode: Callable[[Examples], np.ndarray],
    max_story_sentences: int,
    max_total_sentences: int,
) -> Batch:
    """Returns the dataset fields, with one example per story.

    Args:
        examples: `Examples`. The tokenized sentences, with their document ids.
        encode: Function that maps sentences to latent vectors.
        max_story_sentences: int. Longer stories are truncated to this many sentences.
        max_total_sentences: int. Stories are subsampled to about this many sentences in total.

    Returns:
        A dict with the padded `"story_latents"` and `"story_tokens"`, the `"sentence_counts"`,
        whether each story `"is_complete"`, and the `"corpus_size"`.
    """
    documents = np.array(examples.corpus.documents or range(len(examples.corpus)))
    starts = np.flatnonzero(np.diff(documents, prepend=documents[0] - 1))
    lengths = np.diff(starts, append=len(documents))
    fraction = min(1, max_total_sentences / np.minimum(lengths, max_story_sentences).sum())
    story_count = max(1, int(len(starts) * fraction))
    story_indices = np.linspace(0, len(starts) - 1, story_count).astype(np.int64)
    starts, lengths = starts[story_indices], lengths[story_indices]
    sentence_counts = np.minimum(lengths, max_story_sentences)
    sentence_indices = tf.ragged.range(starts, starts + sentence_counts)
    tokens = tf.gather(examples.tokens, sentence_indices.values)
    latents = encode(examples._replace(tokens=tokens))
    return {
        "story_latents": sentence_indices.with_values(latents).to_tensor(),
        "story_tokens": sentence_indices.with_values(tokens.to_tensor()).to_tensor(),
        "sentence_counts": sentence_counts.astype(np.int32),
        "is_complete": lengths <= max_story_sentences,
        "corpus_size": np.full(story_count, sentence_counts.sum(), np.float32),
    }


def flatten_stories(batch: Batch) -> Batch:
    """Returns the entries that LaTextGAN's losses read, with one example per sentence.

    `"positions"` holds the `(story_index, sentence_index)` of each example, and
    `"sampled_indices"` the example index of one random sentence per story.
    """
    counts = batch["sentence_counts"]
    positions = tf.cast(tf.where(tf.sequence_mask(counts)), tf.int32)
    story_indices, sentence_indices = positions[:, 0], positions[:, 1]
    is_last = sentence_indices + 1 == tf.gather(counts, story_indices)
    is_last &= tf.gather(batch["is_complete"], story_indices)
    uniforms = randomness.uniform(randomness.fork(batch["seeds"], _SENTENCE_CHOICE_STREAM), 1)[:, 0]
    offsets = tf.minimum(tf.cast(uniforms * tf.cast(counts, tf.float32), tf.int32), counts - 1)
    return {
        "positions": positions,
        "sampled_indices": tf.cumsum(counts, exclusive=True) + offsets,
        "story_latents": batch["story_latents"][:, : tf.maximum(tf.reduce_max(counts), 1)],
        "codes": tf.gather_nd(batch["story_latents"], positions),
        "texts": tf.gather_nd(batch["story_tokens"], positions)[:, None],
        "is_last": tf.cast(is_last, tf.float32),
        "seeds": randomness.fork(tf.gather(batch["seeds"], story_indices), sentence_indices),
        "corpus_size": tf.gather(batch["corpus_size"], story_indices),
    }


def compute_recency(
    story_tokens: tf.Tensor, positions: tf.Tensor, vocabulary_size: int
) -> tf.Tensor:
    """Returns `1 / n` for each token that last occurred `n` sentences earlier, and otherwise 0.

    Args:
        story_tokens: int tensor of shape `(story_count, sentence_count, sequence_length)`.
        positions: int tensor of shape `(batch_size, 2)`. Pairs of story and sentence index.
        vocabulary_size: int. The number of token ids.

    Returns:
        A float tensor of shape `(batch_size, vocabulary_size)`.
    """
    distances = tf.cast(positions[:, 1:] - tf.range(tf.shape(story_tokens)[1]), tf.float32)
    tokens, indices = tf.gather(story_tokens, positions[:, 0]), tf.range(tf.shape(positions)[0])
    values = tf.broadcast_to(tf.math.reciprocal_no_nan(distances)[..., None], tf.shape(tokens))
    maxima = tf.math.unsorted_segment_max(
        values,
        indices[:, None, None] * vocabulary_size + tokens,
        tf.size(indices) * vocabulary_size,
    )
    return tf.nn.relu(tf.reshape(maxima, [-1, vocabulary_size]))
