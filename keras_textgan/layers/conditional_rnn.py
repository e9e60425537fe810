"""Recurrent layers that concatenate a context vector to the input at every timestep."""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf
from keras import ops

from keras_textgan.layers.building import Shape
from keras_textgan.serialization import serializable


class ConditionalRNN(keras.layers.Layer):
    """Base class of the conditional recurrent layers.

    A subclass assigns a Keras recurrent layer to `self.rnn`. Wrapping a built-in layer, instead of
    defining a conditional cell, keeps the cuDNN kernels available.
    """

    rnn: keras.layers.RNN
    # Read by `keras.layers.Bidirectional`.
    stateful = False
    states = None

    def __init__(
        self,
        units: int,
        return_sequences: bool = True,
        return_state: bool = False,
        go_backwards: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.units = units
        self.return_sequences = return_sequences
        self.return_state = return_state
        self.go_backwards = go_backwards
        self.supports_masking = True

    @property
    def zero_output_for_mask(self) -> bool:
        """Whether masked timesteps output zeros. Set by `keras.layers.Bidirectional`."""
        return self.rnn.zero_output_for_mask

    @zero_output_for_mask.setter
    def zero_output_for_mask(self, value: bool) -> None:
        self.rnn.zero_output_for_mask = value

    def _get_rnn_arguments(self) -> dict[str, Any]:
        return {
            "return_sequences": self.return_sequences,
            "return_state": self.return_state,
            "go_backwards": self.go_backwards,
            "dtype": self.dtype_policy,
            "name": "rnn",
        }

    def build(self, inputs_shape: Any, context_shape: Shape | None = None) -> None:
        self.rnn.build((None, None, _get_concatenated_shape(inputs_shape, context_shape)[-1]))

    def call(
        self,
        inputs: tf.Tensor | Sequence[tf.Tensor],
        context: tf.Tensor | None = None,
        initial_state: list[tf.Tensor] | None = None,
        mask: tf.Tensor | None = None,
        training: bool | None = None,
        inputs_mask: tf.Tensor | None = None,
    ) -> tf.Tensor:
        """Runs the layer over a batch of sequences.

        Args:
            inputs: float tensor of shape `(batch_size, timesteps, features)`, or a list
                `[inputs, context]`. Use the list form with `keras.layers.Bidirectional`.
            context: optional float tensor of shape `(batch_size, context_size)` or
                `(batch_size, timesteps, context_size)`.
            initial_state: optional list of state tensors. Defaults to zeros.
            mask: optional bool tensor of shape `(batch_size, timesteps)`. Masked timesteps do not
                change the state.
            training: bool. Passed to the wrapped layer.
            inputs_mask: Set by Keras instead of `mask` if there are several tensor arguments.

        Returns:
            A tensor of shape `(batch_size, timesteps, units)`, or `(batch_size, units)` if
            `return_sequences=False`. With `return_state=True`, a tuple of that tensor and the
            final state tensors.
        """
        sequences, context = inputs if isinstance(inputs, Sequence) else (inputs, context)
        if context is not None:
            if ops.ndim(context) == 2:
                context = ops.tile(context[:, None], [1, ops.shape(sequences)[1], 1])
            sequences = ops.concatenate([sequences, context], -1)
        mask = keras.tree.flatten(inputs_mask if mask is None else mask)[0]
        return self.rnn(sequences, initial_state=initial_state, mask=mask, training=training)

    def initial_state(self, batch_size: tf.Tensor) -> list[tf.Tensor]:
        """Returns the all-zero state for the first call to `step`."""
        return [ops.zeros((batch_size, size), self.compute_dtype) for size in self.rnn.state_size]

    def step(
        self, inputs: tf.Tensor, state: list[tf.Tensor], context: tf.Tensor | None = None
    ) -> tuple[tf.Tensor, list[tf.Tensor]]:
        """Runs one timestep.

        Args:
            inputs: float tensor of shape `(batch_size, features)`.
            state: list of tensors, from `initial_state` or the previous step.
            context: optional float tensor of shape `(batch_size, context_size)`.

        Returns:
            A tuple `(outputs, next_state)`, where `outputs` has shape `(batch_size, units)`.
        """
        if context is not None:
            inputs = ops.concatenate([inputs, context], -1)
        outputs, state = self.rnn.cell(inputs, state)
        return outputs, list(state)

    def compute_mask(self, inputs: tf.Tensor, previous_mask: tf.Tensor | None) -> Any:
        return self.rnn.compute_mask(inputs, previous_mask)

    def compute_output_shape(self, inputs_shape: Any, context_shape: Shape | None = None) -> Any:
        return self.rnn.compute_output_shape(_get_concatenated_shape(inputs_shape, context_shape))


def _get_concatenated_shape(inputs_shape: Any, context_shape: Shape | None) -> tuple:
    if isinstance(inputs_shape[0], Sequence):
        inputs_shape, context_shape = inputs_shape
    return (*inputs_shape[:-1], inputs_shape[-1] + (context_shape[-1] if context_shape else 0))


class _SigmoidReLULSTMCell(keras.layers.LSTMCell):
    """LSTM cell with a sigmoid candidate and a ReLU output (CS-GAN, equations 4 and 5)."""

    def call(
        self, inputs: tf.Tensor, states: list[tf.Tensor], training: bool = False
    ) -> tuple[tf.Tensor, list[tf.Tensor]]:
        hidden_state, cell_state = states
        logits = ops.matmul(inputs, self.kernel) + ops.matmul(hidden_state, self.recurrent_kernel)
        gates = ops.sigmoid(logits + self.bias)
        input_gate, forget_gate, candidate, output_gate = ops.split(gates, 4, axis=-1)
        cell_state = forget_gate * cell_state + input_gate * candidate
        hidden_state = output_gate * ops.relu(cell_state)
        return hidden_state, [hidden_state, cell_state]


@serializable
class ConditionalLSTM(ConditionalRNN):
    """LSTM whose input at every timestep is `concatenate([inputs, context])`.

    Implements equations 1 to 5 of CS-GAN
    ([Li et al., 2018](https://doi.org/10.1016/j.ins.2018.03.050)).

    Args:
        units: int. Size of the output and of each state tensor.
        as_printed: bool. If `True`, use the equations as published, with a sigmoid candidate and
            a ReLU output activation. If `False`, use `tanh` for both, as in a standard LSTM.
        return_sequences: bool. Whether to return the output of every timestep or only the last.
        return_state: bool. Whether to also return the final hidden state and cell state.
        go_backwards: bool. Whether to process, and return, the sequence in reverse order.
        **kwargs: Base layer keyword arguments, such as `name` and `dtype`.

    Call arguments:
        inputs: float tensor of shape `(batch_size, timesteps, features)`.
        context: optional float tensor of shape `(batch_size, context_size)`. See
            `ConditionalRNN.call` for the other arguments.

    Output shape:
        `(batch_size, timesteps, units)`, or `(batch_size, units)` if `return_sequences=False`.

    Example:

    >>> embeddings, context = keras.ops.ones((2, 5, 8)), keras.ops.ones((2, 3))
    >>> ConditionalLSTM(16)(embeddings, context).shape
    TensorShape([2, 5, 16])
    """

    def __init__(
        self,
        units: int,
        as_printed: bool = False,
        return_sequences: bool = True,
        return_state: bool = False,
        go_backwards: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(units, return_sequences, return_state, go_backwards, **kwargs)
        if as_printed:
            cell = _SigmoidReLULSTMCell(units, dtype=self.dtype_policy, name="lstm_cell")
            self.rnn = keras.layers.RNN(cell, **self._get_rnn_arguments())
        else:
            self.rnn = keras.layers.LSTM(units, **self._get_rnn_arguments())


@serializable
class ConditionalGRU(ConditionalRNN):
    """GRU whose input at every timestep is `concatenate([inputs, context])`.

    Args:
        units: int. Size of the output and of the state.
        return_sequences: bool. Whether to return the output of every timestep or only the last.
        return_state: bool. Whether to also return the final state.
        go_backwards: bool. Whether to process, and return, the sequence in reverse order.
        **kwargs: Base layer keyword arguments, such as `name` and `dtype`.

    Call arguments:
        inputs: float tensor of shape `(batch_size, timesteps, features)`.
        context: optional float tensor of shape `(batch_size, context_size)`. See
            `ConditionalRNN.call` for the other arguments.

    Output shape:
        `(batch_size, timesteps, units)`, or `(batch_size, units)` if `return_sequences=False`.

    Example:

    >>> embeddings, context = keras.ops.ones((2, 5, 8)), keras.ops.ones((2, 3))
    >>> ConditionalGRU(16)(embeddings, context).shape
    TensorShape([2, 5, 16])
    >>> encoder = keras.layers.Bidirectional(ConditionalGRU(16, return_sequences=False))
    >>> encoder([embeddings, context]).shape
    TensorShape([2, 32])
    """

    def __init__(
        self,
        units: int,
        return_sequences: bool = True,
        return_state: bool = False,
        go_backwards: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(units, return_sequences, return_state, go_backwards, **kwargs)
        self.rnn = keras.layers.GRU(units, **self._get_rnn_arguments())
