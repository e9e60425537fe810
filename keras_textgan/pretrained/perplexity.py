"""The perplexity of texts under a pretrained causal language model."""

import math
from collections.abc import Sequence

import keras
import keras_hub
import numpy as np
import tensorflow as tf

from keras_textgan.errors import InputError
from keras_textgan.pretrained.loading import load_pretrained
from keras_textgan.text.batches import group_by_length

DEFAULT_LANGUAGE_MODEL = "hf://distilbert/distilgpt2"

_MAX_LENGTH = 1024
# Limits the memory of the logits, which have shape `(token_count, vocabulary_size)`.
_MAX_TOKENS_PER_BATCH = 1024


class Perplexity:
    """Computes `exp(total NLL / token count)` with a model's own tokenizer and full vocabulary.

    Each text is scored independently, conditioned on the start token. No end token is scored,
    because the model was trained on documents that continue after a sentence. Repetitive text
    also has a low perplexity, so the target is the value of real text and not the minimum.

    Args:
        name: str. A causal language model: a keras-hub preset name, `"hf://<repository>"` or a
            directory.

    Example:
        ```python
        Perplexity().score(["The dog runs home.", "A cat sleeps."])
        ```
    """

    def __init__(self, name: str = DEFAULT_LANGUAGE_MODEL) -> None:
        self._backbone, self._tokenizer, _ = load_pretrained(name)
        if not _is_causal_text_backbone(self._backbone):
            raise InputError(
                "Perplexity requires a causal language model. "
                f"Received: name={name!r}, which is a {type(self._backbone).__name__}"
            )
        context_length = getattr(self._backbone, "max_sequence_length", _MAX_LENGTH)
        self._max_length = min(_MAX_LENGTH, context_length)
        signature = [tf.TensorSpec([None, None], tf.int32), tf.TensorSpec([None], tf.int32)]
        self._nll_function = tf.function(self._compute_total_nll, signature, autograph=False)

    def score(self, texts: Sequence[str]) -> float:
        """Computes the perplexity over the tokens of all texts.

        Args:
            texts: list of str. Empty texts are skipped. Each text is truncated to the model's
                context length, and to at most 1,024 tokens.

        Returns:
            A float of at least 1.
        """
        non_empty_texts = [text for text in texts if text.strip()]
        if not non_empty_texts:
            raise InputError(
                f"`texts` must contain a non-empty text. Received: {len(texts)} empty texts"
            )
        sequences = [
            [self._tokenizer.start_token_id, *token_ids[: self._max_length]]
            for token_ids in self._tokenizer.encode(non_empty_texts)
        ]
        lengths = np.array([len(sequence) - 1 for sequence in sequences], np.int32)
        total_nll = 0.0
        for indices in group_by_length(lengths, _MAX_TOKENS_PER_BATCH):
            batch = keras.utils.pad_sequences([sequences[i] for i in indices], padding="post")
            total_nll += float(self._nll_function(batch, lengths[indices]))
        return math.exp(total_nll / lengths.sum())

    def _compute_total_nll(self, token_ids: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
        mask = tf.sequence_mask(lengths)
        inputs = {"token_ids": token_ids[:, :-1], "padding_mask": tf.cast(mask, tf.int32)}
        hidden_states = tf.boolean_mask(self._backbone(inputs), mask)
        logits = tf.cast(self._backbone.token_embedding(hidden_states, reverse=True), tf.float32)
        target_ids = tf.boolean_mask(token_ids[:, 1:], mask)
        return tf.reduce_sum(tf.nn.sparse_softmax_cross_entropy_with_logits(target_ids, logits))


def _is_causal_text_backbone(backbone: keras_hub.models.Backbone) -> bool:
    """Returns whether keras-hub has a `CausalLM` task for `backbone` that takes only token ids."""
    has_causal_task = any(
        getattr(task, "backbone_cls", None) is type(backbone)
        for task in vars(keras_hub.models).values()
        if isinstance(task, type) and issubclass(task, keras_hub.models.CausalLM)
    )
    return has_causal_task and set(backbone.input) == {"token_ids", "padding_mask"}
