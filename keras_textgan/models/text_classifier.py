"""The Kim CNN text classifier, and the configuration of every Kim CNN network."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Self

import keras
import numpy as np
import tensorflow as tf

from keras_textgan import randomness
from keras_textgan.data import Corpus
from keras_textgan.data.attributes import Attributes
from keras_textgan.errors import InputError
from keras_textgan.layers import call_network
from keras_textgan.models.config import (
    MAX_LAYER_SIZE,
    ModelConfig,
    StagePlan,
    declare_stage_plans,
    setting,
)
from keras_textgan.models.export import Endpoint, normalize_whitespace
from keras_textgan.models.inputs import Texts
from keras_textgan.models.labels import get_label_arguments, get_value_names
from keras_textgan.models.text_model import TextModel, build_clipped_adam
from keras_textgan.models.update import Batch, Objective, Update, apply_sample_weight, tally
from keras_textgan.networks import Descriptor
from keras_textgan.pretrained import CausalLM
from keras_textgan.serialization import serializable
from keras_textgan.text import Tokenizer

# `KimCNN(long_texts=True)` is faster at or above this `max_length`, about 3 times the mean length.
_MIN_LONG_TEXT_LENGTH = 80
_DROPOUT_STREAM = "classifier"


@dataclass(frozen=True, kw_only=True)
class DescriptorConfig(ModelConfig):
    """The settings of a Kim CNN classifier or discriminator."""

    descriptor_embedding_size: int = setting(
        64, "The size of the Kim CNN's token embeddings.", (1, MAX_LAYER_SIZE)
    )
    widths: tuple[int, ...] = setting((1, 2, 3, 4, 5), "The convolution kernel sizes.", (1, 256))
    filters: int = setting(64, "The number of filters per kernel size.", (1, MAX_LAYER_SIZE))

    def _count_weights(self, vocabulary_size: int) -> int:
        count = self.descriptor_embedding_size * (vocabulary_size + self.filters * sum(self.widths))
        return count + super()._count_weights(vocabulary_size)

    def _count_activations(self, vocabulary_size: int, length: int) -> int:
        count = self.batch_size * length * self._descriptor_activations_per_token
        return count + super()._count_activations(vocabulary_size, length)

    @property
    def _descriptor_activations_per_token(self) -> int:
        return self.descriptor_embedding_size * sum(self.widths) + self.filters * len(self.widths)


@dataclass(frozen=True, kw_only=True)
class TextClassifierConfig(DescriptorConfig):
    """The settings of `TextClassifier`. `learning_rate` is CS-GAN's `descriptor_learning_rate`."""

    synonyms: ClassVar[Mapping[str, str]] = {"descriptor_learning_rate": "learning_rate"}

    kept_share: float = 0.995
    least_max_length: int = 128
    learning_rate: float = 2e-3
    widths: tuple[int, ...] = (1, 2, 3, 4)
    filters: int = 256
    selection_metric: Literal["val_accuracy", "last_step"] = setting(
        "val_accuracy", "The checkpoint that a run keeps: the most accurate one, or the last."
    )
    plans: Mapping[str, StagePlan] = declare_stage_plans(classifier=StagePlan(0.1, 3, 200, 5000))


_PRESETS = {
    "tiny": TextClassifierConfig(vocabulary_size=1000, descriptor_embedding_size=16, filters=16),
    # On a small dataset, subwords split unseen words into tokens that training saw only in rare
    # strings such as phone numbers, and a few validation texts favor an undertrained checkpoint.
    "base": TextClassifierConfig(tokenizer="word", selection_metric="last_step"),
    "paper": TextClassifierConfig(
        privacy=False,
        tokenizer="character",
        descriptor_embedding_size=32,
        widths=(3, 4, 5, 6),
        learning_rate=4e-3,
    ),
}


