"""Networks that a user passes to a model behave as they do elsewhere in Keras."""

import keras
import model_cases
import numpy as np
import pytest
import tensorflow as tf
from keras import layers

from keras_textgan import decoding, models, networks
from keras_textgan.errors import InputError
from keras_textgan.layers import KimCNN
from keras_textgan.text import WordTokenizer

TEXTS = ["a cat", "a dog runs", "the cat runs", "the dog"]
LABELS = ["short", "long", "long", "short"]
LABEL_NAMES = ["long", "short"]
TOKENIZER = WordTokenizer.from_texts(TEXTS)
VOCABULARY_SIZE = TOKENIZER.vocabulary_size()
MAX_LENGTH = 4
LATENT_SIZE = 3
ESTIMATORS = [
    decoding.Reinforce(rollouts=1),
    decoding.Penalty(rollouts=0),
    decoding.ImportanceWeights(),
    decoding.TokenRewards(),
    decoding.Relaxation(),
    decoding.GumbelSoftmax(),
]


class NormalizedDecoder(networks.RecurrentDecoder):
    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        normalization = layers.BatchNormalization()
        normalization.build((None, None, 4))
        self.normalization = normalization

    def call(self, tokens, context=None, seeds=None):
        return self.normalization(super().call(tokens, context, seeds))


@pytest.fixture(autouse=True)
def seed_keras():
    keras.utils.set_random_seed(0)


def build_dense_network(output_size, regularizer=None):
    return keras.Sequential(
        [
            layers.Dense(4),
            layers.BatchNormalization(),
            layers.Dropout(0.1),
            layers.Dense(output_size, kernel_regularizer=regularizer),
        ]
    )


def build_token_network(output_size, regularizer=None):
    pooling = [layers.Embedding(VOCABULARY_SIZE, 4), layers.GlobalAveragePooling1D()]
    return keras.Sequential([*pooling, *build_dense_network(output_size, regularizer).layers])


def build_language_model(label_names=(), decoder_class=networks.RecurrentDecoder):
    decoder = decoder_class(VOCABULARY_SIZE, 4, 4, context_size=len(label_names))
    return models.LanguageModel(TOKENIZER, decoder, MAX_LENGTH, label_names)


def build_autoencoder(regularizer=None, decoder_class=networks.RecurrentDecoder):
    decoder = decoder_class(VOCABULARY_SIZE, 4, 4, context_size=LATENT_SIZE)
    encoder = build_token_network(LATENT_SIZE, regularizer)
    return models.Autoencoder(TOKENIZER, encoder, decoder, MAX_LENGTH)


def build_latextgan(regularizer=None, **options):
    generator = build_dense_network(LATENT_SIZE, regularizer)
    critic = build_dense_network(1, regularizer)
    return models.LaTextGAN(build_autoencoder(), generator, critic, critic_steps=1, **options)


def build_classifier(regularizer=None):
    network = build_token_network(len(LABEL_NAMES), regularizer)
    return models.TextClassifier(TOKENIZER, network, MAX_LENGTH, LABEL_NAMES)


def build_csgan(regularizer=None):
    return models.CSGAN(
        build_language_model(LABEL_NAMES, NormalizedDecoder),
        build_classifier(regularizer),
        discriminator=build_token_network(1, regularizer),
        estimator=decoding.Relaxation(),
    )


def get_batch(model):
    texts = list(zip(TEXTS, LABELS, strict=True)) if model.label_names else TEXTS
    batch = dict(next(iter(model.dataset(texts))))
    batch |= {"seeds": tf.range(4, dtype="int64"), "step_seed": tf.constant(0, "int64")}
    return batch | model.prepare(batch)


def compute_loss(update, batch, training):
    inputs = update.inputs(batch, training) if update.inputs else {}
    return update.loss(batch | inputs, training)[0]


def get_moving_means(model):
    return {id(weight): weight.numpy() for weight in model.weights if weight.name == "moving_mean"}


def fit_one_step(model, run_eagerly=True, learning_rate=0.1):
    model.compile(keras.optimizers.SGD(learning_rate), run_eagerly=run_eagerly)
    texts = list(zip(TEXTS, LABELS, strict=True)) if model.label_names else TEXTS
    return model.fit(model.dataset(texts), verbose=0).history


