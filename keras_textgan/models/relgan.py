"""RelGAN: Gumbel-softmax relaxation, relational memory and a relativistic loss."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import tensorflow as tf

from keras_textgan import losses
from keras_textgan.data import Corpus
from keras_textgan.decoding import GumbelSoftmax
from keras_textgan.models.config import (
    MAX_COUNT,
    Condition,
    StagePlan,
    declare_stage_plans,
    setting,
)
from keras_textgan.models.language_model import LanguageModel
from keras_textgan.models.text_model import TextModel
from keras_textgan.models.token_gan import (
    HighwayGANConfig,
    TokenGAN,
    build_highway_discriminator,
    build_presets,
)
from keras_textgan.models.update import Batch, Tally, tally
from keras_textgan.serialization import serializable


@dataclass(frozen=True, kw_only=True)
class RelGANConfig(HighwayGANConfig):
    """The settings of `RelGAN`."""

    cell: Literal["gru", "lstm", "printed_lstm", "memory"] = "memory"
    descriptor_embedding_size: int = 8
    widths: tuple[int, ...] = (2, 3, 4, 5)
    filters: int = 32
    adversarial_batch_size: int = 32
    adversarial_learning_rate: float = 1e-4
    views: int = setting(8, "The number of embeddings per token in the discriminator.", (1, 1024))
    sharpness: float = setting(
        100.0, "The final inverse temperature of the Gumbel-softmax.", (0.001, MAX_COUNT)
    )
    sharpening_steps: int = setting(
        100,
        "The number of steps to anneal the inverse temperature from 1 to `sharpness`.",
        (1, MAX_COUNT),
        [Condition("a sharpness other than 1", lambda config, _: config.sharpness != 1)],
    )
    plans: Mapping[str, StagePlan] = declare_stage_plans(
        language_model=StagePlan(0.6, 12, 400, 30_000), adversarial=StagePlan(0.4, 2, 200, 2000)
    )

    @property
    def _descriptor_activations_per_token(self) -> int:
        return self.views * super()._descriptor_activations_per_token


@serializable
class RelGAN(TokenGAN):
    """A token GAN with a Gumbel-softmax relaxation, relational memory and a relativistic loss.

    The discriminator scores several embedded views of each text, and the losses are means over
    the views: `-log sigmoid(D(real) - D(generated))` for the discriminator, and the reverse for
    the generator. The discriminator receives generated text as soft tokens, and is not pretrained.

    Args:
        language_model: `LanguageModel`. The generator.
        discriminator: Keras layer or model that maps token ids to `(batch_size, views)` logits.
        estimator: `keras_textgan.decoding.GumbelSoftmax`.
        **kwargs: The other arguments of `TokenGAN`.

    Example:

    >>> model = RelGAN.from_preset("tiny", ["a cat", "a dog"], tokenizer="word", views=4)
    >>> model(model.tokenizer.rows(["a cat"]).to_tensor()).shape
    TensorShape([1, 4])

    Reference:

    - Nie, Narodytska and Patel, 2019, *RelGAN: Relational Generative Adversarial Networks for
      Text Generation*.
    """

    config_class = RelGANConfig
    presets = build_presets(RelGANConfig())

    @classmethod
    def parts(cls, config: Any, generator: LanguageModel, corpus: Corpus) -> dict[str, Any]:
        return {
            "discriminator": build_highway_discriminator(
                config, generator.tokenizer, views=config.views
            ),
            "estimator": GumbelSoftmax(config.sharpness, config.sharpening_steps),
        }

    def stages(self) -> dict[str, TextModel]:
        return {"language_model": self.language_model, "adversarial": self}

    def scores(
        self, texts: tf.Tensor, labels: tf.Tensor | None, seeds: tf.Tensor | None = None
    ) -> tf.Tensor:
        return tf.reduce_mean(self._call_discriminator(texts, seeds), 1)

    def discrimination(self, batch: Batch, training: bool) -> tf.Tensor:
        soft_tokens, _ = self._relax_samples(batch, training=False)
        seeds = batch["seeds"] if training else None
        real = self._call_discriminator(batch["tokens"], seeds)
        generated = self._call_discriminator(soft_tokens, seeds)
        return tf.reduce_mean(losses.relativistic_loss(real, generated), 1)

    def _compute_reward_loss(self, batch: Batch, training: bool) -> tuple[tf.Tensor, tf.Tensor]:
        soft_tokens, nll = self._relax_samples(batch, training)
        real, generated = map(self._call_discriminator, (batch["tokens"], soft_tokens))
        return tf.reduce_mean(losses.relativistic_loss(generated, real), 1), nll

    def _compute_discriminator_accuracy(self, batch: Batch) -> Tally:
        return tally(tf.greater(*self.side_scores(batch, dropout=False)))
