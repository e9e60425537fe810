"""MaliGAN: importance-weighted maximum likelihood on generated text."""

from dataclasses import dataclass
from typing import Any

from keras_textgan.data import Corpus
from keras_textgan.decoding import ImportanceWeights
from keras_textgan.models.language_model import LanguageModel
from keras_textgan.models.token_gan import (
    BaselineConfig,
    HighwayGANConfig,
    TokenGAN,
    build_highway_discriminator,
    build_presets,
)
from keras_textgan.serialization import serializable


@dataclass(frozen=True, kw_only=True)
class MaliGANConfig(BaselineConfig, HighwayGANConfig):
    """The settings of `MaliGAN`."""


@serializable
class MaliGAN(TokenGAN):
    """A token GAN trained by importance-weighted maximum likelihood on its own samples.

    The discriminator's odds `r = D / (1 - D)` estimate the density ratio of the data and the
    generator. The generator loss is `Σ_i (r_i / Σ r - b) * -log p(x_i)`, with a baseline `b`.

    Args:
        language_model: `LanguageModel`. The generator.
        discriminator: Keras layer or model that maps token ids to `(batch_size, 1)` logits.
        estimator: `keras_textgan.decoding.ImportanceWeights`.
        **kwargs: The other arguments of `TokenGAN`.

    Example:

    >>> model = MaliGAN.from_preset("tiny", ["a cat", "a dog"], tokenizer="word")
    >>> type(model.estimator).__name__
    'ImportanceWeights'

    Reference:

    - Che et al., 2017, *Maximum-Likelihood Augmented Discrete Generative Adversarial Networks*.
    """

    config_class = MaliGANConfig
    presets = build_presets(MaliGANConfig())

    @classmethod
    def parts(cls, config: Any, generator: LanguageModel, corpus: Corpus) -> dict[str, Any]:
        return {
            "discriminator": build_highway_discriminator(config, generator.tokenizer),
            "estimator": ImportanceWeights(config.baseline),
        }
