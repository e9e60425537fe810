"""Networks that score token sequences."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_textgan import randomness
from keras_textgan.layers import ConditionalLSTM, KimCNN
from keras_textgan.layers.building import Shape, build_at_init, build_dense, build_once
from keras_textgan.serialization import serializable
from keras_textgan.text.tokens import PAD, START

# Random stream keys. Seeded results depend on their values.
_FEATURE_DROPOUT_KEY = "features"
_EMBEDDING_DROPOUT_KEY = "in"

# The n-gram hash, with one multiplier per token. Saved weights depend on these values.
_HASH_MULTIPLIERS = np.array([1_103_515_245, 1_664_525_077, 2_038_074_743, 1_299_709_369], np.int64)
_HASH_MODULUS = 2**31 - 1
_HISTORY_LENGTH = len(_HASH_MULTIPLIERS) - 1


@serializable
class Descriptor(keras.layers.Layer):
    """Text classifier: a `KimCNN`, an optional highway layer, dropout and a dense layer.

    This is the discriminator and the classifier of CS-GAN
    ([Li et al., 2018](https://doi.org/10.1016/j.ins.2018.03.050)).

    Args:
        vocabulary_size: int. Number of token ids.
        outputs: int. Number of logits per view.
        embedding_size: int. Size of the token embeddings.
        widths: sequence of ints. Convolution window sizes.
        filters: int, or sequence of ints with one entry per width. Number of filters per width.
        long_texts: bool. Whether to use the sparse gradient of `KimCNN`.
        views: int. Number of independent embeddings per token. Each view has its own logits.
        spread: float. The embeddings are initialized uniformly in `[-spread, spread]`.
        highway: bool. Whether to apply a highway layer to the pooled features, as in SeqGAN.
        dropout: float in `[0, 1)`. Dropout rate of the pooled features.
        **kwargs: Base layer keyword arguments, such as `name` and `dtype`.

    Call arguments:
        tokens: token ids of shape `(batch_size, sequence_length)`, or soft tokens of shape
            `(batch_size, sequence_length, vocabulary_size)`.
        seeds: optional int64 tensor of shape `(batch_size,)`. If set, dropout is applied with
            these seeds, regardless of `training`.
        training: bool. Whether to apply dropout when `seeds` is `None`.

    Output shape:
        `(batch_size, views * outputs)`, in float32. The logits of a view are consecutive.

    Example:

    >>> classifier = Descriptor(vocabulary_size=20, outputs=3, filters=8)
    >>> classifier(tf.constant([[7, 8, 2, 0]]), training=True).shape
    TensorShape([1, 3])
    """

    def __init__(
        self,
        vocabulary_size: int,
        outputs: int,
        embedding_size: int = 64,
        widths: Sequence[int] = (2, 3, 4, 5),
        filters: int | Sequence[int] = 256,
        long_texts: bool = False,
        views: int = 1,
        spread: float = 0.05,
        highway: bool = False,
        dropout: float = 0.5,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.outputs = outputs
        self.dropout = dropout
        self.use_highway = highway
        self._cnn_arguments = (
            vocabulary_size,
            embedding_size,
            widths,
            filters,
            long_texts,
            views,
            spread,
        )
        build_at_init(self, (None, None))

    @build_once
    def build(self, input_shape: Shape) -> None:
        dtype = self.dtype_policy
        self.cnn = KimCNN(*self._cnn_arguments, dtype=dtype, name="cnn")
        size = self.cnn.feature_size
        self.highway = (
            build_dense(size, size, dtype=dtype, name="highway") if self.use_highway else None
        )
        self.head = build_dense(size, self.outputs, dtype=dtype, name="head")

    def call(
        self, tokens: tf.Tensor, seeds: tf.Tensor | None = None, training: bool | None = None
    ) -> tf.Tensor:
        features = self.cnn(tokens)
        if self.highway is not None:
            projected = self.highway(features)
            features += tf.sigmoid(projected) * (tf.nn.relu(projected) - features)
        view_count = self.cnn.views
        if view_count > 1 and seeds is not None:
            seeds = tf.reshape(randomness.fork(seeds[:, None], tf.range(view_count)), [-1])
        seeds = randomness.resolve_dropout_seeds(seeds, training, features)
        features = randomness.dropout(features, self.dropout, seeds, _FEATURE_DROPOUT_KEY)
        return tf.cast(tf.reshape(self.head(features), [-1, view_count * self.outputs]), tf.float32)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (input_shape[0], self.cnn.views * self.outputs)

    @property
    def output_shape(self) -> Shape:
        return self.compute_output_shape((None, None))


@serializable
class TokenCritic(keras.layers.Layer):
    """LSTM discriminator that outputs one logit per token, given the preceding tokens.

    This is the discriminator of ScratchGAN
    ([de Masson d'Autume et al., 2019](https://arxiv.org/abs/1905.09922)).

    Args:
        vocabulary_size: int. Number of token ids.
        embedding_size: int. Size of the token embeddings.
        units: int. State size of the LSTM.
        dropout: float in `[0, 1)`. Dropout rate of the embeddings.
        **kwargs: Base layer keyword arguments, such as `name` and `dtype`.

    Call arguments:
        tokens: int tensor of shape `(batch_size, sequence_length)`.
        seeds: optional int64 tensor of shape `(batch_size,)`. If set, dropout is applied with
            these seeds, regardless of `training`.
        training: bool. Whether to apply dropout when `seeds` is `None`.

    Output shape:
        `(batch_size, sequence_length)`, in float32.

    Example:

    >>> TokenCritic(vocabulary_size=20, units=8)(tf.constant([[7, 8, 2]])).shape
    TensorShape([1, 3])
    """

    def __init__(
        self,
        vocabulary_size: int,
        embedding_size: int = 64,
        units: int = 128,
        dropout: float = 0.1,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.vocabulary_size = vocabulary_size
        self.embedding_size = embedding_size
        self.units = units
        self.dropout = dropout
        build_at_init(self, (None, None))

    @build_once
    def build(self, input_shape: Shape) -> None:
        self.embeddings = self.add_weight(
            (self.vocabulary_size, self.embedding_size),
            keras.initializers.RandomNormal(stddev=0.3),
            name="embeddings",
        )
        self.lstm = ConditionalLSTM(self.units, dtype=self.dtype_policy, name="lstm")
        self.lstm.build((None, None, self.embedding_size))
        self.head = build_dense(self.units, 1, dtype=self.dtype_policy, name="head")

    def call(
        self, tokens: tf.Tensor, seeds: tf.Tensor | None = None, training: bool | None = None
    ) -> tf.Tensor:
        seeds = randomness.resolve_dropout_seeds(seeds, training, tokens)
        vectors = tf.gather(self.embeddings, tokens)
        vectors = randomness.dropout(vectors, self.dropout, seeds, _EMBEDDING_DROPOUT_KEY)
        return tf.cast(self.head(self.lstm(vectors))[..., 0], tf.float32)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape

    @property
    def output_shape(self) -> Shape:
        return self.compute_output_shape((None, None))


@serializable
class PhraseCritic(keras.layers.Layer):
    """Linear critic on hashed n-grams of 2, 3 and 4 tokens.

    The score of a token is the sum of the weights of the three n-grams that end at it, so the
    critic can score candidates during decoding. Unigrams have no weight, because unigram weights
    promote rare tokens in contexts that the decoder cannot continue.

    Args:
        buckets: int. Number of hash buckets, each with one weight.
        **kwargs: Base layer keyword arguments, such as `name`. The dtype is always float32.

    Call arguments:
        tokens: int tensor of shape `(batch_size, sequence_length)`, right-padded with 0.
        training: bool. Has no effect.

    Output shape:
        `(batch_size, sequence_length)`, with 0 for padding.

    Example:

    >>> critic = PhraseCritic(buckets=16)
    >>> critic.set_weights([np.ones(16)])
    >>> critic(tf.constant([[7, 2, 0]])).numpy().tolist()
    [[3.0, 3.0, 0.0]]
    """

    def __init__(self, buckets: int, **kwargs: Any) -> None:
        super().__init__(**kwargs | {"dtype": "float32"})
        self.buckets = buckets
        build_at_init(self, (None, None))

    @build_once
    def build(self, input_shape: Shape) -> None:
        self.table = self.add_weight((self.buckets,), "zeros", name="ngram_weights")

    def call(self, tokens: tf.Tensor, training: bool | None = None) -> tf.Tensor:
        padded, width = _prepend_start_tokens(tokens), tf.shape(tokens)[1]
        ngrams = [padded[:, offset:][:, :width] for offset in range(_HISTORY_LENGTH, -1, -1)]
        return tf.where(tokens != PAD, self._score_ngrams(tf.stack(ngrams, -1)), 0.0)

    def score_next(self, generated_ids: tf.Tensor, candidates: tf.Tensor) -> tf.Tensor:
        """Scores candidates for the next token.

        Args:
            generated_ids: int tensor of shape `(batch_size, step)`. The preceding tokens.
            candidates: int tensor of shape `(batch_size, candidate_count)`.

        Returns:
            A float32 tensor with the shape of `candidates`.
        """
        history = _prepend_start_tokens(generated_ids[:, -_HISTORY_LENGTH:])
        history = history[:, : -_HISTORY_LENGTH - 1 : -1]
        history = tf.tile(history[:, None], [1, tf.shape(candidates)[1], 1])
        return self._score_ngrams(tf.concat([candidates[..., None], history], -1))

    def _score_ngrams(self, reversed_ngrams: tf.Tensor) -> tf.Tensor:
        """Sums the weights of the n-grams on the last axis, whose first entry is the last token."""
        hashes = tf.cumsum(tf.cast(reversed_ngrams, tf.int64) * _HASH_MULTIPLIERS, -1)[..., 1:]
        return tf.reduce_sum(tf.gather(self.table, hashes % _HASH_MODULUS % self.buckets), -1)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape


def _prepend_start_tokens(token_ids: tf.Tensor) -> tf.Tensor:
    return tf.pad(token_ids, [[0, 0], [_HISTORY_LENGTH, 0]], constant_values=START)
