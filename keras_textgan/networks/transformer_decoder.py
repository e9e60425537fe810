from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_textgan import randomness
from keras_textgan.decoding.decoder import Decoder, State
from keras_textgan.layers.building import Shape, build_at_init, build_once
from keras_textgan.networks.rotary import compute_rotation
from keras_textgan.networks.transformer_block import TransformerBlock, build_normalization
from keras_textgan.serialization import serializable

PREFIX_LENGTH = 2
"""The maximum number of positions before `START`: the backbone's BOS token and the context."""

_MASKED_ATTENTION_BIAS = -1e4  # Finite in float16.
_MAX_CACHE_ELEMENTS = 2**28
_MAX_DECODE_BATCH_SIZE = 1024
_MAX_TRAIN_BATCH_TOKENS = 2048

# Random stream key. Seeded results depend on its value.
_EMBEDDING_DROPOUT_KEY = "in"


@serializable
class TransformerDecoder(Decoder):
    """GPT-2 or Llama decoder with LoRA adapters.

    `pretrained.CausalLM` creates this layer and loads its weights. The input sequence is the
    beginning-of-sequence (BOS) embedding of the backbone, the context as one soft token, and the
    token embeddings. Only the adapters, the biases and the normalization layers are trainable.

    The state consists of the keys and the values of each block, followed by the cache mask.

    Args:
        vocabulary_size: int. Number of token ids.
        size: int. Size of the hidden states and of the context.
        depth: int. Number of transformer blocks.
        heads: int. Number of query heads.
        key_heads: int. Number of key and value heads. Must divide `heads`.
        hidden_size: int. Intermediate size of the feedforward networks.
        llama: bool. If `True`, use RMS normalization and SwiGLU. If `False`, use layer
            normalization and GELU.
        epsilon: float. Epsilon of the normalization layers.
        rank: int. Rank of the LoRA adapters. 0 disables them.
        positions: int. Number of learned position embeddings. 0 selects rotary embeddings.
        wavelength: float. Maximum wavelength of the rotary embeddings.
        tied: bool. Whether to use the embeddings as the output kernel.
        dropout: float in `[0, 1)`. Dropout rate of the token embeddings.
        **kwargs: Base layer keyword arguments, such as `name` and `dtype`.

    Call arguments:
        See `Decoder.call`.

    Output shape:
        `(batch_size, sequence_length, size)`, in float32.

    Example:

    >>> decoder = TransformerDecoder(20, size=8, depth=1, heads=2, key_heads=1, hidden_size=16)
    >>> decoder(tf.constant([[1, 7, 8]])).shape
    TensorShape([1, 3, 8])
    """

    def __init__(
        self,
        vocabulary_size: int,
        size: int,
        depth: int,
        heads: int,
        key_heads: int,
        hidden_size: int,
        llama: bool = False,
        epsilon: float = 1e-5,
        rank: int = 0,
        positions: int = 0,
        wavelength: float = 10_000.0,
        tied: bool = True,
        dropout: float = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(autocast=False, **kwargs)
        self.vocabulary_size = vocabulary_size
        self.size = size
        self.depth = depth
        self.heads = heads
        self.key_heads = key_heads
        self.head_size = size // heads
        self.hidden_size = hidden_size
        self.llama = llama
        self.epsilon = epsilon
        self.rank = rank
        self.position_count = positions
        self.wavelength = wavelength
        self.tied = tied
        self.dropout = dropout
        build_at_init(self, (None, None))

    @build_once
    def build(self, input_shape: Shape) -> None:
        def add_frozen_weight(name: str, *shape: int) -> keras.Variable:
            return self.add_weight(shape, "zeros", trainable=False, name=name)

        self.embeddings = add_frozen_weight("embeddings", self.vocabulary_size, self.size)
        self.kernel = None
        if not self.tied:
            self.kernel = add_frozen_weight("output_kernel", self.vocabulary_size, self.size)
        self.bias = self.add_weight((self.vocabulary_size,), "zeros", name="output_bias")
        self.opening = add_frozen_weight("bos_embedding", self.size)
        self.positions = None
        if self.position_count:
            self.positions = add_frozen_weight(
                "position_embeddings", self.position_count, self.size
            )
        self.blocks = [
            TransformerBlock(
                self.size,
                self.heads,
                self.key_heads,
                self.hidden_size,
                self.llama,
                self.epsilon,
                self.rank,
                dtype=self.dtype_policy,
                name=f"block_{index}",
            )
            for index in range(self.depth)
        ]
        self.norm = build_normalization(
            self.llama, self.size, epsilon=self.epsilon, dtype=self.dtype_policy, name="final_norm"
        )

    def get_max_batch_size(self, max_length: int) -> int:
        elements_per_example = 2 * self.depth * self.key_heads * self.head_size * max_length
        return max(1, min(_MAX_DECODE_BATCH_SIZE, _MAX_CACHE_ELEMENTS // elements_per_example))

    def limit_train_batch_size(self, batch_size: int, max_length: int) -> int:
        # The memory of attention is quadratic in the sequence length.
        return max(1, min(batch_size, _MAX_TRAIN_BATCH_TOKENS // max_length))

    def merge_adapters(self) -> None:
        """Merges the LoRA adapters into the kernels for faster decoding. They no longer train."""
        for block in self.blocks:
            for layer in (block.attention_in, block.attention_out, block.hidden_out):
                layer.merge_adapter()

    def initial_state(self, batch_size: tf.Tensor, context: tf.Tensor | None = None) -> State:
        # The BOS token is the same for all examples, so its state is computed once and repeated.
        bos_embedding = tf.reshape(self.opening, [1, 1, -1])
        _, state = self._apply_blocks(bos_embedding, self._create_empty_state(1))
        state = [tf.gather(tensor, tf.zeros([batch_size], tf.int32)) for tensor in state]
        return state if context is None else self._apply_blocks(context[:, None], state)[1]

    def step(self, tokens: tf.Tensor, state: State) -> tuple[tf.Tensor, State]:
        features, state = self._apply_blocks(tf.gather(self.embeddings, tokens[:, None]), state)
        return features[:, 0], state

    def call(
        self,
        tokens: tf.Tensor,
        context: tf.Tensor | None = None,
        seeds: tf.Tensor | None = None,
        training: bool | None = None,
    ) -> tf.Tensor:
        seeds = randomness.resolve_dropout_seeds(seeds, training, tokens)
        vectors = tf.gather(self.embeddings, tokens)
        vectors = randomness.dropout(vectors, self.dropout, seeds, _EMBEDDING_DROPOUT_KEY)
        return self._run_with_prefix(vectors, context)[0]

    def states(
        self, tokens: tf.Tensor, context: tf.Tensor | None
    ) -> Callable[[tf.Tensor, tf.Tensor], State]:
        *caches, cache_mask = self._run_with_prefix(tf.gather(self.embeddings, tokens), context)[1]
        prefix_length = tf.shape(cache_mask)[1] - tf.shape(tokens)[1]

        def gather_state(timesteps: tf.Tensor, batch_indices: tf.Tensor) -> State:
            lengths = prefix_length + timesteps + 1
            width = tf.reduce_max(lengths)
            mask = tf.sequence_mask(lengths, width, tf.int32)[..., None]
            return [*(tf.gather(cache[:, :, :width], batch_indices) for cache in caches), mask]

        return gather_state

    def output_weights(self) -> tuple[tf.Tensor, tf.Tensor]:
        kernel = self.embeddings if self.tied else self.kernel
        return tf.cast(kernel, tf.float32), tf.cast(self.bias, tf.float32)

    def _run_with_prefix(
        self, vectors: tf.Tensor, context: tf.Tensor | None
    ) -> tuple[tf.Tensor, State]:
        """Runs the prefix and `vectors` in one forward pass, which loads each weight only once."""
        batch_size = tf.shape(vectors)[0]
        prefix = [tf.broadcast_to(self.opening, [batch_size, self.size])]
        prefix += [] if context is None else [context]
        prefix = [tf.cast(vector, vectors.dtype)[:, None] for vector in prefix]
        features, state = self._apply_blocks(
            tf.concat([*prefix, vectors], 1), self._create_empty_state(batch_size)
        )
        return features[:, len(prefix) :], state

    def _create_empty_state(self, batch_size: tf.Tensor | int) -> State:
        cache = tf.zeros([batch_size, self.key_heads, 0, self.head_size], self.compute_dtype)
        return [*[cache] * (2 * self.depth), tf.zeros([batch_size, 0, 1], tf.int32)]

    def _apply_blocks(self, vectors: tf.Tensor, state: State) -> tuple[tf.Tensor, State]:
        """Appends `(batch_size, length, size)` vectors to the cache and returns their features."""
        batch_size, length = tf.shape(vectors)[0], tf.shape(vectors)[1]
        positions = tf.reduce_sum(state[-1], 1) + tf.range(length)
        cache_mask = tf.pad(state[-1], [[0, 0], [0, length], [0, 0]], constant_values=1)
        cache_indices = tf.range(tf.shape(cache_mask)[1])
        causal_mask = cache_indices <= cache_indices[-length:, None]
        attention_mask = (cache_mask[:, None, :, 0] > 0) & causal_mask
        attention_bias = tf.where(attention_mask, 0.0, _MASKED_ATTENTION_BIAS)
        attention_bias = tf.cast(attention_bias, self.compute_dtype)

        vectors, rotation = tf.cast(vectors, self.compute_dtype), None
        if self.positions is None:
            frequencies = self.wavelength ** -(np.arange(0, self.head_size, 2) / self.head_size)
            rotation = compute_rotation(positions[:, None], frequencies, self.compute_dtype)
        else:
            # Examples that only pad the batch of the decoding loop may exceed the last position.
            positions = tf.minimum(positions, self.position_count - 1)
            vectors += tf.cast(tf.gather(self.positions, positions), self.compute_dtype)
        vectors, caches = tf.reshape(vectors, [-1, self.size]), []
        for index, block in enumerate(self.blocks):
            vectors, cache = block(vectors, state[2 * index :][:2], attention_bias, rotation)
            caches += cache
        features = tf.cast(self.norm(vectors), tf.float32)
        return tf.reshape(features, [batch_size, length, self.size]), [*caches, cache_mask]
