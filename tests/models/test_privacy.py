"""A private model redacts its training texts and never generates a copy of one."""

import zipfile

import keras
import pytest
import serving
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from keras_textgan import data, decoding, models
from keras_textgan.errors import MemorizationError
from keras_textgan.text import UNKNOWN
from keras_textgan.text.copy_filter import CopyFilter

ADJECTIVES, ANIMALS = ["lazy", "tired", "hungry", "sick"], ["goat", "owl", "dog", "cow"]
# Half of the combinations, so that a model with independent choices copies half of the time.
TRAINING_TEXTS = [
    f"the {adjective} {animal} sleeps all day"
    for i, adjective in enumerate(ADJECTIVES)
    for animal in ANIMALS[i % 2 :: 2]
]
SETTINGS = {"tokenizer": "word", "embedding_size": 8, "units": 16, "dropout": 0.0}


@pytest.fixture(scope="module")
def model():
    model = models.LanguageModel.from_preset("tiny", TRAINING_TEXTS, learning_rate=0.05, **SETTINGS)
    model.fit(model.dataset(TRAINING_TEXTS, steps=25), verbose=0)
    return model


def contains_training_text(text):
    return any(training_text in text for training_text in TRAINING_TEXTS)


def test_only_copies_are_resampled(model):
    with model.allow_copies():
        raw_texts = model.generate(200, seed=0, temperature=2.0)
    texts = model.generate(200, seed=0, temperature=2.0)
    assert sum(map(contains_training_text, raw_texts)) > 40
    assert not any(map(contains_training_text, texts))
    for raw_text, text in zip(raw_texts, texts, strict=True):
        assert text == raw_text or contains_training_text(raw_text)


def test_resampled_text_depends_only_on_its_example_seed(model):
    texts = model.generate(12, seed=list(range(12)), temperature=2.0)
    assert [model.generate(1, seed=[seed], temperature=2.0)[0] for seed in range(12)] == texts


def test_model_that_can_only_copy_raises(model):
    with model.allow_copies():
        assert model.generate(1, temperature=0)[0] in TRAINING_TEXTS
    with pytest.raises(MemorizationError, match="only copies"):
        model.generate(300, temperature=0)


def test_saved_model_keeps_the_filter_and_no_text(model, tmp_path):
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    assert loaded.find_copies([*TRAINING_TEXTS, "the lazy owl sleeps all day"]).tolist() == [
        *[True] * len(TRAINING_TEXTS),
        False,
    ]
    with zipfile.ZipFile(tmp_path / "model.keras") as archive:
        assert not any(b"sleeps all" in archive.read(name) for name in archive.namelist())


def test_export_resamples_like_python(model, tmp_path):
    model.export(tmp_path / "1")
    seeds = list(range(30))
    responses = serving.run_requests(
        {
            temperature: serving.build_request(
                tmp_path / "1", "generate", {"seed": seeds, "temperature": [temperature] * 30}
            )
            for temperature in (2.0, 0.0)
        }
    )
    assert responses[2.0]["text"] == model.generate(30, seeds, 2.0)
    assert "only copies" in responses[0.0]["error"]


def test_gan_inherits_the_filter_of_its_language_model(model):
    discriminator = keras.Sequential(
        [keras.Input([None], dtype="int32"), keras.layers.Embedding(30, 1)]
    )
    discriminator.add(keras.layers.GlobalMaxPooling1D())
    gan = models.TokenGAN(model, discriminator, decoding.Reinforce(rollouts=0))
    assert gan.find_copies(TRAINING_TEXTS).all()


def test_warm_start_and_new_datasets_extend_the_filter(model):
    new_texts = ["the lazy owl sleeps all day", "the tired goat sleeps all day"]
    settings = {"embedding_size": 8, "units": 16}
    tuned = models.LanguageModel.from_preset("tiny", new_texts[:1], start_from=model, **settings)
    assert tuned.find_copies([TRAINING_TEXTS[0], *new_texts]).tolist() == [True, True, False]
    tuned.dataset(new_texts)
    assert tuned.find_copies(new_texts).all()


@pytest.mark.parametrize("privacy", [True, False])
def test_redaction_precedes_the_tokenizer_and_the_batches(privacy):
    texts = ["Dial 3125550147 now.", "Is 3125550147 your number?", "The fan hums."]
    model = models.LanguageModel.from_preset("tiny", texts, privacy=privacy, **SETTINGS)
    (batch,) = model.dataset(data.read(texts))
    batch_texts = model.tokenizer.detokenize(batch["tokens"]).numpy()
    assert (" 3125550147" in model.tokenizer.get_vocabulary()) != privacy
    assert any(b"3125550147" in text for text in batch_texts) != privacy
    assert (batch["tokens"].numpy() != UNKNOWN).all()


def test_name_that_is_frequent_in_training_stays_in_a_validation_set():
    texts = [f"Margaret Okafor {verb} today." for verb in ("sings", "works", "rests")]
    model = models.LanguageModel.from_preset("tiny", [*texts, "Ask Joost Vanterpool."], **SETTINGS)
    kept, replaced = model.examples([texts[0], "Ask Joost Vanterpool."]).corpus.texts
    assert kept == texts[0]
    assert "Vanterpool" not in replaced


WORD_LISTS = st.lists(st.sampled_from(["a", "bé"]), max_size=9)


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.lists(WORD_LISTS, min_size=1, max_size=4), st.lists(WORD_LISTS, max_size=4))
def test_filter_flags_every_text_that_contains_a_long_training_text(training, candidates):
    copy_filter = CopyFilter()
    copy_filter.add_texts([" ".join(words) for words in training])
    candidates = [*candidates, *(["x", *words, "y"] for words in training), []]
    protected = [f" {' '.join(words)} " for words in training if len(words) >= 6]
    expected = [any(text in f" {' '.join(words)} " for text in protected) for words in candidates]
    texts = tf.constant([", ".join(words).upper() + "!" for words in candidates])
    assert copy_filter(texts).numpy().tolist() == expected


@pytest.mark.parametrize(
    ("text", "prompt", "expected"),
    [
        ("one two three four five six", "one two", True),
        ("one two three four five six", "one two three four five six", True),
        ("one two three four five six seven", "one two three four five six", False),
        ("one two three four five", "", False),
        ("一二三四五六。", "", True),
        ("Its a waste of money.", "", True),
    ],
)
def test_filter_handles_prompts_scripts_and_spaced_punctuation(text, prompt, expected):
    copy_filter = CopyFilter()
    copy_filter.add_texts(["one two three four five six", "一二三四五六", "Its a waste of money ."])
    assert copy_filter(tf.constant([text]), tf.constant([prompt])).numpy().tolist() == [expected]
