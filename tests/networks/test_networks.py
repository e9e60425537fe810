import keras
import numpy as np
import pytest
import tensorflow as tf

from keras_textgan import networks

TOKEN_IDS = tf.constant([[4, 5, 6, 2], [9, 2, 0, 0]])


def create_transformer_decoder(**kwargs):
    decoder = networks.TransformerDecoder(10, 16, 1, 2, 1, 8, rank=2, **kwargs)
    randomize_weights(decoder)
    return decoder


def create_separate_decoders(**kwargs):
    decoders = [networks.RecurrentDecoder(10, 16, 4, name=name, **kwargs) for name in "ab"]
    return networks.SeparateDecoders(decoders)


def randomize_weights(network):
    rng = np.random.default_rng(0)
    network.set_weights([rng.normal(size=weight.shape) / 2 for weight in network.weights])


NETWORK_CASES = {
    "BagEncoder": (lambda: networks.BagEncoder(10, 4), [TOKEN_IDS]),
    "Descriptor": (
        lambda: networks.Descriptor(10, 3, filters=8, views=2, highway=True),
        [TOKEN_IDS],
    ),
    "PhraseCritic": (lambda: networks.PhraseCritic(7), [TOKEN_IDS]),
    "Recall": (lambda: networks.Recall(4), [tf.ones((10, 4)), tf.ones(10), tf.ones((2, 10))]),
    "RecurrentDecoder": (
        lambda: networks.RecurrentDecoder(10, 16, 4, "memory", 2, attention=True, dropout=0.5),
        [TOKEN_IDS],
    ),
    "ResidualNetwork": (lambda: networks.ResidualNetwork(3, 2, 4, 2, True), [tf.ones((2, 3))]),
    "SentenceEncoder": (lambda: networks.SentenceEncoder(10, 4, 3, 5), [TOKEN_IDS]),
    "SeparateDecoders": (lambda: create_separate_decoders(dropout=0.5), [TOKEN_IDS, tf.eye(2)]),
    "StoryNetwork": (
        lambda: networks.StoryNetwork(2, 3, 1, 2, 4, 1, stops=True),
        [tf.ones((2, 4))],
    ),
    "TokenCritic": (lambda: networks.TokenCritic(10, 16, 4, dropout=0.5), [TOKEN_IDS]),
    "TransformerDecoder": (lambda: create_transformer_decoder(dropout=0.5), [TOKEN_IDS]),
}
NETWORKS_WITH_DROPOUT = {
    "Descriptor",
    "RecurrentDecoder",
    "SeparateDecoders",
    "TokenCritic",
    "TransformerDecoder",
}


@pytest.fixture(scope="module", params=networks.__all__)
def network_and_inputs(request):
    create_network, inputs = NETWORK_CASES[request.param]
    return create_network(), inputs


def test_weights_have_unique_descriptive_paths(network_and_inputs):
    network, _ = network_and_inputs
    paths = [weight.path for weight in network.weights]
    assert len(set(paths)) == len(paths) > 0
    assert not [path for path in paths if "variable" in path or "dense" in path]


def test_explicit_build_keeps_the_weights(network_and_inputs):
    network, inputs = network_and_inputs
    weight_ids = list(map(id, network.weights))
    network.build((None, *inputs[0].shape[1:]))
    assert list(map(id, network.weights)) == weight_ids


def test_computed_output_shape_matches_the_output(network_and_inputs):
    network, inputs = network_and_inputs
    shapes = network.compute_output_shape(tuple(inputs[0].shape))
    shapes = shapes if isinstance(shapes, list) else [shapes]
    for output, shape in zip(tf.nest.flatten(network(*inputs)), shapes, strict=True):
        assert output.shape.is_compatible_with(shape)


def test_training_enables_dropout(network_and_inputs):
    network, inputs = network_and_inputs
    training, inference = (
        tf.nest.flatten(network(*inputs, training=training))[0] for training in (True, False)
    )
    has_dropout = type(network).__name__ in NETWORKS_WITH_DROPOUT
    assert np.array_equal(training, inference) != has_dropout


def test_summary_shows_output_shapes():
    model = keras.Model()
    model.encoder = networks.SentenceEncoder(10, 4, 3)
    model.decoder = networks.RecurrentDecoder(10, 7, 4)
    lines = []
    model.summary(print_fn=lambda text, **_: lines.append(text), line_length=120)
    assert "(None, 6)" in "".join(lines)
    assert "(None, None, 7)" in "".join(lines)


def test_subclass_can_add_layers_in_its_constructor():
    class ExtendedDescriptor(networks.Descriptor):
        def __init__(self):
            super().__init__(10, 1, filters=2)
            self.scale = self.add_weight((), "ones", name="scale")

    assert "scale" in [weight.name for weight in ExtendedDescriptor().weights]


def test_functional_model_samples_dropout_per_replica_and_step(two_replicas):
    with two_replicas.scope():
        inputs = keras.Input([None], dtype="int32")
        model = keras.Model(inputs, networks.Descriptor(10, 1, filters=16)(inputs))
    assert len(model.variables) == len(model.trainable_weights)

    @tf.function(autograph=False)
    def run_step():
        outputs = two_replicas.run(lambda: model(TOKEN_IDS[:1], training=True))
        return two_replicas.experimental_local_results(outputs)

    assert len(np.unique([run_step(), run_step()])) == 4


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"cell": "lstm", "depth": 2, "attention": True, "tied": False},
        {"cell": "printed_lstm", "context_size": 3},
        {"cell": "lstm", "context_size": 3, "attention": True, "dropout": 0.5},
        {"context_size": 6, "context_as_state": True, "tied": False, "depth": 2},
        {"cell": "memory", "context_size": 4, "turns_context": True},
    ],
)
def test_recurrent_decoder_steps_match_teacher_forcing(options):
    rng = np.random.default_rng(0)
    decoder = networks.RecurrentDecoder(20, 5, 6, **options)
    randomize_weights(decoder)
    token_ids = tf.constant(rng.integers(1, 20, (3, 7)), tf.int32)
    size = options.get("context_size")
    context = tf.constant(rng.normal(size=(3, size)), tf.float32) if size else None
    expected, state = decoder(token_ids, context), decoder.initial_state(3, context)
    for timestep in range(7):
        features, state = decoder.step(token_ids[:, timestep], state)
        np.testing.assert_allclose(features, expected[:, timestep], atol=1e-5)
