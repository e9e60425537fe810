"""Two-sample metrics: detection accuracy and MAUVE.

scikit-learn and SciPy are imported inside the functions, because the imports are slow.
"""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from keras_textgan.errors import InputError
from keras_textgan.metrics.classification import build_tfidf_vectorizer
from keras_textgan.metrics.tokens import tokenize

_MAX_FOLD_COUNT = 5
# Limits the time of the n-gram extraction.
_MAX_CHARACTERS = 200
_CHARACTER_NGRAM_RANGE = 2, 4
# The mean squared norm of a text's statistics. That of each of its TF-IDF vectors is 1.
_STATISTICS_WEIGHT = 0.3
# The defaults of the MAUVE paper and of its `mauve-text` package.
_EXAMPLES_PER_CLUSTER = 10
_EXPLAINED_VARIANCE = 0.9
_SCALING_FACTOR = 5
_MIXTURE_WEIGHTS = np.linspace(1e-6, 1 - 1e-6, 25)
_CLUSTERING_COUNT = 5


def compute_detection_accuracy(
    features_a: ArrayLike,
    features_b: ArrayLike,
    groups_a: Sequence[int] | None = None,
    groups_b: Sequence[int] | None = None,
) -> float:
    """Compute the accuracy of a cross-validated classifier that separates two sets of vectors.

    The classifier is ridge regression on standardized features, with the feature dimension as its
    penalty. A classifier can recognize a document by its names and topic, so the examples of one
    group share a fold.

    Args:
        features_a: Float array of shape `(count_a, feature_dim)`, with at least 2 examples.
        features_b: Float array of shape `(count_b, feature_dim)`, with at least 2 examples.
        groups_a: Optional list of int. The document id of each example of `features_a`. It is
            ignored if all ids are equal.
        groups_b: Optional list of int. The same for `features_b`.

    Returns:
        The balanced accuracy in `[0, 1]`. About 0.5 means that the sets are indistinguishable.

    Example:
        >>> compute_detection_accuracy([[0], [1], [2]], [[7], [8], [9]])
        1.0

    Reference:
        - [Lopez-Paz and Oquab, 2017](https://arxiv.org/abs/1610.06545)
    """
    from sklearn.preprocessing import scale

    features, count_a = _concatenate_features(features_a, features_b)
    features = scale(features) / np.sqrt(features.shape[1])
    return _cross_validate(features, count_a, groups_a, groups_b)


def compute_ngram_detection_accuracy(
    texts_a: Sequence[str],
    texts_b: Sequence[str],
    groups_a: Sequence[int] | None = None,
    groups_b: Sequence[int] | None = None,
) -> float:
    """Compute a detection accuracy that needs no pretrained model, for text in any language.

    The features are the TF-IDF vectors of the character and word n-grams in the first 200
    characters of a text, and statistics of its length, repetition and punctuation. They reveal
    less about grammar than those of a pretrained encoder.

    Args:
        texts_a: list of str, at least 2.
        texts_b: list of str, at least 2.
        groups_a: Optional list of int, as in `compute_detection_accuracy`.
        groups_b: Optional list of int, as in `compute_detection_accuracy`.

    Returns:
        The balanced accuracy in `[0, 1]`. About 0.5 means that the sets are indistinguishable.

    Example:
        >>> compute_ngram_detection_accuracy(["A dog runs.", "A cat runs."], ["the the"] * 2)
        1.0
    """
    from scipy import sparse
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.preprocessing import scale

    if min(len(texts_a), len(texts_b)) < 2:
        raise InputError(
            "`texts_a` and `texts_b` must each have at least 2 texts. "
            f"Received: len(texts_a)={len(texts_a)}, len(texts_b)={len(texts_b)}"
        )
    texts = [*texts_a, *texts_b]
    statistics = np.array([_compute_text_statistics(text) for text in texts])
    # The squares let a linear classifier detect a difference in variance.
    statistics = scale(np.hstack([statistics, statistics**2]))
    statistics *= np.sqrt(_STATISTICS_WEIGHT / statistics.shape[1])
    # The control characters mark the start and the end of a text.
    prefixes = [f"\x02{text[:_MAX_CHARACTERS]}\x03" for text in texts]
    character_vectorizer = TfidfVectorizer(
        analyzer="char", ngram_range=_CHARACTER_NGRAM_RANGE, lowercase=False, sublinear_tf=True
    )
    vectorizers = character_vectorizer, build_tfidf_vectorizer()
    blocks = [vectorizer.fit_transform(prefixes) for vectorizer in vectorizers]
    features = sparse.hstack([*blocks, statistics], format="csr")
    return _cross_validate(features, len(texts_a), groups_a, groups_b)


