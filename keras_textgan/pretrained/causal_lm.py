"""Converts a pretrained causal language model to a `TransformerDecoder`."""

import copy
import math
import re
from collections.abc import Container, Sequence
from itertools import chain
from typing import Any, Self

import keras_hub
import numpy as np

from keras_textgan.errors import InputError
from keras_textgan.networks import TransformerDecoder
from keras_textgan.networks.transformer_block import LoRADense, TransformerBlock
from keras_textgan.networks.transformer_decoder import PREFIX_LENGTH
from keras_textgan.pretrained.loading import load_pretrained
from keras_textgan.text import SubwordTokenizer
from keras_textgan.text.tokenizers import collect_characters

# Matches tokens of complete characters, with no whitespace but an optional leading space.
_TOKEN_PATTERN = re.compile(r" ?[^\s\ufffd]+")
_LABEL_WORD_PATTERN = re.compile(r"[A-Z]?[a-z]+|[^\W_]+")
_MAX_VOCABULARY_TEXTS = 20_000
_DEFAULT_CONTEXT_LENGTH = 2048
# The texts whose embeddings initialize the padding, start, end and unknown tokens. An example is
# thus presented to the model as the line "<label>: <text>".
_SPECIAL_TOKEN_TEXTS = (" ", ":", "\n", " ")

Weights = dict[str, np.ndarray]


class CausalLM:
    """A pretrained GPT-2 or Llama 3 model, such as SmolLM2, from which to build a generator.

    Args:
        name: str. A keras-hub preset name, `"hf://<repository>"` or a directory.

    Attributes:
        size: int. The hidden dimension.
        max_tokens: int. The maximum token count of a generated text.

    Example:
        ```python
        causal_lm = CausalLM("hf://distilbert/distilgpt2")
        tokenizer = causal_lm.tokenizer(["The dog runs."], size=8000, cleaning="default")
        decoder = causal_lm.decoder(tokenizer, rank=8, dropout=0.1)
        ```
    """

    def __init__(self, name: str) -> None:
        backbone, self._tokenizer, _ = load_pretrained(name)
        self._config = backbone.get_config()
        self._is_llama = isinstance(backbone, keras_hub.models.Llama3Backbone)
        if not (self._is_llama or isinstance(backbone, keras_hub.models.GPT2Backbone)):
            raise InputError(
                "A pretrained generator must be a GPT-2 or a Llama 3 model. "
                f"Received: name={name!r}, which is a {type(backbone).__name__}"
            )
        if scaling_factor := self._config.get("rope_frequency_adjustment_factor"):
            raise InputError(
                "A pretrained generator must not scale its rotary embeddings. "
                f"Received: name={name!r}, with rope_frequency_adjustment_factor={scaling_factor}"
            )
        self._epsilon = backbone.layer_norm.epsilon
        self._weights = {weight.path: weight.numpy() for weight in backbone.weights}
        self._embeddings = self._weights["token_embedding/embeddings"]
        self.size = self._config["hidden_dim"]
        context_length = self._config.get("max_sequence_length", _DEFAULT_CONTEXT_LENGTH)
        self.max_tokens = context_length - PREFIX_LENGTH
        self._token_ids = self._tokenizer.decode_vocabulary()
        self._lowercase_token_ids = {
            token.lower(): token_id for token, token_id in reversed(self._token_ids.items())
        }
        self._words: Container[str] | None = None

    @property
    def words(self) -> Container[str] | None:
        """The argument of `restrict_vocabulary`, or `None` if the vocabulary is unrestricted."""
        return self._words

    def restrict_vocabulary(self, words: Container[str]) -> Self:
        """Returns a copy whose `tokenizer` adds only numbers and `words` to the corpus tokens.

        Args:
            words: Container of str. The allowed words in lowercase, which match in any case.

        Returns:
            A `CausalLM` that shares the weights of this one.
        """
        restricted = copy.copy(self)
        restricted._words = words
        return restricted

    def tokenizer(self, texts: Sequence[str], size: int, cleaning: str) -> SubwordTokenizer:
        """Builds a tokenizer on a subset of the model's vocabulary.

        The subset has the tokens of `texts` first, and then the model's most frequent tokens.
        Tokens with a character that does not occur in `texts` are excluded. This restricts
        generated text to the script and case of `texts`, and reduces the cost of the softmax.

        Args:
            texts: list of str. The training texts.
            size: int. The maximum number of model tokens. Single characters are added to these.
            cleaning: str. The name of the text normalization, as in `data.read`.

        Returns:
            A `SubwordTokenizer`.
        """
        alphabet = collect_characters(texts)
        characters, token_ids = set(alphabet), self._select_token_ids(alphabet)
        sampled_texts = texts[:: math.ceil(len(texts) / _MAX_VOCABULARY_TEXTS)]
        words = {f" {word}" for text in sampled_texts for word in text.split()}
        multi_token_words = sorted(words - token_ids.keys()) or [" "]
        used_ids = set(chain.from_iterable(self._tokenizer.encode(multi_token_words)))
        used_ids.update(token_ids[word] for word in words & token_ids.keys())
        tokens = [
            token
            for token, token_id in token_ids.items()
            if _TOKEN_PATTERN.fullmatch(token) and characters.issuperset(token)
            if token_id in used_ids or self._is_allowed(token)
        ]
        tokens.sort(key=lambda token: (token_ids[token] not in used_ids, token_ids[token]))
        return SubwordTokenizer(list(dict.fromkeys([*tokens[:size], *alphabet])), cleaning)

    def decoder(self, tokenizer: SubwordTokenizer, rank: int, dropout: float) -> TransformerDecoder:
        """Builds a decoder with the pretrained weights and untrained LoRA adapters.

        Args:
            tokenizer: A `SubwordTokenizer`, whose token ids the decoder takes and predicts.
            rank: int. The rank of the LoRA adapters.
            dropout: float in `[0, 1)`. The dropout rate.

        Returns:
            A `TransformerDecoder`.
        """
        config, weights = self._config, self._weights
        head_count = config.get("num_heads") or config["num_query_heads"]
        output_embeddings = weights.get("token_embedding/reverse_embeddings")
        position_options: dict[str, Any] = (
            {"wavelength": config["rope_max_wavelength"]}
            if self._is_llama
            else {"positions": config["max_sequence_length"]}
        )
        decoder = TransformerDecoder(
            tokenizer.vocabulary_size(),
            self.size,
            config["num_layers"],
            head_count,
            config.get("num_key_value_heads", head_count),
            config["intermediate_dim"],
            llama=self._is_llama,
            epsilon=self._epsilon,
            rank=rank,
            tied=output_embeddings is None,
            dropout=dropout,
            **position_options,
        )
        tokens = [*_SPECIAL_TOKEN_TEXTS, *tokenizer.get_vocabulary()[len(_SPECIAL_TOKEN_TEXTS) :]]
        decoder.embeddings.assign(self._look_up_embeddings(self._embeddings, tokens))
        if decoder.kernel is not None and output_embeddings is not None:
            decoder.kernel.assign(self._look_up_embeddings(output_embeddings.T, tokens))
        decoder.opening.assign(self._embeddings[self._tokenizer.start_token_id])
        if decoder.positions is not None:
            decoder.positions.assign(weights["position_embedding/embeddings"])
        norm_name = "sequence_output_layernorm" if self._is_llama else "layer_norm"
        decoder.norm.set_weights(list(_select_weights(weights, f"{norm_name}/").values()))
        for index, block in enumerate(decoder.blocks):
            _assign_block_weights(block, _select_weights(weights, f"transformer_layer_{index}/"))
        return decoder

    def label_vectors(self, names: Sequence[str]) -> np.ndarray:
        """Computes initial label embeddings: the mean token embedding of each label name.

        Args:
            names: list of str. The label names. `"SciFi"` and `"sci_fi"` are split into words.

        Returns:
            A float32 array of shape `(label_count, size)`.
        """
        texts = [" " + " ".join(_LABEL_WORD_PATTERN.findall(name)).lower() for name in names]
        return self._look_up_embeddings(self._embeddings, texts)

    def word_ranks(self) -> dict[str, int]:
        """Maps each single-token word, in lowercase, to its frequency rank."""
        # BPE assigns ids in the order of the merges, so a lower id means a higher frequency.
        return {
            token[1:]: token_id
            for token, token_id in self._lowercase_token_ids.items()
            if token[0] == " " and token[1:].isalpha()
        }

    def compute_known_fraction(self, texts: Sequence[str]) -> float:
        """Computes the fraction of letters that belong to single-token words.

        Args:
            texts: list of str.

        Returns:
            A float in `[0, 1]`, which is high for texts in the model's language.
        """
        words = [word.lower() for text in texts for word in re.findall(r"[^\W\d_]+", text)]
        known_words = (word for word in words if f" {word}" in self._lowercase_token_ids)
        return sum(map(len, known_words)) / max(1, sum(map(len, words)))

    def _is_allowed(self, token: str) -> bool:
        if self._words is None:
            return True
        word = token[1:]
        return token[0] == " " and (word.lower() in self._words or word.isdecimal())

    def _select_token_ids(self, texts: Sequence[str]) -> dict[str, int]:
        """Returns the case-insensitive vocabulary if all `texts` are lowercase.

        `" obama"` then maps to the token `" Obama"` and not to several subword tokens.
        """
        return self._lowercase_token_ids if "".join(texts).islower() else self._token_ids

    def _look_up_embeddings(self, table: np.ndarray, texts: Sequence[str]) -> np.ndarray:
        """Returns the row of `table` for each text, or the mean row for a multi-token text."""
        token_ids = self._select_token_ids(texts)
        embeddings = table[[token_ids.get(text, 0) for text in texts]]
        for index, text in enumerate(texts):
            if text not in token_ids:
                embeddings[index] = table[self._tokenizer.encode([text])[0]].mean(0)
        return embeddings


