"""The interface between autoregressive networks and the code that trains and samples them."""

from collections.abc import Callable

import keras
import tensorflow as tf

from keras_textgan.layers import call_network
from keras_textgan.layers.building import Shape
from keras_textgan.text.tokens import PAD

State = list[tf.Tensor]

_DEFAULT_MAX_BATCH_SIZE = 512


class Decoder(keras.layers.Layer):
    """Base class of autoregressive decoders.

    A subclass creates its weights in the constructor, and implements `initial_state`, `step`,
    `call` and `output_weights`. In inference mode, `call` must equal repeated calls to `step`. Both
    return float32 features instead of logits, so that callers can skip the output projection for
    padding.

    The state is a list of tensors. The first axis of each is the batch axis, along which the
    decoding loop gathers examples, and the last axis has a static size.

    Example:

    >>> class BigramDecoder(Decoder):
    ...     def __init__(self, vocabulary_size):
    ...         super().__init__()
    ...         self.table = self.add_weight((vocabulary_size, vocabulary_size), name="table")
    ...
    ...     def initial_state(self, batch_size, context=None):
    ...         return [tf.zeros((batch_size, 1))]
    ...
    ...     def step(self, tokens, state):
    ...         return tf.gather(self.table, tokens), state
    ...
    ...     def call(self, tokens, context=None):
    ...         return tf.gather(self.table, tokens)
    ...
    ...     def output_weights(self):
    ...         return tf.eye(self.table.shape[0]), tf.zeros(self.table.shape[0])
    >>> BigramDecoder(10).compute_features(tf.constant([[1, 7]]), None, training=False).shape
    TensorShape([1, 2, 10])
    """

    def initial_state(self, batch_size: tf.Tensor, context: tf.Tensor | None = None) -> State:
        """Returns the state before the first token.

        Args:
            batch_size: int scalar.
            context: optional float tensor of shape `(batch_size, context_size)`, such as a label
                embedding, noise or a latent vector.
        """
        raise NotImplementedError

    def step(self, tokens: tf.Tensor, state: State) -> tuple[tf.Tensor, State]:
        """Runs one timestep in inference mode.

        Args:
            tokens: int tensor of shape `(batch_size,)`. Input token ids.
            state: list of tensors, from `initial_state` or the previous step.

        Returns:
            A tuple `(features, next_state)`. `features` has shape `(batch_size, feature_size)` and
            predicts the next token.
        """
        raise NotImplementedError

    def call(
        self,
        tokens: tf.Tensor,
        context: tf.Tensor | None = None,
        seeds: tf.Tensor | None = None,
        training: bool | None = None,
    ) -> tf.Tensor:
        """Runs all timesteps with teacher forcing. A subclass may omit `seeds` and `training`.

        Args:
            tokens: int tensor of shape `(batch_size, sequence_length)`. Input token ids.
            context: optional float tensor of shape `(batch_size, context_size)`.
            seeds: optional int64 tensor of shape `(batch_size,)`. If set, dropout is applied with
                these seeds, regardless of `training`.
            training: bool. Whether to run in training mode.

        Returns:
            A float32 tensor of shape `(batch_size, sequence_length, feature_size)`.
        """
        raise NotImplementedError

    def output_weights(self) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the float32 weights of the output projection.

        Returns:
            A tuple `(kernel, bias)` with shapes `(vocabulary_size, feature_size)` and
            `(vocabulary_size,)`.
        """
        raise NotImplementedError

    def compute_features(
        self,
        input_ids: tf.Tensor,
        context: tf.Tensor | None,
        training: bool | None,
        seeds: tf.Tensor | None = None,
    ) -> tf.Tensor:
        """Runs `call` through `layers.call_network`, which adapts to the subclass's signature."""
        return call_network(self, input_ids, training, seeds, extra_inputs=[context])

    def logits(self, features: tf.Tensor) -> tf.Tensor:
        """Projects `(..., feature_size)` features to `(..., vocabulary_size)` logits."""
        kernel, bias = self.output_weights()
        return tf.matmul(features, kernel, transpose_b=True) + bias

    def states(
        self, tokens: tf.Tensor, context: tf.Tensor | None
    ) -> Callable[[tf.Tensor, tf.Tensor], State]:
        """Computes the state after every input token, from which rollouts continue.

        Args:
            tokens: int tensor of shape `(batch_size, sequence_length)`. Input token ids.
            context: optional float tensor of shape `(batch_size, context_size)`.

        Returns:
            A function that maps two int tensors of shape `(count,)`, `timesteps` and
            `batch_indices`, to a state with batch size `count`.
        """
        states = tf.scan(
            lambda state, input_ids: self.step(input_ids, state)[1],
            tf.transpose(tokens),
            self.initial_state(tf.shape(tokens)[0], context),
        )

        def gather_state(timesteps: tf.Tensor, batch_indices: tf.Tensor) -> State:
            indices = tf.stack([timesteps, batch_indices], 1)
            return [tf.gather_nd(tensor, indices) for tensor in states]

        return gather_state

    def get_max_batch_size(self, max_length: int) -> int:
        """Returns the maximum batch size for decoding sequences of `max_length` tokens."""
        return _DEFAULT_MAX_BATCH_SIZE

    def limit_train_batch_size(self, batch_size: int, max_length: int) -> int:
        """Returns `batch_size`, reduced to bound the memory of training at `max_length`."""
        return batch_size

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (*input_shape, self.output_weights()[0].shape[1])


def map_unpadded_tokens(
    function: Callable[[tf.Tensor, tf.Tensor], tf.Tensor], features: tf.Tensor, tokens: tf.Tensor
) -> tf.Tensor:
    """Applies `function(features, tokens)` to the flattened non-padding positions.

    Returns:
        A tensor of shape `(batch_size, sequence_length)`, with 0 for padding.
    """
    indices = tf.cast(tf.where(tokens != PAD), tf.int32)
    values = function(tf.gather_nd(features, indices), tf.gather_nd(tokens, indices))
    return tf.scatter_nd(indices, values, tf.shape(tokens))