def compute_mauve(
    features_a: ArrayLike, features_b: ArrayLike, cluster_count: int | None = None
) -> float:
    """Compute MAUVE: the area under the divergence frontier of two quantized distributions.

    As in the `mauve-text` package, the vectors are L2-normalized, reduced by PCA to 90% of their
    variance, and clustered jointly with k-means. The result is the mean over five seeded
    clusterings, whereas the package reports the one with the lowest k-means objective.

    Args:
        features_a: Float array of shape `(count_a, feature_dim)`, with at least 2 examples.
        features_b: Float array of shape `(count_b, feature_dim)`, with at least 2 examples.
        cluster_count: int. Defaults to a tenth of the smaller count, and at least 2.

    Returns:
        A float in `(0, 1]`, which is 1 for equal sets and 0.004 for disjoint ones. It depends on
        the counts, so compare only sets of equal size.

    Example:
        >>> round(compute_mauve([[1, 0], [1, 0]], [[0, 1], [0, 1]]), 3)
        0.004

    Reference:
        - [Pillutla et al., 2021](https://arxiv.org/abs/2102.01454)
    """
    from sklearn.cluster import KMeans
    from sklearn.decomposition import PCA
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.preprocessing import normalize

    features, count_a = _concatenate_features(features_a, features_b)
    if cluster_count is None:
        min_count = min(count_a, len(features) - count_a)
        cluster_count = max(2, round(min_count / _EXAMPLES_PER_CLUSTER))
    if not 1 <= cluster_count <= len(features):
        raise InputError(
            f"`cluster_count` must be in [1, {len(features)}], the number of examples. "
            f"Received: cluster_count={cluster_count}"
        )
    features = normalize(features)
    if np.allclose(features, features[0]):
        return 1.0
    distinct_indices = np.unique(features, axis=0, return_index=True)[1]
    features = PCA(_EXPLAINED_VARIANCE, svd_solver="full").fit_transform(features)
    areas = []
    for seed in range(_CLUSTERING_COUNT):
        # The initial centers are random examples, as in the package, but without duplicates.
        centers = features[
            np.random.default_rng(seed).permutation(distinct_indices)[:cluster_count]
        ]
        # Rounding errors can make the vectors of a repeated text distinct.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            cluster_ids = KMeans(len(centers), init=centers).fit_predict(features)
        p, q = (
            np.bincount(ids, minlength=cluster_count) / len(ids)
            for ids in np.split(cluster_ids, [count_a])
        )
        areas.append(_compute_frontier_area(p, q))
    return float(np.mean(areas))


def _compute_frontier_area(p: np.ndarray, q: np.ndarray) -> float:
    """Return the area under `(exp(-c KL(q, r)), exp(-c KL(p, r)))` over mixtures `r` of both."""
    from scipy.special import rel_entr

    mixtures = np.outer(_MIXTURE_WEIGHTS, p) + np.outer(1 - _MIXTURE_WEIGHTS, q)
    x, y = (np.exp(-_SCALING_FACTOR * rel_entr(side, mixtures).sum(axis=1)) for side in (q, p))
    return min(1.0, float(np.trapezoid([1, *y[::-1], 0], [0, *x[::-1], 1])))


def _concatenate_features(features_a: Any, features_b: Any) -> tuple[np.ndarray, int]:
    """Return the rows of both matrices, and the row count of `features_a`."""
    a, b = np.asarray(features_a, np.float64), np.asarray(features_b, np.float64)
    if not (a.ndim == b.ndim == 2 and min(len(a), len(b)) >= 2 and a.shape[1] == b.shape[1] > 0):
        raise InputError(
            "`features_a` and `features_b` must be matrices with at least 2 rows and the same last "
            f"dimension. Received: features_a.shape={a.shape}, features_b.shape={b.shape}"
        )
    return np.concatenate([a, b]), len(a)


def _compute_text_statistics(text: str) -> list[float]:
    """Return the log token count, the mean token length, and two fractions of the tokens."""
    tokens = tokenize(text) or [""]
    return [
        np.log(len(tokens)),
        sum(map(len, tokens)) / len(tokens),
        len(set(tokens)) / len(tokens),
        sum(map(str.isalnum, tokens)) / len(tokens),
    ]


def _cross_validate(
    features: Any, count_a: int, groups_a: Sequence[int] | None, groups_b: Sequence[int] | None
) -> float:
    """Return the balanced accuracy of separating the first `count_a` rows from the others."""
    from sklearn.linear_model import RidgeClassifier
    from sklearn.model_selection import PredefinedSplit, cross_val_predict

    is_b = np.arange(features.shape[0]) >= count_a
    groups = _resolve_groups(groups_a, count_a), _resolve_groups(groups_b, len(is_b) - count_a)
    fold_count = min(_MAX_FOLD_COUNT, *(len(set(group_ids)) for group_ids in groups))
    folds = np.concatenate([_assign_folds(group_ids, fold_count) for group_ids in groups])
    classifier = RidgeClassifier(class_weight="balanced")
    is_correct = cross_val_predict(classifier, features, is_b, cv=PredefinedSplit(folds)) == is_b
    return float(is_correct[is_b].mean() + is_correct[~is_b].mean()) / 2


def _resolve_groups(groups: Sequence[int] | None, count: int) -> Sequence[int]:
    if groups is not None and len(groups) != count:
        raise InputError(
            f"There must be one group id per example. Received: {len(groups)} ids, {count} examples"
        )
    return range(count) if groups is None or len(set(groups)) < 2 else groups


def _assign_folds(groups: Sequence[int], fold_count: int) -> np.ndarray:
    """Return the fold index of each example, such that the folds have similar sizes."""
    from sklearn.model_selection import GroupKFold

    folds = np.zeros(len(groups), int)
    for fold, (_, indices) in enumerate(GroupKFold(fold_count).split(folds, groups=groups)):
        folds[indices] = fold
    return folds
