import random
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import f1_score

from keras_textgan.augmentation.filtering import DetailFilter, RowSelector, TextFilter
from keras_textgan.augmentation.generation import KeywordSampler
from keras_textgan.augmentation.pseudo_labeling import PseudoLabeler
from keras_textgan.augmentation.quotas import (
    allocate_quotas,
    equalize_quotas,
    undersample_largest_classes,
)
from keras_textgan.augmentation.state import load_or_compute, open_state_directory
from keras_textgan.augmentation.validation import ClassifierComparison, Fold, create_folds
from keras_textgan.data import Corpus
from keras_textgan.errors import InputError
from keras_textgan.text import WordTokenizer

REVIEWS = Corpus(["good film", "fine book", "bad film", "dull book"], ["up", "up", "down", "down"])
SENTIMENT = {"good": 1, "fine": 1, "superb": 1, "bad": -1, "dull": -1, "awful": -1}
CLASS_SIZES = st.lists(st.integers(1, 500), min_size=2, max_size=12).map(
    lambda sizes: dict(enumerate(sizes))
)


def build_corpus(**class_sizes):
    rows = [(f"{name} row {i}", name) for name, size in class_sizes.items() for i in range(size)]
    return Corpus(*map(list, zip(*rows, strict=True)))


def embed_sentiment(texts):
    return np.array([[sum(SENTIMENT.get(word, 0) for word in text.split()), 1.0] for text in texts])


@settings(derandomize=True, deadline=None)
@given(CLASS_SIZES, st.integers(0, 3000))
def test_quotas_are_proportional_to_class_sizes(class_sizes, row_count):
    quotas = allocate_quotas(class_sizes, row_count, balance=False)
    assert quotas.total() == row_count
    for name, size in class_sizes.items():
        assert abs(quotas[name] - row_count * size / sum(class_sizes.values())) <= 1


@settings(derandomize=True, deadline=None)
@given(CLASS_SIZES, st.integers(0, 3000))
def test_balanced_quotas_are_allocated_to_the_smallest_classes(class_sizes, row_count):
    quotas = allocate_quotas(class_sizes, row_count, balance=True)
    assert quotas.total() == row_count
    final_sizes = Counter(class_sizes) + quotas
    assert all(final_sizes[name] <= min(final_sizes.values()) + 1 for name in +quotas)


@settings(derandomize=True, deadline=None)
@given(CLASS_SIZES, st.lists(st.integers(0, 800), min_size=12, max_size=12))
def test_equalized_classes_are_equal_or_use_all_available_rows(class_sizes, available_counts):
    available = Counter(dict(zip(class_sizes, available_counts, strict=False)))
    quotas = equalize_quotas(class_sizes, available)
    assert Counter() <= quotas <= available
    final_sizes = Counter(class_sizes) + quotas
    for name, size in final_sizes.items():
        assert size == max(final_sizes.values()) or quotas[name] == available[name]
    assert any(quotas[name] == available[name] for name in class_sizes)


def test_undersampling_keeps_all_rows_of_small_classes():
    sample = undersample_largest_classes(build_corpus(a=2, b=30, c=100), 42, seed=0)
    assert Counter(sample.labels) == {"a": 2, "b": 20, "c": 20}


def test_folds_hold_out_each_row_once():
    corpus = build_corpus(a=9, b=6, singleton=1)
    first, second = create_folds(corpus, None, seed=0)
    assert sorted(first.held_out.texts + second.held_out.texts) == sorted(corpus.texts[:-1])
    for train, held_out in (first, second):
        assert set(train.texts).isdisjoint(held_out.texts)


def test_every_fold_trains_on_every_class():
    corpus = build_corpus(a=9, b=6, singleton=1)
    for fold in create_folds(corpus, None, seed=0):
        assert fold.train.label_names == corpus.label_names


def test_test_rows_that_are_in_the_table_are_ignored():
    test = Corpus(["A ROW 1", "new", "newer"], ["a", "B", "a"])
    [fold] = create_folds(build_corpus(a=9, b=6), test, seed=0)
    assert (fold.held_out.texts, fold.held_out.labels) == (["new", "newer"], ["b", "a"])


