"""Loss functions on logits and critic scores. Each returns one unreduced value per example."""

from keras_textgan.losses.adversarial import (
    discriminator_loss,
    energy_score,
    gradient_penalty,
    relativistic_loss,
    wasserstein_critic_loss,
    wasserstein_generator_loss,
)
from keras_textgan.losses.policy_gradient import advantages, harmonic_reward, policy_gradient_loss
from keras_textgan.losses.token_nll import sampled_softmax_nll, softmax_nll

__all__ = [
    "advantages",
    "discriminator_loss",
    "energy_score",
    "gradient_penalty",
    "harmonic_reward",
    "policy_gradient_loss",
    "relativistic_loss",
    "sampled_softmax_nll",
    "softmax_nll",
    "wasserstein_critic_loss",
    "wasserstein_generator_loss",
]
