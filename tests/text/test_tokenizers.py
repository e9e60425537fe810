import os
import random
import subprocess
import sys

import keras
import keras_hub
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from keras_textgan import data
from keras_textgan.errors import InputError
from keras_textgan.layers import KimCNN
from keras_textgan.text import END, TOKENIZERS, UNKNOWN, SubwordTokenizer, WordTokenizer

TEXTS = [
    "Ann's dog, Rex, won $1,000 (twice) at 7:30!",
    "他说：“你好。”",
    "猫が好きです。",
    "مرحبا بالعالم، كيف الحال؟",
    "नमस्ते दुनिया, आप कैसे हैं?",
    "Zoë’s café is naïve 👩‍👩‍👧 👍🏽",
    r"a+b [c]* \d ^$|? [END] <unk> ▁",
]
ALPHABET = "abcé猫"


def encode_and_decode(tokenizer, texts):
    return [text.decode() for text in tokenizer.detokenize(tokenizer(texts)).numpy()]


def get_tokens(tokenizer, token_ids):
    vocabulary = tokenizer.get_vocabulary()
    return [[vocabulary[token_id] for token_id in ids] for ids in token_ids]


@pytest.fixture(scope="module", params=TOKENIZERS)
def tokenizer(request):
    return TOKENIZERS[request.param].from_texts(TEXTS)


def test_tokenizer_is_a_keras_hub_tokenizer(tokenizer):
    assert isinstance(tokenizer, keras_hub.tokenizers.Tokenizer)


def test_multilingual_texts_round_trip(tokenizer):
    assert encode_and_decode(tokenizer, TEXTS) == TEXTS


def test_serialization_preserves_token_ids(tokenizer):
    restored = keras.saving.deserialize_keras_object(keras.saving.serialize_keras_object(tokenizer))
    assert restored(TEXTS) == tokenizer(TEXTS)


def test_vocabulary_is_deterministic(tokenizer):
    assert type(tokenizer).from_texts(TEXTS).get_vocabulary() == tokenizer.get_vocabulary()


@pytest.mark.parametrize("name", TOKENIZERS)
@settings(max_examples=8, derandomize=True, deadline=None)
@given(st.lists(st.text(min_size=1, max_size=20), min_size=1, max_size=4))
def test_cleaned_texts_round_trip(name, raw_texts):
    texts = [data.clean(f"{text} a", "default") for text in raw_texts]
    assert encode_and_decode(TOKENIZERS[name].from_texts(texts), texts) == texts


def test_trained_functional_model_on_strings_round_trips(tokenizer, tmp_path):
    inputs = keras.Input((), dtype="string")
    features = KimCNN(tokenizer.vocabulary_size(), 4, (1, 2), 4)(tokenizer(inputs))
    model = keras.Model(inputs, keras.layers.Dense(1)(features))
    model.compile("sgd", "mse")
    texts = tf.constant([*TEXTS, ""])
    losses = model.fit(texts, np.ones(len(texts)), epochs=2, verbose=0).history["loss"]
    assert losses[1] < losses[0]
    model.save(tmp_path / "model.keras")
    restored = keras.saving.load_model(tmp_path / "model.keras")
    np.testing.assert_allclose(restored.predict(texts, verbose=0), model(texts), atol=1e-6)


def test_string_column_is_tokenized_like_a_vector(tokenizer):
    assert tokenizer(tf.constant(TEXTS)[:, None]).to_list() == tokenizer(TEXTS)


def test_word_tokenizer_splits_punctuation_and_unspaced_scripts():
    tokenizer = WordTokenizer.from_texts(["Ann's cat, a cat", "猫が cat"])
    tokens = get_tokens(tokenizer, tokenizer(["Ann's cat, 猫が"]))
    assert tokens == [[" Ann", "'s", " cat", ",", " 猫", "が"]]


def test_most_frequent_word_has_the_lowest_id():
    tokenizer = WordTokenizer.from_texts(["Ann's cat, a cat", "猫が cat"])
    assert tokenizer.token_to_id(" cat") == UNKNOWN + 1


