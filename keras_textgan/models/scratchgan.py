"""ScratchGAN: dense rewards, and adversarial training without pretraining."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import tensorflow as tf

from keras_textgan.data import Corpus
from keras_textgan.decoding import TokenRewards
from keras_textgan.models.config import (
    MAX_LAYER_SIZE,
    WITHOUT_BACKBONE,
    WITHOUT_WARM_START,
    Condition,
    StagePlan,
    declare_stage_plans,
    setting,
)
from keras_textgan.models.language_model import LanguageModel
from keras_textgan.models.text_model import TextModel
from keras_textgan.models.token_gan import (
    BaselineConfig,
    TokenGAN,
    average_over_tokens,
    build_presets,
)
from keras_textgan.models.update import Batch
from keras_textgan.networks import TokenCritic
from keras_textgan.serialization import serializable

_MAX_UNIGRAM_TEXTS = 100_000

_WITH_PRETRAINING = Condition(
    "pretraining, which ScratchGAN omits (use the setting with the prefix adversarial_)",
    lambda config, _: "language_model" in config.plans,
)
_WITH_LIKELIHOOD_LOSS = Condition("mle_weight > 0", lambda config, _: config.mle_weight)


@dataclass(frozen=True, kw_only=True)
class ScratchGANConfig(BaselineConfig):
    """The settings of `ScratchGAN`."""

    extra_conditions: ClassVar[Mapping[str, Condition]] = {
        **dict.fromkeys(["batch_size", "learning_rate"], _WITH_PRETRAINING),
        **dict.fromkeys(["dropout", "word_dropout", "candidates"], _WITH_LIKELIHOOD_LOSS),
    }

    units: int = 128
    embedding_size: int = 64
    dropout: float = 0.0
    descriptor_learning_rate: float = 5e-3
    adversarial_learning_rate: float = 6e-4
    descriptor_embedding_size: int = setting(
        64, "The size of the discriminator's token embeddings.", (1, MAX_LAYER_SIZE)
    )
    descriptor_units: int = setting(
        96, "The size of the discriminator's LSTM.", (1, MAX_LAYER_SIZE)
    )
    discount: float = setting(0.23, "The discount factor of future rewards.", (0, 1))
    unigram_start: bool = setting(
        True,
        "Initialize the output bias with the log frequencies of the tokens.",
        requires=[WITHOUT_BACKBONE, WITHOUT_WARM_START],
    )
    plans: Mapping[str, StagePlan] = declare_stage_plans(
        adversarial=StagePlan(1, 100, 2000, 100_000)
    )

    def _count_weights(self, vocabulary_size: int) -> int:
        embedding_size, units = self.descriptor_embedding_size, self.descriptor_units
        count = vocabulary_size * embedding_size + 4 * units * (embedding_size + units)
        return count + super()._count_weights(vocabulary_size)


@serializable
class ScratchGAN(TokenGAN):
    """A token GAN with a reward for every token, trained without pretraining.

    A recurrent discriminator gives each token the reward `r_t = 2 * D(x_t | x_<t) - 1`. The
    generator loss is `Σ_t R_t * -log p_t`, where `R_t` is the discounted return from `t`.

    Args:
        language_model: `LanguageModel`. The generator.
        discriminator: Keras layer or model that maps token ids to logits of shape
            `(batch_size, sequence_length)` or `(batch_size, sequence_length, 1)`. With
            `(batch_size, 1)`, all tokens of a text share one logit.
        estimator: `keras_textgan.decoding.TokenRewards`.
        **kwargs: The other arguments of `TokenGAN`.

    Example:

    >>> model = ScratchGAN.from_preset("tiny", ["a cat", "a dog"], tokenizer="word")
    >>> list(model.stages())
    ['adversarial']

    Reference:

    - de Masson d'Autume et al., 2019, *Training Language GANs from Scratch*.
    """

    config_class = ScratchGANConfig
    presets = build_presets(ScratchGANConfig())

    @classmethod
    def parts(cls, config: Any, generator: LanguageModel, corpus: Corpus) -> dict[str, Any]:
        if config.unigram_start and not config.backbone:
            _initialize_unigram_bias(generator, corpus)
        discriminator = TokenCritic(
            generator.tokenizer.vocabulary_size(),
            config.descriptor_embedding_size,
            config.descriptor_units,
            name="discriminator",
        )
        return {
            "discriminator": discriminator,
            "estimator": TokenRewards(config.discount, config.baseline),
        }

    def stages(self) -> dict[str, TextModel]:
        return {"adversarial": self}

    def scores(
        self, texts: tf.Tensor, labels: tf.Tensor | None, seeds: tf.Tensor | None = None
    ) -> tf.Tensor:
        return average_over_tokens(self._compute_token_logits(texts, seeds), texts)

    def discrimination(self, batch: Batch, training: bool) -> tf.Tensor:
        texts, _, seeds = self._concatenate_real_and_generated(batch, training)
        real, generated = tf.split(self._compute_token_logits(texts, seeds), 2)
        token_losses = tf.nn.softplus(tf.concat([-real, generated], 0))
        return tf.add(*tf.split(average_over_tokens(token_losses, texts), 2))

    def _compute_token_logits(self, texts: tf.Tensor, seeds: tf.Tensor | None = None) -> tf.Tensor:
        logits = self._call_discriminator(texts, seeds)
        return logits[..., 0] if logits.shape.rank == 3 else logits

    def _compute_token_rewards(self, texts: tf.Tensor, labels: tf.Tensor | None) -> tf.Tensor:
        return 2 * tf.sigmoid(self._compute_token_logits(texts)) - 1


def _initialize_unigram_bias(generator: LanguageModel, corpus: Corpus) -> None:
    """Skips the thousands of steps in which REINFORCE would learn the token frequencies."""
    token_ids = generator.tokenizer.rows(corpus.texts[:_MAX_UNIGRAM_TEXTS]).values
    counts = np.bincount(token_ids, minlength=generator.tokenizer.vocabulary_size())
    for decoder in getattr(generator.decoder, "decoders", [generator.decoder]):
        decoder.bias.assign(np.log(counts + 0.1))
