"""Gradient estimators, which train a generator on a reward for discrete tokens."""

import tensorflow as tf

from keras_textgan import randomness
from keras_textgan.decoding.policy import Policy
from keras_textgan.decoding.rollouts import Samples, Scorer, rollout_rewards
from keras_textgan.distribute import sum_over_replicas
from keras_textgan.losses import advantages, policy_gradient_loss
from keras_textgan.serialization import ConstructorConfigMixin, serializable
from keras_textgan.text.tokens import PAD, shift_right

_DEFAULT_MAX_PREFIX_COUNT = 16
_LOG_EPSILON = 1e-30

# Random stream key. Seeded results depend on its value.
_GUMBEL_NOISE_KEY = "gumbel"


class Estimator(ConstructorConfigMixin):
    """Base class of gradient estimators.

    An estimator defines a surrogate loss whose gradient estimates that of the negative expected
    reward. The model calls `signal` outside the gradient tape, and passes the result to `loss`
    inside it.

    Example:

    >>> class SequenceReward(Estimator):
    ...     def signal(self, policy, samples, scorer, rewards):
    ...         return rewards[:, None]
    >>> from keras_textgan.networks import RecurrentDecoder
    >>> policy = Policy(RecurrentDecoder(vocabulary_size=20, embedding_size=4, units=8))
    >>> samples = Samples(tf.constant([[7, 2]]), None, tf.constant([0], "int64"), 1.0, 2)
    >>> estimator = SequenceReward()
    >>> signal = estimator.signal(policy, samples, None, rewards=tf.constant([0.5]))
    >>> loss, nll = estimator.loss(policy, samples, None, signal)
    >>> loss.shape, nll.shape
    (TensorShape([1]), TensorShape([1, 2]))
    """

    def signal(
        self, policy: Policy, samples: Samples, scorer: Scorer, rewards: tf.Tensor
    ) -> tf.Tensor | None:
        """Computes the learning signal, the part of the estimate that needs no gradient.

        Args:
            policy: `Policy`. The distribution of `samples`.
            samples: `Samples`. The generated sequences.
            scorer: callable. Maps sequences, and their indices in the batch, to rewards.
            rewards: float tensor of shape `(batch_size,)`. The rewards of `samples`.

        Returns:
            A tensor that broadcasts to `(batch_size, sequence_length)`, or `None`.
        """
        return None

    def loss(
        self, policy: Policy, samples: Samples, scorer: Scorer, signal: tf.Tensor | None
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Computes the surrogate loss. The default is `policy_gradient_loss` weighted by `signal`.

        Args:
            policy: `Policy`. The distribution of `samples`.
            samples: `Samples`. The generated sequences.
            scorer: callable. Maps sequences, and their indices in the batch, to rewards.
            signal: The result of `signal`.

        Returns:
            A tuple of the loss, of shape `(batch_size,)`, and the negative log-likelihood of each
            sampled token, of shape `(batch_size, sequence_length)`.
        """
        nll = policy.nll(samples.tokens, samples.context, samples.temperature)
        return policy_gradient_loss(nll, signal, _get_padding_mask(samples)), nll


@serializable
class Reinforce(Estimator):
    """REINFORCE with Monte Carlo rollouts.

    The loss is `sum_t (Q_t - baseline) * -log(p_t)`, where `Q_t` comes from `rollout_rewards`. See
    SeqGAN ([Yu et al., 2017](https://arxiv.org/abs/1609.05473)) and CS-GAN, algorithm 1.

    Args:
        rollouts: int. Number of rollouts per prefix. With 0, every token gets the reward of its
            sequence.
        stride: optional int. Number of tokens between consecutive prefixes. Defaults to
            `ceil(max_length / 16)`, which makes the cost linear in the length.
        baseline: bool. Whether to subtract the mean reward of the other examples. The papers use
            no baseline.
    """

    def __init__(self, rollouts: int = 2, stride: int | None = None, baseline: bool = True) -> None:
        self.rollouts = rollouts
        self.stride = stride
        self.baseline = baseline

    def signal(
        self, policy: Policy, samples: Samples, scorer: Scorer, rewards: tf.Tensor
    ) -> tf.Tensor:
        stride = self.stride or -(-samples.max_length // _DEFAULT_MAX_PREFIX_COUNT)
        values = rollout_rewards(policy, samples, scorer, self.rollouts, stride, rewards)
        return advantages(values, _get_padding_mask(samples)) if self.baseline else values


@serializable
class Penalty(Reinforce):
    """The penalty-based objective of SentiGAN (Wang and Wan, 2018).

    The loss is `sum_t p_t * (1 - Q_t)`. It weights the probability of each token instead of its
    logarithm.

    Args:
        rollouts: int. Number of rollouts per prefix.
        stride: optional int. Number of tokens between consecutive prefixes. See `Reinforce`.
        baseline: bool. Whether to replace the constant 1 by the mean reward of the other examples.
    """

    def loss(
        self, policy: Policy, samples: Samples, scorer: Scorer, signal: tf.Tensor | None
    ) -> tuple[tf.Tensor, tf.Tensor]:
        nll = policy.nll(samples.tokens, samples.context, samples.temperature)
        penalties = float(not self.baseline) - tf.stop_gradient(signal)
        return tf.reduce_sum(tf.exp(-nll) * penalties * _get_padding_mask(samples), 1), nll


@serializable
class ImportanceWeights(Estimator):
    """The importance weights of MaliGAN ([Che et al., 2017](https://arxiv.org/abs/1702.07983)).

    The weight of a sequence with reward `D` is `D / (1 - D)`, divided by the mean of that ratio
    over the global batch.

    Args:
        baseline: bool. Whether to subtract the mean weight, which is 1.
    """

    def __init__(self, baseline: bool = True) -> None:
        self.baseline = baseline

    def signal(
        self, policy: Policy, samples: Samples, scorer: Scorer, rewards: tf.Tensor
    ) -> tf.Tensor:
        odds = (rewards + 1e-12) / (1 - rewards + 1e-6)
        replica_sums = tf.stack([tf.reduce_sum(odds), tf.cast(tf.size(odds), tf.float32)])
        odds_sum, batch_size = tf.unstack(sum_over_replicas(replica_sums))
        return odds[:, None] * batch_size / odds_sum - float(self.baseline)


@serializable
class TokenRewards(Estimator):
    """REINFORCE with discounted per-token rewards and no rollouts.

    The scorer must return rewards of shape `(batch_size, sequence_length)`. The weight of token
    `t` is the return `sum_k discount ** k * reward[t + k]`, as in ScratchGAN
    ([de Masson d'Autume et al., 2019](https://arxiv.org/abs/1905.09922)).

    Args:
        discount: float in `[0, 1]`. Discount factor.
        baseline: bool. Whether to subtract the mean return of the other examples.
    """

    def __init__(self, discount: float = 0.23, baseline: bool = True) -> None:
        self.discount = discount
        self.baseline = baseline

    def signal(
        self, policy: Policy, samples: Samples, scorer: Scorer, rewards: tf.Tensor
    ) -> tf.Tensor:
        mask = _get_padding_mask(samples)
        timesteps = tf.range(tf.shape(samples.tokens)[1], dtype=tf.float32)
        delays = timesteps[:, None] - timesteps
        discounts = tf.where(delays >= 0, self.discount ** tf.abs(delays), 0.0)
        returns = tf.matmul(scorer(samples.tokens, tf.range(tf.size(rewards))) * mask, discounts)
        return advantages(returns, mask) if self.baseline else returns


@serializable
class GumbelSoftmax(Estimator):
    """The Gumbel-softmax relaxation ([Jang et al., 2017](https://arxiv.org/abs/1611.01144)).

    The inverse temperature increases exponentially from 1 to `sharpness`, as in RelGAN. The model
    calls `relax` and computes its own loss on the soft tokens.

    Args:
        sharpness: float. Final inverse temperature.
        sharpening_steps: int. Number of training steps to reach `sharpness`.
    """

    def __init__(self, sharpness: float = 100.0, sharpening_steps: int = 1000) -> None:
        self.sharpness = sharpness
        self.sharpening_steps = sharpening_steps

    def relax(
        self, policy: Policy, samples: Samples, step: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Computes `softmax(inverse_temperature * (log(p) + gumbel_noise))` for sampled tokens.

        Args:
            policy: `Policy`. The distribution of `samples`.
            samples: `Samples`. The generated sequences.
            step: int scalar. The current training step.

        Returns:
            A tuple of the soft tokens, of shape `(batch_size, sequence_length, vocabulary_size)`,
            and the negative log-likelihood of each sampled token, of shape
            `(batch_size, sequence_length)`. Both are 0 for padding.
        """
        progress = tf.minimum(tf.cast(step, tf.float32) / self.sharpening_steps, 1)
        inverse_temperature = float(self.sharpness) ** progress

        tokens, size = samples.tokens, policy.vocabulary_size
        input_ids = shift_right(tokens)
        indices = tf.cast(tf.where(tokens != PAD), tf.int32)
        features = policy.decoder.compute_features(input_ids, samples.context, policy.training)
        probabilities = policy.probabilities(
            tf.gather_nd(features, indices),
            tf.gather_nd(input_ids, indices),
            tf.constant(samples.temperature, tf.float32),
        )
        seeds = tf.gather(randomness.fork(samples.seeds, _GUMBEL_NOISE_KEY), indices[:, 0])
        uniforms = randomness.uniform(randomness.fork(seeds, indices[:, 1]), size)
        sampled_ids = tf.gather_nd(tokens, indices)
        logits = add_gumbel_noise(probabilities[:, :size], sampled_ids, uniforms)
        nll = -tf.math.log(tf.gather(probabilities, sampled_ids, batch_dims=1) + _LOG_EPSILON)

        shape = tf.concat([tf.shape(tokens), [size]], 0)
        soft_tokens = tf.scatter_nd(indices, tf.nn.softmax(inverse_temperature * logits), shape)
        soft_tokens = tf.ensure_shape(soft_tokens, [None, None, size])
        return soft_tokens, tf.scatter_nd(indices, nll, tf.shape(tokens))


@serializable
class Relaxation(Estimator):
    """The straight-through estimator, for CS-GAN without reinforcement learning (algorithm 2).

    The loss is `-log(reward)`. The forward pass gives the scorer one-hot sampled tokens, so a
    discriminator cannot detect generated text by its softness. The backward pass uses the gradient
    of the softmax from which the tokens were sampled.
    """

    def loss(
        self, policy: Policy, samples: Samples, scorer: Scorer, signal: tf.Tensor | None
    ) -> tuple[tf.Tensor, tf.Tensor]:
        input_ids = shift_right(samples.tokens)
        features = policy.decoder.compute_features(input_ids, samples.context, policy.training)
        temperature = tf.constant(samples.temperature, tf.float32)
        probabilities = policy.probabilities(features, input_ids, temperature)
        probabilities = probabilities[..., : policy.vocabulary_size]
        one_hot = tf.one_hot(samples.tokens, policy.vocabulary_size)
        soft_tokens = one_hot + (probabilities - tf.stop_gradient(probabilities))
        rewards = scorer(soft_tokens, tf.range(tf.shape(input_ids)[0]))
        nll = -tf.math.log(tf.gather(probabilities, samples.tokens, batch_dims=2) + _LOG_EPSILON)
        return -tf.math.log(rewards + 1e-6), nll * _get_padding_mask(samples)


def add_gumbel_noise(
    probabilities: tf.Tensor, sampled_ids: tf.Tensor, uniforms: tf.Tensor
) -> tf.Tensor:
    """Returns `log(probabilities) + gumbel_noise`, conditioned on its argmax being `sampled_ids`.

    Sampling the token first and the noise second gives the same joint distribution as the
    Gumbel-max trick ([Maddison et al., 2014](https://arxiv.org/abs/1411.0030)), so the decoding
    loop does not need to be differentiable. The gradient is that of `log(probabilities)`.

    Args:
        probabilities: float tensor of shape `(token_count, vocabulary_size)`.
        sampled_ids: int tensor of shape `(token_count,)`. Samples from `probabilities`.
        uniforms: float tensor with the shape of `probabilities`, in `(0, 1)`.
    """
    exponentials = -tf.math.log(uniforms)
    minimum = tf.gather(exponentials, sampled_ids, batch_dims=1)[:, None]
    is_unsampled = tf.one_hot(sampled_ids, probabilities.shape[1], 0.0, 1.0)
    perturbed = -tf.math.log(minimum + is_unsampled * exponentials / (probabilities + _LOG_EPSILON))
    log_probabilities = tf.math.log(probabilities + _LOG_EPSILON)
    return log_probabilities + tf.stop_gradient(perturbed - log_probabilities)


def _get_padding_mask(samples: Samples) -> tf.Tensor:
    return tf.cast(samples.tokens != PAD, tf.float32)
