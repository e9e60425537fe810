import numpy as np
import pytest
import tensorflow as tf

from keras_textgan import randomness

SEEDS = tf.range(4000, dtype=tf.int64)


def test_fork_matches_splitmix64():
    expected = [0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4, 0x06C45D188009454F]
    assert randomness.fork(0, tf.range(3)).numpy().view(np.uint64).tolist() == expected


def test_samples_depend_only_on_their_seed():
    batched = randomness.uniform(SEEDS, 9).numpy()
    np.testing.assert_array_equal(randomness.uniform(SEEDS[7:8], 4), batched[7:8, :4])


def test_adjacent_seeds_and_different_keys_are_uncorrelated():
    first, second = (randomness.normal(randomness.fork(SEEDS, key), 4) for key in "ab")
    samples = np.hstack([first, second, np.roll(first, 1, axis=0)])
    np.testing.assert_allclose(samples.mean(0), 0, atol=0.06)
    np.testing.assert_allclose(np.cov(samples.T), np.eye(12), atol=0.08)


def test_dropout_preserves_the_mean():
    outputs = randomness.dropout(tf.ones((4000, 3, 10)), 0.25, SEEDS, "test").numpy()
    assert (outputs == 0).mean() == pytest.approx(0.25, abs=0.01)
    assert outputs.mean() == pytest.approx(1, abs=0.02)


def test_dropout_without_seeds_is_the_identity():
    inputs = tf.ones((2, 10))
    assert randomness.dropout(inputs, 0.25, None, "test") is inputs
