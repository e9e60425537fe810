import math
import random

import numpy as np
import pytest
from nltk.translate.bleu_score import SmoothingFunction, sentence_bleu

from keras_textgan.errors import InputError
from keras_textgan.metrics import Bleu, distinct, self_bleu
from keras_textgan.metrics.ngram_index import sort_with_indices

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:nltk", "error::RuntimeWarning")


def sample_texts(seed, count, words):
    """Return short texts over a small vocabulary, with repeats, length ties and empty strings."""
    rng = random.Random(seed)
    return [" ".join(rng.choices(words, k=rng.randint(0, 12))) for _ in range(count)]


def compute_nltk_bleu(references, sample, order, smoothing):
    return sentence_bleu(
        [reference.split() for reference in references],
        sample.split(),
        weights=[1 / order] * order,
        smoothing_function=SmoothingFunction().method1 if smoothing else None,
    )


@pytest.mark.parametrize("smoothing", [False, True])
@pytest.mark.parametrize("seed", range(8))
def test_bleu_equals_nltk(seed, smoothing):
    references, samples = sample_texts(seed, 1 + 2 * seed, "abc"), sample_texts(~seed, 15, "abcd")
    expected = [
        np.mean([compute_nltk_bleu(references, sample, order, smoothing) for sample in samples])
        for order in range(1, 6)
    ]
    assert Bleu(references, order=5).score(samples, smoothing) == pytest.approx(expected)


@pytest.mark.parametrize("order", [1, 2, 4])
@pytest.mark.parametrize("seed", range(8))
def test_self_bleu_equals_nltk(seed, order):
    samples = sample_texts(seed, 2 + 2 * seed, "abc")
    expected = np.mean(
        [
            compute_nltk_bleu(samples[:index] + samples[index + 1 :], sample, order, smoothing=True)
            for index, sample in enumerate(samples)
        ]
    )
    assert self_bleu(samples, order) == pytest.approx(expected)


def test_match_counts_are_clipped_to_the_maximum_in_one_reference():
    scores = Bleu(["a a b", "a d e"], order=2).score(["A a a"])
    assert scores == pytest.approx([2 / 3, math.sqrt(2 / 3 * 1 / 2)])


def test_short_samples_get_the_brevity_penalty():
    scores = Bleu(["a b c d"], order=2).score(["a b c"])
    assert scores == pytest.approx([math.exp(1 - 4 / 3)] * 2)


def test_no_ngram_spans_two_references():
    assert Bleu(["a b", "c d"], order=2).score(["b c"]) == [1, 0]


def test_scoring_does_not_modify_the_index():
    bleu = Bleu(["a b c d"])
    assert bleu.score(["w x y z"]) == [0, 0, 0, 0]
    assert bleu.score(["a b c d"]) == [1, 1, 1, 1]


def test_self_bleu_matches_duplicates_but_not_the_sample_itself():
    assert self_bleu(["a b c d", "e f g h"]) == 0
    assert self_bleu(["a b c d", "a b c d", "e f g h"]) == pytest.approx(2 / 3)
    assert self_bleu(["a b c d"]) == 0


@pytest.mark.parametrize("empty_texts", [[], [""], ["", " "]])
def test_bleu_of_empty_input_is_zero(empty_texts):
    assert Bleu(["a b"]).score(empty_texts, smoothing=True) == [0, 0, 0, 0]
    assert Bleu(empty_texts).score(["a b"], smoothing=True) == [0, 0, 0, 0]
    assert self_bleu(empty_texts) == 0


def test_order_must_be_positive():
    with pytest.raises(InputError, match="Received: order=0"):
        Bleu(["a"], order=0)


@pytest.mark.parametrize(("n", "expected"), [(1, 3 / 7), (2, 3 / 5), (3, 1), (5, 0)])
def test_distinct_is_the_fraction_of_unique_ngrams(n, expected):
    assert distinct(["a b a b", "A b c"], n) == pytest.approx(expected)


def test_distinct_of_empty_input_is_zero():
    assert distinct([], 1) == distinct([""], 1) == 0


def test_distinct_rejects_a_non_positive_n():
    with pytest.raises(InputError, match="Received: n=0"):
        distinct(["a"], 0)


@pytest.mark.parametrize("max_key", [7, 2**60 - 1, 2**60, 2**62])
def test_sort_is_stable_for_packed_and_unpacked_keys(max_key):
    keys, indices = sort_with_indices(np.array([max_key, 3, max_key, 0, 3]))
    assert keys.tolist() == [0, 3, 3, max_key, max_key]
    assert indices.tolist() == [3, 1, 4, 0, 2]
