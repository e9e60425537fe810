import inspect

import keras
import numpy as np
import pytest
import tensorflow as tf
from scipy.special import expit

from keras_textgan import layers

RNG = np.random.default_rng(0)
SEQUENCES = RNG.normal(size=(3, 5, 4)).astype("float32")
CONTEXT = RNG.normal(size=(3, 2)).astype("float32")
TOKEN_IDS = np.array([[4, 5, 6, 7, 8], [9, 4, 0, 0, 0], [5, 0, 0, 0, 0]], "int32")
LAYER_CASES = {
    "AttentionPooling": ({"causal": True}, [SEQUENCES]),
    "ConditionalGRU": ({"units": 6}, [SEQUENCES, CONTEXT]),
    "ConditionalLSTM": ({"units": 6, "as_printed": True}, [SEQUENCES, CONTEXT]),
    "FixedLength": ({}, [SEQUENCES]),
    "KimCNN": (
        {"vocabulary_size": 10, "embedding_size": 4, "widths": (1, 3), "filters": (2, 5)},
        [TOKEN_IDS],
    ),
    "RelationalMemory": ({"units": 8, "slots": 2}, [SEQUENCES, CONTEXT]),
    "ResidualBlock": ({"scale": 0.5}, [SEQUENCES]),
}
RNN_CLASSES = [layers.ConditionalGRU, layers.ConditionalLSTM, layers.RelationalMemory]


def create_symbolic_inputs(arrays):
    return [keras.Input(array.shape[1:], dtype=str(array.dtype)) for array in arrays]


def test_every_public_layer_has_a_test_case():
    assert set(LAYER_CASES) == {name for name, _ in inspect.getmembers(layers, inspect.isclass)}


@pytest.mark.parametrize("name", LAYER_CASES)
def test_trained_functional_model_round_trips(name, tmp_path):
    arguments, arrays = LAYER_CASES[name]
    inputs = create_symbolic_inputs(arrays)
    features = getattr(layers, name)(**arguments)(*inputs)
    model = keras.Model(inputs, keras.layers.Dense(1)(keras.layers.Flatten()(features)))
    model.compile(keras.optimizers.SGD(0.003), "mse")
    losses = model.fit(arrays, np.ones(3), epochs=3, verbose=0).history["loss"]
    assert losses[-1] < losses[0]
    model.save(tmp_path / "model.keras")
    restored = keras.saving.load_model(tmp_path / "model.keras")
    np.testing.assert_array_equal(restored(arrays), model(arrays))


@pytest.mark.parametrize("name", LAYER_CASES)
def test_symbolic_output_shape_matches_eager_output(name):
    arguments, arrays = LAYER_CASES[name]
    layer = getattr(layers, name)(**arguments)
    assert layer(*create_symbolic_inputs(arrays)).shape == (None, *layer(*arrays).shape[1:])


@pytest.mark.parametrize("name", LAYER_CASES)
def test_mixed_precision_graph_does_not_require_xla(name):
    arguments, arrays = LAYER_CASES[name]
    layer = getattr(layers, name)(**arguments, dtype="mixed_float16")
    function = tf.function(lambda: layer(*map(tf.constant, arrays)), autograph=False)
    assert "_XlaMustCompile" not in str(function.get_concrete_function().graph.as_graph_def())


def test_residual_block_values():
    block = layers.ResidualBlock()
    block.build((None, 2))
    block.set_weights([np.eye(2), np.array([1.0, -5.0]), 2 * np.eye(2), np.zeros(2)])
    np.testing.assert_allclose(block(tf.constant([[-3.0, 4.0]])), [[-3 + 0.3 * 2, 4]], rtol=1e-6)


def test_attention_pooling_is_a_masked_softmax_average():
    pooling = layers.AttentionPooling()
    pooling.build(SEQUENCES.shape)
    pooling.query.assign([0.3, 0, 0, 0])
    weights = np.exp(0.3 * SEQUENCES[:, :2, :1])
    expected = (weights * SEQUENCES[:, :2]).sum(1) / weights.sum(1)
    mask = np.tile(np.arange(5) < 2, (3, 1))
    np.testing.assert_allclose(pooling(SEQUENCES, mask=mask), expected, atol=1e-3)