def assert_one_step_trains(model, trained_networks, run_eagerly=True):
    initial_weights = [
        model_cases.copy_values(network.trainable_weights) for network in trained_networks
    ]
    history = fit_one_step(model, run_eagerly)
    assert np.isfinite(list(history.values())).all()
    for network, weights in zip(trained_networks, initial_weights, strict=True):
        assert not model_cases.are_arrays_equal(
            model_cases.copy_values(network.trainable_weights), weights
        )


def assert_save_round_trips(model, path):
    model.save(path)
    loaded = keras.saving.load_model(path)
    assert model_cases.are_arrays_equal(
        model_cases.copy_state(loaded), model_cases.copy_state(model)
    )
    return loaded


MODEL_BUILDERS = {
    "autoencoder": lambda: build_autoencoder(decoder_class=NormalizedDecoder),
    "lm": lambda: build_language_model(decoder_class=NormalizedDecoder),
    "latextgan": build_latextgan,
    "cnn": build_classifier,
    "csgan": build_csgan,
    **{
        model_class.__name__: lambda model_class=model_class, size=size, estimator=estimator: (
            model_class(
                build_language_model(decoder_class=NormalizedDecoder),
                build_token_network(size),
                estimator,
            )
        )
        for model_class, size, estimator in [
            (models.SentiGAN, 2, decoding.Penalty(rollouts=1)),
            (models.RelGAN, 2, decoding.GumbelSoftmax()),
            (models.ScratchGAN, 1, decoding.TokenRewards()),
        ]
    },
}


@pytest.mark.parametrize("build_model", MODEL_BUILDERS.values(), ids=MODEL_BUILDERS)
def test_batch_statistics_change_only_in_the_updated_network(build_model):
    model = build_model()
    initial_means = get_moving_means(model)
    batch = get_batch(model)
    for update in model.updates().values():
        compute_loss(update, batch, training=False)
        if update.gate:
            update.gate(batch)
    assert model_cases.are_arrays_equal(get_moving_means(model).values(), initial_means.values())

    for update in model.updates().values():
        before = get_moving_means(model)
        compute_loss(update, batch, training=True)
        changed_ids = {
            key for key, mean in get_moving_means(model).items() if any(mean != before[key])
        }
        assert changed_ids == get_moving_means(update.network).keys() != set()


@pytest.mark.parametrize("training", [False, True])
def test_dropout_is_active_only_in_training(training):
    discriminator = keras.Sequential(
        [KimCNN(VOCABULARY_SIZE), layers.Dropout(0.5), layers.Dense(1)]
    )
    model = models.TokenGAN(build_language_model(), discriminator, decoding.Reinforce())
    batch = get_batch(model)
    first, second = (model.discrimination(batch, training).numpy() for _ in range(2))
    assert np.array_equal(first, second) != training


@pytest.mark.parametrize(
    ("build_model", "get_network"),
    [
        (build_autoencoder, lambda model: model.encoder),
        (build_latextgan, lambda model: model.generator),
        (build_latextgan, lambda model: model.critic),
        (build_classifier, lambda model: model.network),
        (build_csgan, lambda model: model.discriminator),
        (build_csgan, lambda model: model.classifier.network),
    ],
    ids=["encoder", "generator", "critic", "classifier", "discriminator", "csgan_classifier"],
)
def test_regularizer_contributes_its_gradient(build_model, get_network):
    model = build_model(keras.regularizers.L2(1e6))
    kernel = get_network(model).layers[-1].kernel
    initial_kernel = kernel.numpy()
    fit_one_step(model, learning_rate=2.5e-7)
    # The gradient of the penalty is `2e6 * kernel`, so one step halves the kernel.
    np.testing.assert_allclose(kernel.numpy(), initial_kernel / 2, atol=1e-4)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda estimator: type(estimator).__name__)