@pytest.mark.parametrize(
    ("test", "message"),
    [
        (Corpus(["new"], ["c"]), "class that is not in the table"),
        (build_corpus(a=9, b=6), "not in the table. Received: 0 of 15"),
        (Corpus(["x", "y"], ["a", "b"], synthetic=[True, True]), "real rows .* Received: 0 of 2"),
    ],
)
def test_unusable_test_rows_are_rejected(test, message):
    with pytest.raises(InputError, match=message):
        create_folds(build_corpus(a=9, b=6), test, seed=0)


def test_a_table_of_under_ten_rows_is_rejected():
    with pytest.raises(InputError, match="at least 10 distinct rows"):
        create_folds(build_corpus(a=3, b=3), None, seed=0)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Ask OKAFOR.", True),
        ("Ring 0171 now", True),
        ("Ring (44) 20.", True),
        ("Use pin77310 today", True),
        ("Will Hunter called", True),
        ("王伟来了", True),
        ("The hunter will ring", False),
        ("Ask Tina Lund about 6018", False),
        ("Flight 555 is late", False),
        ("Room 44 has 20 chairs", False),
    ],
)
def test_detail_filter_flags_only_replaced_details(text, expected):
    pairs = [
        ("Ask Okafor for pin 7731.", "Ask Berg for pin 6018."),
        ("Ring 555-0171 today", "Ring 212-9940 today"),
        ("Dial 44 20 now", "Dial 13 97 now"),
        ("From Will Hunter", "From Tina Lund"),
        ("请找王伟", "请找李娜"),
        ("a hunter will want 20 of 44", "a hunter will want 20 of 44"),
    ]
    assert DetailFilter(*zip(*pairs, strict=True)).contains_detail(text) == expected


def test_text_filter_reports_the_reason_of_each_rejection():
    real_texts = ["The old man walks his dog to the park every single morning.", "It rains."]
    expected = {
        "A cat sleeps.": None,
        "it RAINS !": "copy or near-copy",
        "The old man walks his dog to the park every single evening.": "copy or near-copy",
        "A cat sleeps!": "repeat",
        "A cat (sleeps all day.": "broken",
        "A dog dog barks.": "broken",
        "A cat and a cat and a cat.": "broken",
        "A cat sleeps in the": "broken",
        "=SUM(A1) is a sum.": "broken",
        "Hm": "broken",
    }
    assert TextFilter(real_texts).find_rejection_reasons(list(expected)) == list(expected.values())


def test_text_filter_accepts_the_style_of_the_real_texts():
    text_filter = TextFilter(["headlines have no full stop"])
    assert text_filter.find_rejection_reasons(["nor has this one here"]) == [None]


def test_text_filter_distinguishes_words_with_combining_marks():
    text_filter = TextFilter(["खाना अच्छा था।"])
    assert text_filter.find_rejection_reasons(["सेवा बहुत धीमी थी।"]) == [None]


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ("My parcel never arrived at home.", "copy or near-copy"),
        ("Tina Lund lost the door key.", "copy or near-copy"),
        ("Please send a new one.", None),
    ],
)
def test_text_that_contains_a_real_row_of_six_words_is_a_copy(row, expected):
    text_filter = TextFilter(
        ["My parcel never arrived at home.", "Please send a new one."],
        training_texts=["Tina Lund lost the door key."],
    )
    text = f"As I told your colleague on the phone last week, {row[:-1].lower()}, so act soon."
    assert text_filter.find_rejection_reasons([text]) == [expected]


def test_pseudo_labeler_generalizes_to_unseen_words():
    labeler = PseudoLabeler(REVIEWS, embed_sentiment)
    assert labeler.predict(["superb film", "awful film"]) == ["up", "down"]


def test_word_scores_are_standardized():
    labeler = PseudoLabeler(REVIEWS, embed_sentiment)
    scores = labeler.score_words(embed_sentiment(["superb", "table", "awful"]))
    np.testing.assert_allclose(
        scores[:, labeler.label_names.index("up")], [1.5**0.5, 0, -(1.5**0.5)], atol=1e-6
    )


RARE_WORD_TEXTS = ["good , fine and witty opera", "superb , superb new ballet"]


@pytest.fixture
def selector():
    labeler = PseudoLabeler(REVIEWS, embed_sentiment)
    return RowSelector(TextFilter(REVIEWS.texts), labeler, Counter(up=2, down=5))


def test_selector_prefers_texts_with_rare_words(selector):
    common_word_texts = ["superb superb-ish play", "superb long play"]
    selection = selector.select_rows([*common_word_texts, *RARE_WORD_TEXTS, "awful dull sequel"])
    expected = [*((text, "up") for text in RARE_WORD_TEXTS), ("awful dull sequel", "down")]
    assert (selection.rows, selection.dropped.total()) == (expected, 2)
    assert selection.deficits == {"down": 4}


