"""Rewards, baselines and the surrogate loss of REINFORCE (Williams, 1992)."""

import tensorflow as tf
from keras import ops

from keras_textgan.distribute import sum_over_replicas


def harmonic_reward(real: tf.Tensor, right_label: tf.Tensor) -> tf.Tensor:
    """Computes the CS-GAN reward, the harmonic mean of two probabilities (equation 9).

    The reward is `2 * real * right_label / (real + right_label)`, or 0 if both are 0.

    Args:
        real: float tensor. Discriminator probability that each text is real.
        right_label: float tensor with the shape of `real`. Classifier probability of the label on
            which each text was conditioned.

    Returns:
        A tensor with the shape of `real`.

    Example:

    >>> round(float(harmonic_reward(ops.array(0.2), ops.array(0.6))), 3)
    0.3
    """
    return 2 * real * right_label / (real + right_label + 1e-12)


def advantages(rewards: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
    """Subtracts a leave-one-out baseline from per-token rewards.

    The baseline of an example is the mean token reward of all other examples, over all replicas.
    It does not depend on the example itself, so the policy gradient remains unbiased. An example
    that is alone in its batch has zero advantage.

    Args:
        rewards: float tensor of shape `(batch_size, sequence_length)`.
        mask: float tensor with the shape of `rewards`. 1 up to and including the end token, and 0
            for padding.

    Returns:
        A tensor with the shape of `rewards`, with 0 for padding.

    Example:

    >>> advantages(ops.array([[1.0], [4.0]]), ops.ones((2, 1))).numpy().tolist()
    [[-3.0], [3.0]]
    """
    example_sums = ops.stack([ops.sum(rewards * mask, 1), ops.sum(mask, 1)], axis=1)
    other_sums = sum_over_replicas(ops.sum(example_sums, 0)) - example_sums
    reward_sums, token_counts = ops.unstack(other_sums, axis=1)
    mean_rewards = reward_sums / ops.maximum(token_counts, 1)
    baseline = ops.where(token_counts[:, None] > 0, mean_rewards[:, None], rewards)
    return (rewards - baseline) * mask


def policy_gradient_loss(nll: tf.Tensor, rewards: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
    """Computes the REINFORCE surrogate loss, `sum_t stop_gradient(rewards_t) * nll_t`.

    Its gradient estimates the gradient of the negative expected reward.

    Args:
        nll: float tensor of shape `(batch_size, sequence_length)`. Negative log-likelihood of
            each sampled token.
        rewards: float tensor that broadcasts to the shape of `nll`. Rewards or advantages.
        mask: float tensor with the shape of `nll`. 1 up to and including the end token, and 0 for
            padding.

    Returns:
        A tensor of shape `(batch_size,)`.

    Example:

    >>> nll, rewards, mask = ops.array([[[2.0, 3.0]], [[0.5, 1.0]], [[1.0, 0.0]]])
    >>> policy_gradient_loss(nll, rewards, mask).numpy().tolist()
    [1.0]
    """
    return ops.sum(nll * ops.stop_gradient(rewards) * mask, axis=1)
