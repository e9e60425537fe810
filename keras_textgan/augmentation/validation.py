"""Cross-validation of an augmentation: classifiers trained with and without the synthetic rows."""

import logging
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import cycle, islice
from typing import Any, NamedTuple

import numpy as np

from keras_textgan import metrics
from keras_textgan.augmentation.pseudo_labeling import LabeledText
from keras_textgan.data import Corpus
from keras_textgan.data.labels import get_label_ids
from keras_textgan.errors import InputError

# Names of the compared classifiers. They are keys of the JSON summary.
REAL_ONLY, REAL_DUPLICATED, AUGMENTED = "real only", "real duplicated", "augmented"
PSEUDO_LABELER = "judge alone"

_MIN_ROW_COUNT = 10
# From this size on, a 20% holdout gives a confidence interval of a few percentage points.
_MIN_ROWS_FOR_SINGLE_FOLD = 2500
_MAX_HELD_OUT_ROWS = 3000
# A bootstrap interval is undefined for one row.
_MIN_TEST_ROWS = 2
_METRIC_TITLES = {"accuracy": "accuracy", "macro_f1": "macro-F1"}

logger = logging.getLogger(__name__)


class Fold(NamedTuple):
    """Real rows to train on, and real rows that no generator, labeler or filter is fitted to."""

    train: Corpus
    held_out: Corpus


def create_folds(corpus: Corpus, test: Corpus | None, seed: int) -> list[Fold]:
    """Splits the real rows for validation.

    Returns:
        One fold if `test` is given or `corpus` is large. Otherwise two folds that hold out one
        half each, so that every row is used for both training and validation.
    """
    if len(corpus) < max(_MIN_ROW_COUNT, 1.5 * len(corpus.label_names)):
        raise InputError(
            f"Augmentation needs at least {_MIN_ROW_COUNT} distinct rows, and two rows for most "
            f"classes. Received: {len(corpus):,} rows in {len(corpus.label_names):,} classes"
        )
    if test is not None:
        return [Fold(corpus, _prepare_test_rows(test, corpus))]
    if len(corpus) >= _MIN_ROWS_FOR_SINGLE_FOLD:
        train, held_out, _ = corpus.split(0.2, seed=seed, limit=_MAX_HELD_OUT_ROWS)
        return [Fold(train, held_out)]

    first_half, second_half, _ = corpus.split(0.5, seed=seed)
    # A class with a single row cannot be held out, so both folds train on it.
    second_classes = set(second_half.label_names)
    is_in_both = np.array([label in second_classes for label in first_half.labels or []])
    singletons = first_half.select(np.flatnonzero(~is_in_both))
    second_train = Corpus(
        second_half.texts + singletons.texts,
        [*(second_half.labels or []), *(singletons.labels or [])],
    )
    return [
        Fold(first_half, second_half),
        Fold(second_train, first_half.select(np.flatnonzero(is_in_both))),
    ]


class ClassifierComparison:
    """Accumulates the held-out predictions of the compared classifiers over folds.

    Attributes:
        labels: The true labels of all held-out rows.
        predictions: The predicted labels of those rows, by classifier name.
    """

    def __init__(self) -> None:
        self.labels: list[str] = []
        self.predictions: dict[str, list[str]] = defaultdict(list)

    def add_fold(self, fold: Fold, synthetic_rows: Sequence[LabeledText]) -> None:
        """Fits logistic regression to the real, the oversampled and the augmented rows."""
        real_rows = list(zip(fold.train.texts, fold.train.labels or [], strict=True))
        duplicates = [
            row
            for label, count in Counter(label for _, label in synthetic_rows).items()
            for row in islice(cycle(row for row in real_rows if row[1] == label), count)
        ]
        added_rows = {REAL_ONLY: [], REAL_DUPLICATED: duplicates, AUGMENTED: synthetic_rows}
        self.labels += fold.held_out.labels or []
        for name, rows in added_rows.items():
            texts, labels = zip(*real_rows, *rows, strict=True)
            classifier = metrics.fit_tfidf_classifier(texts, labels)
            self.predictions[name] += classifier.predict(fold.held_out.texts).tolist()

    def summarize(self, metric: str) -> dict[str, Any]:
        """Returns scores and gains with 95% intervals from a paired bootstrap.

        Args:
            metric: `"accuracy"` or `"macro_f1"`. Determines `helped` and `conclusion`.
        """
        scores, gains = metrics.compare_classifiers(self.labels, self.predictions, AUGMENTED)
        metric_gains = {name: intervals[metric] for name, intervals in gains.items()}
        helped = all((metric_gains[name].low or 0) > 0 for name in (REAL_ONLY, REAL_DUPLICATED))
        return {
            "held_out_rows": len(self.labels),
            "scores": _serialize_intervals(scores),
            "gain_over": _serialize_intervals(gains),
            "helped": helped,
            "conclusion": _format_conclusion(metric_gains, helped, metric),
        }


def _prepare_test_rows(test: Corpus, corpus: Corpus) -> Corpus:
    """Returns the real rows of `test` that are not in `corpus`, using its label names."""
    real_test = test.drop_synthetic()
    if synthetic_count := len(test) - len(real_test):
        logger.warning(f"Ignored {synthetic_count:,} test rows that are marked synthetic.")

    label_names = corpus.label_names
    try:
        label_ids = get_label_ids(real_test.labels or [], label_names)
    except InputError as error:
        raise InputError(f"The test rows have a class that is not in the table. {error}") from error
    real_test = replace(real_test, labels=[label_names[label_id] for label_id in label_ids])

    is_in_table = metrics.Copies(corpus.texts).found(real_test.texts)
    if (new_count := (~is_in_table).sum()) < _MIN_TEST_ROWS:
        raise InputError(
            f"`test` (--test) must have at least {_MIN_TEST_ROWS} real rows that are not in the "
            f"table. Received: {new_count} of {len(test):,} rows"
        )
    if is_in_table.any():
        logger.warning(f"Ignored {is_in_table.sum():,} test rows that are also in the table.")
    return real_test.select(np.flatnonzero(~is_in_table))


def _serialize_intervals(intervals: Mapping[str, Mapping[str, metrics.Interval]]) -> dict[str, Any]:
    return {
        name: {
            metric: dict(zip(("value", "low", "high"), interval, strict=True))
            for metric, interval in by_metric.items()
        }
        for name, by_metric in intervals.items()
    }


def _format_conclusion(gains: Mapping[str, Any], helped: bool, metric: str) -> str:
    gain, low, high = (100 * value for value in gains[REAL_ONLY])
    change = f"{_METRIC_TITLES[metric]} {gain:+.1f} points (95% interval {low:+.1f} to {high:+.1f})"
    if helped:
        conclusion = f"Augmentation helped: {change}."
    elif low > 0:
        conclusion = f"Augmentation did not clearly beat duplicating the real rows: {change}."
    elif high < 0:
        conclusion = f"Augmentation hurt: {change}. Train on the real rows only."
    elif gain > 0:
        conclusion = f"No gain was shown: {change}, which is not significant."
    else:
        conclusion = f"Augmentation did not help: {change}."
    if (labeler_gain := gains.get(PSEUDO_LABELER)) and labeler_gain.mean < 0:
        qualifier = "" if labeler_gain.high < 0 else ", which is not significant"
        conclusion += (
            " The pretrained pseudo-labeler (judge) alone beats the augmented classifier by "
            f"{-100 * labeler_gain.mean:.1f} points{qualifier}."
        )
    return conclusion
