"""SentiGAN: one generator per class, a multi-class discriminator and a penalty objective."""

from dataclasses import dataclass
from typing import Any

import tensorflow as tf

from keras_textgan.data import Corpus
from keras_textgan.decoding import Penalty
from keras_textgan.errors import InputError
from keras_textgan.models.language_model import LanguageModel
from keras_textgan.models.token_gan import (
    HighwayGANConfig,
    RolloutConfig,
    TokenGAN,
    build_highway_discriminator,
    build_presets,
)
from keras_textgan.models.update import Batch
from keras_textgan.serialization import serializable


@dataclass(frozen=True, kw_only=True)
class SentiGANConfig(RolloutConfig, HighwayGANConfig):
    """The settings of `SentiGAN`."""

    separate_decoders: bool = True


@serializable
class SentiGAN(TokenGAN):
    """A token GAN with a multi-class discriminator and a penalty-based generator loss.

    The discriminator has `k` classes of real text and one of generated text. Without labels, `k`
    is 1. The generator loss is `Σ_t p_t * (1 - Q_t)`, where `Q_t` is the mean probability of the
    requested class over rollouts.

    Args:
        language_model: `LanguageModel`. The generator.
        discriminator: Keras layer or model that maps token ids to `(batch_size, k + 1)` logits.
            The last is that of generated text.
        estimator: `keras_textgan.decoding.Penalty`.
        **kwargs: The other arguments of `TokenGAN`.

    Example:

    >>> model = SentiGAN.from_preset("tiny", ["a cat", "a dog"], tokenizer="word")
    >>> model(model.tokenizer.rows(["a cat"]).to_tensor()).shape
    TensorShape([1, 2])

    Reference:

    - Wang and Wan, 2018, *SentiGAN: Generating Sentimental Texts via Mixture Adversarial
      Networks*.
    """

    config_class = SentiGANConfig
    presets = build_presets(SentiGANConfig())

    @classmethod
    def parts(cls, config: Any, generator: LanguageModel, corpus: Corpus) -> dict[str, Any]:
        output_count = max(1, len(generator.label_names)) + 1
        return {
            "discriminator": build_highway_discriminator(config, generator.tokenizer, output_count),
            "estimator": Penalty(config.rollouts, config.stride, config.baseline),
        }

    def scores(
        self, texts: tf.Tensor, labels: tf.Tensor | None, seeds: tf.Tensor | None = None
    ) -> tf.Tensor:
        log_probabilities = self._compute_log_probabilities(texts, seeds)
        return tf.reduce_logsumexp(log_probabilities[:, :-1], 1) - log_probabilities[:, -1]

    def reward(self, texts: tf.Tensor, labels: tf.Tensor | None) -> tf.Tensor:
        """Returns the probability that each text is a real text of its class."""
        return tf.exp(_gather_class(self._compute_log_probabilities(texts), labels))

    def discrimination(self, batch: Batch, training: bool) -> tf.Tensor:
        texts, _, seeds = self._concatenate_real_and_generated(batch, training)
        real, generated = tf.split(self._compute_log_probabilities(texts, seeds), 2)
        return -_gather_class(real, batch.get("labels")) - generated[:, -1]

    def _compute_log_probabilities(
        self, texts: tf.Tensor, seeds: tf.Tensor | None = None
    ) -> tf.Tensor:
        logits = self._call_discriminator(texts, seeds)
        class_count = max(1, len(self.label_names))
        if logits.shape.rank != 2 or logits.shape[1] <= class_count:
            raise InputError(
                f"SentiGAN's discriminator must return {class_count + 1} logits per text: one per "
                f"class, and one for generated text. Received: output shape {logits.shape}"
            )
        return tf.nn.log_softmax(logits)


def _gather_class(values: tf.Tensor, labels: tf.Tensor | None) -> tf.Tensor:
    return values[:, 0] if labels is None else tf.gather(values, labels, batch_dims=1)
