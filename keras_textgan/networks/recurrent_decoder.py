from typing import Any

import keras
import tensorflow as tf

from keras_textgan import randomness
from keras_textgan.decoding.decoder import Decoder, State
from keras_textgan.errors import InputError
from keras_textgan.layers import AttentionPooling, ConditionalGRU, ConditionalLSTM, RelationalMemory
from keras_textgan.layers.building import Shape, build_at_init, build_dense, build_once
from keras_textgan.networks.rotary import rotate_by_position
from keras_textgan.serialization import serializable

_CELL_TYPES = {
    "gru": (ConditionalGRU, {}),
    "lstm": (ConditionalLSTM, {}),
    "printed_lstm": (ConditionalLSTM, {"as_printed": True}),
    "memory": (RelationalMemory, {}),
}

# Random stream keys. Seeded results depend on their values.
_EMBEDDING_DROPOUT_KEY = "embeddings"
_LAYER_DROPOUT_KEY = "layer {index}"


@serializable
class RecurrentDecoder(Decoder):
    """Recurrent decoder, optionally conditioned on a context vector.

    Args:
        vocabulary_size: int. Number of token ids.
        embedding_size: int. Size of the token embeddings.
        units: int. Output size of each recurrent layer.
        cell: string. One of `"gru"`, `"lstm"`, `"printed_lstm"` (the CS-GAN equations as
            published) or `"memory"` (`RelationalMemory`).
        depth: int. Number of recurrent layers.
        context_size: int. Size of the context vector, or 0 for an unconditional decoder.
        context_as_state: bool. If `True`, the context is the initial state, as in LaTextGAN, and
            `context_size` must equal `units`. If `False`, it is an input at every timestep.
        turns_context: bool. Whether to rotate the context by `-t` at timestep `t`, which inverts
            the rotary embedding of a `BagEncoder` with `ordered=True`.
        attention: bool. Whether to add causal `AttentionPooling` over the embeddings and the
            outputs of all layers to the output features.
        tied: bool. Whether to use the embeddings as the output kernel. If `True`, a dense layer
            projects the features and the context to `embedding_size`.
        dropout: float in `[0, 1)`. Dropout rate of the embeddings and of each layer output.
        **kwargs: Base layer keyword arguments, such as `name` and `dtype`.

    Call arguments:
        See `Decoder.call`.

    Output shape:
        `(batch_size, sequence_length, feature_size)`, in float32. With `tied=True`, `feature_size`
        is `embedding_size`.

    Example:

    >>> decoder = RecurrentDecoder(vocabulary_size=20, embedding_size=4, units=8)
    >>> decoder.logits(decoder(tf.constant([[1, 7, 8]]))).shape
    TensorShape([1, 3, 20])
    """

    def __init__(
        self,
        vocabulary_size: int,
        embedding_size: int,
        units: int,
        cell: str = "gru",
        depth: int = 1,
        context_size: int = 0,
        context_as_state: bool = False,
        turns_context: bool = False,
        attention: bool = False,
        tied: bool = True,
        dropout: float = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(autocast=False, **kwargs)
        if cell not in _CELL_TYPES:
            raise InputError(
                f"`cell` must be one of {', '.join(_CELL_TYPES)}. Received: cell={cell!r}"
            )
        if context_as_state and context_size != units:
            raise InputError(
                "With `context_as_state=True`, `context_size` must equal `units`. "
                f"Received: context_size={context_size}, units={units}"
            )
        self.vocabulary_size = vocabulary_size
        self.embedding_size = embedding_size
        self.units = units
        self.cell = cell
        self.depth = depth
        self.context_as_state = context_as_state
        self.turns_context = turns_context
        self.attention = attention
        self.tied = tied
        self.dropout = dropout
        self.input_context_size = 0 if context_as_state else context_size
        build_at_init(self, (None, None))

    @build_once
    def build(self, input_shape: Shape) -> None:
        dtype = self.dtype_policy
        self.embeddings = self.add_weight(
            (self.vocabulary_size, self.embedding_size),
            keras.initializers.RandomNormal(stddev=self.embedding_size**-0.5),
            name="embeddings",
        )
        layer_class, options = _CELL_TYPES[self.cell]
        self.stack = [
            layer_class(self.units, **options, dtype=dtype, name=f"{self.cell}_{index}")
            for index in range(self.depth)
        ]
        for index, layer in enumerate(self.stack):
            input_size = self.units if index else self.embedding_size
            layer.build((None, None, input_size), (None, self.input_context_size))

        feature_size = self.units
        self.pooling = None
        if self.attention:
            pooled_size = self.embedding_size + self.depth * self.units
            self.pooling = AttentionPooling(causal=True, dtype=dtype, name="attention_pooling")
            self.pooling.build((None, None, pooled_size))
            feature_size += pooled_size
        if self.tied:
            input_size = feature_size + self.input_context_size
            self.projection = build_dense(
                input_size, self.embedding_size, dtype=dtype, name="projection"
            )
        else:
            self.kernel = self.add_weight(
                (self.vocabulary_size, feature_size), "glorot_uniform", name="output_kernel"
            )
        self.bias = self.add_weight((self.vocabulary_size,), "zeros", name="output_bias")

    def initial_state(self, batch_size: tf.Tensor, context: tf.Tensor | None = None) -> State:
        layers = [*self.stack] if self.pooling is None else [*self.stack, self.pooling]
        state = [tensor for layer in layers for tensor in layer.initial_state(batch_size)]
        if context is None:
            return state
        context = tf.cast(context, self.compute_dtype)
        return [context, *state[1:]] if self.context_as_state else [*state, context]

    def step(self, tokens: tf.Tensor, state: State) -> tuple[tf.Tensor, State]:
        context = state[-1] if self.input_context_size else None
        activations = [self._embed_tokens(tokens)]
        next_state: State = []
        for layer in self.stack:
            layer_state = state[len(next_state) :][: len(layer.rnn.state_size)]
            outputs, layer_state = layer.step(activations[-1], layer_state, context)
            activations.append(outputs)
            next_state += layer_state
        features = [activations[-1]]
        if self.pooling is not None:
            pooling_state = state[len(next_state) :]
            pooled, pooling_state = self.pooling.step(tf.concat(activations, -1), pooling_state)
            features.append(pooled)
            next_state += pooling_state
        if context is not None:
            next_state.append(rotate_by_position(context, -1) if self.turns_context else context)
        return self._project_features(features, context), next_state

    def call(
        self,
        tokens: tf.Tensor,
        context: tf.Tensor | None = None,
        seeds: tf.Tensor | None = None,
        training: bool | None = None,
    ) -> tf.Tensor:
        seeds = randomness.resolve_dropout_seeds(seeds, training, tokens)
        state = self.initial_state(tf.shape(tokens)[0], context)
        context = None
        if self.input_context_size:
            context = tf.tile(state[-1][:, None], [1, tf.shape(tokens)[1], 1])
            if self.turns_context:
                context = rotate_by_position(context, -tf.range(tf.shape(tokens)[1]))
        vectors = self._embed_tokens(tokens)
        activations = [randomness.dropout(vectors, self.dropout, seeds, _EMBEDDING_DROPOUT_KEY)]
        for index, layer in enumerate(self.stack):
            state_length = len(layer.rnn.state_size)
            outputs = layer(activations[-1], context, state[index * state_length :][:state_length])
            key = _LAYER_DROPOUT_KEY.format(index=index)
            activations.append(randomness.dropout(outputs, self.dropout, seeds, key))
        features = [activations[-1]]
        if self.pooling is not None:
            features.append(self.pooling(tf.concat(activations, -1)))
        return self._project_features(features, context)

    def output_weights(self) -> tuple[tf.Tensor, tf.Tensor]:
        kernel = self.embeddings if self.tied else self.kernel
        return tf.cast(kernel, tf.float32), tf.cast(self.bias, tf.float32)

    def _embed_tokens(self, token_ids: tf.Tensor) -> tf.Tensor:
        # The embeddings are initialized at the scale of an output kernel, too small for inputs.
        vectors = tf.gather(self.embeddings, token_ids) * self.embedding_size**0.25
        return tf.cast(vectors, self.compute_dtype)

    def _project_features(self, features: list[tf.Tensor], context: tf.Tensor | None) -> tf.Tensor:
        if not self.tied:
            return tf.cast(tf.concat(features, -1), tf.float32)
        inputs = tf.concat(features if context is None else [*features, context], -1)
        return tf.cast(self.projection(inputs), tf.float32)
