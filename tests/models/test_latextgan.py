import keras
import model_cases
import numpy as np
import pytest
import tensorflow as tf

import keras_textgan as ktg
from keras_textgan.errors import InputError
from keras_textgan.models import Autoencoder, LaTextGAN
from keras_textgan.networks import BagEncoder

SENTENCES = [
    f"{subject} {verb} {noun_phrase}."
    for subject in ("Ann", "Bob")
    for verb in ("sees", "finds")
    for noun_phrase in ("a cat", "the old map")
]


@pytest.mark.parametrize("case", ["autoencoder", "lm", "cnn"])
def test_loss_is_invariant_to_padding(case):
    model = model_cases.build_model(case)
    batch = next(iter(model.dataset(model_cases.get_corpus_for_model(model))))
    batch |= {"seeds": tf.range(16, dtype=tf.int64), "step_seed": tf.constant(1, tf.int64)}
    padded = batch | {"tokens": tf.pad(batch["tokens"], [[0, 0], [0, 7]])}
    (update,) = model.updates().values()
    for training in (False, True):
        np.testing.assert_allclose(
            update.loss(padded, training)[0], update.loss(batch, training)[0], rtol=1e-5
        )


@pytest.mark.parametrize("case", ["autoencoder", "latextgan"])
def test_latent_vector_is_independent_of_the_batch(case):
    model = model_cases.build_model(case)
    texts = ["A ghost.", *model_cases.get_corpus().texts[:3]]
    unbatched = np.vstack([model.encode(text) for text in texts])
    np.testing.assert_allclose(model.encode(texts), unbatched, atol=1e-5)
    assert model.encode([]).shape == (0, 4)


@pytest.mark.parametrize(("update_count", "rate"), [(10, 0.5), (2000, 0.01), (6000, 0.001)])
def test_ema_momentum_increases_with_the_update_count(update_count, rate):
    model = model_cases.build_model("latextgan")
    model.step.assign(update_count * model.critic_steps)
    average, weight = model.writing_generator.weights[1], model.generator.weights[1]
    weight.assign(average + 1)
    before = average.numpy()
    model.updates()["generator"].after()
    np.testing.assert_allclose(average.numpy() - before, rate, rtol=1e-3)


def test_bag_encoder_encodes_tokens_and_length_but_not_order():
    encoder = model_cases.build_model("latextgan").autoencoder.encoder
    token_ids = [[5, 6, 0, 0], [6, 5, 0, 0], [5, 7, 0, 0], [5, 6, 5, 6]]
    latent, reordered, other, doubled = encoder(tf.constant(token_ids)).numpy()
    np.testing.assert_allclose(latent, reordered, atol=1e-6)
    assert min(np.abs(latent - other).max(), np.abs(latent - doubled).max()) > 0.01


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"code_size": None}, "`code_size` and `encoder_units`"),
        ({"code_size": 5, "ordered_codes": True}, "an even `code_size`"),
        ({"context_as_state": True}, "of size `units`"),
    ],
)
def test_inconsistent_latent_settings_are_rejected(settings, message):
    with pytest.raises(InputError, match=message):
        model_cases.build_model("latextgan", **settings)


def test_ordered_latent_vectors_reconstruct_permutations():
    texts = ["a b c", "c b a", "b a c", "a c b", "c a b"]
    settings = {"code_size": 32, "units": 16, "embedding_size": 16, "code_noise": 0.1}
    settings["privacy"] = False
    model = LaTextGAN.from_preset("tiny", texts, encoder_units=None, ordered_codes=True, **settings)
    model.autoencoder.fit(model.autoencoder.dataset(texts, steps=120), verbose=0, shuffle=False)
    assert model.decode(model.encode(texts)) == texts


@pytest.fixture(scope="module")
def trained_model():
    corpus = ktg.data.read(SENTENCES)
    model = LaTextGAN.from_preset(
        "tiny",
        corpus,
        privacy=False,
        units=32,
        embedding_size=16,
        code_size=4,
        width=32,
        adversarial_batch_size=8,
        adversarial_learning_rate=2e-3,
    )
    model.autoencoder.fit(model.autoencoder.dataset(corpus, steps=200), verbose=0, shuffle=False)
    model.compile(steps_per_execution=100)
    model.fit(model.dataset(corpus, steps=3000), verbose=0, shuffle=False)
    return model


def test_autoencoder_learns_to_reconstruct(trained_model):
    assert trained_model.decode(trained_model.encode(SENTENCES)) == SENTENCES


def test_gan_learns_to_generate_the_sentences(trained_model):
    texts = trained_model.generate(300, seed=0, temperature=0)
    assert np.isin(texts, SENTENCES).mean() > 0.9
    assert len(set(texts) & set(SENTENCES)) >= 7


def test_interpolation_includes_both_endpoints(trained_model):
    texts = trained_model.interpolate(SENTENCES[0], SENTENCES[-1], steps=5)
    assert (len(texts), texts[0], texts[-1]) == (5, SENTENCES[0], SENTENCES[-1])


def test_decode_rejects_a_wrong_shape(trained_model):
    with pytest.raises(InputError, match=r"\(count, 4\)"):
        trained_model.decode(np.zeros(3))


class CountingEncoder(BagEncoder):
    """Counts the encoded texts in a variable, so that calls inside a graph are counted too."""

    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        self.text_count = self.add_weight((), "zeros", "int32", trainable=False)

    def call(self, tokens):
        self.text_count.assign_add(tf.shape(tokens)[0])
        return super().call(tokens)


def test_each_text_is_encoded_once_for_all_epochs():
    template = model_cases.build_model("latextgan", phrase_buckets=None)
    encoder = CountingEncoder(template.tokenizer.vocabulary_size(), code_size=4)
    autoencoder = Autoencoder(template.tokenizer, encoder, template.decoder, template.max_length)
    model = LaTextGAN(autoencoder, template.generator, template.critic)
    model.compile(run_eagerly=True)
    model_cases.fit_model(model, epochs=2)
    assert (model.step.numpy(), encoder.text_count.numpy()) == (2, len(model_cases.get_corpus()))


@pytest.mark.slow
def test_reloaded_model_generates_the_same_text_in_a_new_process(trained_model, tmp_path):
    trained_model.save(tmp_path / "model.keras")
    script = """import keras_textgan, keras
print(keras.saving.load_model("model.keras").generate(9, seed=4))"""
    assert model_cases.run_python("-c", script, cwd=tmp_path).stdout.strip() == str(
        trained_model.generate(9, seed=4)
    )


def test_paper_preset_has_the_published_hyperparameters():
    model = LaTextGAN.from_preset("paper", SENTENCES, generator_blocks=1, critic_blocks=1)
    assert model.encode(SENTENCES[:1]).shape == (1, 1024)
    assert model.critic.count_params() == 3 * 1025 * 1024 + 1025
    assert model.generator.count_params() == 3 * 1025 * 1024
    assert (model.critic_steps, model.penalty_weight, model.batch_size) == (10, 10, 64)
    adam = model.optimizers["generator"]
    assert isinstance(adam, keras.optimizers.Adam)
    assert (float(adam.learning_rate), adam.beta_1, adam.beta_2) == pytest.approx((1e-4, 0.5, 0.9))
