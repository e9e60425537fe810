"""The base class of models that have a tokenizer and accept strings."""

import logging
import random
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from types import MappingProxyType, SimpleNamespace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import keras
import numpy as np
import tensorflow as tf

from keras_textgan import data, randomness
from keras_textgan.data.attributes import Attributes
from keras_textgan.data.redaction import Redactor, redact_corpus
from keras_textgan.distribute import is_chief
from keras_textgan.errors import InputError
from keras_textgan.models import inputs
from keras_textgan.models.base import MultiOptimizerModel
from keras_textgan.models.config import ModelConfig, resolve_config
from keras_textgan.models.export import Endpoint, write_saved_model
from keras_textgan.models.inputs import Texts
from keras_textgan.models.labels import encode_labels
from keras_textgan.models.loading import load
from keras_textgan.models.update import Batch
from keras_textgan.models.warm_start import check_vocabulary_coverage, copy_weights
from keras_textgan.pretrained import CausalLM
from keras_textgan.serialization import ConstructorConfigMixin
from keras_textgan.storage import (
    FORMAT_VERSION,
    TRAINED_PRESETS,
    check_format_version,
    write_atomically,
)
from keras_textgan.text import TOKENIZERS, Tokenizer
from keras_textgan.text.batches import group_by_length
from keras_textgan.text.copy_filter import CopyFilter
from keras_textgan.text.examples import Examples, choose_max_length, make_examples

if TYPE_CHECKING:
    from keras_textgan.models.text_classifier import TextClassifier

_INFERENCE_BATCH_TOKENS = 16_384
_SAVED_MODEL_FORMAT = "tf_saved_model"
_PREDICTION_STREAM = "prediction"

logger = logging.getLogger(__name__)