def test_selector_drops_low_margin_labels(selector):
    selection = selector.select_rows([*RARE_WORD_TEXTS, "awful but superb and superb mess"])
    assert selection.rows == [(text, "up") for text in RARE_WORD_TEXTS]
    assert selection.dropped == {"doubtful label": 1}


def test_keywords_are_distinct_words_of_the_requested_class():
    words = [f"w{index}" for index in range(2000)]
    ranks = {word: 1000 + index for index, word in enumerate(words)} | {"unknown": 5000}
    scores = np.append(np.repeat([2.0, -2.0], 1000), 9)
    tokenizer = WordTokenizer([f" {word}" for word in words])
    sampler = KeywordSampler(ranks, np.stack([scores, -scores], 1), tokenizer)
    token_ids, factors = sampler.sample_biases(np.array([0, 0, 1]), np.random.default_rng(0))
    is_first_class = token_ids < tokenizer.token_to_id(" w1000")
    np.testing.assert_allclose(is_first_class.mean(1), [1, 1, 0], atol=0.02)
    assert all(len(set(ids)) == len(ids) for ids in token_ids)
    assert set(token_ids[0]) != set(token_ids[1])
    assert token_ids.min() >= 4
    assert factors.min() > 1


def summarize_predictions(labels, **predictions):
    comparison = ClassifierComparison()
    comparison.labels = labels
    comparison.predictions = {name.replace("_", " "): predictions[name] for name in predictions}
    return comparison.summarize("accuracy")


def build_predictions(correct_count):
    return ["a"] * correct_count + ["b"] * (200 - correct_count)


@pytest.mark.parametrize(
    ("duplicated_correct", "augmented_correct", "expected"),
    [
        (100, 140, "Augmentation helped: accuracy +20.0"),
        (140, 140, "did not clearly beat duplicating"),
        (100, 101, "No gain was shown"),
        (100, 100, "did not help"),
        (100, 70, "Augmentation hurt"),
    ],
)
def test_conclusion_follows_the_confidence_interval(
    duplicated_correct, augmented_correct, expected
):
    summary = summarize_predictions(
        ["a"] * 200,
        real_only=build_predictions(100),
        judge_alone=build_predictions(130),
        real_duplicated=build_predictions(duplicated_correct),
        augmented=build_predictions(augmented_correct),
    )
    assert expected in summary["conclusion"]
    assert summary["helped"] == ("helped" in expected)
    assert ("(judge) alone beats" in summary["conclusion"]) == (augmented_correct < 130)


def test_scores_match_scikit_learn_and_the_normal_interval():
    rng = random.Random(0)
    labels = rng.choices("abc", [8, 3, 1], k=900)
    predictions = [label if rng.random() < 0.6 else rng.choice("abc") for label in labels]
    summary = summarize_predictions(
        labels, real_only=labels, real_duplicated=labels, augmented=predictions
    )
    accuracy, macro_f1 = summary["scores"]["augmented"].values()
    assert macro_f1["value"] == pytest.approx(f1_score(labels, predictions, average="macro"))
    half_width = 1.96 * (accuracy["value"] * (1 - accuracy["value"]) / 900) ** 0.5
    assert accuracy["high"] - accuracy["low"] == pytest.approx(2 * half_width, rel=0.1)


def test_new_words_improve_accuracy_over_duplication():
    comparison = ClassifierComparison()
    held_out = Corpus(["superb play", "awful play"] * 20, ["up", "down"] * 20)
    comparison.add_fold(Fold(REVIEWS, held_out), [("superb show", "up"), ("awful show", "down")])
    summary = comparison.summarize("accuracy")
    assert [scores["accuracy"]["value"] for scores in summary["scores"].values()] == [0.5, 0.5, 1]
    assert summary["helped"]


def test_state_directory_rejects_a_second_writer_and_keeps_its_state(tmp_path):
    with open_state_directory(tmp_path / "out.csv", {}) as directory:
        load_or_compute(directory / "result.json", lambda: {"value": 1})
        with (
            pytest.raises(InputError, match="Another process"),
            open_state_directory(tmp_path / "out.csv", {"seed": 1}),
        ):
            pass
        assert load_or_compute(directory / "result.json", dict) == {"value": 1}
