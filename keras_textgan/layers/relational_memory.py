from typing import Any

import keras
import tensorflow as tf
from keras import ops

from keras_textgan.errors import InputError
from keras_textgan.layers.conditional_rnn import ConditionalRNN
from keras_textgan.serialization import serializable

_NORMALIZATION_EPSILON = 1e-4
_FORGET_BIAS = 1


def _apply_layer_normalization(values: tf.Tensor) -> tf.Tensor:
    # In half precision, `ops.mean` compiles an XLA function, which TF Serving cannot run.
    centered = ops.cast(values, keras.backend.result_type(values.dtype, "float32"))
    centered -= ops.mean(centered, -1, keepdims=True)
    return ops.cast(ops.rms_normalization(centered, epsilon=_NORMALIZATION_EPSILON), values.dtype)


class _RelationalMemoryCell(keras.layers.Layer):
    """One timestep of `RelationalMemory`. The state is the concatenation of the slots."""

    def __init__(self, units: int, slot_count: int, head_count: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.state_size = self.output_size = units
        self.slot_count = slot_count
        self.head_count = head_count
        self.slot_size = units // slot_count

    def build(self, input_shape: tuple) -> None:
        size = self.slot_size

        def add_kernel(name: str, input_size: int, projection_count: int) -> keras.Variable:
            shape = (input_size, projection_count * size)
            return self.add_weight(shape, "glorot_uniform", name=name)

        # Projects the input to a key, a value, an input gate and a forget gate.
        self.from_input = add_kernel("input_kernel", input_shape[-1], 4)
        # Projects a slot to a query, a key and a value.
        self.from_slot = add_kernel("attention_kernel", size, 3)
        self.to_gates = add_kernel("gate_kernel", size, 2)
        self.inner = add_kernel("feedforward_inner_kernel", size, 1)
        self.outer = add_kernel("feedforward_outer_kernel", size, 1)
        self.biases = self.add_weight((4, size), "zeros", name="biases")
        # Breaks the symmetry between the slots, which all start at zero.
        self.marks = self.add_weight((self.slot_count, size), "orthogonal", name="slot_embeddings")

    def call(self, inputs: tf.Tensor, states: list[tf.Tensor]) -> tuple[tf.Tensor, list[tf.Tensor]]:
        memory = ops.reshape(states[0], [-1, self.slot_size])
        inner_bias, outer_bias, *gate_biases = ops.unstack(self.biases)
        slots = ops.reshape(states[0] + ops.reshape(self.marks, [-1]), [-1, self.slot_size])
        key, value, *input_logits = ops.split(ops.matmul(inputs, self.from_input), 4, 1)

        candidate = _apply_layer_normalization(slots + self._compute_attention(slots, key, value))
        hidden = ops.relu(ops.matmul(candidate, self.inner) + inner_bias)
        candidate = candidate + ops.matmul(hidden, self.outer) + outer_bias
        candidate = _apply_layer_normalization(candidate)

        memory_logits = ops.split(ops.matmul(ops.tanh(memory), self.to_gates), 2, 1)
        # `ops.take` would add a pass over the indices to support negative values.
        batch_indices = tf.range(tf.shape(memory)[0]) // self.slot_count
        input_gate, forget_gate = (
            per_slot + tf.gather(per_example, batch_indices) + bias
            for per_slot, per_example, bias in zip(
                memory_logits, input_logits, gate_biases, strict=True
            )
        )
        retained = ops.sigmoid(forget_gate + _FORGET_BIAS) * memory
        memory = retained + ops.sigmoid(input_gate) * ops.tanh(candidate)
        outputs = ops.reshape(memory, [-1, self.state_size])
        return outputs, [outputs]

    def _compute_attention(
        self, slots: tf.Tensor, input_key: tf.Tensor, input_value: tf.Tensor
    ) -> tf.Tensor:
        """Attends from each slot to all slots and to the input."""
        head_size = self.slot_size // self.head_count
        queries, keys, values = (
            ops.reshape(projection, [-1, self.slot_count, self.head_count, head_size])
            for projection in ops.split(ops.matmul(slots, self.from_slot), 3, 1)
        )
        input_shape = [-1, 1, self.head_count, head_size]
        keys = ops.concatenate([keys, ops.reshape(input_key, input_shape)], 1)[:, None]
        values = ops.concatenate([values, ops.reshape(input_value, input_shape)], 1)[:, None]
        # With few slots, broadcasting is faster than a batch of small matrix products.
        scores = ops.sum(queries[:, :, None] * keys, -1, keepdims=True) * head_size**-0.5
        # XLA cannot differentiate `softmax` over an inner axis inside a loop.
        weights = ops.exp(scores - ops.stop_gradient(ops.max(scores, 2, keepdims=True)))
        outputs = ops.sum(weights * values, 2) / ops.sum(weights, 2)
        return ops.reshape(outputs, [-1, self.slot_size])


@serializable
class RelationalMemory(ConditionalRNN):
    """Relational memory core ([Santoro et al., 2018](https://arxiv.org/abs/1806.01822)).

    At each timestep, the memory slots attend to each other and to
    `concatenate([inputs, context])`. A two-layer feedforward network computes a candidate, and
    the update is `memory = forget_gate * memory + input_gate * tanh(candidate)`.

    Args:
        units: int. Size of the output, which is the concatenation of all slots. Must be a multiple
            of `slots * heads`.
        slots: int. Number of memory slots.
        heads: int. Number of attention heads.
        return_sequences: bool. Whether to return the output of every timestep or only the last.
        return_state: bool. Whether to also return the final memory.
        go_backwards: bool. Whether to process, and return, the sequence in reverse order.
        **kwargs: Base layer keyword arguments, such as `name` and `dtype`.

    Call arguments:
        inputs: float tensor of shape `(batch_size, timesteps, features)`.
        context: optional float tensor of shape `(batch_size, context_size)`. See
            `ConditionalRNN.call` for the other arguments.

    Output shape:
        `(batch_size, timesteps, units)`, or `(batch_size, units)` if `return_sequences=False`.

    Example:

    >>> RelationalMemory(16, slots=2)(keras.ops.ones((2, 5, 8))).shape
    TensorShape([2, 5, 16])
    """

    def __init__(
        self,
        units: int,
        slots: int = 1,
        heads: int = 2,
        return_sequences: bool = True,
        return_state: bool = False,
        go_backwards: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(units, return_sequences, return_state, go_backwards, **kwargs)
        if min(slots, heads) < 1 or units % (slots * heads):
            raise InputError(
                "`slots` and `heads` must be positive, and `units` must be a multiple of their "
                f"product. Received: units={units}, slots={slots}, heads={heads}"
            )
        cell = _RelationalMemoryCell(units, slots, heads, dtype=self.dtype_policy, name="cell")
        self.rnn = keras.layers.RNN(cell, **self._get_rnn_arguments())