class TextModel(ConstructorConfigMixin, MultiOptimizerModel):
    """A model with a tokenizer, a maximum length and label names, which accepts strings.

    The trainer, the evaluator and the report read the class attributes below, so they do not
    depend on the model type.

    Attributes:
        config_class: The dataclass of the model's settings.
        presets: The untrained configurations of `from_preset`, by name.
        model_config: The resolved settings of a model that `from_preset` built, or `None`.
        stage_name: The key of this model in `stages()`.
        needs_labels: Whether the training texts must have labels.
        groups_by_length: Whether `dataset` batches texts of similar length together.
        generates_text: Whether the model has `generate`.
        generates_stories: Whether a generated text has several sentences, which `sentences`
            returns separately.
        has_latents: Whether the model has `encode` and `decode`.
        selection_metric: The checkpoint selection criterion of this stage: `"val_loss"`,
            `"val_accuracy"`, `"latent_distance"`, `"sample_quality"`, `"last_step"` or `None`.
        selects_initial_weights: Whether checkpoint selection includes the initial weights.
        max_steps_per_execution: The `steps_per_execution` that the trainer may use.
    """

    config_class: ClassVar[type[ModelConfig]]
    presets: ClassVar[Mapping[str, Any]]
    model_config: Any = None

    stage_name: ClassVar[str]
    needs_labels: ClassVar[bool] = False
    groups_by_length: ClassVar[bool] = True
    generates_text: ClassVar[bool] = False
    generates_stories: ClassVar[bool] = False
    has_latents: ClassVar[bool] = False
    selection_metric: str | None = "val_loss"
    selects_initial_weights: ClassVar[bool] = False
    max_steps_per_execution: ClassVar[int] = 1

    _redactor: Redactor
    tokenizer: Tokenizer
    max_length: int
    label_names: Sequence[str] = ()
    attributes: Attributes = MappingProxyType({})

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._copy_filter: CopyFilter | None = None
        # Keras would track and save the contents of a dict attribute.
        self._traces = SimpleNamespace(functions={})

    @classmethod
    def from_preset(
        cls,
        preset: str,
        corpus: Texts | None = None,
        seed: int = 0,
        pretrained: CausalLM | None = None,
        start_from: TextModel | None = None,
        held_out: Sequence[str] = (),
        **settings: Any,
    ) -> Self:
        """Loads a trained preset, or builds an untrained model for a corpus.

        Args:
            preset: str. Without `corpus`, a trained preset such as `"movie-plots"`, a run
                directory or a `.keras` file. With `corpus`, a key of the class's `presets`, such
                as `"tiny"`, `"base"`, `"paper"` or `"pretrained"`.
            corpus: The training texts, as anything that `data.read` accepts. The tokenizer is
                fitted on them, after redaction unless `privacy=False`.
            seed: int. Determines the initial weights and all randomness in training.
            pretrained: Optional `CausalLM`. The `backbone` of the preset, if already loaded.
            start_from: Optional trained model of the same size. Its tokenizer and weights are
                copied.
            held_out: list of str. Validation texts. Only their lengths are used, to choose
                `max_length`.
            **settings: Values that override fields of the preset's config.

        Returns:
            A compiled model.
        """
        if corpus is not None and preset not in TRAINED_PRESETS:
            config = resolve_config(cls, preset, settings)
            return cls.from_corpus(config, corpus, seed, pretrained, start_from, held_out)
        if corpus is not None or settings:
            raise InputError(
                "A trained preset takes no corpus or settings. To fine-tune it, load it and call "
                f"`fit`, or pass it as `start_from`. Received: preset={preset!r}"
            )
        if preset in getattr(cls, "presets", ()):
            raise InputError(
                "An untrained preset needs a `corpus` to fit its tokenizer on. The trained presets "
                f"are {', '.join(TRAINED_PRESETS)}. Received: preset={preset!r}, corpus=None"
            )
        if not isinstance(model := load(preset), cls):
            raise InputError(
                f"`{cls.__name__}.from_preset` loads models of that class only. "
                f"Received: preset={preset!r}, which is a {type(model).__name__}"
            )
        return model

    @classmethod
    def from_corpus(
        cls,
        config: Any,
        corpus: Texts,
        seed: int = 0,
        pretrained: CausalLM | None = None,
        start_from: TextModel | None = None,
        held_out: Sequence[str] = (),
    ) -> Self:
        """Builds a compiled, untrained model from an instance of the class's `config_class`.

        The other arguments are those of `from_preset`.
        """
        source = corpus.corpus if isinstance(corpus, Examples) else corpus
        corpus = data.read(source, label=cls.needs_labels, cleaning=config.cleaning)
        if cls.needs_labels and len(corpus.label_names) < 2:
            raise InputError(
                f"{cls.__name__} needs texts of at least two classes: read them with a label "
                f"column. Received: {len(corpus.label_names)} classes"
            )
        if config.privacy:
            corpus = redact_corpus(corpus, seed)
        backbone = (pretrained or CausalLM(config.backbone)) if config.backbone else None
        if start_from is not None:
            tokenizer = check_vocabulary_coverage(start_from.tokenizer, corpus)
        else:
            build_tokenizer = (
                backbone.tokenizer if backbone else TOKENIZERS[config.tokenizer].from_texts
            )
            tokenizer = build_tokenizer(corpus.texts, config.vocabulary_size, corpus.cleaning)
        max_length = config.max_length or choose_max_length(
            tokenizer, corpus, config.kept_share, config.least_max_length, held_out
        )
        config = config.replace(max_length=max_length)
        config.validate_inputs(corpus, tokenizer.vocabulary_size(), start_from is not None)
        with _seed_initializers(seed):
            model = cls.from_model_config(config, tokenizer, corpus, seed, backbone)
        model.model_config = config
        if start_from is not None:
            copy_weights(start_from, model)
        for stage in model.stages().values():
            if config.privacy:
                stage._enable_privacy(corpus)
            stage.compile()
        model._protect_texts(corpus.texts)
        inherited_filter = start_from._get_copy_filter() if start_from is not None else None
        if inherited_filter and (copy_filter := model._get_copy_filter()):
            copy_filter.merge(inherited_filter)
        return model

    @classmethod
    def from_model_config(
        cls,
        config: Any,
        tokenizer: Tokenizer,
        corpus: data.Corpus,
        seed: int,
        backbone: CausalLM | None = None,
    ) -> Self:
        """Constructs the networks that a resolved `config` describes. Subclasses implement it."""
        raise NotImplementedError

    def stages(self) -> dict[str, TextModel]:
        """Returns the models to fit, in order. They share their networks, and `self` is last."""
        return {self.stage_name: self}

    def get_classifier(self) -> TextClassifier | None:
        """Returns the stage that classifies texts, if the model has one."""
        return None

    def get_selected_weights(self) -> list[keras.Variable]:
        """Returns the weights that `selection_metric` measures, and that selection restores."""
        return self.weights

    def _get_transferable_networks(self) -> dict[str, keras.layers.Layer | None]:
        """Returns the networks that a warm start copies if the model types or labels differ."""
        return {}

    @property
    def privacy(self) -> bool:
        """Whether training texts are redacted, and generated copies of them are resampled."""
        return self._get_copy_filter() is not None

    def _get_first_stage(self) -> TextModel:
        """Returns the model that `self` wraps, such as a GAN's language model, or `self`."""
        return next((layer for layer in self.layers if isinstance(layer, TextModel)), self)

    def _get_copy_filter(self) -> CopyFilter | None:
        return self._get_first_stage()._copy_filter

    def _enable_privacy(self, corpus: data.Corpus) -> None:
        """Creates the copy filter and a redactor for the redacted `corpus`, which is not saved."""
        if not self.privacy:
            stage = self._get_first_stage()
            stage._copy_filter, stage._redactor = CopyFilter(), Redactor(corpus, stage.seed)

    def _protect_texts(self, texts: Sequence[str]) -> None:
        if self.generates_text and (copy_filter := self._get_copy_filter()):
            copy_filter.add_texts(texts)

    def examples(self, texts: Texts) -> Examples:
        """Redacts and tokenizes `texts` once, for several calls of `dataset` on any stage.

        Texts that have more than `max_length` tokens are dropped with a warning.
        """
        if isinstance(texts, Examples) and (texts.corpus.redacted or not self.privacy):
            return texts
        corpus = self._read_corpus(texts)
        return make_examples(corpus, self.tokenizer, self.max_length, self.label_names)

    def dataset(
        self, texts: Texts, batch_size: int | None = None, steps: int | None = None
    ) -> tf.data.Dataset:
        """Returns shuffled batches for `fit` and `evaluate`.

        Args:
            texts: A `Corpus`, `Examples`, or anything that `data.read` accepts.
            batch_size: int. Defaults to the model's `batch_size`.
            steps: int. The number of batches. Defaults to one epoch.
        """
        fields = self._read_fields(texts, protect=True)
        return self.batches(fields, batch_size, steps=steps, by_length=self.groups_by_length)

    def _read_corpus(self, texts: Any, labels: Any = None) -> data.Corpus:
        if labels is not None:
            if not self.label_names or len(labels) != len(texts):
                raise InputError(
                    "`y` must hold one label per text, and the model must be built from labelled "
                    f"texts. Received: {len(labels):,} labels and {len(texts):,} texts for a "
                    f"model with {len(self.label_names)} classes"
                )
            texts = list(zip(_get_strings(texts), np.asarray(labels).tolist(), strict=True))
        if isinstance(texts, Examples):
            corpus = texts.corpus
        elif self.label_names and not isinstance(texts, data.Corpus):
            # The classes are fixed, so unlike in `data.read` any subset of them is valid.
            records = data.read_records(texts, label=True)
            names = inputs.resolve_label_names(records.labels or (), self.label_names)
            corpus = data.Corpus(
                self._clean_texts(records.texts), names, synthetic=records.synthetic
            )
            corpus = replace(corpus, cleaning=self.tokenizer.cleaning)
        else:
            source = texts.numpy() if tf.is_tensor(texts) else texts
            corpus = data.read(source, cleaning=self.tokenizer.cleaning)
        return self._get_first_stage()._redactor.redact(corpus) if self.privacy else corpus

    def _read_fields(self, texts: Texts, protect: bool) -> Batch:
        examples = self.examples(texts)
        if protect:
            self._protect_texts(examples.corpus.texts)
        return self._get_batch_fields(examples)

    def _get_batch_fields(self, examples: Examples) -> Batch:
        """Returns the batch entries of all `examples`."""
        return examples.get_fields()

    def fit(  # type: ignore[override]
        self,
        x: Any = None,
        y: Any = None,
        batch_size: int | None = None,
        epochs: int = 1,
        verbose: int | str = "auto",
        callbacks: Any = None,
        validation_split: float = 0.0,
        validation_data: Any = None,
        shuffle: bool = True,
        class_weight: Mapping[Any, float] | None = None,
        **kwargs: Any,
    ) -> keras.callbacks.History:
        """Trains this stage. For a model with several `stages()`, fit each of them in order.

        Args:
            x: A list or array of strings, a list of `(text, label)` pairs, a `Corpus`, the result
                of `dataset`, or a `tf.data.Dataset` of strings or pairs, which is streamed in its
                own order.
            y: Optional labels for a list of strings: names, or indices into `label_names`.
            batch_size: int. Defaults to the batch size of `x` if batched, or of the model.
            epochs: int. As in `keras.Model.fit`.
            verbose: As in `keras.Model.fit`.
            callbacks: As in `keras.Model.fit`.
            validation_split: float in `[0, 1)`. The fraction of real texts to hold out. The
                split is random and stratified, keeps documents whole, and never holds out a
                synthetic example.
            validation_data: Any form of `x`, or a tuple `(texts, labels)`.
            shuffle: bool. Whether to shuffle in-memory texts in each epoch.
            class_weight: Optional dict from a label name or index to the weight of its loss.
            **kwargs: The other arguments of `keras.Model.fit`, except `sample_weight`.

        Returns:
            A `keras.callbacks.History`.
        """
        if kwargs.get("sample_weight") is not None:
            raise InputError(
                "`sample_weight` is not supported, because rows can be split or dropped. Use "
                '`class_weight`, or add a "sample_weight" entry to the batches.'
            )
        if inputs.contains_text(x):
            self._warn_if_first_stage_is_untrained()
            if not isinstance(x, tf.data.Dataset) and (y is not None or validation_split):
                x, y = self._read_corpus(x, y), None
                if validation_split and validation_data is None:
                    x, validation_data = _split_corpus(x, validation_split, self.seed)
            steps = kwargs.get("steps_per_epoch")
            x = self._convert_texts(x, batch_size, True, shuffle, steps and steps * epochs)
        if inputs.contains_text(validation_data):
            if isinstance(validation_data, tuple) and not isinstance(validation_data[0], str):
                validation_data = self._read_corpus(*validation_data[:2])
            validation_batch_size = kwargs.pop("validation_batch_size", None) or batch_size
            validation_data = self._convert_texts(validation_data, validation_batch_size)
        if class_weight is not None:
            x = inputs.add_class_weights(x, class_weight, self.label_names)
        kwargs |= {"validation_split": validation_split, "validation_data": validation_data}
        return super().fit(x, y, None, epochs, verbose, callbacks, shuffle=False, **kwargs)

    def evaluate(  # type: ignore[override]
        self, x: Any = None, y: Any = None, batch_size: int | None = None, *args: Any, **kwargs: Any
    ) -> Any:
        """Returns the loss and metrics on `x` and `y`, which take the same forms as in `fit`."""
        if inputs.contains_text(x):
            if y is not None and not isinstance(x, tf.data.Dataset):
                x, y = self._read_corpus(x, y), None
            x = self._convert_texts(x, batch_size)
        return super().evaluate(x, y, None, *args, **kwargs)

    def predict(self, x: Any, batch_size: int | None = None, *args: Any, **kwargs: Any) -> Any:
        """Returns the model's output for each text or numeric input, in order.

        Args:
            x: Texts in any form that `fit` accepts, or an input of `call`. Texts are neither
                redacted, split into sentences nor dropped.
            batch_size: int. Defaults to the model's `batch_size` for texts.
            *args: As in `keras.Model.predict`.
            **kwargs: As in `keras.Model.predict`.
        """
        if inputs.contains_text(x):
            tokens, labels = self._tokenize_inputs(x)
            if not tokens.shape[0]:
                raise InputError("`x` must hold at least one text. Received: no texts")
            seeds = randomness.fork(self.seed, _PREDICTION_STREAM)
            fields = {"tokens": tokens, "seeds": randomness.fork(seeds, tf.range(tokens.shape[0]))}
            if labels and self.label_names:
                names = inputs.resolve_label_names(labels, self.label_names)
                fields["labels"] = tf.constant(data.labels.get_label_ids(names, self.label_names))
            # A generator may have an output per token, which needs one width for all batches.
            width = int(tokens.bounding_shape(1)) if self.generates_text else None
            x = inputs.batch_in_order(fields, batch_size or self.batch_size, width)
        return super().predict(x, batch_size, *args, **kwargs)

    def predict_step(self, data: Any) -> Any:
        if not isinstance(data, dict):
            return super().predict_step(data)
        if "seeds" not in data:
            raise InputError(
                "`predict` takes the texts themselves, because `model.dataset(...)` shuffles them. "
                f"Received: a batch with the keys {list(data)}"
            )
        return self._predict_batch(data)

    def _predict_batch(self, batch: Batch) -> tf.Tensor:
        """Returns the output of `predict` for `"tokens"`, `"seeds"` and optional `"labels"`."""
        return self(batch["tokens"], training=False)

    def _convert_texts(
        self,
        texts: Any,
        batch_size: int | None,
        protect: bool = False,
        shuffle: bool = True,
        steps: int | None = None,
    ) -> tf.data.Dataset:
        if isinstance(texts, tf.data.Dataset):
            return inputs.stream_batches(
                texts, lambda chunk: self._read_fields(chunk, protect), batch_size, self.batch_size
            )
        fields = self._read_fields(texts, protect)
        if shuffle:
            return self.batches(fields, batch_size, steps=steps, by_length=self.groups_by_length)
        dataset = inputs.batch_in_order(fields, batch_size or self.batch_size)
        return dataset.repeat() if steps else dataset

    def _warn_if_first_stage_is_untrained(self) -> None:
        stage = self._get_first_stage()
        # A GAN without pretraining wraps a model that is not one of its stages.
        if stage is not self and not stage.step.numpy() and stage in self.stages().values():
            logger.warning(
                f"`fit` trains only the last stage of {type(self).__name__}, and its first stage "
                "is untrained. Call `fit` on each model of `model.stages()`, in order."
            )

    def _clean_texts(self, texts: Iterable[str]) -> list[str]:
        return [data.clean(text, self.tokenizer.cleaning) for text in texts]

    def _tokenize_inputs(self, texts: Any) -> tuple[tf.RaggedTensor, Sequence[Any] | None]:
        """Returns the token ids of all texts, without filtering, and their labels or `None`."""
        if isinstance(texts, Examples):
            return texts.tokens, texts.corpus.labels
        if isinstance(texts, data.Corpus):
            return self.tokenizer.rows(self._clean_texts(texts.texts)), texts.labels
        items = inputs.list_items(texts)
        labels = [item[1] for item in items if isinstance(item, tuple)] or None
        return self.tokenizer.rows(self._clean_texts(_get_strings(items))), labels

    def _map_texts(self, method: Callable, texts: Texts | str) -> np.ndarray:
        """Applies `method` to padded token id batches, and returns the results in input order."""
        tokens, _ = self._tokenize_inputs(texts)
        function = self._get_traced(method, tf.TensorSpec([None, None], "int32"))
        lengths = tokens.row_lengths().numpy()
        if not lengths.size:
            return function(tf.ones((1, 1), "int32")).numpy()[:0]
        groups = group_by_length(lengths, _INFERENCE_BATCH_TOKENS)
        outputs = [function(tf.gather(tokens, indices).to_tensor()) for indices in groups]
        return np.concatenate(outputs)[np.argsort(np.concatenate(groups))]

    def _get_traced(self, method: Callable, *signature: Any, variant: Hashable = None) -> Callable:
        """Returns `method` as a `tf.function` that is traced once per signature and `variant`."""
        key = (method.__name__, repr(signature), variant)
        if key not in self._traces.functions:
            self._traces.functions[key] = tf.function(method, signature, autograph=False)
        return self._traces.functions[key]

    def _encode_labels(self, labels: tf.Tensor) -> tf.Tensor:
        """Returns label ids as one-hot vectors, concatenated over the attributes."""
        return encode_labels(labels, self.label_names, self.attributes)

    def summary(self, *args: Any, **kwargs: Any) -> None:
        """Prints the networks of each stage, with their output shapes and parameter counts."""
        # Keras reads `output_shape` only from a layer for which it has recorded build shapes.
        # It has none for a nested stage, which is never built from an input shape.
        layers = [
            layer
            for layer in self._flatten_layers(include_self=False)
            if not layer._build_shapes_dict and hasattr(layer, "output_shape")
        ]
        for layer in layers:
            layer._build_shapes_dict = {"input_shape": None}
        try:
            super().summary(*args, **{"expand_nested": True} | kwargs)
        finally:
            for layer in layers:
                layer._build_shapes_dict = None

    def _get_endpoints(self) -> dict[str, Endpoint]:
        """Returns the signatures of an export by name. The first is also `serving_default`."""
        return {}

    def export(self, filepath: str | Path, format: str = _SAVED_MODEL_FORMAT) -> None:
        """Writes a SavedModel for TF Serving that maps strings and seeds to strings.

        Args:
            filepath: str or `Path`. A directory that is new or empty.
            format: str. Only `"tf_saved_model"` is supported.
        """
        if format != _SAVED_MODEL_FORMAT:
            raise InputError(
                f"Only {_SAVED_MODEL_FORMAT} supports tokenizers. Received: format={format!r}"
            )
        write_saved_model(self._get_endpoints(), Path(filepath), keep=is_chief(self))

    def save(self, filepath: str | Path, overwrite: bool = True, **kwargs: Any) -> None:
        """Saves the model as a `.keras` file. A local file is replaced atomically."""
        if "://" in str(filepath) or not overwrite or kwargs:
            super().save(filepath, overwrite, **kwargs)
            return
        with write_atomically(filepath, keep=is_chief(self)) as temporary_path:
            super().save(temporary_path)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "seed": self.seed,
            "batch_size": self.batch_size,
            "privacy": self.privacy,
            "format_version": FORMAT_VERSION,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        config = dict(config)
        check_format_version(config.pop("format_version"), "This model")
        privacy = config.pop("privacy", False)  # Format 1 has no such key.
        model = super().from_config(config)
        if privacy:
            model._enable_privacy(data.Corpus([]))
        return model


