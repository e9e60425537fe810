import keras
import numpy as np
import pytest
import tensorflow as tf

from keras_textgan import layers, networks

VOCABULARY_SIZE = 10
TOKEN_IDS = tf.constant([[4, 5, 6, 2], [9, 2, 0, 0]])
SEEDS = tf.constant([1, 2], "int64")


def build_embedding_model(mask_zero=False):
    embedding = keras.layers.Embedding(VOCABULARY_SIZE + 3, 4, mask_zero=mask_zero)
    return keras.Sequential([embedding, keras.layers.GlobalAveragePooling1D()])


def build_cnn_model():
    cnn = layers.KimCNN(VOCABULARY_SIZE, 4, (1, 2), 8)
    return keras.Sequential([keras.Input([None], dtype="int32"), cnn])


def build_functional_model():
    inputs = keras.Input([None], dtype="int32")
    return keras.Model(inputs, build_embedding_model()(inputs) * build_cnn_model()(inputs)[:, :4])


class Wrapper(keras.layers.Layer):
    """A subclassed network whose `call` has no `training` parameter."""

    def __init__(self, network):
        super().__init__()
        self.network = network

    def call(self, tokens, seeds=None):
        return self.network(tokens)


class TokenAndPositionEmbedding(keras.layers.Layer):
    def __init__(self):
        super().__init__()
        self.tokens, self.positions = (keras.layers.Embedding(VOCABULARY_SIZE, 4) for _ in range(2))

    def call(self, token_ids):
        positions = tf.range(tf.shape(token_ids)[1])[None]
        return self.tokens(token_ids) * self.positions(positions)


NETWORK_BUILDERS = {
    "embedding": build_embedding_model,
    "masked_embedding": lambda: build_embedding_model(mask_zero=True),
    "cnn": build_cnn_model,
    "functional": build_functional_model,
    "subclassed": lambda: Wrapper(build_cnn_model()),
    "position_embedding": TokenAndPositionEmbedding,
}


@pytest.mark.parametrize("name", NETWORK_BUILDERS)
def test_one_hot_tokens_are_a_differentiable_equivalent_of_ids(name):
    network = NETWORK_BUILDERS[name]()
    network(keras.Input([None], dtype="int32"))

    @tf.function(input_signature=[tf.TensorSpec([None, None, VOCABULARY_SIZE])])
    def compute_outputs_and_gradient(soft_tokens):
        outputs = layers.call_network(network, soft_tokens, training=True, seeds=SEEDS)
        return outputs, tf.gradients(outputs, soft_tokens)[0]

    outputs, gradient = compute_outputs_and_gradient(tf.one_hot(TOKEN_IDS, VOCABULARY_SIZE))
    np.testing.assert_allclose(outputs, network(TOKEN_IDS), atol=1e-6)
    gradient = tf.convert_to_tensor(gradient).numpy()
    assert gradient[0].any()
    assert not gradient[1, 2:].any()


def test_soft_tokens_average_the_embeddings():
    network = build_embedding_model()
    soft_tokens = 0.75 * tf.one_hot([[4]], VOCABULARY_SIZE) + 0.25 * tf.one_hot(5, VOCABULARY_SIZE)
    outputs = layers.call_network(network, soft_tokens, training=False)
    (table,) = network.get_weights()
    np.testing.assert_allclose(outputs[0], 0.75 * table[4] + 0.25 * table[5], atol=1e-7)


def test_zero_soft_tokens_use_the_padding_embedding():
    network = build_embedding_model()
    soft_tokens = tf.one_hot(tf.where(TOKEN_IDS == 0, -1, TOKEN_IDS), VOCABULARY_SIZE)
    outputs = layers.call_network(network, soft_tokens, training=False)
    np.testing.assert_allclose(outputs, network(TOKEN_IDS), atol=1e-7)


@pytest.mark.parametrize("training", [False, True])
def test_training_is_propagated_to_nested_layers(training):
    normalization = keras.layers.BatchNormalization()
    layers.call_network(Wrapper(normalization), tf.ones((2, 3)), training)
    assert normalization.moving_mean.numpy().any() == training


def test_built_in_network_has_no_dropout_without_seeds():
    network = networks.Descriptor(VOCABULARY_SIZE, 3, filters=8)
    outputs = layers.call_network(network, TOKEN_IDS, training=True)
    np.testing.assert_array_equal(outputs, network(TOKEN_IDS))


def test_seeds_determine_dropout():
    network = networks.Descriptor(VOCABULARY_SIZE, 3, filters=8)
    outputs = layers.call_network(network, TOKEN_IDS, training=True, seeds=SEEDS)
    np.testing.assert_array_equal(outputs, network(TOKEN_IDS, seeds=SEEDS))
    assert not np.allclose(outputs, network(TOKEN_IDS))


def test_model_without_seeds_parameter_has_unseeded_dropout():
    network = keras.Sequential([networks.Descriptor(VOCABULARY_SIZE, 3, filters=8)])
    outputs = layers.call_network(network, TOKEN_IDS, training=True, seeds=SEEDS)
    assert not np.allclose(outputs, network(TOKEN_IDS))
