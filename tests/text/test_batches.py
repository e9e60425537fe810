import logging

import numpy as np
import pytest
import tensorflow as tf

from keras_textgan.data import Corpus
from keras_textgan.errors import InputError
from keras_textgan.text import SubwordTokenizer, WordTokenizer, batches
from keras_textgan.text.examples import choose_max_length, make_examples

LENGTHS = np.random.default_rng(0).integers(1, 40, 203)
FIELDS = {
    "tokens": tf.ragged.constant([[5] * length for length in LENGTHS]),
    "index": np.arange(203),
}
STEPS_PER_EPOCH = 21


def get_batch_indices(**options):
    return [batch["index"].numpy().tolist() for batch in batches(FIELDS, 10, **options)]


@pytest.fixture(scope="module")
def batch_indices():
    return get_batch_indices(steps=50)


def test_epoch_contains_each_example_once(batch_indices):
    assert sorted(np.concatenate(batch_indices[:STEPS_PER_EPOCH])) == list(range(203))


def test_sequences_are_not_truncated():
    for batch in batches(FIELDS, 10):
        np.testing.assert_array_equal(np.count_nonzero(batch["tokens"], 1), LENGTHS[batch["index"]])


def test_length_bucketing_reduces_padding():
    def count_elements(by_length):
        return sum(np.size(batch["tokens"]) for batch in batches(FIELDS, 10, by_length=by_length))

    assert count_elements(by_length=True) < 1.25 * LENGTHS.sum()
    assert count_elements(by_length=False) > 1.6 * LENGTHS.sum()


def test_each_epoch_is_reshuffled(batch_indices):
    assert batch_indices[:STEPS_PER_EPOCH] != batch_indices[STEPS_PER_EPOCH : 2 * STEPS_PER_EPOCH]


def test_seed_changes_the_order(batch_indices):
    assert get_batch_indices(seed=1) != batch_indices[:STEPS_PER_EPOCH]


@pytest.mark.parametrize(
    ("position", "start"),
    [((0, 30), 30), (lambda: (0, 30), 30), ((STEPS_PER_EPOCH, 0), STEPS_PER_EPOCH)],
)
def test_position_resumes_the_order(position, start, batch_indices):
    assert get_batch_indices(steps=50 - start, position=position) == batch_indices[start:]


def test_batch_size_is_capped_at_the_example_count():
    assert [len(batch["index"]) for batch in batches({"index": np.arange(3)}, 64)] == [3]


def test_long_texts_are_dropped_with_a_warning(caplog):
    corpus = Corpus(["a b", "a b c d e", "c"])
    with caplog.at_level(logging.WARNING):
        examples = make_examples(corpus, WordTokenizer.from_texts(corpus.texts), 3, ())
    assert (examples.corpus.texts, examples.dropped_count) == (["a b", "c"], 1)
    assert "1 of 3" in caplog.text


def test_dropping_all_texts_raises():
    with pytest.raises(InputError, match=r"longer than .* Received: max_length=1"):
        make_examples(Corpus(["a b", "c"]), WordTokenizer([" a"]), 1, ())


SHORT_TEXTS_AND_OUTLIER = ["a"] * 99 + ["a " * 30]


@pytest.mark.parametrize(
    ("corpus", "min_length", "expected"),
    [
        pytest.param(Corpus(["a " * n for n in range(100, 200)]), 40, 191, id="quantile"),
        pytest.param(Corpus(SHORT_TEXTS_AND_OUTLIER), 40, 31, id="longest_text"),
        pytest.param(Corpus(SHORT_TEXTS_AND_OUTLIER), 9, 9, id="min_length"),
        pytest.param(Corpus(SHORT_TEXTS_AND_OUTLIER, ["x"] * 99 + ["y"]), 9, 31, id="rare_class"),
    ],
)
def test_max_length_follows_the_length_distribution(corpus, min_length, expected):
    assert choose_max_length(WordTokenizer([" a"]), corpus, 0.9, min_length) == expected


@pytest.mark.parametrize(("held_out", "expected"), [([], 3), (["bca bac"], 9), (["bca " * 99], 40)])
def test_max_length_covers_held_out_texts_up_to_min_length(held_out, expected):
    tokenizer = SubwordTokenizer([" abc", " cab", " ", "a", "b", "c"])
    corpus = Corpus(["abc abc", "abc cab"])
    assert choose_max_length(tokenizer, corpus, 0.85, 40, held_out) == expected
