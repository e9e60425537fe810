"""SeqGAN: REINFORCE with Monte Carlo rollouts."""

from dataclasses import dataclass
from typing import Any

from keras_textgan.data import Corpus
from keras_textgan.decoding import Reinforce
from keras_textgan.models.language_model import LanguageModel
from keras_textgan.models.token_gan import (
    HighwayGANConfig,
    RolloutConfig,
    TokenGAN,
    build_highway_discriminator,
    build_presets,
)
from keras_textgan.serialization import serializable


@dataclass(frozen=True, kw_only=True)
class SeqGANConfig(RolloutConfig, HighwayGANConfig):
    """The settings of `SeqGAN`."""


@serializable
class SeqGAN(TokenGAN):
    """A token GAN trained by REINFORCE, with Monte Carlo rollouts as value estimates.

    The generator loss is `Σ_t Q_t * -log p_t`, where `Q_t` is the mean `P(real)` over rollouts
    from the first `t` tokens. The discriminator is a Kim CNN with a highway layer.

    Args:
        language_model: `LanguageModel`. The generator.
        discriminator: Keras layer or model that maps token ids to `(batch_size, 1)` logits.
        estimator: `keras_textgan.decoding.Reinforce`.
        **kwargs: The other arguments of `TokenGAN`.

    Example:

    >>> model = SeqGAN.from_preset("tiny", ["a cat", "a dog"], tokenizer="word", rollouts=4)
    >>> model.estimator.rollouts
    4

    Reference:

    - Yu et al., 2017, *SeqGAN: Sequence Generative Adversarial Nets with Policy Gradient*.
    """

    config_class = SeqGANConfig
    presets = build_presets(SeqGANConfig())

    @classmethod
    def parts(cls, config: Any, generator: LanguageModel, corpus: Corpus) -> dict[str, Any]:
        return {
            "discriminator": build_highway_discriminator(config, generator.tokenizer),
            "estimator": Reinforce(config.rollouts, config.stride, config.baseline),
        }
