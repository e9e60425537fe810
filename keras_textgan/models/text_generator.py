"""The base class of models that generate text, in Python and in exported models."""

import secrets
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, overload

import numpy as np
import tensorflow as tf

from keras_textgan import randomness
from keras_textgan.data.labels import describe_known_labels, get_label_ids
from keras_textgan.decoding import (
    Decoder,
    Policy,
    PromptedPolicy,
    SuggestingPolicy,
    sample,
    sampling,
)
from keras_textgan.errors import InputError
from keras_textgan.models.export import Endpoint, normalize_whitespace
from keras_textgan.models.labels import get_label_probabilities
from keras_textgan.models.resampling import Generation, resample_copies, translate_copy_error
from keras_textgan.models.text_model import TextModel, decode_strings
from keras_textgan.models.update import Batch
from keras_textgan.text.tokens import END, PAD, count_tokens

MAX_TEMPERATURE = 100.0

_ANY_LABEL = -1
_TEMPERATURE_RULE = f"temperature must be between 0 and {MAX_TEMPERATURE:g}."
_GENERATION_STREAM = "generation"
_LABEL_STREAM = "label"

type Label = str | Sequence[str] | Mapping[str, str] | None
type TokenBiases = Callable[[np.ndarray], Sequence[np.ndarray]]


class GenerationRequest(NamedTuple):
    """The inputs of one batch of generation, as tensors.

    Attributes:
        seeds: int64, shape `(batch_size,)`.
        temperature: float32, shape `(batch_size,)`.
        labels: int32 label ids, shape `(batch_size,)`, or `None`.
        prompts: string, shape `(batch_size,)`, or `None`.
        max_length: Scalar. The maximum number of tokens, including the prompt and the end token.
        truncation: `(top_k, top_p)`, or an empty tuple.
        token_biases: The `(tokens, factors)` of a `SuggestingPolicy`, or an empty tuple.
    """

    seeds: tf.Tensor
    temperature: tf.Tensor
    labels: tf.Tensor | None
    prompts: tf.Tensor | None
    max_length: tf.Tensor | int
    truncation: tuple[tf.Tensor, ...] = ()
    token_biases: tuple[tf.Tensor, ...] = ()


