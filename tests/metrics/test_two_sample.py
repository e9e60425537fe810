import numpy as np
import pytest
from scipy import stats

from keras_textgan.errors import InputError
from keras_textgan.metrics import (
    Bleu,
    compute_detection_accuracy,
    compute_mauve,
    compute_ngram_detection_accuracy,
)


def sample_gaussian(seed, count=200, feature_dim=8):
    return np.random.default_rng(seed).normal(size=(count, feature_dim))


def repeat_unit_vectors(counts):
    return np.repeat(np.eye(len(counts)), counts, axis=0)


@pytest.mark.parametrize("distance", [0, 1, 2])
def test_detection_accuracy_is_near_the_bayes_accuracy_of_two_gaussians(distance):
    a, b = sample_gaussian(0, 1000), sample_gaussian(1, 1000)
    b[:, 0] += distance
    assert compute_detection_accuracy(a, b) == pytest.approx(stats.norm.cdf(distance / 2), abs=0.03)


def test_detection_accuracy_is_not_raised_by_unequal_counts():
    accuracy = compute_detection_accuracy(sample_gaussian(0, 1000), sample_gaussian(1, 100))
    assert accuracy == pytest.approx(0.5, abs=0.08)


def test_grouped_folds_do_not_detect_documents():
    documents = np.repeat(np.arange(20), 10)
    clustered = sample_gaussian(0, 20, 100)[documents] + 0.3 * sample_gaussian(1, 200, 100)
    independent = sample_gaussian(2, 200, 100)
    assert compute_detection_accuracy(independent, clustered) > 0.8
    assert compute_detection_accuracy(independent, clustered, None, documents.tolist()) < 0.6


@pytest.mark.parametrize("groups", [[0] * 200, [0] * 199 + [1]])
def test_detection_accepts_fewer_documents_than_folds(groups):
    assert compute_detection_accuracy(sample_gaussian(0), sample_gaussian(1) + 9, groups) == 1


def test_ngram_detection_of_empty_texts_is_chance():
    assert compute_ngram_detection_accuracy([""] * 10, [""] * 10) == 0.5


def test_ngram_detection_is_case_sensitive():
    texts = [f"The item {index} is here." for index in range(40)]
    assert compute_ngram_detection_accuracy(texts[::2], [text.lower() for text in texts[1::2]]) == 1


@pytest.mark.parametrize(
    ("counts_a", "counts_b", "expected"),
    [
        ([10, 10, 10], [10, 10, 10], 1),
        # These values are from mauve-text 0.4.0. The exact area for disjoint sets is 1/252.
        ([30, 0], [0, 30], 0.004072),
        ([20, 10], [10, 20], 0.860859),
        ([15, 15, 0], [5, 10, 15], 0.258930),
    ],
)
def test_mauve_equals_known_values(counts_a, counts_b, expected):
    a, b = repeat_unit_vectors(counts_a), repeat_unit_vectors(counts_b)
    assert compute_mauve(a, b, len(counts_a)) == pytest.approx(expected, abs=1e-6)
    assert compute_mauve(b, a, len(counts_a)) == pytest.approx(expected, abs=1e-6)


def test_mauve_of_one_repeated_vector_in_both_sets_is_one():
    assert compute_mauve(np.ones((5, 3)), np.ones((5, 3))) == 1


@pytest.mark.parametrize("compute_metric", [compute_detection_accuracy, compute_mauve])
@pytest.mark.parametrize("features", [[[1, 2]], [[1], [2]], [1, 2]])
def test_invalid_feature_shapes_are_rejected(compute_metric, features):
    with pytest.raises(InputError, match=r"Received: features_a\.shape"):
        compute_metric(features, np.eye(2))


def test_wrong_number_of_group_ids_is_rejected():
    with pytest.raises(InputError, match="Received: 3 ids, 2 examples"):
        compute_detection_accuracy(np.eye(2), np.eye(2), [0, 1, 2])


@pytest.mark.parametrize(("samples", "expected"), [(["a b"], 2), (["a b", "b a"], 1), (["b a"], 0)])
def test_bigram_lift_is_relative_to_a_random_order(samples, expected):
    # A random order of the two tokens matches the reference with probability 0.5.
    assert Bleu(["a b"]).compute_bigram_lift(samples * 500) == pytest.approx(expected, abs=0.08)
