"""N-gram metrics: BLEU for quality, and self-BLEU and distinct-n for diversity."""

import random
from collections.abc import Sequence

import numpy as np

from keras_textgan.errors import InputError
from keras_textgan.metrics.ngram_index import NgramIndex
from keras_textgan.metrics.tokens import tokenize

_SMOOTHING_EPSILON = 0.1
_SHUFFLE_COUNT = 4


class Bleu:
    """Mean sentence BLEU of samples against a corpus of references.

    `BLEU-n = min(1, exp(1 - r / c)) * (p_1 * ... * p_n) ** (1 / n)`, where `c` is the sample
    length and `r` the closest reference length. `p_k` is the k-gram precision, with each count
    clipped to its maximum in any one reference. One repeated reference scores 1, so report
    `self_bleu` as well to detect mode collapse.

    The values equal those of NLTK's `sentence_bleu`. NLTK recounts all references for each
    sample, whereas this class indexes them once.

    Args:
        references: list of str. The real texts.
        order: int. The maximum n-gram size.

    Example:
        >>> Bleu(["the dog runs", "a cat sleeps"], order=2).score(["the dog runs", "the a dog"])
        [1.0, 0.5]

    Reference:
        - [Papineni et al., 2002](https://aclanthology.org/P02-1040/)
    """

    def __init__(self, references: Sequence[str], order: int = 4) -> None:
        if order < 1:
            raise InputError(f"`order` must be at least 1. Received: order={order}")
        self.order = order
        self._index = NgramIndex(references, order)
        self._lengths, self._length_counts = np.unique(self._index.lengths, return_counts=True)

    def score(self, samples: Sequence[str], smoothing: bool = False) -> list[float]:
        """Compute BLEU-1 to BLEU-`order`, averaged over the samples.

        Args:
            samples: list of str. The generated texts. An empty text scores 0.
            smoothing: bool. Whether an n-gram size without matches counts as 0.1 matches
                (NLTK's smoothing method 1).

        Returns:
            A list of `order` floats in `[0, 1]`.
        """
        return self._compute_scores(samples, smoothing, leave_one_out=False)

    def compute_bigram_lift(self, samples: Sequence[str]) -> float:
        """Compute the bigram matches of the samples, divided by those of their shuffled tokens.

        Frequent words raise BLEU in any order. They raise both counts of this ratio, so it
        measures the word order alone. One is added to both counts.

        Args:
            samples: list of str. The generated texts.

        Returns:
            A positive float, which is about 1 for words in random order.

        Example:
            >>> Bleu(["the dog runs home"]).compute_bigram_lift(["the dog runs home"] * 9) > 2
            True
        """
        if self.order < 2:
            raise InputError(f"`order` must be at least 2. Received: order={self.order}")
        rng = random.Random(0)
        shuffled = [
            " ".join(rng.sample(tokens, len(tokens)))
            for tokens in map(tokenize, samples)
            for _ in range(_SHUFFLE_COUNT)
        ]
        match_count, shuffled_match_count = (
            self._index.count_matches(texts, leave_one_out=False)[0][:, 1].sum()
            for texts in (samples, shuffled)
        )
        return float((match_count + 1) / (shuffled_match_count / _SHUFFLE_COUNT + 1))

    def _compute_scores(
        self, samples: Sequence[str], smoothing: bool, leave_one_out: bool
    ) -> list[float]:
        match_counts, lengths = self._index.count_matches(samples, leave_one_out)
        # A sample without a unigram match scores 0, with or without smoothing.
        has_match = match_counts[:, 0] > 0
        if not has_match.any():
            return [0.0] * self.order
        match_counts, lengths = match_counts[has_match], lengths[has_match]
        if smoothing:
            match_counts = np.maximum(match_counts, _SMOOTHING_EPSILON)
        orders = np.arange(1, self.order + 1)
        precisions = match_counts / np.maximum(1, lengths[:, None] - orders + 1)
        reference_lengths = self._find_closest_lengths(lengths, leave_one_out)
        brevity_penalties = np.minimum(1, np.exp(1 - reference_lengths / lengths))
        scores = brevity_penalties[:, None] * precisions.cumprod(axis=1) ** (1 / orders)
        return (scores.sum(axis=0) / len(samples)).tolist()

    def _find_closest_lengths(self, lengths: np.ndarray, leave_one_out: bool) -> np.ndarray:
        """Return the reference length closest to each of `lengths`, the shorter one on a tie."""
        unique_lengths, inverse_indices = np.unique(lengths, return_inverse=True)
        distances = np.abs(unique_lengths[:, None] - self._lengths).astype(float)
        if leave_one_out:
            distances[(distances == 0) & (self._length_counts == 1)] = np.inf
        return self._lengths[distances.argmin(axis=1)][inverse_indices]


def self_bleu(samples: Sequence[str], order: int = 4) -> float:
    """Compute the mean smoothed BLEU of each sample against all other samples.

    Lower values mean more diversity. The value increases with the sample count, so compare only
    sets of equal size.

    Args:
        samples: list of str. The generated texts.
        order: int. The maximum n-gram size.

    Returns:
        A float in `[0, 1]`, which is 0 for fewer than two samples.

    Example:
        >>> self_bleu(["the dog runs home", "the dog runs home"])
        1.0

    Reference:
        - [Zhu et al., 2018](https://arxiv.org/abs/1802.01886)
    """
    return Bleu(samples, order)._compute_scores(samples, smoothing=True, leave_one_out=True)[-1]


def distinct(samples: Sequence[str], n: int) -> float:
    """Compute distinct-n: the number of unique n-grams divided by the number of n-grams.

    The value decreases with the sample count, so compare only sets of equal size.

    Args:
        samples: list of str. The generated texts. No n-gram spans two texts.
        n: int. The n-gram size.

    Returns:
        A float in `[0, 1]`, which is 0 if the samples contain no n-gram.

    Example:
        >>> distinct(["the dog", "the cat"], 1)
        0.75

    Reference:
        - [Li et al., 2016](https://arxiv.org/abs/1510.03055)
    """
    if n < 1:
        raise InputError(f"`n` must be at least 1. Received: n={n}")
    ngrams = [
        tuple(tokens[start : start + n])
        for tokens in map(tokenize, samples)
        for start in range(len(tokens) - n + 1)
    ]
    return len(set(ngrams)) / max(1, len(ngrams))