def test_unbuilt_sequential_discriminator_works_with_every_estimator(estimator, tmp_path):
    model = models.TokenGAN(build_language_model(), build_token_network(1), estimator, gate=2.0)
    assert model.mle_weight == 0
    run_eagerly = not isinstance(estimator, decoding.Relaxation)
    assert_one_step_trains(model, [model.language_model, model.discriminator], run_eagerly)
    loaded, tokens = assert_save_round_trips(model, tmp_path / "m.keras"), tf.constant([[4, 5, 2]])
    np.testing.assert_array_equal(loaded.reward(tokens, None), model.reward(tokens, None))


@pytest.mark.parametrize("model_class", [models.TokenGAN, models.ScratchGAN])
def test_discriminator_may_score_each_token(model_class):
    discriminator = keras.Sequential([layers.Embedding(VOCABULARY_SIZE, 4), layers.Dense(1)])
    model = model_class(build_language_model(), discriminator, decoding.TokenRewards())
    assert_one_step_trains(model, [model.language_model, discriminator])
    expected = np.mean(discriminator(tf.constant([[4, 2]])))
    assert model.scores(tf.constant([[4, 2, 0]]), None).numpy() == pytest.approx([expected])


def test_sentigan_rejects_a_discriminator_with_too_few_logits():
    model = models.SentiGAN(build_language_model(), build_token_network(1), decoding.Penalty())
    with pytest.raises(InputError, match="must return 2 logits"):
        model.reward(tf.constant([[4, 2]]), None)


def test_unbuilt_sequential_networks_work_in_latextgan(tmp_path):
    model = build_latextgan(label_names=LABEL_NAMES)
    assert_one_step_trains(model, [model.generator, model.critic], run_eagerly=False)
    loaded = assert_save_round_trips(model, tmp_path / "model.keras")
    np.testing.assert_array_equal(loaded.generate_codes(2), model.generate_codes(2))


def test_noise_size_follows_a_built_generator():
    generator = keras.Sequential([keras.Input([7]), layers.Dense(LATENT_SIZE)])
    model = models.LaTextGAN(
        build_autoencoder(), generator, build_dense_network(1), label_names=LABEL_NAMES
    )
    assert (model.noise_size, model.generate_codes(2).shape) == (5, (2, LATENT_SIZE))


@pytest.mark.parametrize(
    "build_model",
    [
        lambda: build_language_model(LABEL_NAMES),
        lambda: build_latextgan(label_names=LABEL_NAMES),
        build_csgan,
    ],
    ids=["lm", "latextgan", "csgan"],
)
def test_every_loss_is_linear_in_the_sample_weights(build_model):
    model = build_model()
    batch = get_batch(model)
    for update in model.updates().values():
        first, others = (
            compute_loss(update, batch | {"sample_weight": tf.constant(weights)}, False).total
            for weights in ([2.0, 0, 0, 0], [0.0, 2, 2, 2])
        )
        unweighted = compute_loss(update, batch, False).total
        assert float(first) != pytest.approx(float(others))
        assert float(first + others) == pytest.approx(2 * float(unweighted), abs=1e-4)


@pytest.mark.parametrize("build_model", MODEL_BUILDERS.values(), ids=MODEL_BUILDERS)
def test_compiled_metrics_are_reported(build_model):
    model = build_model()
    model.compile(metrics=[keras.metrics.SparseCategoricalCrossentropy("nats", from_logits=True)])
    model.test_step(get_batch(model))
    assert 0 < model.get_metrics_result()["nats"] < 5


@pytest.mark.parametrize("case", ["csgan", "maligan", "relgan", "scratchgan"])
def test_constructor_defaults_equal_the_base_preset(case):
    model_class = model_cases.MODEL_CASES[case][0]
    extra_arguments = {"classifier": build_classifier()} if case == "csgan" else {}
    model = model_class(
        build_language_model(), discriminator=None, estimator=None, **extra_arguments
    )
    config = model_class.presets["base"]
    assert (model.mle_weight, model.gate) == (config.mle_weight, config.gate)
    assert model.learning_rate == config.adversarial_learning_rate


def test_only_gans_are_adversarial_models():
    classes = {model_class for model_class, _ in model_cases.MODEL_CASES.values()} | {
        models.Autoencoder
    }
    other_classes = {cls for cls in classes if not issubclass(cls, models.AdversarialModel)}
    assert other_classes == {models.Autoencoder, models.LanguageModel, models.TextClassifier}
