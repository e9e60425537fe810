"""Sentence embeddings from a pretrained BERT encoder."""

import hashlib
import logging
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import keras
import keras_hub
import numpy as np
import tensorflow as tf

from keras_textgan.errors import InputError
from keras_textgan.pretrained.loading import PretrainedModel, load_pretrained, read_config
from keras_textgan.text.batches import group_by_length

ENGLISH = "hf://intfloat/e5-small-v2"
MULTILINGUAL = "hf://sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

_MAX_TOKENS_PER_BATCH = 2048
_PADDING_ID = -1
# The flag of each pooling mode in a sentence-transformers config, in the order of concatenation.
_POOLING_FLAGS = {
    "cls": "pooling_mode_cls_token",
    "max": "pooling_mode_max_tokens",
    "mean": "pooling_mode_mean_tokens",
    "mean_sqrt_len_tokens": "pooling_mode_mean_sqrt_len_tokens",
    "weightedmean": "pooling_mode_weightedmean_tokens",
    "lasttoken": "pooling_mode_lasttoken",
}
# E5 models require this prompt, but only their model cards state it. They are recognized by name,
# and the default model also by the SHA-256 digest of its first token embedding.
_E5_PROMPT = "query: "
_E5_NAME_PATTERN = re.compile(r"(?<![a-z0-9])e5[-_](small|base|large)", re.IGNORECASE)
_E5_SMALL_V2_DIGEST = "6ab5b210045e174bc892c0d149d2d62bae7ec3bd283bb16d7237d4b8bd94730b"

logger = logging.getLogger(__name__)


class Embedder:
    """Computes L2-normalized sentence embeddings with a pretrained BERT encoder.

    The pooling mode, default prompt and maximum sequence length come from the checkpoint's
    sentence-transformers config. Without one, the token vectors are averaged.

    `keras_hub.models.TextEmbedder` is not used: its tokenizer keeps accents for uncased models,
    it approximates GELU, and it supports neither prompts nor intermediate layers.

    Args:
        name: str. A keras-hub preset name, `"hf://<repository>"` or a directory.
        depths: list of float in `(0, 1]`. The transformer layers to pool, as fractions of the
            layer count. Their embeddings are normalized separately and concatenated.
        prompt: str. The prefix of each text. Defaults to the checkpoint's default prompt, or to
            `"query: "` for an E5 model.

    Example:
        ```python
        embeddings = Embedder().embed(["A dog runs.", "A puppy is running."])
        cosine_similarity = embeddings[0] @ embeddings[1]
        ```

    Reference:
        - [Reimers and Gurevych, 2019](https://arxiv.org/abs/1908.10084)
    """

    def __init__(
        self, name: str = ENGLISH, depths: Sequence[float] = (1.0,), prompt: str | None = None
    ) -> None:
        if not depths or not all(0 < depth <= 1 for depth in depths):
            raise InputError(f"`depths` must be fractions in (0, 1]. Received: depths={depths}")
        model = load_pretrained(name)
        backbone, self._tokenizer, directory = model
        if not isinstance(backbone, keras_hub.models.BertBackbone):
            raise InputError(
                "An embedder must be a BERT model. "
                f"Received: name={name!r}, which is a {type(backbone).__name__}"
            )
        self.prompt = _find_prompt(name, model) if prompt is None else prompt
        encoder_config = read_config(directory, "sentence_bert_config.json")
        self._lowercase = encoder_config.get("do_lower_case", False)
        max_length = encoder_config.get("max_seq_length") or read_config(
            directory, "tokenizer_config.json"
        ).get("model_max_length", backbone.max_sequence_length)
        self._max_length = int(min(max_length, backbone.max_sequence_length))
        pooling_config = _read_pooling_config(directory)
        self._pooling_modes = _parse_pooling_modes(pooling_config)
        self._pools_prompt = pooling_config.get("include_prompt", True)

        layers = backbone.transformer_layers
        outputs = [layers[max(1, round(depth * len(layers))) - 1].output for depth in depths]
        self._encoder = keras.Model(backbone.input, outputs)
        self._embedding_dim = backbone.hidden_dim * len(depths) * len(self._pooling_modes)
        signature = [tf.TensorSpec([None, None], tf.int32), tf.TensorSpec([], tf.int32)]
        self._embed_function = tf.function(self._embed_batch, signature, autograph=False)

    def words(self) -> set[str]:
        """Returns the lowercase words that the model's vocabulary contains as single tokens."""
        tokens = self._tokenizer.decode_vocabulary()
        return {token[1:].lower() for token in tokens if token[0] == " " and token[1:].isalpha()}

    def embed(self, texts: Sequence[str], prefixed: bool = True) -> np.ndarray:
        """Computes the embedding of each text, truncated to the model's maximum sequence length.

        Args:
            texts: list of str.
            prefixed: bool. Whether to prepend `prompt` to each text.

        Returns:
            A float32 array of shape `(text_count, embedding_dim)`.
        """
        embeddings = np.zeros((len(texts), self._embedding_dim), np.float32)
        if not len(texts):
            return embeddings
        prompt = self.prompt if prefixed else ""
        sequences = self._encode_texts([prompt + text for text in texts])
        pooling_start = (
            len(self._encode_texts([prompt])[0]) - 1 if prompt and not self._pools_prompt else 0
        )
        for indices in group_by_length(list(map(len, sequences)), _MAX_TOKENS_PER_BATCH):
            batch = keras.utils.pad_sequences(
                [sequences[index] for index in indices], padding="post", value=_PADDING_ID
            )
            embeddings[indices] = self._embed_function(batch, pooling_start)
        return embeddings

    def _encode_texts(self, texts: Sequence[str]) -> list[list[int]]:
        texts = [(text.lower() if self._lowercase else text).strip() for text in texts]
        start_id, end_id = self._tokenizer.start_token_id, self._tokenizer.end_token_id
        return [
            [start_id, *token_ids[: self._max_length - 2], end_id]
            for token_ids in self._tokenizer.encode(texts)
        ]

    def _embed_batch(self, token_ids: tf.Tensor, pooling_start: tf.Tensor) -> tf.Tensor:
        padding_mask = tf.cast(token_ids != _PADDING_ID, tf.int32)
        inputs = {
            "token_ids": token_ids * padding_mask,
            "segment_ids": tf.zeros_like(token_ids),
            "padding_mask": padding_mask,
        }
        is_pooled = tf.range(tf.shape(token_ids)[1]) >= pooling_start
        weights = tf.cast(padding_mask, tf.float32) * tf.cast(is_pooled, tf.float32)
        embeddings = []
        for hidden_states in tf.nest.flatten(self._encoder(inputs)):
            hidden_states = tf.cast(hidden_states, tf.float32)
            pooled = [_pool_tokens(hidden_states, weights, mode) for mode in self._pooling_modes]
            embeddings.append(tf.math.l2_normalize(tf.concat(pooled, 1), 1))
        return tf.concat(embeddings, 1)


