"""Character ranges that hold personal data, and their substitution."""

import re
import unicodedata
from collections.abc import Iterable
from enum import Enum, auto
from typing import NamedTuple, Self

import regex

MASK_CHARACTER = "\0"


class Category(Enum):
    EMAIL_USER = auto()
    EMAIL_DOMAIN = auto()
    IDENTIFIER = auto()
    FIRST_NAME = auto()
    LAST_NAME = auto()


class Span(NamedTuple):
    """The range `text[start:end]` and the category of its value."""

    start: int
    end: int
    category: Category

    @classmethod
    def from_match(
        cls,
        match: regex.Match[str] | re.Match[str],
        group: str | int = 0,
        category: Category = Category.IDENTIFIER,
    ) -> Self:
        return cls(match.start(group), match.end(group), category)


def normalize_value(value: str) -> str:
    """Returns the letters and digits of `value`: case-folded, unaccented, with ASCII digits."""
    if value.isascii() and value.isalnum():
        return value.lower()
    characters = filter(str.isalnum, unicodedata.normalize("NFKD", value).casefold())
    return "".join(str(unicodedata.decimal(character, character)) for character in characters)


def replace_spans(text: str, spans: Iterable[Span], replacements: Iterable[str]) -> str:
    """Substitutes one replacement for each of the sorted, disjoint `spans`."""
    parts: list[str] = []
    position = 0
    for span, replacement in zip(spans, replacements, strict=True):
        parts += text[position : span.start], replacement
        position = span.end
    return "".join(parts) + text[position:]


def mask_spans(text: str, spans: list[Span]) -> str:
    """Overwrites the sorted, disjoint `spans` with `MASK_CHARACTER`, preserving all offsets."""
    return replace_spans(text, spans, (MASK_CHARACTER * (end - start) for start, end, _ in spans))
