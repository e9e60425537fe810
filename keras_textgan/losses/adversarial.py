"""Losses that compare real and generated examples. A higher score means more likely real."""

from collections.abc import Callable

import tensorflow as tf
from keras import ops

# Keeps the gradient of the square root finite at zero.
_NORM_EPSILON = 1e-12


def _compute_norm(values: tf.Tensor, axis: int | list[int] = -1) -> tf.Tensor:
    return ops.sqrt(ops.sum(ops.square(values), axis) + _NORM_EPSILON)


def wasserstein_critic_loss(real: tf.Tensor, fake: tf.Tensor) -> tf.Tensor:
    """Computes the WGAN critic loss, `fake - real`.

    The negated mean estimates the Wasserstein distance
    ([Arjovsky et al., 2017](https://arxiv.org/abs/1701.07875); LaTextGAN, equation 1).

    Args:
        real: float tensor. Critic scores of real examples.
        fake: float tensor with the shape of `real`. Critic scores of generated examples.

    Returns:
        A tensor with the shape of `real`.

    Example:

    >>> float(wasserstein_critic_loss(ops.array(3.0), ops.array(1.0)))
    -2.0
    """
    return ops.subtract(fake, real)


def wasserstein_generator_loss(fake: tf.Tensor) -> tf.Tensor:
    """Computes the WGAN generator loss, `-fake` (LaTextGAN, equation 2).

    Args:
        fake: float tensor. Critic scores of generated examples.

    Returns:
        A tensor with the shape of `fake`.

    Example:

    >>> float(wasserstein_generator_loss(ops.array(1.5)))
    -1.5
    """
    return ops.negative(fake)


def discriminator_loss(real: tf.Tensor, fake: tf.Tensor) -> tf.Tensor:
    """Computes the binary cross-entropy of a GAN discriminator.

    The loss is `-log(sigmoid(real)) - log(1 - sigmoid(fake))`
    ([Goodfellow et al., 2014](https://arxiv.org/abs/1406.2661); CS-GAN, equation 12).

    Args:
        real: float tensor. Logits of real examples.
        fake: float tensor with the shape of `real`. Logits of generated examples.

    Returns:
        A tensor with the shape of `real`.

    Example:

    >>> round(float(discriminator_loss(ops.array(0.0), ops.array(0.0))), 3)
    1.386
    """
    return ops.softplus(-real) + ops.softplus(fake)


def relativistic_loss(higher: tf.Tensor, lower: tf.Tensor) -> tf.Tensor:
    """Computes the relativistic GAN loss, `-log(sigmoid(higher - lower))`.

    See [Jolicoeur-Martineau, 2019](https://arxiv.org/abs/1807.00734).

    Args:
        higher: float tensor. Logits to increase: those of real examples in the discriminator
            loss, and those of generated examples in the generator loss.
        lower: float tensor with the shape of `higher`. Logits to decrease.

    Returns:
        A tensor with the shape of `higher`.

    Example:

    >>> round(float(relativistic_loss(ops.array(2.0), ops.array(2.0))), 3)
    0.693
    """
    return ops.softplus(lower - higher)


def gradient_penalty(
    critic: Callable[[tf.Tensor], tf.Tensor], real: tf.Tensor, fake: tf.Tensor, mix: tf.Tensor
) -> tf.Tensor:
    """Computes the WGAN-GP penalty ([Gulrajani et al., 2017](https://arxiv.org/abs/1704.00028)).

    The penalty is `(norm(gradient(critic(x), x)) - 1) ** 2` at `x = mix * real + (1 - mix) * fake`.

    Args:
        critic: callable. Maps a batch to scores. The score of an example must not depend on the
            other examples.
        real: float tensor of shape `(batch_size, ...)`. Real examples.
        fake: float tensor with the shape of `real`. Generated examples.
        mix: float tensor of shape `(batch_size,)`. Interpolation coefficients in `[0, 1]`.

    Returns:
        A tensor of shape `(batch_size,)`.

    Example:

    >>> real, fake, mix = ops.ones((1, 2)), ops.zeros((1, 2)), ops.array([0.5])
    >>> round(float(gradient_penalty(lambda x: 3 * x[:, 0], real, fake, mix)[0]), 3)
    4.0
    """
    feature_axes = list(range(1, ops.ndim(real)))
    interpolated = fake + ops.reshape(mix, [-1] + [1] * len(feature_axes)) * (real - fake)
    with tf.GradientTape(watch_accessed_variables=False) as tape:
        tape.watch(interpolated)
        scores = critic(interpolated)
    return ops.square(_compute_norm(tape.gradient(scores, interpolated), feature_axes) - 1)


def energy_score(real: tf.Tensor, first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
    """Computes a two-sample estimate of the energy score (Gneiting and Raftery, 2007).

    The score is `(norm(first - real) + norm(second - real) - norm(first - second)) / 2`. It is a
    strictly proper scoring rule: its expectation is minimal when the samples have the distribution
    of `real`, so it trains a generator without a critic.

    Args:
        real: float tensor of shape `(batch_size, features)`. Observed vectors.
        first: float tensor with the shape of `real`. One generated sample per example.
        second: float tensor with the shape of `real`. A second, independent sample.

    Returns:
        A tensor of shape `(batch_size,)`.

    Example:

    >>> real, first, second = ops.array([[[0.0, 0.0]], [[3.0, 0.0]], [[0.0, 4.0]]])
    >>> round(float(energy_score(real, first, second)[0]), 3)
    1.0
    """
    distance_to_real = _compute_norm(first - real) + _compute_norm(second - real)
    return (distance_to_real - _compute_norm(first - second)) / 2