def test_out_of_vocabulary_word_maps_to_unknown():
    tokenizer = WordTokenizer.from_texts(["a b"])
    assert tokenizer.rows(["a zebra b", ""]).to_list() == [[4, UNKNOWN, 5, END], [END]]


def test_detokenize_omits_unknown_tokens():
    assert encode_and_decode(WordTokenizer.from_texts(["a b"]), ["a zebra b"]) == ["a b"]


def test_subword_tokenizer_selects_the_longest_match():
    tokenizer = SubwordTokenizer([" ", " un", " under", "stand", "s", "t"])
    assert get_tokens(tokenizer, tokenizer(["understands"])) == [[" under", "stand", "s"]]


def test_small_subword_vocabulary_keeps_all_characters():
    assert encode_and_decode(SubwordTokenizer.from_texts(TEXTS, vocabulary_size=10), TEXTS) == TEXTS


def test_from_texts_rejects_blank_texts():
    with pytest.raises(InputError, match="at least one text"):
        WordTokenizer.from_texts([" "])


def test_keras_hub_packer_accepts_the_special_token_ids():
    tokenizer = WordTokenizer(["a", " a"])
    special_ids = tokenizer.start_token_id, tokenizer.end_token_id, tokenizer.pad_token_id
    packed = keras_hub.layers.StartEndPacker(4, *special_ids)(tokenizer(["a"]))
    tokens = [tokenizer.id_to_token(int(token_id)) for token_id in packed[0]]
    assert tokens == ["[START]", " a", "[END]", "[PAD]"]


def test_special_tokens_map_to_their_ids():
    tokenizer = WordTokenizer([" a"])
    token_ids = tuple(map(tokenizer.token_to_id, tokenizer.special_tokens))
    assert token_ids == tokenizer.special_token_ids


def split_by_longest_match(text, vocabulary):
    tokens, suffix = [], "".join(f" {chunk}" for chunk in text.split())
    while suffix:
        tokens.append(next(suffix[:end] for end in range(12, 0, -1) if suffix[:end] in vocabulary))
        suffix = suffix.removeprefix(tokens[-1])
    return tokens


@pytest.mark.parametrize("subword_count", [500, 60_000])
@pytest.mark.parametrize("is_traced", [False, True])
def test_subword_tokenizer_matches_reference_at_any_vocabulary_size(subword_count, is_traced):
    rng = random.Random(0)
    vocabulary = {" ", *ALPHABET} | {
        rng.choice(["", " "]) + "".join(rng.choices(ALPHABET, k=rng.randint(2, 9)))
        for _ in range(subword_count)
    }
    tokenizer = SubwordTokenizer(sorted(vocabulary))
    tokenize = tokenizer.tokenize
    if is_traced:
        tokenize = tf.function(tokenize, [tf.TensorSpec([None], tf.string)], autograph=False)
    texts = ["".join(rng.choices(f"{ALPHABET} ", k=length)) for length in range(60)]
    texts += ["".join(rng.choices(ALPHABET, k=2000)), *sorted(vocabulary)[::17]]
    for batch in (texts, [""], []):
        expected = [split_by_longest_match(text, vocabulary) for text in batch]
        assert get_tokens(tokenizer, tokenize(tf.constant(batch, tf.string)).to_list()) == expected


LARGE_VOCABULARY_SCRIPT = """
import random
import string
from keras_textgan.text import SubwordTokenizer

rng = random.Random(0)
for alphabet in (string.ascii_letters, [chr(0x4E00 + offset) for offset in range(3000)]):
    for size in (1000, 4000, 45_000):
        subwords = {"".join(rng.choices(alphabet, k=rng.randint(2, 4))) for _ in range(size)}
        SubwordTokenizer(sorted(subwords))(["".join(rng.choices(alphabet, k=50))])
"""


@pytest.mark.slow
def test_large_vocabulary_logs_no_re2_errors():
    # TensorFlow reads the log level at import, and the test process suppresses error logs.
    result = subprocess.run(
        [sys.executable, "-c", LARGE_VOCABULARY_SCRIPT],
        env=os.environ | {"TF_CPP_MIN_LOG_LEVEL": "0"},
        capture_output=True,
        text=True,
        check=True,
    )
    assert "DFA out of memory" not in result.stderr