def _pool_tokens(hidden_states: tf.Tensor, weights: tf.Tensor, mode: str) -> tf.Tensor:
    """Reduces `(batch_size, length, hidden_dim)` over the positions where `weights` is 1."""
    if mode == "cls":
        return hidden_states[:, 0]
    if mode == "max":
        return tf.reduce_max(tf.where(weights[..., None] > 0, hidden_states, -np.inf), 1)
    position_weights = weights * tf.cumsum(tf.ones_like(weights), 1)
    if mode == "lasttoken":
        return tf.gather(hidden_states, tf.argmax(position_weights, 1), batch_dims=1)
    if mode == "weightedmean":
        weights = position_weights
    total_weights = tf.reduce_sum(weights, 1, keepdims=True)
    divisor = tf.sqrt(total_weights) if mode == "mean_sqrt_len_tokens" else total_weights
    return tf.reduce_sum(hidden_states * weights[..., None], 1) / divisor


def _read_pooling_config(directory: Path | None) -> dict[str, Any]:
    pooling_directory = "1_Pooling"
    for module in read_config(directory, "modules.json"):
        module_type = module["type"].rpartition(".")[2]
        if module_type == "Pooling":
            pooling_directory = module["path"]
        elif module_type not in ("Transformer", "Normalize"):
            logger.warning(
                f"The {module_type} module of {directory} is not supported and is skipped, so the "
                "embeddings differ from those of sentence-transformers."
            )
    return read_config(directory, f"{pooling_directory}/config.json")


def _parse_pooling_modes(config: dict[str, Any]) -> list[str]:
    modes = config.get("pooling_mode") or [
        mode for mode, flag in _POOLING_FLAGS.items() if config.get(flag)
    ]
    modes = [modes] if isinstance(modes, str) else modes
    if not set(modes) <= _POOLING_FLAGS.keys():
        raise InputError(
            f"`pooling_mode` must be one of {list(_POOLING_FLAGS)}. Received: pooling_mode={modes}"
        )
    return modes or ["mean"]


def _find_prompt(name: str, model: PretrainedModel) -> str:
    config = read_config(model.directory, "config_sentence_transformers.json")
    if prompt_name := config.get("default_prompt_name"):
        return config.get("prompts", {}).get(prompt_name, "")
    source_name = read_config(model.directory, "config.json").get("_name_or_path", "")
    first_embedding = np.asarray(model.backbone.token_embedding.embeddings[0], "<f4")
    is_e5 = (
        _E5_NAME_PATTERN.search(f"{name} {source_name}")
        or hashlib.sha256(first_embedding.tobytes()).hexdigest() == _E5_SMALL_V2_DIGEST
    )
    return _E5_PROMPT if is_e5 else ""