class TextGenerator(TextModel):
    """A model that generates text with a decoder, conditioned on a context derived from a seed.

    Attributes:
        decoder: The network that predicts the next token.
        temperature: float. The default temperature of `generate`.
        label_counts: list of int. The number of training texts of each label.
        uniform_first: bool. Whether the first token is sampled uniformly.
    """

    generates_text = True

    decoder: Decoder
    temperature: float
    label_counts: Sequence[int] = ()
    uniform_first: bool = False

    def compute_context(self, seeds: tf.Tensor, labels: tf.Tensor | None) -> tf.Tensor | None:
        """Returns the decoder's context of shape `(batch_size, context_size)`, or `None`."""
        raise NotImplementedError

    def create_policy(self, truncation: tuple[tf.Tensor, ...] = ()) -> Policy:
        """Returns the policy that samples tokens from the decoder's current weights."""
        return Policy(self.decoder, self.uniform_first, truncation)

    @overload
    def generate(self, inputs: str, /, *args: Any, **kwargs: Any) -> Any: ...
    @overload
    def generate(self, /, *args: Any, **kwargs: Any) -> list[str]: ...
    def generate(
        self,
        inputs: int | str | Sequence[str] | None = None,
        /,
        seed: int | Sequence[int] | None = None,
        temperature: float | None = None,
        top_k: int | None = None,
        top_p: float | None = None,
        label: Label = None,
        prompt: str | Sequence[str] | None = None,
        *,
        n: int | None = None,
        max_length: int | None = None,
    ) -> list[str] | str:
        """Generates texts.

        Args:
            inputs: An int, which is `n`, or a string or list of strings, which is `prompt`.
            seed: int or list of `n` ints. With an int, text `i` has the example seed
                `seed + i * 2**32`, so the first texts do not depend on `n`. A list sets the seed
                of each example, as in a request to an exported model. Defaults to a random seed.
            temperature: float. Lower values give less diverse text, and `0` is greedy decoding.
                Defaults to the model's `temperature`.
            top_k: int. Sample among the `top_k` most likely tokens only.
            top_p: float in `(0, 1]`. Sample among the fewest tokens with this total probability.
            label: A label name or a list of `n` names. For a model with several attributes, also
                a dict from attribute names to values, which may omit attributes. By default,
                labels are sampled with their frequencies in the training data.
            prompt: str or list of `n` strings. The start of each text.
            n: int. The number of texts. Defaults to the number of prompts, or 1.
            max_length: int. The maximum number of tokens in a text, including the prompt. The
                model's `max_length` is the default and the upper bound.

        Returns:
            A list of `n` strings. If `inputs` is one string and `n` is omitted, one string.

        Raises:
            MemorizationError: If `privacy=True` and the model generates only training texts.
        """
        is_scalar = isinstance(inputs, str) and n is None
        if inputs is not None:
            is_count = isinstance(inputs, int | float | np.number)
            if (n if is_count else prompt) is not None:
                name = "n" if is_count else "prompt"
                raise InputError(f"Pass `{name}` once. Received: `{name}` and inputs={inputs!r}")
            n, prompt = (inputs, prompt) if is_count else (n, inputs)  # type: ignore[assignment]
        if n is None:
            n = 1 if prompt is None else np.size(prompt)
        batches = self.stream(n, seed, temperature, top_k, top_p, label, prompt, max_length)
        texts = [text for batch in batches for text in batch]
        return texts[0] if is_scalar else texts

    def stream(
        self,
        n: int,
        seed: int | Sequence[int] | None = None,
        temperature: float | None = None,
        top_k: int | None = None,
        top_p: float | None = None,
        label: Label = None,
        prompt: str | Sequence[str] | None = None,
        max_length: int | None = None,
    ) -> Iterator[list[str]]:
        """Yields the texts of `generate` in batches, with memory use independent of `n`."""
        if not isinstance(n, int | np.integer) or n < 0:
            raise InputError(f"`n` must be a non-negative integer. Received: n={n!r}")
        if max_length is not None and max_length < 1:
            raise InputError(f"`max_length` must be positive. Received: max_length={max_length}")
        max_length = min(max_length or self.max_length, self.max_length)
        values = {"seed": _validate_seeds(secrets.randbits(63) if seed is None else seed)}
        if label is not None and not isinstance(label, Mapping):
            values["label"] = _map_values(
                label, lambda names: get_label_ids(names, self.label_names), np.int32
            )
        if prompt is not None:
            values["prompt"] = _map_values(
                prompt, lambda prompts: self._validate_prompts(prompts, max_length), object
            )
        for name, array in values.items():
            if array.shape not in ((), (n,)):
                raise InputError(
                    f"`{name}` must be one value or a list of n={n}. Received: {array.size} values"
                )
        truncation = _validate_truncation(top_k, top_p, self.tokenizer.vocabulary_size())
        attribute_values = label if isinstance(label, Mapping) else {}
        for texts, _ in self._run_batches(
            n, values, temperature, attribute_values, max_length, truncation
        ):
            yield texts

    def generate_batches(
        self,
        seeds: Sequence[int] | np.ndarray,
        labels: Sequence[int] | np.ndarray,
        temperature: float | None = None,
        token_biases: TokenBiases | None = None,
    ) -> Iterator[tuple[list[str], np.ndarray]]:
        """Generates one text per seed and label, optionally biased towards some tokens.

        Args:
            seeds: list of int. One seed per text.
            labels: list of int. Indices into `label_names`, one per seed.
            temperature: float. Defaults to the model's `temperature`.
            token_biases: Optional function from the indices of a batch to the `(tokens, factors)`
                of a `SuggestingPolicy`.

        Yields:
            The texts of a batch, and a boolean array that is false for each truncated text.
        """
        values = {"seed": _validate_seeds(seeds), "label": np.asarray(labels, np.int32)}
        return self._run_batches(
            len(seeds), values, temperature, {}, self.max_length, (), token_biases
        )

    @contextmanager
    def allow_copies(self) -> Iterator[None]:
        """Disables the resampling of training texts, for example to measure the raw copy rate."""
        if (copy_filter := self._get_copy_filter()) is None:
            yield
            return
        was_enabled, copy_filter.enabled = copy_filter.enabled, False
        try:
            yield
        finally:
            copy_filter.enabled = was_enabled

    def find_copies(self, texts: Sequence[str]) -> np.ndarray:
        """Returns a boolean array that is true for each text that `generate` would resample."""
        if (copy_filter := self._get_copy_filter()) is None:
            return np.zeros(len(texts), bool)
        return copy_filter(tf.constant(texts, tf.string)).numpy()

    @property
    def max_prompt_tokens(self) -> int:
        """The maximum number of tokens in a prompt."""
        return self.max_length - 1

    def _run_batches(
        self,
        count: int,
        values: dict[str, np.ndarray],
        temperature: float | None,
        attribute_values: Mapping[str, str],
        max_length: int,
        truncation: tuple,
        token_biases: TokenBiases | None = None,
    ) -> Iterator[tuple[list[str], np.ndarray]]:
        """Runs `_generate_batch` on `values`, each of which is a scalar or has `count` entries."""
        values = {
            "temperature": np.array(self._resolve_temperature(temperature), np.float32),
            "label": np.array(_ANY_LABEL, np.int32),
            **values,
        }
        label_probabilities = self._get_label_probabilities(attribute_values)
        copy_filter = self._get_copy_filter()
        generate_batch = self._get_traced(
            self._generate_batch,
            {name: tf.TensorSpec([None], array.dtype) for name, array in values.items()},
            tf.TensorSpec([None]),
            tf.TensorSpec([], "int32"),
            tuple(tf.TensorSpec([], value.dtype) for value in truncation),
            tuple(tf.TensorSpec([None, None], dtype) for dtype in ("int32", "float32"))
            if token_biases
            else (),
            variant=copy_filter.size if copy_filter and copy_filter.enabled else 0,
        )
        batch_size = self.decoder.get_max_batch_size(self.max_length)
        for start in range(0, count, batch_size):
            indices = np.arange(start, min(count, start + batch_size), dtype=np.int64)
            batch = {name: np.broadcast_to(array, count)[indices] for name, array in values.items()}
            if not values["seed"].ndim:
                batch["seed"] = values["seed"] + (indices << 32)
            biases = tuple(token_biases(indices)) if token_biases else ()
            with translate_copy_error():
                texts, tokens = generate_batch(
                    batch, label_probabilities, max_length, truncation, biases
                )
            yield decode_strings(texts), (tokens.numpy() == END).any(1)

    def _generate_batch(
        self,
        batch: Batch,
        label_probabilities: tf.Tensor | np.ndarray,
        max_length: tf.Tensor | int,
        truncation: tuple = (),
        token_biases: tuple = (),
    ) -> Generation:
        seeds, labels = randomness.fork(batch["seed"], _GENERATION_STREAM), batch.get("label")
        if self.label_names:
            sampled_labels = self._sample_labels(seeds, label_probabilities)
            labels = tf.where(labels == _ANY_LABEL, sampled_labels, labels)
        prompts, temperature = batch.get("prompt"), batch["temperature"]
        return self._generate_texts(
            GenerationRequest(
                seeds, temperature, labels, prompts, max_length, truncation, token_biases
            )
        )

    def _generate_texts(self, request: GenerationRequest) -> Generation:
        """Returns the result of `generate` and of an export for one batch, in graph mode."""
        base_policy = self.create_policy(request.truncation)
        prompt_tokens = None
        if request.prompts is not None:
            prompt_tokens = self.tokenizer.tokenize(request.prompts).to_tensor()

        def sample_texts(indices: tf.Tensor, seeds: tf.Tensor) -> Generation:
            def gather_examples(values: Any) -> Any:
                return None if values is None else tf.gather(values, indices)

            policy = base_policy
            if request.token_biases:
                policy = SuggestingPolicy(self.decoder, *map(gather_examples, request.token_biases))
            if (prefix := gather_examples(prompt_tokens)) is not None:
                policy = PromptedPolicy(policy, prefix)
            context = self.compute_context(seeds, gather_examples(request.labels))
            tokens = sample(
                policy, context, seeds, gather_examples(request.temperature), request.max_length
            )
            if prefix is None:
                return Generation(self.tokenizer.detokenize(tokens), tokens)
            # The prompt is returned unchanged, even if it has out-of-vocabulary words.
            is_prompt = tf.sequence_mask(count_tokens(prefix), tf.shape(tokens)[1])
            continuation = tf.where(is_prompt, PAD, tokens)
            return Generation(
                self.tokenizer.detokenize(continuation, gather_examples(request.prompts)), tokens
            )

        return self._resample_copies(sample_texts, request.seeds, request.prompts)

    def _resample_copies(
        self,
        sample_texts: Callable[[tf.Tensor, tf.Tensor], Generation],
        seeds: tf.Tensor,
        prompts: tf.Tensor | None = None,
    ) -> Generation:
        """Calls `sample_texts(indices, seeds)`, and resamples the copies if `privacy=True`."""
        copy_filter = self._get_copy_filter()
        if copy_filter and copy_filter.enabled and copy_filter.size:
            return resample_copies(sample_texts, copy_filter, seeds, prompts, self.max_length)
        return sample_texts(tf.range(tf.size(seeds)), seeds)

    def _decode_context(
        self, context: tf.Tensor | None, seeds: tf.Tensor, temperature: tf.Tensor | float
    ) -> tf.Tensor:
        """Returns one string per context vector, in graph mode. Copies are not resampled."""
        tokens = sample(self.create_policy(), context, seeds, temperature, self.max_length)
        return self.tokenizer.detokenize(tokens)

    def _get_label_probabilities(self, attribute_values: Mapping[str, str]) -> np.ndarray:
        """Returns the probability of each label, conditioned on `attribute_values`."""
        if not (self.label_names or attribute_values):
            return np.ones(1, np.float32)
        return get_label_probabilities(self.label_counts, self.attributes, attribute_values)

    def _sample_labels(self, seeds: tf.Tensor, probabilities: tf.Tensor | np.ndarray) -> tf.Tensor:
        uniforms = randomness.uniform(randomness.fork(seeds, _LABEL_STREAM), 1)[:, 0]
        return sampling.sample_index(probabilities, uniforms)

    def _get_labels(self, batch: Batch) -> tf.Tensor:
        """Returns the label ids of `batch`, or samples them from its seeds if it has none."""
        if "labels" in batch:
            return batch["labels"]
        return self._sample_labels(batch["seeds"], self._get_label_probabilities({}))

    def _validate_prompts(self, prompts: list[Any], max_length: int) -> list[str]:
        for prompt in prompts:
            if not isinstance(prompt, str):
                raise InputError(f"`prompt` must be a string. Received: prompt={prompt!r}")
        prompts = self._clean_texts(prompts)
        # The prompt of a story is a separate sentence, to which `max_length` does not apply.
        limit = self.max_prompt_tokens if self.generates_stories else max_length - 1
        if any(prompts):
            token_count = self.tokenizer.tokenize(prompts).row_lengths().numpy().max()
            if token_count > limit:
                raise InputError(f"{_describe_prompt_limit(limit)} Received: {token_count:,}")
        return prompts

    def _resolve_temperature(self, temperature: float | None) -> float:
        if temperature is not None and not 0 <= temperature <= MAX_TEMPERATURE:
            raise InputError(f"{_TEMPERATURE_RULE} Received: temperature={temperature}")
        return self.temperature if temperature is None else temperature

    def _get_endpoints(self) -> dict[str, Endpoint]:
        example = {"seed": tf.constant([0], "int64"), "temperature": tf.constant([1.0])}
        if self.label_names:
            example["label"] = tf.constant([self.label_names[0]])
        prompted_example = example | {"prompt": tf.constant([""])}
        return {
            "generate": Endpoint(self._serve, example),
            "complete": Endpoint(self._serve, prompted_example, (self.tokenizer.table,)),
        }

    def _serve(self, request: dict[str, tf.Tensor]) -> dict[str, tf.Tensor]:
        batch_size = tf.size(request["seed"])
        size_checks = [
            _assert_all(tf.size(values) == batch_size, "Each input needs one entry a text.")
            for values in request.values()
        ]
        # Otherwise an op that receives the wrong size may fail first, with a less specific error.
        with tf.control_dependencies(size_checks):
            request = tf.nest.map_structure(tf.identity, request)
        temperature = request["temperature"]
        _assert_all((temperature >= 0) & (temperature <= MAX_TEMPERATURE), _TEMPERATURE_RULE)
        if self.label_names:
            matches = request["label"][:, None] == tf.constant(list(self.label_names))
            message = f"Unknown label. {describe_known_labels(self.label_names)}"
            _assert_all(tf.reduce_any(matches, 1), message)
            request["label"] = tf.argmax(tf.cast(matches, tf.int32), 1, tf.int32)
        if "prompt" in request:
            request["prompt"] = normalize_whitespace(request["prompt"])
            token_counts = self.tokenizer.tokenize(request["prompt"]).row_lengths()
            limit = self.max_prompt_tokens
            _assert_all(token_counts <= limit, _describe_prompt_limit(limit))
        label_probabilities = self._get_label_probabilities({})
        return {"text": self._generate_batch(request, label_probabilities, self.max_length).texts}


