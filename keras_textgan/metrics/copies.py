"""Memorization metrics: exact copies and near-copies of training texts."""

import hashlib
import zlib
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from keras_textgan.metrics.tokens import encode_texts, normalize_text

if TYPE_CHECKING:
    from scipy.sparse import csr_array

NEAR_COPY = 0.7
"""The minimum Jaccard similarity of a near-copy, which is about one changed word in twelve."""

_MAX_PAIRS_PER_BATCH = 5_000_000
_DENSE_FEATURE_COUNT = 32
_EXTRA_PREFIX_FEATURES = 1
_HASH_BITS = 22
_HASH_MULTIPLIER = np.uint32(0x9E3779B1)


class Copies:
    """Detects samples that equal a reference, ignoring case and whitespace.

    It stores an 8-byte hash per reference. With a million references, the false positive rate is
    below `1e-13`.

    Args:
        references: Iterable of str. The real texts.

    Example:
        >>> Copies(["The dog runs."]).rate(["the dog runs .", "The cat runs."])
        0.5
    """

    def __init__(self, references: Iterable[str]) -> None:
        self._hashes = np.sort(_hash_texts(references))

    def found(self, samples: Sequence[str]) -> np.ndarray:
        """Test each sample for membership in the references.

        Args:
            samples: list of str. The generated texts.

        Returns:
            A boolean array of shape `(sample_count,)`.
        """
        hashes = _hash_texts(samples)
        return self._hashes.searchsorted(hashes) < self._hashes.searchsorted(hashes, "right")

    def rate(self, samples: Sequence[str]) -> float:
        """Compute the fraction of samples that are copies.

        Args:
            samples: list of str. The generated texts.

        Returns:
            A float in `[0, 1]`, which is 0 if `samples` is empty.
        """
        return int(self.found(samples).sum()) / max(1, len(samples))


