from collections import Counter

import pytest

from keras_textgan.data import Corpus, read
from keras_textgan.errors import InputError


def build_corpus(count, **fields):
    return Corpus([str(index) for index in range(count)], **fields)


def test_split_keeps_documents_together():
    corpus = build_corpus(1000, documents=[index // 5 for index in range(1000)])
    splits = corpus.split(dev=0.1, test=0.2)
    assert [len(split) for split in splits] == [700, 100, 200]
    assert sum(len(set(split.documents)) for split in splits) == 200
    assert sorted(text for split in splits for text in split.texts) == sorted(corpus.texts)


def test_split_depends_on_seed():
    corpus = build_corpus(100)
    assert corpus.split(seed=1) == corpus.split(seed=1) != corpus.split(seed=2)


def test_split_is_stratified():
    splits = build_corpus(401, labels=["a"] * 300 + ["b"] * 100 + ["c"]).split(dev=0.1, test=0.5)
    assert Counter(splits.dev.labels) == {"a": 30, "b": 10}
    assert Counter(splits.test.labels) == pytest.approx({"a": 150, "b": 50}, abs=1)
    assert splits.train.label_names == ["a", "b", "c"]


def test_limit_caps_held_out_splits():
    assert [len(split) for split in build_corpus(1000).split(0.2, 0.2, limit=30)] == [940, 30, 30]


@pytest.mark.parametrize(
    ("corpus", "sizes"),
    [
        (build_corpus(1), [1, 0, 0]),
        (build_corpus(5), [4, 1, 0]),
        (build_corpus(2, labels=["a", "b"]), [2, 0, 0]),
        (build_corpus(100, documents=[0] * 70 + [1] * 30), [70, 30, 0]),
        (read(["He came. She left. It rained."]), [2, 1, 0]),
    ],
)
def test_dev_split_is_non_empty_when_possible(corpus, sizes):
    assert [len(split) for split in corpus.split()] == sizes


def test_select_gathers_all_per_text_fields():
    corpus = Corpus(["a", "b"], ["x", "y"], [4, 5], synthetic=[False, True], redacted=True)
    assert corpus.select([1]) == Corpus(["b"], ["y"], [5], synthetic=[True], redacted=True)


def test_fingerprint_depends_only_on_texts_and_labels():
    corpora = [Corpus(["ab", "c"]), Corpus(["a", "bc"]), Corpus(["ab", "c"], ["x", "y"])]
    assert len({corpus.fingerprint() for corpus in corpora}) == 3
    annotated = Corpus(["ab", "c"], notes=["n"], synthetic=[True, False], redacted=True)
    assert annotated.fingerprint() == corpora[0].fingerprint()


def test_split_rejects_invalid_fractions():
    with pytest.raises(InputError, match="sum to less than 1"):
        build_corpus(9).split(0.5, 0.5)


@pytest.mark.parametrize("name", ["labels", "documents", "synthetic"])
def test_per_text_fields_must_match_texts_in_length(name):
    with pytest.raises(InputError, match=f"`{name}` and `texts` must have the same length"):
        build_corpus(2, **{name: [0]})


def test_long_documents_are_chunked():
    books = Corpus([str(number) for number in range(20_000)], documents=[0] * 9000 + [1] * 11_000)
    assert len(books.split(limit=1000).dev) == 1000


@pytest.mark.parametrize("seed", range(3))
def test_synthetic_texts_do_not_change_held_out_splits(seed):
    corpus = build_corpus(
        300, labels=["a", "b"] * 150, synthetic=[index % 5 > 0 for index in range(300)]
    )
    splits = corpus.split(dev=0.1, test=0.2, seed=seed)
    expected = corpus.drop_synthetic().split(dev=0.1, test=0.2, seed=seed)
    assert [split.drop_synthetic() for split in splits] == list(expected)
    assert [len(split) for split in splits] == [282, 6, 12]
    assert sum(splits.train.synthetic) == 240


def test_fully_synthetic_corpus_has_empty_held_out_splits():
    splits = build_corpus(20, synthetic=[True] * 20).split(dev=0.2, test=0.2)
    assert [len(split) for split in splits] == [20, 0, 0]
