"""The maximum-likelihood language model, which is also the generator of every token GAN."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

import keras
import tensorflow as tf

from keras_textgan import randomness
from keras_textgan.data import Corpus
from keras_textgan.data.attributes import Attributes
from keras_textgan.decoding import Decoder
from keras_textgan.errors import InputError
from keras_textgan.models.config import (
    LATEXTGAN_PAPER_SETTINGS,
    MAX_LAYER_COUNT,
    MAX_LAYER_SIZE,
    TINY_DECODER_SETTINGS,
    WITH_LABELS,
    WITHOUT_BACKBONE,
    Condition,
    DecoderConfig,
    StagePlan,
    declare_stage_plans,
    setting,
)
from keras_textgan.models.labels import get_label_arguments, get_value_names
from keras_textgan.models.teacher_forcing import (
    average_token_losses,
    compute_teacher_forced_nll,
    get_token_metric_inputs,
)
from keras_textgan.models.text_generator import MAX_TEMPERATURE, TextGenerator
from keras_textgan.models.text_model import build_clipped_adam
from keras_textgan.models.update import Batch, Objective, Update
from keras_textgan.networks import RecurrentDecoder, SeparateDecoders
from keras_textgan.pretrained import CausalLM
from keras_textgan.serialization import serializable
from keras_textgan.text import Tokenizer
from keras_textgan.text.tokens import shift_right

_MAX_SEPARATE_DECODERS = 16
_NOISE_STREAM = "noise"

_WITH_BACKBONE = Condition("a backbone", lambda config, _: config.backbone)
_WITH_SHARED_DECODER = Condition(
    "separate_decoders=false", lambda config, _: not config.separate_decoders
)


@dataclass(frozen=True, kw_only=True)
class LanguageModelConfig(DecoderConfig):
    """The settings of `LanguageModel`, and of the generator of every token GAN."""

    cell: Literal["gru", "lstm", "printed_lstm", "memory"] = "lstm"
    dropout: float = 0.1
    depth: int = setting(
        1, "The number of recurrent layers.", (1, MAX_LAYER_COUNT), [WITHOUT_BACKBONE]
    )
    attention: bool = setting(
        False, "Add attention pooling over the earlier outputs.", requires=[WITHOUT_BACKBONE]
    )
    label_size: int = setting(
        32,
        "The size of the label embeddings.",
        (1, MAX_LAYER_SIZE),
        [WITH_LABELS, WITHOUT_BACKBONE, _WITH_SHARED_DECODER],
    )
    noise_size: int = setting(
        8,
        "The size of the noise vector that is concatenated with the label.",
        (1, MAX_LAYER_SIZE),
        [WITH_LABELS, WITHOUT_BACKBONE],
    )
    separate_decoders: bool = setting(
        False, "Use one decoder per class.", requires=[WITH_LABELS, WITHOUT_BACKBONE]
    )
    temperature: float = setting(
        0.7,
        "The default sampling temperature, which adversarial training uses too.",
        (0, MAX_TEMPERATURE),
    )
    backbone: str | None = setting(
        None, "A pretrained decoder: a keras-hub preset, an `hf://` name or a directory."
    )
    rank: int | None = setting(
        None,
        "The rank of the backbone's LoRA adapters. With none, it has no adapters.",
        (1, 4096),
        [_WITH_BACKBONE],
    )
    plans: Mapping[str, StagePlan] = declare_stage_plans(
        language_model=StagePlan(1, 12, 400, 30_000)
    )

    def _count_weights(self, vocabulary_size: int) -> int:
        input_size = self.label_size + self.noise_size + 2 * self.units * (self.depth - 1)
        return 4 * self.units * input_size + super()._count_weights(vocabulary_size)

    def _count_activations(self, vocabulary_size: int, length: int) -> int:
        size = self.label_size + self.noise_size + 8 * self.units * (self.depth - 1)
        return self.batch_size * length * size + super()._count_activations(vocabulary_size, length)


PRETRAINED_SETTINGS: Mapping[str, Any] = {
    "backbone": "hf://distilbert/distilgpt2",
    "rank": 16,
    "vocabulary_size": 32_000,
    "candidates": 4096,
    "dropout": 0.0,
    "batch_size": 16,
    "learning_rate": 1.5e-3,
    "temperature": 0.85,
}
"""The values that all `pretrained` presets share."""

_PRESETS = {
    "tiny": LanguageModelConfig(**TINY_DECODER_SETTINGS),
    "base": LanguageModelConfig(),
    "pretrained": LanguageModelConfig(
        **PRETRAINED_SETTINGS, plans={"language_model": StagePlan(1, 3, 20, 1000)}
    ),
    "paper": LanguageModelConfig(
        **LATEXTGAN_PAPER_SETTINGS,
        embedding_size=100,
        units=128,
        depth=2,
        attention=True,
        dropout=0.0,
        plans={"language_model": StagePlan(1, 2, 1, 10**6, decays=False)},
    ),
}


@serializable
class LanguageModel(TextGenerator):
    """An autoregressive language model, trained by maximum likelihood.

    It is LaTextGAN's baseline and the first stage of the token GANs. The loss is the negative
    log-likelihood (NLL) per token. With `label_names`, the decoder is conditioned on the
    concatenation of a noise vector and a label embedding.

    Args:
        tokenizer: `keras_textgan.text.Tokenizer`. Maps strings to token ids.
        decoder: `keras_textgan.decoding.Decoder`, with a context of size
            `noise_size + label_size`.
        max_length: int. The maximum number of tokens per text, including the end token.
        label_names: list of str. The class names. Empty for an unconditional model.
        label_counts: list of int. The number of training texts per class.
        label_size: int. The size of the label embeddings. With `0`, labels are one-hot encoded.
        noise_size: int. The size of the noise vector that is sampled once per labelled text.
        word_dropout: float in `[0, 1]`. The probability of replacing a decoder input with the
            unknown token in training.
        candidates: optional int. The number of logits of the sampled softmax in training. `None`
            uses the full softmax.
        learning_rate: float. The learning rate of the default optimizer.
        temperature: float. The default sampling temperature of `generate`.
        attributes: optional dict of the values of each attribute, if a label combines several.
            A label's embedding is then the sum of the embeddings of its values.

    Call arguments:
        tokens: int tensor of shape `(batch_size, sequence_length)`.
        context: optional float tensor of shape `(batch_size, noise_size + label_size)`.

    Example:

    >>> model = LanguageModel.from_preset("tiny", ["a cat", "a dog"], tokenizer="word", units=8)
    >>> model(model.tokenizer.rows(["a cat"]).to_tensor()).shape  # Next-token logits.
    TensorShape([1, 3, 7])

    Reference:

    - Mikolov et al., 2010, *Recurrent Neural Network Based Language Model*.
    """

    config_class = LanguageModelConfig
    presets = _PRESETS
    stage_name = "language_model"

    def __init__(
        self,
        tokenizer: Tokenizer,
        decoder: Decoder,
        max_length: int,
        label_names: Sequence[str] = (),
        label_counts: Sequence[int] = (),
        label_size: int = 0,
        noise_size: int = 0,
        word_dropout: float = 0.0,
        candidates: int | None = None,
        learning_rate: float = 1e-3,
        temperature: float = 1.0,
        attributes: Attributes | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.tokenizer = tokenizer
        self.decoder = decoder
        self.max_length = max_length
        self.label_names = list(label_names)
        self.label_counts = list(label_counts) or [1] * len(label_names)
        self.label_size = label_size
        self.noise_size = noise_size
        self.word_dropout = word_dropout
        self.candidates = candidates
        self.learning_rate = learning_rate
        self.temperature = temperature
        self.attributes = dict(attributes or {})
        if label_names and label_size:
            self.label_vectors = self.add_weight(
                shape=(len(get_value_names(label_names, self.attributes)), label_size),
                initializer=keras.initializers.RandomNormal(stddev=0.5),
                name="label_embeddings",
            )

    @classmethod
    def from_model_config(
        cls,
        config: Any,
        tokenizer: Tokenizer,
        corpus: Corpus,
        seed: int,
        backbone: CausalLM | None = None,
    ) -> Self:
        label_arguments, max_length = get_label_arguments(corpus), config.max_length
        value_names = get_value_names(label_arguments["label_names"], corpus.attributes)
        decoder: Decoder
        if backbone is not None:
            context_sizes = {"label_size": backbone.size} if value_names else {}
            max_length = min(max_length, backbone.max_tokens)
            decoder = backbone.decoder(tokenizer, config.rank or 0, config.dropout)
        elif config.separate_decoders and value_names:
            context_sizes = config.get_values("noise_size")
            decoder = _build_separate_decoders(config, tokenizer, corpus)
        else:
            context_sizes = config.get_values("label_size", "noise_size") if value_names else {}
            decoder = _build_decoder(config, tokenizer, sum(context_sizes.values()), "decoder")
        model = cls(
            tokenizer,
            decoder,
            max_length,
            batch_size=decoder.limit_train_batch_size(config.batch_size, max_length),
            seed=seed,
            name="language_model",
            **label_arguments,
            **context_sizes,
            **config.get_values("word_dropout", "candidates", "learning_rate", "temperature"),
        )
        if backbone is not None and value_names:
            model.label_vectors.assign(backbone.label_vectors(value_names))
        return model

    @property
    def output_shape(self) -> tuple[int | None, ...]:
        return None, None, self.tokenizer.vocabulary_size()

    def call(self, tokens: tf.Tensor, context: tf.Tensor | None = None) -> tf.Tensor:
        """Returns next-token logits of shape `(batch_size, sequence_length, vocabulary_size)`."""
        return self.decoder.logits(self.decoder(shift_right(tokens), context))

    def compute_context(self, seeds: tf.Tensor, labels: tf.Tensor | None) -> tf.Tensor | None:
        if not self.label_names:
            return None
        noise = randomness.normal(randomness.fork(seeds, _NOISE_STREAM), self.noise_size)
        label_features = self._encode_labels(labels)
        if self.label_size:
            label_features = tf.matmul(label_features, tf.cast(self.label_vectors, tf.float32))
        return tf.concat([noise, label_features], 1)

    def updates(self) -> dict[str, Update]:
        return {"decoder": Update(self, self._compute_likelihood_loss)}

    def default_optimizer(self, name: str) -> keras.Optimizer:
        return build_clipped_adam(self.learning_rate)

    def token_nll(self, batch: Batch, training: bool) -> tf.Tensor:
        """Returns the NLL of `batch["tokens"]` in the same shape, with 0 at padding."""
        context = self.compute_context(batch["seeds"], batch.get("labels"))
        return compute_teacher_forced_nll(
            self.decoder, batch, context, training, self.word_dropout, self.candidates
        )

    def _compute_likelihood_loss(self, batch: Batch, training: bool) -> Objective:
        loss = average_token_losses(self.token_nll(batch, training), batch)
        return loss, {"loss": loss}

    def _predict_batch(self, batch: Batch) -> tf.Tensor:
        context = self.compute_context(batch["seeds"], self._get_labels(batch))
        return self(batch["tokens"], context, training=False)

    def _get_metric_inputs(self, batch: Batch) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor | None]:
        return get_token_metric_inputs(batch, self._predict_batch(batch))


def _build_decoder(
    config: LanguageModelConfig, tokenizer: Tokenizer, context_size: int, name: str
) -> RecurrentDecoder:
    return RecurrentDecoder(
        tokenizer.vocabulary_size(),
        context_size=context_size,
        name=name,
        **config.get_values("embedding_size", "units", "cell", "depth"),
        **config.get_values("attention", "tied", "dropout"),
    )


def _build_separate_decoders(
    config: LanguageModelConfig, tokenizer: Tokenizer, corpus: Corpus
) -> SeparateDecoders:
    class_count = len(corpus.label_names)
    if corpus.attributes or class_count > _MAX_SEPARATE_DECODERS:
        raise InputError(
            f"`separate_decoders` requires one label column with at most {_MAX_SEPARATE_DECODERS} "
            "classes. To share one decoder, set separate_decoders=false. "
            f"Received: {class_count} classes in {len(corpus.attributes) or 1} label column(s)"
        )
    decoders = [
        _build_decoder(config, tokenizer, config.noise_size, f"decoder_{label_id}")
        for label_id in range(class_count)
    ]
    return SeparateDecoders(decoders, name="decoders")
