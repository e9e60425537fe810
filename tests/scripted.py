"""A lookup-table decoder, whose exact token probabilities tests can compute."""

import numpy as np
import tensorflow as tf

from keras_textgan.decoding import Decoder

A, B = 4, 5
SIZE = 6


class TableDecoder(Decoder):
    """Decoder whose logits are `table[timestep, input_id]` plus the optional context."""

    def __init__(self, table):
        super().__init__()
        self.table = tf.Variable(np.asarray(table, "float32"))
        self.size = self.table.shape[-1]
        self.built = True

    def initial_state(self, batch_size, context=None):
        context = tf.zeros((batch_size, self.size)) if context is None else context
        return [tf.zeros([batch_size], tf.int32), context]

    def step(self, tokens, state):
        timestep, context = state
        logits = tf.gather_nd(self.table, tf.stack([timestep, tokens], 1)) + context
        return logits, [timestep + 1, context]

    def call(self, tokens, context=None, seeds=None):
        timesteps = tf.broadcast_to(tf.range(tf.shape(tokens)[1]), tf.shape(tokens))
        features = tf.gather_nd(self.table, tf.stack([timesteps, tokens], -1))
        return features if context is None else features + context[:, None]

    def get_max_batch_size(self, max_length):
        return 8192

    def output_weights(self):
        return tf.eye(self.size), tf.zeros(self.size)


def create_random_decoder(length, size=SIZE):
    return TableDecoder(np.random.default_rng(1).normal(size=(length, size, size)))


def create_seeds(count):
    return tf.range(count, dtype=tf.int64)
