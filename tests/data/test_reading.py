"""Tests of sentence splitting, cleaning, deduplication and label validation."""

from unittest.mock import Mock

import pytest
import sentencex

from keras_textgan.data import clean, read
from keras_textgan.errors import InputError


@pytest.mark.parametrize(
    "sentences",
    [
        ["Mr. Smith joins the U.S. Army. ", "J. R. Ewing pays $3.50. ", '"Why?" he asks.'],
        ["你好。", "我很好！", "你呢？"],
        ["今日は晴れです。", "「行こう。」と言った。", "明日は雨。"],
        ["كيف حالك؟ ", "أنا بخير، شكرا."],
        ["यह \u095bमीन है। ", "वह कौन है?"],
        ["Zoë's 2 cafés are shut 👩‍🔬. ", "Él vino."],
    ],
)
def test_sentence_splitting_preserves_each_script(sentences):
    assert read(["".join(sentences)]).texts == [sentence.strip() for sentence in sentences]


def test_citations_are_removed_only_when_splitting():
    text = "He left.[1][note 2] She stays [3]. It is [very] cold.[citation needed]"
    assert read([text]).texts == ["He left.", "She stays.", "It is [very] cold."]
    assert read([text], sentences=False).texts == [text]


def test_sentences_are_not_cut_at_window_boundaries():
    sentences = [
        f"Then Dr. Lee counts {'on and ' * (n % 400)}up to ten{n}." for n in range(390, 450)
    ]
    assert read([" ".join(sentences)]).texts == sentences


def test_long_line_is_segmented_in_bounded_windows(monkeypatch):
    # The time of `segment` is quadratic in the length of its input.
    segment = Mock(wraps=sentencex.segment)
    monkeypatch.setattr(sentencex, "segment", segment)
    assert read(["我们今天去公园。" * 25_000]).dropped == {"duplicate": 24_999}
    lengths = [len(call.args[1]) for call in segment.call_args_list]
    assert max(lengths) <= 2_000
    assert sum(lengths) < 220_000


@pytest.mark.parametrize(
    ("text", "cleaning", "expected"),
    [
        (" a\r\nb\x00c\x85d\xa0 e\ud83d\ufeff", "default", "a b c d e"),
        ("Cafe\u0301 \x1b[31mred\x1b[0m", "default", "Café red"),
        ("Zoë (Ann (Lee)), 42, won't go![1]", "paper", "zoe,, won t go!"),
    ],
)
def test_clean_normalizes_text(text, cleaning, expected):
    assert clean(text, cleaning) == expected


def test_unknown_cleaning_mode_is_rejected():
    with pytest.raises(InputError, match="'default' or 'paper'"):
        read(["a"], cleaning="all")


def test_dropped_texts_are_counted_by_reason():
    corpus = read(["Go. Stop.", "GO. Wait.", "你好。", " "], cleaning="paper")
    assert (corpus.texts, corpus.documents) == (["go.", "stop.", "wait."], [0, 0, 1])
    assert corpus.dropped == {"empty row": 1, "duplicate": 1, "empty after cleaning": 1}


def test_labeled_rows_are_not_split_by_default():
    rows = [("Good. Very.", "a"), ("Fine.", "a"), ("Fine.", "b"), ("Fine.", "a"), ("Eh.", None)]
    corpus = read(rows, label=True)
    assert (corpus.texts, corpus.labels) == (["Good. Very.", "Fine.", "Fine."], ["a", "a", "b"])
    assert corpus.dropped == {"duplicate": 1, "no label": 1}
    assert read(rows, label=True, sentences=True).labels == ["a", "a", "a", "b"]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([("a", "x"), ("b", "X")], "only one class"),
        ([("a", "x"), ("b", "y"), ("c", "z")], "3 distinct values in column 'label'"),
        (["a", "b"], "no labels"),
    ],
)
def test_invalid_labels_are_rejected_only_when_requested(rows, message):
    with pytest.raises(InputError, match=message) as raised:
        read(rows, label=True)
    assert "`label` (--label-column)" in str(raised.value)
    assert read(rows).labels is None


def test_corpus_is_returned_unchanged():
    corpus = read(["a"])
    assert read(corpus) is corpus


def test_keep_lines_overrides_sentences():
    assert read(["One. Two."], sentences=True, keep_lines=True).texts == ["One. Two."]


FLAGGED_ROWS = [
    {"text": "Shared.", "label": "a", "synthetic": True},
    {"text": "New. Newer.", "label": "b", "synthetic": True},
    {"text": "Shared.", "label": "a", "synthetic": False},
    {"text": "Real.", "label": "b", "synthetic": None},
]


def test_duplicate_of_real_text_is_not_synthetic():
    assert read(FLAGGED_ROWS, label=True).synthetic == [False, True, False]


def test_sentences_inherit_synthetic_flag():
    assert read(FLAGGED_ROWS).synthetic == [False, True, True, False]


def test_synthetic_column_used_as_label_flags_no_rows():
    assert read(FLAGGED_ROWS, label="synthetic").synthetic is None
