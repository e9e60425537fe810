"""The tokenization of all metrics, which makes them independent of a model's tokenizer."""

import functools
import itertools
import unicodedata
from collections.abc import Callable, Iterable

import numpy as np
import regex

from keras_textgan.scripts import UNSPACED_SCRIPTS

# `str.split` treats U+001C to U+001F as whitespace, but `\s` in `regex` does not match them.
_TOKEN_PATTERN = regex.compile(
    rf"[\w--[{UNSPACED_SCRIPTS}]]+|[^\s\x1c-\x1f]\p{{M}}*", regex.VERSION1
)


def normalize_text(text: str) -> str:
    """Return `text` in lowercase and in Unicode normalization form C."""
    return unicodedata.normalize("NFC", text.lower())


def tokenize(text: str) -> list[str]:
    """Split a text into lowercase words and single punctuation marks.

    Scripts without spaces (Han, kana, Thai, Lao, Khmer and Myanmar) are split by character, as
    the word tokenizer splits them. A combining mark belongs to the preceding token.

    Args:
        text: str. The text to split.

    Returns:
        The list of tokens. Only whitespace is dropped.

    Example:
        >>> tokenize("Zoë sees 東京.")
        ['zoë', 'sees', '東', '京', '.']
    """
    return _TOKEN_PATTERN.findall(normalize_text(text))


def encode_texts(
    texts: Iterable[str], token_to_id: Callable[[str], int]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the concatenated token ids of `texts`, and the token count of each text."""
    # No token contains whitespace, so each distinct word is tokenized only once.
    encode_word = functools.cache(lambda word: tuple(map(token_to_id, tokenize(word))))
    token_ids: list[int] = []
    row_splits = [0]
    for text in texts:
        token_ids.extend(itertools.chain.from_iterable(map(encode_word, text.split())))
        row_splits.append(len(token_ids))
    return np.array(token_ids, np.int32), np.diff(row_splits)
