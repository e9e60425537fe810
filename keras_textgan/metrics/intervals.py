"""95% confidence intervals of means, accuracies and differences between classifiers.

SciPy is imported inside the functions, because the import is slow.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from keras_textgan.errors import InputError

_CONFIDENCE_LEVEL = 0.95
_CLASSIFICATION_METRICS = ("accuracy", "macro_f1")
# Limits the memory of the resampled indices to `_BOOTSTRAP_BATCH_SIZE * example_count` integers.
_BOOTSTRAP_BATCH_SIZE = 100


class Interval(NamedTuple):
    """A point estimate with its 95% confidence interval.

    Attributes:
        mean: float. The point estimate.
        low: float. The lower bound, or `None` if there are too few observations.
        high: float. The upper bound, or `None` if there are too few observations.
    """

    mean: float
    low: float | None
    high: float | None


class ClassifierComparison(NamedTuple):
    """The result of `compare_classifiers`. Metric names are `"accuracy"` and `"macro_f1"`.

    Attributes:
        scores: dict. `scores[classifier_name][metric_name]` is an `Interval`.
        gains: dict. `gains[classifier_name][metric_name]` is the `Interval` of the candidate's
            score minus that classifier's score.
    """

    scores: dict[str, dict[str, Interval]]
    gains: dict[str, dict[str, Interval]]


def compute_accuracy_interval(correct_count: int, example_count: int) -> Interval:
    """Compute an accuracy with its Wilson score interval.

    Args:
        correct_count: int. The number of correct predictions.
        example_count: int. The number of predictions.

    Returns:
        An `Interval` within `[0, 1]`.

    Example:
        >>> np.round(compute_accuracy_interval(13, 20), 3).tolist()
        [0.65, 0.433, 0.819]
    """
    from scipy import stats

    if not 0 <= correct_count <= example_count or example_count < 1:
        raise InputError(
            "`example_count` must be positive, and `correct_count` in `[0, example_count]`. "
            f"Received: correct_count={correct_count}, example_count={example_count}"
        )
    test = stats.binomtest(correct_count, example_count)
    low, high = test.proportion_ci(_CONFIDENCE_LEVEL, method="wilson")
    return Interval(correct_count / example_count, float(low), float(high))


def compute_t_interval(values: ArrayLike) -> Interval:
    """Compute the mean of independent values with its Student's t interval.

    Args:
        values: Array of shape `(count,)`, such as one score per seed. For a paired comparison,
            pass the differences.

    Returns:
        An `Interval`, whose bounds are `None` for a single value.

    Example:
        >>> np.round(compute_t_interval([2, 3, 4]), 2).tolist()
        [3.0, 0.52, 5.48]
    """
    values = np.asarray(values, float)
    degrees_of_freedom = len(values) - 1
    variance = values.var() / max(1, degrees_of_freedom)
    return _build_t_interval(values.mean(), variance, degrees_of_freedom)


def compute_difference_interval(first: ArrayLike, second: ArrayLike) -> Interval:
    """Compute the difference of the means of two independent samples with its t interval.

    The variance is pooled, so one of the samples may be a single value.

    Args:
        first: Array of shape `(first_count,)`.
        second: Array of shape `(second_count,)`, whose mean is subtracted.

    Returns:
        An `Interval`, whose bounds are `None` if both samples are single values.

    Example:
        >>> np.round(compute_difference_interval([4, 5, 6], [1, 2, 3]), 2).tolist()
        [3.0, 0.73, 5.27]
    """
    first, second = np.asarray(first, float), np.asarray(second, float)
    degrees_of_freedom = len(first) + len(second) - 2
    sum_of_squares = first.var() * len(first) + second.var() * len(second)
    variance = sum_of_squares / max(1, degrees_of_freedom) * (1 / len(first) + 1 / len(second))
    return _build_t_interval(first.mean() - second.mean(), variance, degrees_of_freedom)


def mean_interval(
    ratings: ArrayLike,
    raters: ArrayLike,
    sentences: ArrayLike,
    group: ArrayLike,
    minus: ArrayLike | None = None,
) -> Interval:
    """Compute a group's mean rating, or the difference of two groups, with a clustered t interval.

    Ratings by one rater, or of one sentence, are not independent. The variance is therefore
    two-way cluster-robust: `rater_variance + sentence_variance - rating_variance`, and at least
    the larger of the first two terms. With a single rater, the interval applies to that rater.

    Args:
        ratings: Float array of shape `(rating_count,)`.
        raters: Array of shape `(rating_count,)`. The rater id of each rating.
        sentences: Array of shape `(rating_count,)`. The sentence id of each rating.
        group: Boolean mask of the ratings to average, with at least one true element.
        minus: Optional boolean mask of the ratings whose mean is subtracted.

    Returns:
        An `Interval`, whose bounds are `None` if a group has fewer than two sentences.

    Example:
        >>> np.round(mean_interval([2, 3, 4], [0, 0, 0], [0, 1, 2], [True] * 3), 2).tolist()
        [3.0, 0.52, 5.48]
    """
    ratings, sentences = np.asarray(ratings, float), np.asarray(sentences)
    masks = [np.asarray(mask, bool) for mask in (group, minus) if mask is not None]
    mean, residuals = 0.0, np.zeros(len(ratings))
    for sign, mask in zip((1, -1), masks, strict=False):
        mean += sign * float(ratings[mask].mean())
        residuals[mask] = sign * (ratings[mask] - ratings[mask].mean()) / mask.sum()
    if any(len(set(sentences[mask])) < 2 for mask in masks):
        return Interval(mean, None, None)

    is_used = np.any(masks, axis=0)
    residuals, raters = residuals[is_used], np.asarray(raters)[is_used]
    rater_variance, rater_count = _compute_cluster_variance(residuals, raters)
    sentence_variance, sentence_count = _compute_cluster_variance(residuals, sentences[is_used])
    rating_variance, _ = _compute_cluster_variance(residuals, np.arange(len(residuals)))
    two_way_variance = rater_variance + sentence_variance - rating_variance
    variance = max(two_way_variance, rater_variance, sentence_variance)
    cluster_count = min(rater_count, sentence_count) if rater_count > 1 else sentence_count
    return _build_t_interval(mean, variance, cluster_count - 1)


def compare_classifiers(
    labels: Sequence[str],
    predictions: Mapping[str, Sequence[str]],
    candidate: str | None = None,
    resample_count: int = 2000,
    seed: int = 0,
) -> ClassifierComparison:
    """Compute the accuracy and macro-F1 of classifiers with paired percentile bootstrap intervals.

    All classifiers are scored on the same resamples. Macro-F1 averages over the classes that
    occur in `labels`, as `sklearn.metrics.f1_score(..., labels=np.unique(labels))` does.

    Args:
        labels: list of str. The true label of each test example.
        predictions: dict from a classifier's name to its predicted label for each example.
        candidate: Optional key of `predictions`, whose gain over each other classifier is computed.
        resample_count: int. The number of bootstrap resamples.
        seed: int. The seed of the resampling.

    Returns:
        A `ClassifierComparison`. Its `gains` are empty without a `candidate`.

    Example:
        >>> predictions = {"new": ["a", "b"] * 10, "old": ["a", "a"] * 10}
        >>> comparison = compare_classifiers(["a", "b"] * 10, predictions, candidate="new")
        >>> np.round(comparison.gains["old"]["accuracy"], 2).tolist()
        [0.5, 0.25, 0.75]
    """
    from scipy import stats

    lengths = {name: len(predicted) for name, predicted in predictions.items()}
    if not len(labels) or set(lengths.values()) != {len(labels)}:
        raise InputError(
            "`labels` must be non-empty, and each classifier must have one prediction per label. "
            f"Received: len(labels)={len(labels)}, prediction counts {lengths}"
        )
    # Predictions that are not among the labels share one additional class id.
    class_ids = {name: index for index, name in enumerate(sorted(set(labels)))}
    true_ids, *predicted_ids = (
        np.array([class_ids.get(label, len(class_ids)) for label in column])
        for column in (labels, *predictions.values())
    )
    names = list(predictions)

    def compute_statistics(indices: np.ndarray) -> np.ndarray:
        """Return the scores and the gains, with shape `(2, classifier_count, metric_count)`."""
        scores = np.array([_score_ids(true_ids[indices], ids[indices]) for ids in predicted_ids])
        return np.stack([scores, scores[names.index(candidate or names[0])] - scores])

    indices = np.arange(len(labels))
    estimates = compute_statistics(indices)
    bounds = np.full((2, *estimates.shape), None)
    if len(labels) > 1:
        bounds = stats.bootstrap(
            (indices,),
            compute_statistics,
            vectorized=False,
            n_resamples=resample_count,
            batch=_BOOTSTRAP_BATCH_SIZE,
            confidence_level=_CONFIDENCE_LEVEL,
            method="percentile",
            rng=seed,
        ).confidence_interval
    scores, gains = (
        {
            name: dict(zip(_CLASSIFICATION_METRICS, map(Interval._make, intervals), strict=True))
            for name, intervals in zip(names, table, strict=True)
        }
        for table in np.stack([estimates, *bounds], axis=-1).tolist()
    )
    baselines = [name for name in names if candidate not in (None, name)]
    return ClassifierComparison(scores, {name: gains[name] for name in baselines})


def _score_ids(true_ids: np.ndarray, predicted_ids: np.ndarray) -> tuple[float, float]:
    """Return the accuracy and macro-F1 of class ids.

    `sklearn.metrics` gives the same values, but validates its inputs on every call, which makes a
    bootstrap about 80 times slower.
    """
    class_count = max(true_ids.max(), predicted_ids.max()) + 1
    correct_counts, true_counts, predicted_counts = (
        np.bincount(ids, minlength=class_count)
        for ids in (true_ids[true_ids == predicted_ids], true_ids, predicted_ids)
    )
    is_present = true_counts > 0
    f1_scores = 2 * correct_counts[is_present] / (true_counts + predicted_counts)[is_present]
    return correct_counts.sum() / len(true_ids), f1_scores.mean()


def _compute_cluster_variance(residuals: np.ndarray, cluster_ids: np.ndarray) -> tuple[float, int]:
    """Return the variance of `residuals.sum()` for independent clusters, and the cluster count."""
    sums = np.bincount(np.unique(cluster_ids, return_inverse=True)[1], residuals)
    return float(sums @ sums) * len(sums) / max(1, len(sums) - 1), len(sums)


def _build_t_interval(mean: float, variance: float, degrees_of_freedom: int) -> Interval:
    """Return the t interval of an estimate `mean` whose sampling variance is `variance`."""
    from scipy import stats

    mean = float(mean)
    if degrees_of_freedom < 1:
        return Interval(mean, None, None)
    _, quantile = stats.t.interval(_CONFIDENCE_LEVEL, degrees_of_freedom)
    margin = float(quantile * variance**0.5)
    return Interval(mean, mean - margin, mean + margin)
