import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import accuracy_score, f1_score

from keras_textgan.errors import InputError
from keras_textgan.metrics import (
    compare_classifiers,
    compute_accuracy_interval,
    compute_difference_interval,
    compute_t_interval,
    mean_interval,
)

RATERS, SENTENCES = (grid.ravel() for grid in np.mgrid[:10, :20])
IN_GROUP = SENTENCES < 10


def test_independent_ratings_get_the_plain_t_interval():
    ratings = [1, 2, 2, 4, 5]
    expected = stats.ttest_1samp(ratings, 0).confidence_interval()
    assert mean_interval(ratings, range(5), range(5), [True] * 5) == pytest.approx((2.8, *expected))


def test_rater_bias_widens_the_interval_of_a_mean():
    assert mean_interval(RATERS % 3 + IN_GROUP, RATERS, SENTENCES, IN_GROUP).high > 2.5


def test_rater_bias_cancels_in_a_difference():
    ratings = RATERS % 3 + IN_GROUP
    mean, low, high = mean_interval(ratings, RATERS, SENTENCES, IN_GROUP, ~IN_GROUP)
    assert (mean, low, high) == pytest.approx((1, 1, 1))


def test_clustered_interval_has_nominal_coverage():
    normal, covered = np.random.default_rng(0).normal, []
    for _ in range(300):
        ratings = normal(size=10)[RATERS] + normal(size=20)[SENTENCES] + normal(size=200)
        _, low, high = mean_interval(ratings, RATERS, SENTENCES, IN_GROUP)
        covered.append(low < 0 < high)
    assert 0.92 < np.mean(covered) < 0.99


def test_one_sentence_has_no_interval():
    assert mean_interval([2, 4], [0, 1], [0, 0], [True, True]) == (3, None, None)


def test_t_interval_equals_the_one_sample_t_test():
    expected = stats.ttest_1samp([1, 2, 2, 4, 5], 0).confidence_interval()
    assert compute_t_interval([1, 2, 2, 4, 5]) == pytest.approx((2.8, *expected))


def test_difference_interval_equals_the_two_sample_t_test():
    expected = stats.ttest_ind([3, 5, 10], [1, 2]).confidence_interval()
    assert compute_difference_interval([3, 5, 10], [1, 2]) == pytest.approx((4.5, *expected))


def test_constant_values_have_a_zero_width_interval():
    assert compute_t_interval([2, 2]) == compute_difference_interval([3, 3], [1]) == (2, 2, 2)


def test_single_observations_have_no_bounds():
    assert compute_t_interval([2]) == compute_difference_interval([3], [1]) == (2, None, None)
    assert compare_classifiers(["a"], {"svm": ["a"]}).scores["svm"]["accuracy"] == (1, None, None)


def test_perfect_accuracy_has_the_wilson_lower_bound():
    assert compute_accuracy_interval(20, 20) == pytest.approx((1, 20 / (20 + 1.959964**2), 1))


@pytest.mark.parametrize("counts", [(0, 0), (3, 2), (-1, 2)])
def test_invalid_accuracy_counts_are_rejected(counts):
    with pytest.raises(InputError, match=f"correct_count={counts[0]}"):
        compute_accuracy_interval(*counts)


def test_classifier_scores_equal_scikit_learn():
    rng = np.random.default_rng(0)
    labels, predictions = rng.choice(list("aabc"), 50), rng.choice(list("abcde"), 50)
    scores = compare_classifiers(labels, {"random": predictions}, resample_count=10).scores[
        "random"
    ]
    assert scores["accuracy"].mean == pytest.approx(accuracy_score(labels, predictions))
    expected_f1 = f1_score(labels, predictions, labels=list("abc"), average="macro")
    assert scores["macro_f1"].mean == pytest.approx(expected_f1)


def test_bootstrap_resamples_are_paired():
    labels, old = ["a", "b"] * 100, ["a"] * 200
    new = [*labels[:20], *old[20:]]
    scores, gains = compare_classifiers(labels, {"old": old, "new": new}, "new", 500)
    assert list(gains) == ["old"]
    assert scores["new"]["accuracy"].low < scores["old"]["accuracy"].mean
    assert gains["old"]["accuracy"] == pytest.approx((0.05, 0.02, 0.08), abs=0.011)


def test_prediction_count_must_equal_label_count():
    with pytest.raises(InputError, match="'svm': 1"):
        compare_classifiers(["a", "b"], {"svm": ["a"]})
