"""Networks that map token ids to one latent vector per sentence."""

from typing import Any

import keras
import tensorflow as tf

from keras_textgan.layers import FixedLength
from keras_textgan.layers.building import Shape, build_at_init, build_dense, build_once
from keras_textgan.networks.rotary import rotate_by_position
from keras_textgan.serialization import serializable
from keras_textgan.text.tokens import PAD, count_tokens

# The sequence length at which the length feature of `BagEncoder` is zero.
_REFERENCE_LENGTH = 20.0


@serializable
class SentenceEncoder(keras.layers.Layer):
    """Bidirectional GRU sentence encoder.

    This is the encoder of LaTextGAN in Freeman, Shors and Sapalidis, 2021. Padding does not affect
    the output.

    Args:
        vocabulary_size: int. Number of token ids.
        embedding_size: int. Size of the token embeddings.
        units: int. State size of each direction.
        code_size: optional int. Size of the latent vector. If set, the final states of both
            directions are projected to this size and normalized by `FixedLength`. If `None`, the
            latent vector is their concatenation, as in the paper.
        **kwargs: Base layer keyword arguments, such as `name` and `dtype`.

    Call arguments:
        tokens: int tensor of shape `(batch_size, sequence_length)`, right-padded with 0.
        training: bool. Passed to the sublayers.

    Output shape:
        `(batch_size, code_size or 2 * units)`, in float32.

    Example:

    >>> encoder = SentenceEncoder(vocabulary_size=20, embedding_size=4, units=8)
    >>> encoder(tf.constant([[7, 8, 2, 0]])).shape
    TensorShape([1, 16])
    """

    def __init__(
        self,
        vocabulary_size: int,
        embedding_size: int,
        units: int,
        code_size: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.vocabulary_size = vocabulary_size
        self.embedding_size = embedding_size
        self.units = units
        self.fixed_length = code_size is not None
        self.code_size = code_size or 2 * units
        build_at_init(self, (None, None))

    @build_once
    def build(self, input_shape: Shape) -> None:
        self.embeddings = self.add_weight(
            (self.vocabulary_size, self.embedding_size),
            keras.initializers.RandomNormal(stddev=0.2),
            name="embeddings",
        )
        self.directions = [
            keras.layers.GRU(self.units, return_sequences=True, dtype=self.dtype_policy, name=name)
            for name in ("forward_gru", "backward_gru")
        ]
        for gru in self.directions:
            gru.build((None, None, self.embedding_size))
        if self.fixed_length:
            self.projection = build_dense(
                2 * self.units, self.code_size, dtype=self.dtype_policy, name="projection"
            )
            self.normalize = FixedLength(dtype="float32", name="normalization")
            self.normalize.build((None, self.code_size))

    def call(self, tokens: tf.Tensor, training: bool | None = None) -> tf.Tensor:
        lengths = count_tokens(tokens)
        # Gathering the state at the last token is faster than masking every timestep.
        last_indices = tf.stack([tf.range(tf.shape(tokens)[0]), tf.maximum(lengths - 1, 0)], axis=1)
        reversed_tokens = tf.reverse_sequence(tokens, lengths, seq_axis=1)
        final_states = [
            tf.gather_nd(gru(tf.gather(self.embeddings, ids), training=training), last_indices)
            for gru, ids in zip(self.directions, (tokens, reversed_tokens), strict=True)
        ]
        latents = tf.concat(final_states, -1)
        if self.fixed_length:
            latents = self.normalize(self.projection(latents))
        return tf.cast(latents, tf.float32)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (input_shape[0], self.code_size)


@serializable
class BagEncoder(keras.layers.Layer):
    """Bag-of-words sentence encoder.

    Computes `FixedLength(sum(embeddings) / sqrt(n) + log(n / 20) * length_vector)` for a sentence
    of `n` tokens. The latent vector encodes the tokens and the length but not the order. The
    decoder must therefore model the syntax, and a perturbed latent vector still decodes to a
    well-formed sentence.

    Args:
        vocabulary_size: int. Number of token ids.
        code_size: int. Size of the latent vector and of the token embeddings.
        ordered: bool. Whether to also encode the order, with rotary position embeddings. A
            `RecurrentDecoder` with `turns_context=True` can then reconstruct the exact sentence.
        **kwargs: Base layer keyword arguments, such as `name`. The dtype is always float32.

    Call arguments:
        tokens: int tensor of shape `(batch_size, sequence_length)`, right-padded with 0.
        training: bool. Has no effect.

    Output shape:
        `(batch_size, code_size)`.

    Example:

    >>> BagEncoder(vocabulary_size=20, code_size=8)(tf.constant([[7, 8, 2, 0]])).shape
    TensorShape([1, 8])
    """

    fixed_length = True

    def __init__(
        self, vocabulary_size: int, code_size: int, ordered: bool = False, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs | {"dtype": "float32"})
        self.vocabulary_size = vocabulary_size
        self.code_size = code_size
        self.ordered = ordered
        build_at_init(self, (None, None))

    @build_once
    def build(self, input_shape: Shape) -> None:
        self.embeddings = self.add_weight(
            (self.vocabulary_size, self.code_size),
            keras.initializers.RandomNormal(stddev=0.1),
            name="embeddings",
        )
        self.length_vector = self.add_weight(
            (self.code_size,), keras.initializers.RandomNormal(stddev=0.1), name="length_vector"
        )
        self.normalize = FixedLength(dtype="float32", name="normalization")
        self.normalize.build((None, self.code_size))

    def call(self, tokens: tf.Tensor, training: bool | None = None) -> tf.Tensor:
        mask = tf.cast(tokens != PAD, tf.float32)[..., None]
        lengths = tf.maximum(tf.reduce_sum(mask, 1), 1)
        vectors = tf.gather(self.embeddings, tokens) * mask
        if self.ordered:
            vectors = rotate_by_position(vectors, tf.range(tf.shape(tokens)[1]))
        pooled = tf.reduce_sum(vectors, 1) * tf.math.rsqrt(lengths)
        log_lengths = tf.math.log(lengths / _REFERENCE_LENGTH)
        return self.normalize(pooled + log_lengths * self.length_vector)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (input_shape[0], self.code_size)
