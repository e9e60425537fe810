"""Metrics of generated text (quality, diversity, novelty, label accuracy) and their intervals."""

from keras_textgan.metrics.classification import (
    LabelJudge,
    build_tfidf_vectorizer,
    fit_tfidf_classifier,
)
from keras_textgan.metrics.copies import NEAR_COPY, Copies, Neighbours
from keras_textgan.metrics.frechet import frechet_distance
from keras_textgan.metrics.intervals import (
    ClassifierComparison,
    Interval,
    compare_classifiers,
    compute_accuracy_interval,
    compute_difference_interval,
    compute_t_interval,
    mean_interval,
)
from keras_textgan.metrics.ngrams import Bleu, distinct, self_bleu
from keras_textgan.metrics.tokens import tokenize
from keras_textgan.metrics.two_sample import (
    compute_detection_accuracy,
    compute_mauve,
    compute_ngram_detection_accuracy,
)

__all__ = [
    "NEAR_COPY",
    "Bleu",
    "ClassifierComparison",
    "Copies",
    "Interval",
    "LabelJudge",
    "Neighbours",
    "build_tfidf_vectorizer",
    "compare_classifiers",
    "compute_accuracy_interval",
    "compute_detection_accuracy",
    "compute_difference_interval",
    "compute_mauve",
    "compute_ngram_detection_accuracy",
    "compute_t_interval",
    "distinct",
    "fit_tfidf_classifier",
    "frechet_distance",
    "mean_interval",
    "self_bleu",
    "tokenize",
]
