import pytest
from hypothesis import given
from hypothesis import strategies as st

from keras_textgan.metrics.tokens import normalize_text, tokenize


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("She's 21, OK?!", "she ' s 21 , ok ? !"),
        ("Привет,\tмир", "привет , мир"),
        ("Cafe\u0301 CAFÉ", "café café"),
        ("हिन्दी भाषा।", "हिन्दी भाषा ।"),
        ("tv東京へカメラ。", "tv 東 京 へ カ メ ラ 。"),
        ("น้ำดี", "น้ ำ ดี"),
        ("ສະບາຍດີ", "ສ ະ ບ າ ຍ ດີ"),
        ("ភាសាខ្មែរ", "ភា សា ខ្ មែ រ"),
        ("မြန်မာစာ", "မြ န် မာ စာ"),
        ("안녕 세상", "안녕 세상"),
        (" \n", ""),
    ],
)
def test_tokenize_splits_words_and_unspaced_scripts(text, tokens):
    assert tokenize(text) == tokens.split()


@given(st.text())
def test_tokenize_drops_only_whitespace(text):
    assert "".join(tokenize(text)) == "".join(normalize_text(text).split())
