"""Networks that condition a sentence on the preceding sentences of a story."""

from typing import Any

import keras
import tensorflow as tf

from keras_textgan.layers import ConditionalGRU
from keras_textgan.layers.building import Shape, build_at_init, build_dense, build_once
from keras_textgan.networks.residual_network import ResidualNetwork
from keras_textgan.serialization import serializable
from keras_textgan.text.tokens import END

_RECALL_HIDDEN_SIZE = 32


@serializable
class StoryNetwork(ResidualNetwork):
    """A `ResidualNetwork` conditioned on the state of a GRU over the preceding latent vectors.

    This is the generator and the critic of `StoryGAN`.

    Args:
        code_size: int. Size of the latent vector of a sentence.
        units: int. State size of the GRU.
        input_size: int. Size of the noise vector for a generator, or of the latent vector for a
            critic.
        output_size: int. Size of the latent vector for a generator, or 1 for a critic.
        width: int. Feature size of the residual blocks.
        blocks: int. Number of residual blocks.
        fixed_length: bool. Whether to normalize the output with `FixedLength`.
        stops: bool. Whether to add the end-of-story head that `stop_logits` uses.
        **kwargs: Base layer keyword arguments, such as `name` and `dtype`.

    Call arguments:
        inputs: float tensor of shape `(batch_size, input_size + units)`. The input, concatenated
            with a GRU state from `states`.
        training: bool. Has no effect.

    Output shape:
        `(batch_size, output_size)`, in float32.

    Example:

    >>> generator = StoryNetwork(6, units=4, input_size=3, output_size=6, width=8, blocks=1)
    >>> state = generator.states(tf.ones((1, 2, 6)))[:, -1]
    >>> generator(tf.concat([tf.ones((1, 3)), state], -1)).shape
    TensorShape([1, 6])
    """

    def __init__(
        self,
        code_size: int,
        units: int,
        input_size: int,
        output_size: int,
        width: int,
        blocks: int,
        fixed_length: bool = False,
        stops: bool = False,
        **kwargs: Any,
    ) -> None:
        # The base constructor calls `build`, which reads these attributes.
        self.code_size = code_size
        self.stops = stops
        super().__init__(input_size, output_size, width, blocks, fixed_length, units, **kwargs)

    @build_once
    def build(self, input_shape: Shape) -> None:
        super().build(input_shape)
        units = self.condition_size
        self.reader = ConditionalGRU(units, dtype="float32", name="history_gru")
        self.reader.build((None, None, self.code_size))
        self.stop = build_dense(units, 1, dtype="float32", name="stop_head") if self.stops else None

    def states(self, codes: tf.Tensor) -> tf.Tensor:
        """Computes the GRU state for every prefix of a story.

        Args:
            codes: float tensor of shape `(batch_size, sentence_count, code_size)`. Latent vectors.

        Returns:
            A tensor of shape `(batch_size, sentence_count + 1, units)`. Index 0 is the all-zero
            initial state.
        """
        return tf.pad(self.reader(codes), [[0, 0], [1, 0], [0, 0]])

    def stop_logits(self, states: tf.Tensor) -> tf.Tensor:
        """Computes the logit of the story ending at each state.

        Args:
            states: float tensor of shape `(batch_size, units)`.

        Returns:
            A tensor of shape `(batch_size, 1)`.
        """
        if self.stop is None:
            raise ValueError("`stop_logits` requires `stops=True`. Received: stops=False")
        return self.stop(states)


@serializable
class Recall(keras.layers.Layer):
    """Logit biases for the tokens that already occur in a story.

    This is a learned unigram cache ([Grave et al., 2017](https://arxiv.org/abs/1612.04426)). The
    bias of a token is `cached + decay * seen` if a preceding sentence contains it, and `uncached`
    otherwise. A fourth value applies once the current sentence contains the token. A two-layer
    network computes the four values from the output embedding of the token, so that rare tokens
    share parameters.

    Args:
        feature_size: int. Size of the output features of the decoder.
        **kwargs: Base layer keyword arguments, such as `name`. The dtype is always float32.

    Call arguments:
        kernel: float tensor of shape `(vocabulary_size, feature_size)`, from
            `Decoder.output_weights`.
        bias: float tensor of shape `(vocabulary_size,)`, from `Decoder.output_weights`.
        seen: float tensor of shape `(batch_size, vocabulary_size)`. `1 / n` for a token that last
            occurred `n` sentences earlier, and 0 for a token that has not occurred.
        training: bool. Has no effect.

    Output shape:
        A list of the biases, of shape `(batch_size, vocabulary_size)`, and the biases for
        repetition within a sentence, of shape `(vocabulary_size,)`.

    Example:

    >>> biases, repetition_biases = Recall(4)(tf.ones((20, 4)), tf.zeros(20), tf.zeros((2, 20)))
    >>> biases.shape, repetition_biases.shape
    (TensorShape([2, 20]), TensorShape([20]))
    """

    def __init__(self, feature_size: int, **kwargs: Any) -> None:
        super().__init__(**kwargs | {"dtype": "float32"})
        self.feature_size = feature_size
        build_at_init(self, (None, feature_size))

    @build_once
    def build(self, input_shape: Shape) -> None:
        self.hidden = build_dense(
            self.feature_size + 1,
            _RECALL_HIDDEN_SIZE,
            activation="relu",
            dtype="float32",
            name="hidden",
        )
        self.head = build_dense(
            _RECALL_HIDDEN_SIZE, 4, kernel_initializer="zeros", dtype="float32", name="head"
        )

    def call(
        self, kernel: tf.Tensor, bias: tf.Tensor, seen: tf.Tensor, training: bool | None = None
    ) -> list[tf.Tensor]:
        embeddings = tf.concat([kernel, bias[:, None]], 1)
        mean, variance = tf.nn.moments(embeddings, 0)
        scores = self.head(self.hidden((embeddings - mean) * tf.math.rsqrt(variance + 1e-9)))
        is_text_token = tf.cast(tf.range(kernel.shape[0]) > END, tf.float32)[:, None]
        cached, decay, uncached, repeated = tf.unstack(scores * is_text_token, axis=1)
        has_history = tf.cast(tf.reduce_any(seen > 0, 1, keepdims=True), tf.float32)
        return [tf.where(seen > 0, cached + decay * seen, uncached * has_history), repeated]

    def compute_output_shape(self, input_shape: Shape) -> list[Shape]:
        return [(None, input_shape[0]), (input_shape[0],)]