def _select_weights(weights: Weights, prefix: str) -> Weights:
    """Returns the weights whose path starts with `prefix`, keyed by the rest of the path."""
    return {path.removeprefix(prefix): weights[path] for path in weights if path.startswith(prefix)}


def _assign_block_weights(block: TransformerBlock, weights: Weights) -> None:
    def assign_fused(layer: LoRADense, *source_names: str) -> None:
        sources = [_select_weights(weights, f"{name}/") for name in source_names]
        input_dim = layer.kernel.shape[0]
        kernels = [source["kernel"].reshape(input_dim, -1) for source in sources]
        layer.kernel.assign(np.hstack(kernels))
        if "bias" in sources[0]:
            layer.bias.assign(np.hstack([source["bias"].ravel() for source in sources]))

    projection_names = [f"self_attention/{name}" for name in ("query", "key", "value")]
    gate_names = ["feedforward_gate_dense"] if block.llama else []
    assign_fused(block.attention_in, *projection_names)
    assign_fused(block.attention_out, "self_attention/attention_output")
    assign_fused(block.hidden_in, *gate_names, "feedforward_intermediate_dense")
    assign_fused(block.hidden_out, "feedforward_output_dense")
    block.attention_norm.set_weights(
        list(_select_weights(weights, "self_attention_layer").values())
    )
    block.hidden_norm.set_weights(list(_select_weights(weights, "feedforward_layer").values()))
