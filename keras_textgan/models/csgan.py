"""CS-GAN: a category-conditional generator with a discriminator and a classifier."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import tensorflow as tf

from keras_textgan import losses
from keras_textgan.data import Corpus
from keras_textgan.decoding import Reinforce, Relaxation
from keras_textgan.errors import InputError
from keras_textgan.models.config import (
    TINY_DECODER_SETTINGS,
    Condition,
    StagePlan,
    declare_stage_plans,
    setting,
)
from keras_textgan.models.export import Endpoint
from keras_textgan.models.inputs import Texts
from keras_textgan.models.language_model import PRETRAINED_SETTINGS, LanguageModel
from keras_textgan.models.text_classifier import DescriptorConfig, TextClassifier, build_descriptor
from keras_textgan.models.text_model import TextModel
from keras_textgan.models.token_gan import RolloutConfig, TokenGAN
from keras_textgan.models.update import Batch, Objective, Update, apply_sample_weight, tally
from keras_textgan.serialization import serializable

_WITH_REINFORCE = Condition("variant=full", lambda config, _: config.variant == "full")
_WITH_DISCRIMINATOR = Condition(
    "a variant other than no_rl_no_gan", lambda config, _: config.variant != "no_rl_no_gan"
)


@dataclass(frozen=True, kw_only=True)
class CSGANConfig(RolloutConfig, DescriptorConfig):
    """The settings of `CSGAN`."""

    extra_conditions: ClassVar[Mapping[str, Condition]] = {
        **dict.fromkeys(["rollouts", "stride", "baseline"], _WITH_REINFORCE),
        **dict.fromkeys(["gate", "mle_weight", "discriminator_steps"], _WITH_DISCRIMINATOR),
    }

    kept_share: float = 0.995
    least_max_length: int = 128
    dropout: float = 0.3
    temperature: float = 0.85
    widths: tuple[int, ...] = (1, 2, 3, 4)
    filters: int = 256
    descriptor_learning_rate: float = 2e-3
    rollouts: int = 2
    gate: float = 0.9
    mle_weight: float = 0.05
    adversarial_batch_size: int = 32
    variant: Literal["full", "no_rl", "no_rl_no_gan"] = setting(
        "full", "The paper's algorithm 1, 2 or 3."
    )
    conditional_discriminator: bool = setting(
        False, "Condition the discriminator on the label.", requires=[_WITH_DISCRIMINATOR]
    )
    classifier_steps: int = setting(1, "The relative frequency of classifier updates.")
    beta: float = setting(
        1.0,
        "The weight of generated texts in the classifier loss.",
        requires=[Condition("classifier_steps > 0", lambda config, _: config.classifier_steps)],
    )
    uniform_first: bool = setting(False, "Sample the first token uniformly, as published.")
    plans: Mapping[str, StagePlan] = declare_stage_plans(
        language_model=StagePlan(0.35, 10, 300, 10_000),
        classifier=StagePlan(0.1, 3, 200, 5000),
        discriminator=StagePlan(0.05, 1, 50, 400),
        adversarial=StagePlan(0.5, 3, 100, 1500),
    )

    @property
    def _trains_other_networks(self) -> bool:
        has_discriminator = self.variant != "no_rl_no_gan"
        return self.classifier_steps > 0 or (has_discriminator and self.discriminator_steps > 0)

    @property
    def _trains_descriptor(self) -> bool:
        return True


_PRESETS = {
    "tiny": CSGANConfig(
        **TINY_DECODER_SETTINGS, descriptor_embedding_size=16, filters=16, dropout=0.0
    ),
    "base": CSGANConfig(),
    "pretrained": CSGANConfig(
        **PRETRAINED_SETTINGS,
        rollouts=0,
        adversarial_batch_size=16,
        plans={
            "language_model": StagePlan(0.4, 3, 20, 1000),
            "classifier": StagePlan(0.05, 3, 200, 5000),
            "discriminator": StagePlan(0.15, 1, 20, 100),
            "adversarial": StagePlan(0.4, 1, 30, 200),
        },
    ),
    "paper": CSGANConfig(
        privacy=False,
        tokenizer="character",
        embedding_size=64,
        tied=False,
        dropout=0.1,
        candidates=None,
        descriptor_embedding_size=32,
        widths=(3, 4, 5, 6),
        descriptor_learning_rate=4e-3,
        rollouts=4,
        temperature=1.0,
    ),
}


@serializable
class CSGAN(TokenGAN):
    """A class-conditional GAN whose reward comes from a discriminator and a classifier.

    The paper's algorithm 1 uses the `Reinforce` estimator, and algorithm 2 uses `Relaxation`.
    Algorithm 3 has no estimator and no discriminator.

    Args:
        language_model: `LanguageModel`. The generator.
        classifier: `TextClassifier`. Gives the probability of a text's requested label.
        beta: float. The weight of generated texts in the classifier loss (equation 11).
        classifier_steps: int. The frequency of classifier updates, relative to `generator_steps`.
        **kwargs: The arguments of `TokenGAN`.

    Call arguments:
        tokens: int tensor of shape `(batch_size, sequence_length)`.

    Example:

    >>> corpus = Corpus(["a fine film", "a dull film"], labels=["good", "bad"])
    >>> model = CSGAN.from_preset("tiny", corpus, tokenizer="word", variant="no_rl_no_gan")
    >>> list(model.stages())
    ['language_model', 'classifier', 'adversarial']

    Reference:

    - Li, Pan, Wang, Yang and Cambria, 2018, *A Generative Model for Category Text Generation*.
    """

    config_class = CSGANConfig
    presets = _PRESETS
    needs_labels = True
    # Adversarial training must improve on the pretrained generator to be selected.
    selects_initial_weights = True

    def __init__(
        self,
        language_model: LanguageModel,
        classifier: TextClassifier,
        beta: float = CSGANConfig.beta,
        classifier_steps: int = CSGANConfig.classifier_steps,
        **kwargs: Any,
    ) -> None:
        if classifier_steps < 0:
            raise InputError(
                "`classifier_steps` must be non-negative. "
                f"Received: classifier_steps={classifier_steps}"
            )
        metric_names = []
        if classifier_steps:
            metric_names = ["classifier_loss", "classifier_accuracy", "label_accuracy"]
        super().__init__(language_model, metric_names=metric_names, **kwargs)
        self.classifier = classifier
        self.beta = beta
        self.classifier_steps = classifier_steps

    @classmethod
    def parts(cls, config: Any, generator: LanguageModel, corpus: Corpus) -> dict[str, Any]:
        estimator = {
            "full": Reinforce(config.rollouts, config.stride, config.baseline),
            "no_rl": Relaxation(),
            "no_rl_no_gan": None,
        }[config.variant]
        # A pretrained decoder may have reduced the maximum length and the batch size.
        config = config.replace(
            max_length=generator.max_length,
            batch_size=generator.batch_size,
            learning_rate=config.descriptor_learning_rate,
        )
        tokenizer = generator.tokenizer
        classifier = TextClassifier.from_model_config(config, tokenizer, corpus, generator.seed)
        discriminator = None
        if estimator is not None:
            output_count = len(generator.label_names) if config.conditional_discriminator else 1
            discriminator = build_descriptor(config, tokenizer, output_count, name="discriminator")
        return {
            "classifier": classifier,
            "discriminator": discriminator,
            "estimator": estimator,
            **config.get_values("beta", "classifier_steps", "uniform_first"),
        }

    @property
    def output_shape(self) -> tuple[int | None, ...]:
        return self.classifier.output_shape

    def call(self, tokens: tf.Tensor) -> tf.Tensor:
        """Returns the classifier's logits, of shape `(batch_size, class_count)`."""
        return self.classifier(tokens)

    def classify(self, texts: Texts | str) -> list[str]:
        """Returns the name of the most probable class of each text."""
        return self.classifier.classify(texts)

    def reward(self, texts: tf.Tensor, labels: tf.Tensor | None) -> tf.Tensor:
        """Returns the harmonic mean of `P(real)` and `P(label)` of each text (equation 9)."""
        probabilities = tf.nn.softmax(self.classifier.logits(texts))
        label_probabilities = tf.gather(probabilities, labels, batch_dims=1)
        if self.discriminator is None:
            return label_probabilities
        return losses.harmonic_reward(super().reward(texts, labels), label_probabilities)

    def get_classifier(self) -> TextClassifier:
        return self.classifier

    def stages(self) -> dict[str, TextModel]:
        pretraining = {"language_model": self.language_model, "classifier": self.classifier}
        return pretraining | super().stages()

    def updates(self) -> dict[str, Update]:
        update = Update(self.classifier, self._compute_classifier_loss, self.classifier_steps)
        return super().updates() | {"classifier": update}

    def _compute_classifier_loss(self, batch: Batch, training: bool) -> Objective:
        real_loss, is_correct = self.classifier.cross_entropy(batch["tokens"], batch, training)
        generated_loss, matches_label = self.classifier.cross_entropy(
            batch["generated"], batch, training
        )
        loss = tally(apply_sample_weight(real_loss + self.beta * generated_loss, batch))
        return loss, {
            "classifier_accuracy": tally(is_correct),
            "label_accuracy": tally(matches_label),
            "classifier_loss": loss,
        }

    def _get_metric_inputs(self, batch: Batch) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor | None]:
        return self.classifier._get_metric_inputs(batch)

    def _get_endpoints(self) -> dict[str, Endpoint]:
        return super()._get_endpoints() | self.classifier._get_endpoints()