class Neighbours:
    """Nearest neighbor search by the Jaccard similarity of sets of unigrams and bigrams.

    Args:
        references: Non-empty list of str. The real texts.

    Example:
        >>> indices, similarities = Neighbours(["a dog runs", "a cat sits"]).nearest(["a cat"])
        >>> indices.tolist(), similarities.round(1).tolist()
        ([1], [0.6])
    """

    def __init__(self, references: Sequence[str]) -> None:
        self._features = _build_feature_matrix(references)
        self._set_sizes = _count_per_row(self._features)
        self._inverted_index = self._features.T.tocsr()
        self._document_frequencies = _count_per_row(self._inverted_index)

    def nearest(self, samples: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """Find the most similar reference of each sample.

        Args:
            samples: list of str. The generated texts.

        Returns:
            The reference indices and the similarities, both of shape `(sample_count,)`.
        """
        indices, similarities = np.zeros(len(samples), int), np.zeros(len(samples))
        features = _build_feature_matrix(samples)
        set_sizes = _count_per_row(features)
        # Nearly all pairs share some frequent features, so a dense product is faster for these.
        feature_ids = np.unique(features.indices)
        frequency_order = self._document_frequencies[feature_ids].argsort()
        dense_ids = feature_ids[frequency_order[-_DENSE_FEATURE_COUNT:]]
        dense_features = features[:, dense_ids].toarray()
        dense_index = self._inverted_index[dense_ids].toarray()
        sparse_features = features.copy()
        sparse_features.data[np.isin(sparse_features.indices, dense_ids)] = 0
        sparse_features.eliminate_zeros()
        for batch in _batch_by_pair_count(np.full(len(samples), len(self._set_sizes))):
            intersections = dense_features[batch] @ dense_index
            intersections += (sparse_features[batch] @ self._inverted_index).toarray()
            # The Dice coefficient is monotonic in the Jaccard similarity, and cheaper.
            size_sums = np.maximum(set_sizes[batch, None] + self._set_sizes, 1)
            best = (intersections / size_sums).argmax(1)
            indices[batch] = best
            similarities[batch] = _compute_jaccard(
                intersections[np.arange(len(best)), best], set_sizes[batch], self._set_sizes[best]
            )
        return indices, similarities

    def near_copies(self, samples: Sequence[str]) -> np.ndarray:
        """Test whether each sample has a reference with a similarity of at least `NEAR_COPY`.

        The result equals `nearest(samples)[1] >= NEAR_COPY`, but prefix filtering makes it faster.

        Args:
            samples: list of str. The generated texts.

        Returns:
            A boolean array of shape `(sample_count,)`.
        """
        features, is_near_copy = _build_feature_matrix(samples), np.zeros(len(samples), bool)
        prefixes, set_sizes = self._select_prefix_features(features), _count_per_row(features)
        suffix_sizes = set_sizes - _count_per_row(prefixes)
        for batch in _batch_by_pair_count(prefixes @ self._document_frequencies * set_sizes):
            pairs = (prefixes[batch] @ self._inverted_index).tocoo()
            rows, columns = batch[pairs.row], pairs.col
            max_intersections = np.minimum(
                pairs.data + suffix_sizes[rows], self._set_sizes[columns]
            )
            bounds = _compute_jaccard(max_intersections, set_sizes[rows], self._set_sizes[columns])
            is_candidate = bounds >= NEAR_COPY
            rows, columns = rows[is_candidate], columns[is_candidate]
            intersections = (features[rows] * self._features[columns]).sum(1)
            similarities = _compute_jaccard(
                intersections, set_sizes[rows], self._set_sizes[columns]
            )
            is_near_copy[rows[similarities >= NEAR_COPY]] = True
        return is_near_copy

    def _select_prefix_features(self, features: csr_array) -> csr_array:
        """Keep the rarest features of each row, so many that a near-copy must share one of them."""
        set_sizes = np.diff(features.indptr)
        rows = np.repeat(np.arange(len(set_sizes)), set_sizes)
        order = np.lexsort((self._document_frequencies[features.indices], rows))
        ranks = np.arange(features.nnz) - features.indptr[rows]
        prefixes = features.copy()
        prefixes.data[order[ranks > (1 - NEAR_COPY) * set_sizes[rows] + _EXTRA_PREFIX_FEATURES]] = 0
        prefixes.eliminate_zeros()
        return prefixes


def _hash_texts(texts: Iterable[str]) -> np.ndarray:
    # `tokenize` drops only whitespace, so this equals the concatenated tokens and is faster.
    keys = ("".join(normalize_text(text).split()).encode() for text in texts)
    return np.fromiter((hashlib.blake2b(key, digest_size=8).digest() for key in keys), "S8")


def _batch_by_pair_count(pair_counts: np.ndarray) -> list[np.ndarray]:
    """Split the sample indices into batches of about `_MAX_PAIRS_PER_BATCH` pairs."""
    batch_ids = pair_counts.cumsum(dtype=float) // _MAX_PAIRS_PER_BATCH
    return np.split(np.arange(len(pair_counts)), np.flatnonzero(np.diff(batch_ids)) + 1)


def _count_per_row(matrix: csr_array) -> np.ndarray:
    return np.diff(matrix.indptr).astype(np.float32)


def _compute_jaccard(
    intersections: np.ndarray, sizes_a: np.ndarray, sizes_b: np.ndarray
) -> np.ndarray:
    return intersections / np.maximum(sizes_a + sizes_b - intersections, 1, dtype=float)


def _build_feature_matrix(texts: Sequence[str]) -> csr_array:
    """Return a binary matrix with one row per text and one column per hashed unigram or bigram."""
    # SciPy is slow to import.
    from scipy.sparse import csr_array

    token_ids, lengths = encode_texts(texts, lambda token: zlib.crc32(token.encode()) >> 1)
    unigrams, text_ends = token_ids.view(np.uint32), np.cumsum(lengths)
    bigrams = (unigrams * _HASH_MULTIPLIER) ^ np.roll(unigrams, -1)
    # The last token of a text starts no bigram, so its unigram is repeated instead.
    last_positions = text_ends[lengths > 0] - 1
    bigrams[last_positions] = unigrams[last_positions]
    hashes = (np.stack([unigrams, bigrams], 1).ravel() * _HASH_MULTIPLIER) >> (32 - _HASH_BITS)
    row_splits = np.append(0, 2 * text_ends).astype(np.int32)
    features = csr_array(
        (np.ones(len(hashes), np.float32), hashes.view(np.int32), row_splits),
        shape=(len(texts), 2**_HASH_BITS),
    )
    features.sum_duplicates()
    features.data[:] = 1
    return features
