"""Per-class row counts for synthetic rows and for training subsamples."""

from collections import Counter
from collections.abc import Iterable, Mapping

import numpy as np

from keras_textgan.data import Corpus


def allocate_quotas(class_sizes: Mapping[str, int], row_count: int, balance: bool) -> Counter[str]:
    """Divides `row_count` synthetic rows among the classes.

    Args:
        class_sizes: Number of real rows per class.
        row_count: Total number of synthetic rows.
        balance: If `True`, raise the smallest classes to a common size. Otherwise keep the class
            proportions.

    Example:
        >>> dict(allocate_quotas({"a": 1, "b": 5, "c": 20}, 8, balance=True))
        {'a': 6, 'b': 2, 'c': 0}
    """
    sizes = np.array(list(class_sizes.values()))
    quotas = _raise_minimum(sizes, row_count) if balance else sizes * row_count / sizes.sum()
    return _round_counts(class_sizes, quotas)


def equalize_quotas(class_sizes: Mapping[str, int], available: Counter[str]) -> Counter[str]:
    """Returns the number of `available` rows to keep per class so that class sizes are equal.

    The common size is the largest that every class can reach. Real rows are never removed, so it
    is at least the size of the largest real class. A class below it keeps all its available rows.

    Example:
        >>> dict(equalize_quotas({"a": 2, "b": 5}, Counter(a=6, b=9)))
        {'a': 6, 'b': 3}
    """
    reachable_size = min(size + available[name] for name, size in class_sizes.items())
    common_size = max(reachable_size, *class_sizes.values())
    return Counter(
        {name: min(available[name], common_size - size) for name, size in class_sizes.items()}
    )


def undersample_largest_classes(corpus: Corpus, max_count: int, seed: int) -> Corpus:
    """Returns at most `max_count` rows, dropping random rows of the largest classes only."""
    if len(corpus) <= max_count:
        return corpus
    labels = corpus.labels or []
    class_sizes = Counter(labels)
    excess_count = len(corpus) - max(max_count, len(class_sizes))
    # Raising the minimum of the negated sizes lowers the maximum of the sizes.
    negated_sizes = -np.array(list(class_sizes.values()))
    drop_counts = _round_counts(class_sizes, _raise_minimum(negated_sizes, excess_count))
    kept_indices = []
    for index in np.random.default_rng(seed).permutation(len(corpus)).tolist():
        drop_counts[labels[index]] -= 1
        if drop_counts[labels[index]] < 0:
            kept_indices.append(index)
    return corpus.select(sorted(kept_indices))


def _raise_minimum(sizes: np.ndarray, total: int) -> np.ndarray:
    """Returns the increments that sum to `total` and maximize the minimum of `sizes`."""
    minimum_size = np.min((np.sort(sizes).cumsum() + total) / np.arange(1, len(sizes) + 1))
    return np.maximum(minimum_size - sizes, 0)


def _round_counts(names: Iterable[str], counts: np.ndarray) -> Counter[str]:
    """Rounds fractional `counts` to integers with the same sum."""
    rounded = np.diff(np.floor(counts.cumsum() + 0.5), prepend=0).astype(int)
    return Counter(dict(zip(names, rounded.tolist(), strict=True)))