def _describe_prompt_limit(token_count: int) -> str:
    return f"A prompt may have {token_count} tokens at most."


def _map_values(values: Any, convert: Callable[[list], list], dtype: Any) -> np.ndarray:
    """Applies `convert` to one value or a sequence, and returns an array of the same shape."""
    array = np.asarray(values, dtype=object)
    return np.array(convert(array.ravel().tolist()), dtype).reshape(array.shape)


def _assert_all(condition: tf.Tensor, message: str) -> tf.Operation:
    return tf.debugging.Assert(tf.reduce_all(condition), [message])


def _validate_seeds(seed: int | Sequence[int] | np.ndarray) -> np.ndarray:
    seeds = np.asarray(seed)
    if seeds.size and (seeds.dtype.kind not in "iu" or seeds.max() >= 2**63):
        raise InputError(f"`seed` must be a signed 64-bit integer. Received: seed={seed}")
    return seeds.astype(np.int64)


def _validate_truncation(top_k: int | None, top_p: float | None, vocabulary_size: int) -> tuple:
    if top_k is not None and top_k < 1:
        raise InputError(f"`top_k` must be at least 1. Received: top_k={top_k}")
    if top_p is not None and not 0 < top_p <= 1:
        raise InputError(f"`top_p` must be in the range (0, 1]. Received: top_p={top_p}")
    if top_k is None and top_p is None:
        return ()
    return np.int32(min(top_k or vocabulary_size, vocabulary_size)), np.float32(top_p or 1)
