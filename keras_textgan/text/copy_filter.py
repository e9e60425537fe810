"""Detection of verbatim training texts in generated text, from hashes alone."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_textgan import randomness
from keras_textgan.scripts import UNSPACED_SCRIPTS

MIN_PROTECTED_WORDS = 6

# Stored hashes depend on this value and on `_hash_bigrams`.
_PREFIX_WORDS = 4
_CHUNK_SIZE = 50_000
_ASSET_FILE = "hashes.npz"


class CopyFilter(keras.layers.Layer):
    """Flags each text that contains a protected training text as a contiguous span of words.

    A training text is protected if it has at least `MIN_PROTECTED_WORDS` words. Case, punctuation
    and spacing are ignored, and each character of a script without spaces counts as a word. A
    text of four or five words is protected too if it has six space-separated tokens.

    The layer stores no text. It keeps a 64-bit hash of each protected text, and a 32-bit hash of
    its first four words, which rules out most start positions with one lookup. It uses core
    TensorFlow ops only, and a traced graph holds the hashes as constants.

    Attributes:
        enabled: bool. Whether the model that owns the filter applies it.

    Example:

    >>> copy_filter = CopyFilter()
    >>> copy_filter.add_texts(["The parcel came two days late.", "It came late."])
    >>> copy_filter(tf.constant(["Sadly, the parcel came two days late!", "It came late."])).numpy()
    array([ True, False])
    """

    output_shape = (None,)

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{"name": "copy_filter"} | kwargs)
        self.enabled = True
        self._text_hashes = np.zeros(0, np.int64)
        self._prefix_hashes = np.zeros(0, np.int32)
        self.built = True

    @property
    def size(self) -> int:
        """The number of protected texts. It changes whenever the hashes do."""
        return len(self._text_hashes)

    def add_texts(self, texts: Sequence[str]) -> None:
        """Adds the hashes of the texts that have at least `MIN_PROTECTED_WORDS` words."""
        for start in range(0, len(texts), _CHUNK_SIZE):
            chunk = texts[start : start + _CHUNK_SIZE]
            words = _split_words(tf.constant(chunk, tf.string))
            cumulative_hashes, splits = (
                _hash_bigrams(words.values).numpy(),
                words.row_splits.numpy(),
            )
            word_counts = np.diff(splits)
            # In pre-tokenized text, a punctuation mark between spaces counts as a word too.
            token_counts = [len(text.split()) for text in chunk]
            is_protected = np.maximum(word_counts, token_counts) >= MIN_PROTECTED_WORDS
            is_protected &= word_counts >= _PREFIX_WORDS
            first, last = splits[:-1][is_protected], splits[1:][is_protected] - 1
            self._add_hashes(
                cumulative_hashes[last] - cumulative_hashes[first],
                cumulative_hashes[first + _PREFIX_WORDS - 1] - cumulative_hashes[first],
            )

    def merge(self, other: CopyFilter) -> None:
        """Adds the hashes of `other` to this filter."""
        self._add_hashes(other._text_hashes, other._prefix_hashes)

    def _add_hashes(self, text_hashes: np.ndarray, prefix_hashes: np.ndarray) -> None:
        self._text_hashes = _insert_sorted(self._text_hashes, text_hashes)
        self._prefix_hashes = _insert_sorted(self._prefix_hashes, prefix_hashes.astype(np.int32))

    def call(self, texts: tf.Tensor, prompts: tf.Tensor | None = None) -> tf.Tensor:
        """Returns a boolean tensor of shape `(batch_size,)` that is true for each copy.

        Args:
            texts: String tensor of shape `(batch_size,)`.
            prompts: Optional string tensor of the same shape, with which `texts` start. A span
                that ends within the prompt is user input, and is flagged only if no word
                follows it.
        """
        if not self.size:
            return tf.zeros(tf.shape(texts), tf.bool)
        words = _split_words(texts)
        cumulative_hashes, text_indices = _hash_bigrams(words.values), words.value_rowids()
        limits = tf.gather(words.row_limits(), text_indices)
        starts = tf.where(tf.range(tf.size(limits, tf.int64)) + _PREFIX_WORDS <= limits)[:, 0]
        prefix_hashes = tf.gather(cumulative_hashes, starts + _PREFIX_WORDS - 1) - tf.gather(
            cumulative_hashes, starts
        )
        is_candidate = _is_member(tf.cast(prefix_hashes, tf.int32), self._prefix_hashes)
        starts = tf.boolean_mask(starts, is_candidate)

        first_ends = starts + _PREFIX_WORDS - 1
        if prompts is not None:
            prompt_limits = words.row_starts() + _split_words(prompts).row_lengths()
            prompt_limits = tf.minimum(prompt_limits, words.row_limits() - 1)
            prompt_limits = tf.gather(prompt_limits, tf.gather(text_indices, starts))
            first_ends = tf.maximum(first_ends, prompt_limits)
        ends = tf.ragged.range(first_ends, tf.gather(limits, starts))
        starts = tf.gather(starts, ends.value_rowids())
        span_hashes = tf.gather(cumulative_hashes, ends.values) - tf.gather(
            cumulative_hashes, starts
        )
        matches = tf.cast(_is_member(span_hashes, self._text_hashes), tf.int32)
        segments = tf.gather(text_indices, starts)
        return tf.math.unsorted_segment_sum(matches, segments, tf.size(texts)) > 0

    def save_assets(self, dir_path: str) -> None:
        np.savez(Path(dir_path, _ASSET_FILE), texts=self._text_hashes, prefixes=self._prefix_hashes)

    def load_assets(self, dir_path: str) -> None:
        with np.load(Path(dir_path, _ASSET_FILE), allow_pickle=False) as hashes:
            self._text_hashes, self._prefix_hashes = hashes["texts"], hashes["prefixes"]


def _split_words(texts: tf.Tensor) -> tf.RaggedTensor:
    texts = tf.strings.regex_replace(tf.strings.lower(texts, "utf-8"), r"[^\pL\pN\pM ]+", " ")
    return tf.strings.split(tf.strings.regex_replace(texts, f"[{UNSPACED_SCRIPTS}]", r" \0 "))


def _hash_bigrams(words: tf.Tensor) -> tf.Tensor:
    """Returns cumulative bigram hashes `h`. The hash of words `i` to `j` is `h[j] - h[i]`."""
    word_hashes = tf.strings.to_hash_bucket_fast(words, 2**63 - 1)
    return tf.cumsum(randomness.fork(word_hashes, tf.roll(word_hashes, -1, 0)), exclusive=True)


def _insert_sorted(table: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Returns the sorted union, in time linear in the size of the sorted `table`."""
    values = np.unique(values)
    indices = np.searchsorted(table, values)
    is_new = indices == np.searchsorted(table, values, side="right")
    return np.insert(table, indices[is_new], values[is_new])


def _is_member(values: tf.Tensor, sorted_table: np.ndarray) -> tf.Tensor:
    table = tf.constant(sorted_table)
    indices = tf.minimum(tf.searchsorted(table, values), len(sorted_table) - 1)
    return tf.gather(table, indices) == values
