"""Text normalization."""

import re
import unicodedata

from keras_textgan.errors import InputError

# Control characters, the BOMs inside concatenated files, and the lone surrogates of truncated
# emoji, which no tokenizer can encode.
_INVISIBLE_RANGES = r"\x00-\x1f\x7f-\x9f\ufeff\ud800-\udfff"
_INVISIBLE_CHARACTER = re.compile(f"[{_INVISIBLE_RANGES}]")
_VISIBLE_CHARACTER = re.compile(rf"[^\s\u200b{_INVISIBLE_RANGES}]")
_ANSI_COLOR_CODE = re.compile(r"\x1b\[[\d;]{0,20}m")
# The combining marks of NFD text, as macOS writes it. Hindi and Arabic marks do not trigger NFC.
_COMBINING_MARK = re.compile(r"[\u0300-\u036f\u1160-\u11ff\u3099\u309a]")
_FOOTNOTE = r"\[(?:(?:[Nn]otes? |[Nn]b? ?)?\d{1,3}(?:[,–-] ?\d{1,3}){0,9}|[a-z]{1,20} needed)\]"
_CITATION = re.compile(rf" {_FOOTNOTE}(?!\w)|{_FOOTNOTE}|(?<=\S)\[[a-z]\](?!\w)")
_PARENTHETICAL = re.compile(r"\((?:[^()]++|\([^()]*+\))*+\)")
_ACCENT = re.compile("[\u0300-\u036f]")
_OUTSIDE_PAPER_ALPHABET = re.compile(r"[^a-z?.!,]+")
_SPACE_BEFORE_PUNCTUATION = re.compile(r" (?=[?.!,])")


def clean(text: str, cleaning: str = "default") -> str:
    """Normalizes one text.

    Args:
        text: string. The raw text.
        cleaning: `"default"` or `"paper"`. `"default"` collapses whitespace and control characters
            to single spaces, and composes combining accents. `"paper"` is the preprocessing of
            LaTextGAN: it removes citations, parentheticals and accents, lowercases, and keeps
            only `a` to `z` and `? . ! ,`.

    Returns:
        The normalized string, which may be empty.

    Example:
        >>> clean("Zoë  (42) left.[1]"), clean("Zoë  (42) left.[1]", "paper")
        ('Zoë (42) left.[1]', 'zoe left.')
    """
    if cleaning not in ("default", "paper"):
        raise InputError(
            f"`cleaning` must be 'default' or 'paper'. Received: cleaning={cleaning!r}"
        )
    if cleaning == "paper":
        return _apply_paper_cleaning(text)
    if not text.isascii() and _COMBINING_MARK.search(text):
        text = unicodedata.normalize("NFC", text)
    # Fast path: most texts have no whitespace to collapse.
    if text.isprintable() and "  " not in text:
        return text.strip()
    return " ".join(_INVISIBLE_CHARACTER.sub(" ", _ANSI_COLOR_CODE.sub("", text)).split())


def is_blank(text: str) -> bool:
    """Returns whether `text` has no visible character."""
    return not _VISIBLE_CHARACTER.search(text)


def remove_citations(text: str) -> str:
    """Removes citation markers such as `[1]` and `[citation needed]`."""
    return _CITATION.sub("", text) if "[" in text else text


def _apply_paper_cleaning(text: str) -> str:
    text = _PARENTHETICAL.sub(" ", remove_citations(text))
    text = _ACCENT.sub("", unicodedata.normalize("NFD", text.lower()))
    text = _SPACE_BEFORE_PUNCTUATION.sub("", _OUTSIDE_PAPER_ALPHABET.sub(" ", text))
    return text.lstrip("?.!, ").rstrip()