@contextmanager
def _seed_initializers(seed: int) -> Iterator[None]:
    """Seeds Python's generator, from which Keras seeds initializers, and restores it on exit."""
    state = random.getstate()
    random.seed(seed)
    try:
        yield
    finally:
        random.setstate(state)


def _split_corpus(
    corpus: data.Corpus, fraction: float, seed: int
) -> tuple[data.Corpus, data.Corpus]:
    train, validation, _ = corpus.split(fraction, seed=seed)
    if not validation:
        raise InputError(
            "`validation_split` requires enough real texts for a non-empty validation split. "
            f"Received: validation_split={fraction} for {len(corpus):,} texts"
        )
    return train, validation


def _get_strings(texts: Any) -> list[str]:
    items = texts.texts if isinstance(texts, data.Corpus) else inputs.list_items(texts)
    return [item[0] if isinstance(item, tuple) else item for item in items]


def decode_strings(texts: tf.Tensor) -> list[str]:
    return [text.decode() for text in texts.numpy()]


def build_clipped_adam(
    learning_rate: float | keras.optimizers.schedules.LearningRateSchedule,
) -> keras.Optimizer:
    """Returns the default optimizer of every network that operates on tokens."""
    return keras.optimizers.Adam(learning_rate, beta_2=0.99, global_clipnorm=1.0)
