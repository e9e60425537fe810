"""An index of the n-gram counts of reference texts, stored in sorted arrays."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from keras_textgan.metrics.tokens import encode_texts

_UNKNOWN_TOKEN_ID = 0
_UNKNOWN_NGRAM_ID = -1


class _NgramCounts(NamedTuple):
    """Parallel arrays with one element per distinct pair of n-gram and text."""

    ngram_ids: np.ndarray
    text_indices: np.ndarray
    counts: np.ndarray


class NgramIndex:
    """Stores the maximum count of each n-gram in any one reference, for BLEU's clipping.

    The key of an n-gram is `prefix_id * radix + last_token_id`, where `prefix_id` is the id of
    its first `n - 1` tokens. The id of an n-gram is the rank of its key. Keys therefore have no
    collisions and fit in 64 bits for any `order`.

    Args:
        references: Iterable of str. The texts to index.
        order: int. The maximum n-gram size.

    Attributes:
        lengths: Int array of shape `(reference_count,)`. The token count of each reference.
    """

    def __init__(self, references: Iterable[str], order: int) -> None:
        self._order = order
        vocabulary: dict[str, int] = defaultdict(itertools.count(_UNKNOWN_TOKEN_ID + 1).__next__)
        token_ids, self.lengths = encode_texts(references, vocabulary.__getitem__)
        self._vocabulary = dict(vocabulary)
        self._keys: list[np.ndarray] = []
        self._top_counts = [
            _find_top_two_counts(counts)
            for counts in self._count_ngrams(token_ids, self.lengths, self._add_keys)
        ]

    def count_matches(
        self, samples: Iterable[str], leave_one_out: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """Count the clipped n-gram matches of each sample.

        Args:
            samples: Iterable of str. The texts to look up.
            leave_one_out: bool. Whether `samples` are the references, and each is excluded from
                its own references.

        Returns:
            The match counts, of shape `(sample_count, order)`, and the token counts, of shape
            `(sample_count,)`.
        """
        token_ids, lengths = encode_texts(
            samples, lambda token: self._vocabulary.get(token, _UNKNOWN_TOKEN_ID)
        )
        match_counts = np.zeros((len(lengths), self._order))
        levels = self._count_ngrams(token_ids, lengths, self._look_up_keys)
        for level, (ngram_ids, text_indices, counts) in enumerate(levels):
            max_counts, second_counts = self._top_counts[level]
            limits = max_counts[ngram_ids]
            if leave_one_out:
                limits = np.where(counts == limits, second_counts[ngram_ids], limits)
            clipped_counts = np.minimum(counts, limits)
            match_counts[:, level] = np.bincount(text_indices, clipped_counts, len(lengths))
        return match_counts, lengths

    def _count_ngrams(
        self,
        token_ids: np.ndarray,
        lengths: np.ndarray,
        keys_to_ids: Callable[[int, np.ndarray], np.ndarray],
    ) -> Iterator[_NgramCounts]:
        """Yield the counts of each n-gram size. `keys_to_ids(level, sorted_keys)` assigns ids."""
        radix = len(self._vocabulary) + 1
        text_ends = np.cumsum(lengths)
        token_text_indices = np.repeat(np.arange(len(lengths), dtype=np.int32), lengths)
        last_positions = np.arange(len(token_ids), dtype=np.int32)
        ngram_ids = np.zeros(len(token_ids), np.int64)
        for level in range(self._order):
            keys, permutation = sort_with_indices(ngram_ids * radix + token_ids[last_positions])
            ngram_ids, last_positions = keys_to_ids(level, keys), last_positions[permutation]
            is_known = ngram_ids != _UNKNOWN_NGRAM_ID
            ngram_ids, last_positions = ngram_ids[is_known], last_positions[is_known]
            text_indices = token_text_indices[last_positions]
            # The sort is stable, so the occurrences of an n-gram in one text are adjacent.
            starts = np.flatnonzero(_mark_run_starts(ngram_ids) | _mark_run_starts(text_indices))
            counts = np.diff(starts, append=len(ngram_ids))
            yield _NgramCounts(ngram_ids[starts], text_indices[starts], counts)
            last_positions += 1
            is_extendable = last_positions < text_ends[text_indices]
            ngram_ids, last_positions = ngram_ids[is_extendable], last_positions[is_extendable]

    def _add_keys(self, level: int, keys: np.ndarray) -> np.ndarray:
        is_new = _mark_run_starts(keys)
        self._keys.insert(level, keys[is_new])
        return np.cumsum(is_new, dtype=np.int64) - 1

    def _look_up_keys(self, level: int, keys: np.ndarray) -> np.ndarray:
        left, right = (self._keys[level].searchsorted(keys, side) for side in ("left", "right"))
        return np.where(left < right, left, _UNKNOWN_NGRAM_ID)


def sort_with_indices(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the non-negative int64 `keys` in stable sorted order, and their original indices."""
    index_bits = len(keys).bit_length()
    if int(keys.max(initial=0)).bit_length() + index_bits > 63:
        indices = keys.argsort(kind="stable")
        return keys[indices], indices
    # Sorting keys with the index packed into the low bits is several times faster than `argsort`.
    packed = keys << index_bits
    packed |= np.arange(len(keys))
    packed.sort()
    return packed >> index_bits, packed & ((1 << index_bits) - 1)


def _mark_run_starts(values: np.ndarray) -> np.ndarray:
    """Return a mask of the elements that differ from their predecessor."""
    is_start = np.ones(len(values), bool)
    is_start[1:] = values[1:] != values[:-1]
    return is_start


def _find_top_two_counts(ngram_counts: _NgramCounts) -> tuple[np.ndarray, np.ndarray]:
    """Return the largest and the second largest count per n-gram id. They are equal on a tie."""
    ngram_ids, counts = ngram_counts.ngram_ids, ngram_counts.counts.astype(np.int32)
    max_counts, second_counts = np.zeros((2, ngram_ids.max(initial=-1) + 1), np.int32)
    np.maximum.at(max_counts, ngram_ids, counts)
    is_max = counts == max_counts[ngram_ids]
    np.maximum.at(second_counts, ngram_ids[~is_max], counts[~is_max])
    is_tied = np.bincount(ngram_ids[is_max]) > 1
    return max_counts, np.where(is_tied, max_counts, second_counts)
