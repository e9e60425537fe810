import numpy as np
import pytest

from keras_textgan.errors import InputError
from keras_textgan.metrics import frechet_distance


def test_univariate_distance_sums_squared_differences_of_mean_and_stddev():
    assert frechet_distance([[-1], [0], [1]], [[1], [4], [7]]) == pytest.approx(4**2 + 2**2)


def test_correlated_features_follow_the_formula():
    rng = np.random.default_rng(0)
    a, b = (rng.normal(size=(count, 4)) @ rng.normal(size=(4, 4)) for count in (30, 50))
    cov_a, cov_b = np.cov(a.T), np.cov(b.T)
    cross_trace = np.sqrt(np.linalg.eigvals(cov_a @ cov_b).real).sum()
    expected = np.sum((a.mean(0) - b.mean(0)) ** 2) + np.trace(cov_a + cov_b) - 2 * cross_trace
    assert frechet_distance(a, b) == pytest.approx(expected)


def test_singular_covariances_are_supported():
    features = np.random.default_rng(0).normal(size=(3, 20))
    assert 0 <= frechet_distance(features, features) < 1e-9
    assert frechet_distance([[0, 0]], [[3, 4]]) == 25


@pytest.mark.parametrize("features", [[], np.zeros((0, 2)), np.zeros((3, 5)), np.zeros(2)])
def test_invalid_shapes_are_rejected(features):
    with pytest.raises(InputError, match=r"features_b.shape=\(3, 2\)"):
        frechet_distance(features, np.zeros((3, 2)))
