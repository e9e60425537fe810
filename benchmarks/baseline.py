"""Baseline implementations of the benchmarked models: stock Keras layers on padded batches."""

from collections.abc import Callable, Sequence

import keras
import tensorflow as tf
from keras import layers

from keras_textgan.text import END, PAD, START


def build_train_step(
    model: keras.Model, loss_fn: Callable[..., tf.Tensor], optimizer: keras.Optimizer
) -> Callable:
    optimizer.build(model.trainable_weights)

    @tf.function
    def train_step(*batch: tf.Tensor) -> tf.Tensor:
        with tf.GradientTape() as tape:
            loss_value = loss_fn(*batch)
        optimizer.apply(tape.gradient(loss_value, model.trainable_weights), model.trainable_weights)
        return loss_value

    return train_step


def compute_token_loss(tokens: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
    nll = keras.losses.sparse_categorical_crossentropy(tokens, logits, from_logits=True)
    mask = tf.cast(tokens != PAD, tf.float32)
    return tf.reduce_sum(nll * mask) / tf.reduce_sum(mask)


class Decoder(keras.Model):
    """An RNN language model: embedding, `rnn` and a dense softmax head."""

    def __init__(self, vocabulary_size: int, embedding_size: int, rnn: layers.RNN) -> None:
        super().__init__()
        self.embedding = layers.Embedding(vocabulary_size, embedding_size)
        self.rnn = rnn
        self.head = layers.Dense(vocabulary_size)
        self(tf.ones((1, 2), tf.int32))

    def call(self, tokens: tf.Tensor, state: list | None = None) -> tf.Tensor:
        input_ids = tf.pad(tokens, [[0, 0], [1, 0]], constant_values=START)[:, :-1]
        return self.head(self.rnn(self.embedding(input_ids), initial_state=state))

    def generate(
        self,
        prefix: tf.Tensor,
        prefix_length: tf.Tensor,
        state: list | None = None,
        greedy: bool = False,
    ) -> tf.Tensor:
        """Extends the first `prefix_length` tokens of `prefix` until every example has ended."""
        batch_size, length = prefix.shape
        state = state or self.rnn.get_initial_state(batch_size)
        token, is_finished = tf.fill([batch_size], START), tf.zeros([batch_size], tf.bool)
        generated_ids = tf.TensorArray(tf.int32, length, element_shape=[batch_size])
        for position in tf.range(length):
            output, state = self.rnn.cell(self.embedding(token), state)
            if position < prefix_length:
                token = prefix[:, position]
            elif greedy:
                token = tf.argmax(self.head(output), 1, tf.int32)
            else:
                token = tf.random.categorical(self.head(output), 1, tf.int32)[:, 0]
            generated_ids = generated_ids.write(position, tf.where(is_finished, PAD, token))
            is_finished |= token == END
            if tf.reduce_all(is_finished):
                break
        return tf.transpose(generated_ids.stack())


def build_encoder(vocabulary_size: int, embedding_size: int, units: int) -> keras.Model:
    return keras.Sequential(
        [
            keras.Input((None,), dtype="int32"),
            layers.Embedding(vocabulary_size, embedding_size, mask_zero=True),
            layers.Bidirectional(layers.GRU(units)),
        ]
    )


def build_discriminator(
    vocabulary_size: int, length: int, widths: Sequence[int], filters: Sequence[int]
) -> keras.Model:
    tokens = keras.Input((length,), dtype="int32")
    embeddings = layers.Embedding(vocabulary_size, 64)(tokens)
    features = layers.Concatenate()(
        [
            layers.GlobalMaxPooling1D()(layers.Conv1D(count, width, activation="relu")(embeddings))
            for width, count in zip(widths, filters, strict=True)
        ]
    )
    projection = layers.Dense(sum(filters))(features)
    features += keras.ops.sigmoid(projection) * (keras.ops.relu(projection) - features)
    return keras.Model(tokens, layers.Dense(1)(layers.Dropout(0.25)(features)))


def build_residual_network(width: int, block_count: int, is_critic: bool) -> keras.Model:
    inputs = keras.Input((width,))
    outputs = layers.Dense(width)(inputs)
    for _ in range(block_count):
        outputs += 0.3 * layers.Dense(width)(layers.Dense(width, "relu")(keras.ops.relu(outputs)))
    return keras.Model(inputs, layers.Dense(1)(outputs) if is_critic else outputs)
