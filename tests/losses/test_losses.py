import math

import numpy as np
import pytest
import tensorflow as tf

from keras_textgan import losses

RNG = np.random.default_rng(0)
FEATURES, KERNEL, BIAS = (
    tf.constant(RNG.normal(size=shape), "float32") for shape in [(6, 3), (50, 3), 50]
)
TARGETS = tf.constant([0, 1, 7, 20, 33, 49])


@pytest.mark.parametrize(
    ("loss_function", "scores", "expected"),
    [
        (losses.wasserstein_critic_loss, [3.0, 1.0], -2),
        (losses.wasserstein_generator_loss, [1.0], -1),
        (losses.discriminator_loss, [0.0, math.log(3)], math.log(2 * 4)),
        (losses.relativistic_loss, [math.log(3), 0.0], -math.log(3 / 4)),
    ],
)
def test_adversarial_loss_values(loss_function, scores, expected):
    np.testing.assert_allclose(loss_function(*tf.constant(scores)), expected, rtol=1e-6)


def test_gradient_penalty_interpolates_inputs_of_rank_3():
    def score_inputs(inputs):
        return tf.reduce_sum(inputs**2, [1, 2]) / 2

    real, fake = tf.fill((2, 2, 2), 4.0), tf.zeros((2, 2, 2))
    penalty = losses.gradient_penalty(score_inputs, real, fake, tf.constant([0.5, 0.25]))
    np.testing.assert_allclose(penalty, [(4 - 1) ** 2, (2 - 1) ** 2], rtol=1e-6)


def test_gradient_penalty_has_finite_gradient_for_constant_critic():
    slope = tf.Variable(0.0)
    with tf.GradientTape() as tape:
        penalty = losses.gradient_penalty(lambda x: slope * x, FEATURES, FEATURES, tf.ones(6))
    assert np.isfinite(tape.gradient(penalty, slope))


def test_harmonic_reward_values():
    reward = losses.harmonic_reward(tf.constant([0.2, 0.0, 0.0]), tf.constant([0.6, 1.0, 0.0]))
    np.testing.assert_allclose(reward, [0.3, 0, 0], atol=1e-6)


def test_baseline_is_the_masked_mean_of_the_other_examples():
    rewards, mask = tf.constant([[1.0, 3.0], [6.0, 99.0]]), tf.constant([[1.0, 1.0], [1.0, 0.0]])
    np.testing.assert_allclose(losses.advantages(rewards, mask), [[-5, -3], [4, 0]])


@pytest.mark.parametrize("lengths", [[3], [3, 1, 4, 2, 4]])
def test_constant_reward_has_zero_advantage(lengths):
    mask = tf.sequence_mask(lengths, 4, tf.float32)
    np.testing.assert_allclose(losses.advantages(tf.fill(mask.shape, 0.7), mask), 0, atol=1e-6)


def compute_value_and_gradients(nll_function):
    inputs = [FEATURES, KERNEL, BIAS]
    with tf.GradientTape() as tape:
        tape.watch(inputs)
        nll = nll_function(*inputs, TARGETS)
        weighted_sum = tf.reduce_sum(nll * tf.range(6.0))
    return [nll, *map(tf.convert_to_tensor, tape.gradient(weighted_sum, inputs))]


def compute_reference_nll(features, kernel, bias, targets):
    logits = features @ tf.transpose(kernel) + bias
    return tf.nn.sparse_softmax_cross_entropy_with_logits(targets, logits)


def test_softmax_nll_matches_reference_value_and_gradients():
    results = map(compute_value_and_gradients, [losses.softmax_nll, compute_reference_nll])
    for actual, expected in zip(*results, strict=True):
        np.testing.assert_allclose(actual, expected, atol=1e-5)


def test_sampled_softmax_partition_function_is_unbiased():
    def estimate_nll(seed):
        return losses.sampled_softmax_nll(FEATURES, KERNEL, BIAS, TARGETS, 20, seed)

    seeds = tf.range(4000, dtype="int64")
    estimates = tf.function(lambda: tf.map_fn(estimate_nll, seeds, "float32"), autograph=False)()
    expected = compute_reference_nll(FEATURES, KERNEL, BIAS, TARGETS)
    assert np.min(estimates) >= 0
    np.testing.assert_allclose(np.exp(estimates).mean(0), np.exp(expected), rtol=0.05)
