import random
from itertools import pairwise

import numpy as np
import pytest

from keras_textgan.metrics import NEAR_COPY, Copies, Neighbours


def test_copies_ignore_case_and_whitespace():
    copies = Copies(["Zoë runs, fast.", "東京へ"])
    assert copies.rate(["ZOE\u0308  runs , fast .", "東 京 へ"]) == 1


def test_rate_counts_each_exact_match():
    assert Copies(["a b c"]).rate(["a b c", "a b c", "a b", "a b c d", ""]) == 0.4


def test_every_reference_is_found():
    numbers = [str(number) for number in range(4000)]
    assert Copies(numbers[:1000]).rate(numbers) == 0.25


def test_rate_of_empty_input_is_zero():
    assert Copies(["a"]).rate([]) == Copies([]).rate(["a"]) == 0


def extract_ngrams(text):
    return {*text.split(), *pairwise(text.split())}


@pytest.fixture(scope="module")
def search_case():
    """Return an index, perturbed copies of its references, and their pairwise similarities."""
    rng, words = random.Random(0), [f"w{index}" for index in range(40)]
    references = [" ".join(rng.choices(words, k=rng.randrange(16))) for _ in range(60)]
    samples = [""] + [
        " ".join(
            rng.choice(["new", *words]) if rng.random() < 0.1 else word for word in text.split()
        )
        for text in references * 2
    ]
    similarities = [
        [len(a & b) / max(1, len(a | b)) for b in map(extract_ngrams, references)]
        for a in map(extract_ngrams, samples)
    ]
    return Neighbours(references), samples, np.array(similarities)


def test_nearest_equals_brute_force_search(search_case):
    neighbors, samples, expected = search_case
    indices, similarities = neighbors.nearest(samples)
    assert similarities == pytest.approx(expected.max(1))
    assert indices.tolist() == expected.argmax(1).tolist()


def test_near_copies_equals_brute_force_search(search_case):
    neighbors, samples, similarities = search_case
    expected = similarities.max(1) >= NEAR_COPY
    assert 0.3 < expected.mean() < 0.8
    assert neighbors.near_copies(samples).tolist() == expected.tolist()