@serializable
class TextClassifier(TextModel):
    """A text classifier: the "CNN" baseline of the CS-GAN paper, and a stage of `CSGAN`.

    Args:
        tokenizer: `keras_textgan.text.Tokenizer`. Maps strings to token ids.
        network: Keras layer or model that maps token ids to one logit per class. The presets use
            a `keras_textgan.networks.Descriptor`.
        max_length: int. The maximum number of tokens per training text, including the end token.
        label_names: list of str. The class names.
        learning_rate: float. The learning rate of the default optimizer.
        attributes: optional dict of the values of each attribute, if a label combines several.
            `network` then has one logit per value, which gives one softmax per attribute. The
            probability of a class is the product of those of its values.
        selection_metric: str. The checkpoint that `workflows.train` keeps: `"val_accuracy"` for
            the first with the highest validation accuracy, or `"last_step"`.

    Call arguments:
        tokens: int tensor of shape `(batch_size, sequence_length)`.

    Example:

    >>> corpus = Corpus(["a fine film", "a dull film"], labels=["good", "bad"])
    >>> model = TextClassifier.from_preset("tiny", corpus, tokenizer="word")
    >>> model.classify(["a film"])[0] in model.label_names
    True

    Reference:

    - Kim, 2014, *Convolutional Neural Networks for Sentence Classification*.
    """

    config_class = TextClassifierConfig
    presets = _PRESETS
    stage_name = "classifier"
    needs_labels = True
    # Length often correlates with the label, and `KimCNN` skips padding.
    groups_by_length = False

    def __init__(
        self,
        tokenizer: Tokenizer,
        network: keras.layers.Layer,
        max_length: int,
        label_names: Sequence[str],
        learning_rate: float = 1e-3,
        attributes: Attributes | None = None,
        selection_metric: str = "val_accuracy",
        **kwargs: Any,
    ) -> None:
        super().__init__(metric_names=["accuracy"], **kwargs)
        self.tokenizer = tokenizer
        self.network = network
        self.max_length = max_length
        self.label_names = list(label_names)
        self.learning_rate = learning_rate
        self.attributes = dict(attributes or {})
        self.selection_metric = selection_metric
        if not network.built:
            network(keras.Input([None], dtype="int32"))

    @classmethod
    def from_model_config(
        cls,
        config: Any,
        tokenizer: Tokenizer,
        corpus: Corpus,
        seed: int,
        backbone: CausalLM | None = None,
    ) -> Self:
        label_names = get_label_arguments(corpus)["label_names"]
        output_count = len(get_value_names(label_names, corpus.attributes))
        return cls(
            tokenizer,
            build_descriptor(config, tokenizer, output_count, name="classifier_network"),
            config.max_length,
            label_names,
            config.learning_rate,
            corpus.attributes,
            # `CSGANConfig` has no such setting.
            getattr(config, "selection_metric", "val_accuracy"),
            batch_size=config.batch_size,
            seed=seed,
            name="classifier",
        )

    @property
    def output_shape(self) -> tuple[int | None, ...]:
        return None, len(self.label_names)

    def call(self, tokens: tf.Tensor) -> tf.Tensor:
        """Returns logits of shape `(batch_size, class_count)`."""
        return self._sum_attribute_logits(tf.cast(self.network(tokens), tf.float32))

    def classify(self, texts: Texts | str) -> list[str]:
        """Returns the name of the most probable class of each text."""
        label_ids = self._map_texts(self.call, texts).argmax(1)
        return [self.label_names[label_id] for label_id in label_ids]

    def accuracy(self, corpus: Corpus) -> float:
        """Returns the fraction of a labelled corpus that `classify` predicts correctly."""
        return float(np.mean(np.array(self.classify(corpus)) == corpus.labels))

    def features(self, texts: Texts | str) -> np.ndarray:
        """Returns a `Descriptor`'s max-pooled features, of shape `(len(texts), feature_size)`."""
        if not isinstance(self.network, Descriptor):
            raise InputError(
                "`features` requires a `Descriptor` as the network. "
                f"Received: network of type {type(self.network).__name__}"
            )
        return self._map_texts(self._compute_features, texts)

    def logits(self, texts: tf.Tensor, seeds: tf.Tensor | None = None) -> tf.Tensor:
        """Returns logits of shape `(batch_size, class_count)`.

        Args:
            texts: Token ids of shape `(batch_size, sequence_length)`, or soft tokens of shape
                `(batch_size, sequence_length, vocabulary_size)`.
            seeds: optional int64 tensor of shape `(batch_size,)`. If given, the network runs in
                training mode, with these dropout seeds.
        """
        logits = call_network(self.network, texts, training=seeds is not None, seeds=seeds)
        return self._sum_attribute_logits(logits)

    def cross_entropy(
        self, tokens: tf.Tensor, batch: Batch, training: bool
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns each example's loss against `batch["labels"]`, and whether it is correct."""
        seeds = randomness.fork(batch["seeds"], _DROPOUT_STREAM) if training else None
        logits = self.logits(tokens, seeds)
        loss = -tf.gather(tf.nn.log_softmax(logits), batch["labels"], batch_dims=1)
        return loss, tf.argmax(logits, 1, tf.int32) == batch["labels"]

    def get_classifier(self) -> TextClassifier:
        return self

    def updates(self) -> dict[str, Update]:
        return {"classifier": Update(self.network, self._compute_classification_loss)}

    def default_optimizer(self, name: str) -> keras.Optimizer:
        return build_clipped_adam(self.learning_rate)

    def _sum_attribute_logits(self, logits: tf.Tensor) -> tf.Tensor:
        if not self.attributes:
            return logits
        class_values = self._encode_labels(tf.range(len(self.label_names)))
        return tf.matmul(logits, class_values, transpose_b=True)

    def _compute_classification_loss(self, batch: Batch, training: bool) -> Objective:
        cross_entropy, is_correct = self.cross_entropy(batch["tokens"], batch, training)
        loss = tally(apply_sample_weight(cross_entropy, batch))
        return loss, {"loss": loss, "accuracy": tally(is_correct)}

    def _compute_features(self, tokens: tf.Tensor) -> tf.Tensor:
        return tf.cast(self.network.cnn(tokens), tf.float32)

    def _get_metric_inputs(self, batch: Batch) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor | None]:
        return batch["labels"], self.logits(batch["tokens"]), None

    def _get_endpoints(self) -> dict[str, Endpoint]:
        def classify_request(request: dict[str, tf.Tensor]) -> dict[str, tf.Tensor]:
            texts = normalize_whitespace(request["text"])
            probabilities = tf.nn.softmax(self.logits(self.tokenizer.rows(texts).to_tensor()))
            labels = tf.gather(list(self.label_names), tf.argmax(probabilities, 1))
            return {"label": labels, "probabilities": probabilities}

        example = {"text": tf.constant(["warm up"])}
        return {"classify": Endpoint(classify_request, example, (self.tokenizer.table,))}


def build_descriptor(
    config: DescriptorConfig, tokenizer: Tokenizer, output_count: int, **options: Any
) -> Descriptor:
    """Returns the Kim CNN that `config` describes. `options` are passed to `Descriptor`."""
    return Descriptor(
        tokenizer.vocabulary_size(),
        output_count,
        config.descriptor_embedding_size,
        config.widths,
        config.filters,
        long_texts=(config.max_length or 0) >= _MIN_LONG_TEXT_LENGTH,
        # The embedding of a rare word gets few updates, so it must start near zero. Character
        # embeddings converge faster from a wide initial range.
        spread=1.0 if config.tokenizer == "character" else 0.05,
        **options,
    )
