"""Tokenized corpora, which are computed once and shared by all training stages."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from keras_textgan.data import Corpus
from keras_textgan.data.labels import get_label_ids
from keras_textgan.errors import InputError
from keras_textgan.text.tokenizers import Tokenizer

MAX_AUTO_LENGTH = 2048
"""The upper bound of `choose_max_length`."""

_LENGTH_SAMPLE_SIZE = 20_000
_TEXTS_PER_SHARD = 320_000

logger = logging.getLogger(__name__)


class Examples(NamedTuple):
    """The texts of a corpus that fit the `max_length` of a model, in tokenized form.

    Attributes:
        corpus: `Corpus`. The retained texts.
        tokens: `tf.RaggedTensor` of shape `(text_count, None)`. Token ids, ending with `END`.
        labels: int array of shape `(text_count,)` with the label ids, or `None`.
        dropped_count: int. Number of texts that were dropped for exceeding `max_length`.
    """

    corpus: Corpus
    tokens: tf.RaggedTensor
    labels: np.ndarray | None
    dropped_count: int

    def get_fields(self) -> dict[str, tf.Tensor]:
        """Returns the `fields` argument of `batches`."""
        return {"tokens": self.tokens} | ({} if self.labels is None else {"labels": self.labels})


def choose_max_length(
    tokenizer: Tokenizer,
    corpus: Corpus,
    quantile: float,
    min_length: int,
    held_out: Sequence[str] = (),
) -> int:
    """Chooses a `max_length` from the length distribution of a corpus.

    Args:
        tokenizer: `Tokenizer`.
        corpus: `Corpus`. At least one text of each class is retained.
        quantile: float in `[0, 1]`. Minimum fraction of the texts to retain.
        min_length: int. Every text with at most this many tokens is retained.
        held_out: sequence of strings. Further texts to which `min_length` applies. Their
            out-of-vocabulary words can make them longer than any text of `corpus`.

    Returns:
        The smallest length that meets these conditions, at most `MAX_AUTO_LENGTH`.
    """

    def compute_lengths(texts: Sequence[str]) -> np.ndarray:
        return tokenizer.rows(list(texts)).row_lengths().numpy()

    stride = -(-len(corpus) // _LENGTH_SAMPLE_SIZE)
    lengths = compute_lengths(corpus.texts[::stride])
    quantile_length = np.quantile(lengths, quantile, method="higher")
    # A subsample may miss the longest text.
    longest = compute_lengths(held_out).max(initial=lengths.max() if stride == 1 else min_length)
    labeled_texts = zip(corpus.labels or (), corpus.texts, strict=False)
    shortest_by_label = dict(sorted(labeled_texts, key=lambda pair: -len(pair[1])))
    class_lengths = compute_lengths(list(shortest_by_label.values()))
    return int(min(max(quantile_length, min(min_length, longest), *class_lengths), MAX_AUTO_LENGTH))


def make_examples(
    corpus: Corpus, tokenizer: Tokenizer, max_length: int, label_names: Sequence[str]
) -> Examples:
    """Tokenizes a corpus, and drops the texts that exceed `max_length` with a warning.

    Truncating those texts instead would train the model to generate incomplete sentences.

    Args:
        corpus: `Corpus`.
        tokenizer: `Tokenizer`.
        max_length: int. Maximum number of tokens, including `END`.
        label_names: sequence of strings. The classes in id order, or empty to ignore the labels.

    Raises:
        InputError: If required labels are missing, or if no text remains.
    """
    if label_names and corpus.labels is None:
        raise InputError(
            "This model requires labeled texts. Read them with a label column. "
            "Received: corpus.labels=None"
        )
    if not len(corpus):
        raise InputError("`corpus` must contain at least one text. Received: no texts")
    shards, masks = [], []
    for start in range(0, len(corpus), _TEXTS_PER_SHARD):
        token_ids = tokenizer.rows(corpus.texts[start : start + _TEXTS_PER_SHARD])
        masks.append(token_ids.row_lengths().numpy() <= max_length)
        shards.append(tf.gather(token_ids, np.flatnonzero(masks[-1])))
    retained_indices = np.flatnonzero(np.concatenate(masks))
    if not retained_indices.size:
        raise InputError(
            f"All {len(corpus):,} texts are longer than `max_length` tokens. Split them, or "
            f"increase `max_length`. Received: max_length={max_length}"
        )
    if dropped_count := len(corpus) - retained_indices.size:
        logger.warning(
            f"Dropped {dropped_count:,} of {len(corpus):,} texts: "
            f"longer than {max_length:,} tokens."
        )
        corpus = corpus.select(retained_indices.tolist())
    labels = None
    if label_names:
        labels = np.array(get_label_ids(corpus.labels or [], label_names), np.int32)
    return Examples(corpus, tf.concat(shards, 0), labels, dropped_count)