def test_lstm_as_printed_matches_the_published_equations():
    layer = layers.ConditionalLSTM(6, as_printed=True)
    outputs = layer(SEQUENCES, CONTEXT)
    kernel, recurrent_kernel, bias = layer.get_weights()
    hidden_state = cell_state = np.zeros((3, 6))
    for timestep in range(5):
        inputs = np.hstack([SEQUENCES[:, timestep], CONTEXT])
        gates = expit(inputs @ kernel + hidden_state @ recurrent_kernel + bias)
        input_gate, forget_gate, candidate, output_gate = np.split(gates, 4, axis=1)
        cell_state = forget_gate * cell_state + input_gate * candidate
        hidden_state = output_gate * np.maximum(cell_state, 0)
        np.testing.assert_allclose(outputs[:, timestep], hidden_state, atol=1e-5)


@pytest.mark.parametrize("layer_class", RNN_CLASSES)
def test_rnn_without_return_sequences_returns_the_last_output(layer_class):
    sequence_layer, layer = layer_class(4), layer_class(4, return_sequences=False)
    expected = sequence_layer(SEQUENCES, CONTEXT)[:, -1]
    layer.build(SEQUENCES.shape, CONTEXT.shape)
    layer.set_weights(sequence_layer.get_weights())
    np.testing.assert_allclose(layer(SEQUENCES, CONTEXT), expected, atol=1e-6)


@pytest.mark.parametrize("layer_class", RNN_CLASSES)
def test_rnn_continues_from_its_returned_state(layer_class):
    layer = layer_class(4, return_state=True)
    _, *state = layer(SEQUENCES[:, :2], CONTEXT)
    outputs, *_ = layer(SEQUENCES[:, 2:], CONTEXT, initial_state=state)
    np.testing.assert_allclose(outputs, layer(SEQUENCES, CONTEXT)[0][:, 2:], atol=1e-6)


@pytest.mark.parametrize("context", [None, CONTEXT[1:2]])
def test_rnn_skips_timesteps_masked_by_an_embedding(context):
    embedding = keras.layers.Embedding(10, 4, mask_zero=True)
    layer = layers.ConditionalGRU(4, return_sequences=False)
    expected = layer(embedding(TOKEN_IDS[1:2, :2]), context)
    np.testing.assert_allclose(layer(embedding(TOKEN_IDS[1:2]), context), expected, atol=1e-6)


@pytest.mark.parametrize("return_sequences", [False, True])
def test_bidirectional_gru_matches_keras_on_concatenated_inputs(return_sequences):
    layer, reference = (
        keras.layers.Bidirectional(layer_class(4, return_sequences=return_sequences))
        for layer_class in (layers.ConditionalGRU, keras.layers.GRU)
    )
    embeddings = keras.layers.Embedding(10, 4, mask_zero=True)(TOKEN_IDS)
    outputs = layer([embeddings, CONTEXT])
    concatenated = np.concatenate([embeddings, np.repeat(CONTEXT[:, None], 5, 1)], -1)
    reference.build(concatenated.shape)
    reference.set_weights(layer.get_weights())
    np.testing.assert_allclose(outputs, reference(concatenated, mask=TOKEN_IDS != 0), atol=1e-6)


@pytest.mark.parametrize("layer_class", RNN_CLASSES)
@pytest.mark.parametrize("has_context", [False, True])
def test_bidirectional_model_round_trips(layer_class, has_context, tmp_path):
    arrays = [SEQUENCES, CONTEXT]
    inputs = create_symbolic_inputs(arrays)
    if not has_context:
        arrays, inputs = arrays[0], inputs[0]
    model = keras.Model(inputs, keras.layers.Bidirectional(layer_class(4))(inputs))
    assert model.output_shape == (None, 5, 8)
    model.save(tmp_path / "model.keras")
    restored = keras.saving.load_model(tmp_path / "model.keras")
    np.testing.assert_array_equal(restored(arrays), model(arrays))


