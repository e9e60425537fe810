import numpy as np
import pytest

from keras_textgan.training.model_selection import cross_fit


def test_cross_fit_keeps_results_without_selection():
    assert cross_fit(np.array([True, False, True]), []).tolist() == [True, False, True]


def test_cross_fit_keeps_final_results_when_selection_is_stable():
    final = np.array([True, False, True, True, False])
    assert cross_fit(final, [[0, 0, 0, 0, 1], [1, 1, 1, 1, 0]]).tolist() == final.tolist()


def test_cross_fit_discounts_the_example_that_decided_selection():
    candidates = [[1, 1, 0, 0, 0], [1, 1, 1, 0, 0]]
    is_correct = cross_fit(np.array(candidates[1], bool), candidates)
    assert is_correct.tolist() == [True, True, False, False, False]


def test_cross_fit_removes_selection_bias():
    # Each of 10 checkpoints has a true accuracy of 60%, measured on 20 examples.
    runs = np.random.default_rng(0).random((1000, 10, 20)) < 0.6
    best = [results[results.sum(axis=1).argmax()] for results in runs]
    estimates = list(map(cross_fit, best, runs.tolist(), strict=True))
    assert np.mean(best) > 0.75
    assert np.mean(estimates) == pytest.approx(0.6, abs=0.015)
