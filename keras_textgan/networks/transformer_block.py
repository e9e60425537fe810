"""The layers of `TransformerDecoder`.

The blocks of keras-hub update their key-value cache with an XLA op, which TF Serving cannot run,
and at one index for the whole batch, whereas each rollout continues from its own position.
"""

from typing import Any

import keras
import tensorflow as tf

from keras_textgan.layers.building import Shape, build_at_init, build_once
from keras_textgan.networks.rotary import Rotation, apply_rotation


def build_normalization(use_rms: bool, size: int, **kwargs: Any) -> keras.layers.Layer:
    """Returns a built RMS or layer normalization. `kwargs` are passed to its constructor."""
    layer_class = keras.layers.RMSNormalization if use_rms else keras.layers.LayerNormalization
    layer = layer_class(**kwargs)
    layer.build((None, size))
    return layer


class LoRADense(keras.layers.Layer):
    """Dense layer with a frozen kernel and a trainable low-rank adapter.

    Computes `x @ kernel + bias + x @ down @ up`
    ([Hu et al., 2021](https://arxiv.org/abs/2106.09685)). `Dense.enable_lora` adds the adapter to
    the kernel in every call, which would dominate the cost of a decoding step.

    Args:
        input_size: int. Size of the input.
        units: int. Size of the output.
        rank: int. Rank of the adapter. With 0, only the bias is trainable.
        **kwargs: Base layer keyword arguments, such as `name` and `dtype`.
    """

    def __init__(self, input_size: int, units: int, rank: int = 0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.input_size = input_size
        self.units = units
        self.rank = rank
        build_at_init(self, (None, input_size))

    @build_once
    def build(self, input_shape: Shape) -> None:
        self.kernel = self.add_weight(
            (self.input_size, self.units), "zeros", trainable=False, name="kernel"
        )
        self.bias = self.add_weight((self.units,), "zeros", name="bias")
        if self.rank:
            self.down = self.add_weight((self.input_size, self.rank), "lecun_normal", name="lora_a")
            self.up = self.add_weight((self.rank, self.units), "zeros", name="lora_b")

    def merge_adapter(self) -> None:
        """Adds the adapter to the kernel and disables it."""
        if self.rank:
            self.kernel.assign_add(tf.matmul(self.down, self.up))
            self.up.assign(tf.zeros_like(self.up))
            self.rank = 0

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        outputs = tf.nn.bias_add(tf.matmul(inputs, self.kernel), self.bias)
        return outputs + tf.matmul(tf.matmul(inputs, self.down), self.up) if self.rank else outputs

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (input_shape[0], self.units)


class TransformerBlock(keras.layers.Layer):
    """Pre-normalization GPT-2 or Llama block with a growing key-value cache.

    Args:
        size: int. Size of the hidden states.
        heads: int. Number of query heads.
        key_heads: int. Number of key and value heads. Must divide `heads`.
        hidden_size: int. Intermediate size of the feedforward network.
        llama: bool. If `True`, use RMS normalization and SwiGLU. If `False`, use layer
            normalization and GELU.
        epsilon: float. Epsilon of the normalization layers.
        rank: int. Rank of the LoRA adapters.
        **kwargs: Base layer keyword arguments, such as `name` and `dtype`.

    Call arguments:
        inputs: float tensor of shape `(batch_size * length, size)`.
        cache: list of the keys and the values, each of shape
            `(batch_size, key_heads, cache_length, head_size)`.
        attention_bias: float tensor of shape `(batch_size, length, cache_length + length)`. 0 where
            attention is allowed, and a large negative value elsewhere.
        rotation: optional list of the cosines and the sines of the rotary embedding, each of shape
            `(batch_size, 1, length, head_size)`.

    Returns:
        A tuple `(outputs, cache)`. `outputs` has the shape of `inputs`, and `cache` has the new
        keys and values appended.
    """

    def __init__(
        self,
        size: int,
        heads: int,
        key_heads: int,
        hidden_size: int,
        llama: bool = False,
        epsilon: float = 1e-5,
        rank: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.size = size
        self.heads = heads
        self.key_heads = key_heads
        self.head_size = size // heads
        self.hidden_size = hidden_size
        self.llama = llama
        self.epsilon = epsilon
        self.rank = rank
        build_at_init(self, (None, size))

    @build_once
    def build(self, input_shape: Shape) -> None:
        size, rank, dtype = self.size, self.rank, self.dtype_policy
        self.attention_norm = build_normalization(
            self.llama, size, epsilon=self.epsilon, dtype=dtype, name="attention_norm"
        )
        qkv_size = size + 2 * self.key_heads * self.head_size
        self.attention_in = LoRADense(size, qkv_size, rank, dtype=dtype, name="attention_qkv")
        self.attention_out = LoRADense(size, size, rank, dtype=dtype, name="attention_output")
        self.hidden_norm = build_normalization(
            self.llama, size, epsilon=self.epsilon, dtype=dtype, name="feedforward_norm"
        )
        projected_size = 2 * self.hidden_size if self.llama else self.hidden_size
        self.hidden_in = LoRADense(size, projected_size, dtype=dtype, name="feedforward_input")
        self.hidden_out = LoRADense(
            self.hidden_size, size, rank, dtype=dtype, name="feedforward_output"
        )

    def call(
        self,
        inputs: tf.Tensor,
        cache: list[tf.Tensor],
        attention_bias: tf.Tensor,
        rotation: Rotation | None = None,
    ) -> tuple[tf.Tensor, list[tf.Tensor]]:
        batch_size, length = tf.shape(attention_bias)[0], tf.shape(attention_bias)[1]
        head_counts = [self.heads, self.key_heads, self.key_heads]
        qkv = self.attention_in(self.attention_norm(inputs))
        qkv = tf.reshape(qkv, [batch_size, length, sum(head_counts), self.head_size])
        queries, keys, values = tf.split(tf.transpose(qkv, [0, 2, 1, 3]), head_counts, 1)
        if rotation:
            queries, keys = apply_rotation(queries, rotation), apply_rotation(keys, rotation)
        keys, values = tf.concat([cache[0], keys], 2), tf.concat([cache[1], values], 2)

        # Query heads that share a key head go into one matrix product, to avoid tiling the cache.
        group_size = self.heads // self.key_heads
        queries = tf.reshape(
            queries, [batch_size, self.key_heads, group_size * length, self.head_size]
        )
        scores = tf.matmul(queries * self.head_size**-0.5, keys, transpose_b=True)
        weights = tf.nn.softmax(scores + tf.tile(attention_bias, [1, group_size, 1])[:, None])
        attended = tf.matmul(weights, values)
        attended = tf.reshape(attended, [batch_size, self.heads, length, self.head_size])
        attended = tf.transpose(attended, [0, 2, 1, 3])
        attended = tf.reshape(attended, [-1, self.heads * self.head_size])
        residual = inputs + self.attention_out(attended)

        hidden = self.hidden_in(self.hidden_norm(residual))
        if self.llama:
            gate, hidden = tf.split(hidden, 2, 1)
            hidden *= gate * tf.sigmoid(gate)
        else:
            hidden = tf.nn.gelu(hidden, approximate=True)
        return residual + self.hidden_out(hidden), [keys, values]