@pytest.mark.parametrize("slots", [0, 3])
def test_relational_memory_rejects_invalid_slot_count(slots):
    with pytest.raises(ValueError, match=f"Received: units=8, slots={slots}"):
        layers.RelationalMemory(8, slots)


def apply_reference_cnn(cnn, token_ids):
    mask = tf.cast(token_ids != 0, tf.float32)[..., None]
    vectors = tf.gather(cnn.embeddings, token_ids) * mask
    activations = [
        tf.nn.conv1d(
            tf.pad(vectors, [[0, 0], [0, width - 1], [0, 0]]),
            tf.reshape(kernel, (width, vectors.shape[-1], -1)),
            1,
            "VALID",
        )
        for width, kernel in zip(cnn.widths, cnn.kernels, strict=True)
    ]
    return tf.reduce_max(tf.nn.relu(tf.concat(activations, -1) + cnn.bias) * mask, 1)


def test_kim_cnn_matches_conv1d_value_and_gradients():
    cnn = layers.KimCNN(10, 4, (1, 2, 7), 6)
    cnn.bias.assign(RNG.normal(size=18) * 0.02)
    results = []
    for function in (cnn, lambda token_ids: apply_reference_cnn(cnn, token_ids)):
        with tf.GradientTape() as tape:
            features = function(tf.constant(np.vstack([TOKEN_IDS, [0] * 5])))
            loss = tf.reduce_sum(tf.sin(10 * features))
        results.append([features, *map(tf.convert_to_tensor, tape.gradient(loss, cnn.weights))])
    for actual, expected in zip(*results, strict=True):
        np.testing.assert_allclose(actual, expected, atol=1e-4)


@pytest.mark.parametrize("view", [0, 1])
def test_kim_cnn_view_matches_a_single_view_layer(view):
    cnn, reference = layers.KimCNN(10, 4, (1, 3), 5, views=2), layers.KimCNN(10, 4, (1, 3), 5)
    embeddings, *shared_weights = cnn.get_weights()
    reference.set_weights([np.split(embeddings, 2, 1)[view], *shared_weights])
    np.testing.assert_allclose(cnn(TOKEN_IDS)[view::2], reference(TOKEN_IDS), atol=1e-6)


def test_kim_cnn_sparse_gradient_matches_dense_gradient_with_ties():
    token_ids = tf.constant([[4, 5, 4, 5, 4, 5], [6, 6, 6, 0, 0, 0]])
    cnn, gradients = layers.KimCNN(10, 4, (1, 2), 6), []
    for long_texts in (False, True):
        cnn.long_texts = long_texts
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(cnn(token_ids) ** 2)
        gradients.append(map(tf.convert_to_tensor, tape.gradient(loss, cnn.trainable_weights)))
    for dense, sparse in zip(*gradients, strict=True):
        np.testing.assert_allclose(sparse, dense, atol=1e-6)


@pytest.mark.parametrize(
    "inputs",
    [
        pytest.param(tf.one_hot(TOKEN_IDS, 10), id="one_hot"),
        pytest.param(np.pad(TOKEN_IDS, [(0, 0), (0, 9)]), id="padded"),
        pytest.param(tf.RaggedTensor.from_tensor(TOKEN_IDS, padding=0), id="ragged"),
    ],
)
def test_kim_cnn_output_is_independent_of_the_input_format(inputs):
    cnn = layers.KimCNN(10)
    expected = cnn(TOKEN_IDS)
    assert expected.shape == (3, 1024)
    np.testing.assert_allclose(cnn(inputs), expected, atol=1e-6)


@pytest.mark.parametrize(("widths", "filters"), [((2, 3), (4,)), ((0,), 4), ((), 4), ((2,), 0)])
def test_kim_cnn_rejects_invalid_widths_and_filters(widths, filters):
    with pytest.raises(ValueError, match="Received: widths"):
        layers.KimCNN(10, 4, widths, filters)
