"""Detection of e-mail addresses, URL paths, handles, keys and numeric identifiers.

Every pattern has a bounded length, or is possessive and anchored at the start of a token, so
detection takes linear time.
"""

import re
import string
from collections.abc import Iterator, Sequence
from itertools import filterfalse

import regex

from keras_textgan.data.redaction.lexicon import is_english_word
from keras_textgan.data.redaction.numbers import (
    ALPHANUMERIC_RUN,
    find_numeric_identifiers,
    has_ordinary_context,
    has_ordinary_format,
)
from keras_textgan.data.redaction.spans import Category, Span, mask_spans, normalize_value

# Every pattern below needs one of these in the lowercased text. Most texts have none.
_PREFILTER = re.compile(r"[\d@＠/=]")
_DOMAIN_SUFFIX = re.compile(r"\.[a-z]{2}")
_KEYWORDS = (" dot ", "dot]", "dot)", "at]", "at)", "password", "passphrase", "token", "key")

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}"
_WORD = rf"[\w--[{_UNSPACED}]]"
_LABEL = rf"[{_WORD}\-]{{1,63}}+"
_COMMON_TLD = r"(?:com|org|net|edu|gov|info|biz|io|co|uk|de|fr|ru|nl|ly|app|dev|example)\b"
_DOT = rf"(?:[.．]|(?: \. | ?[\[(]dot[\])] ?| dot )(?=(?:{_LABEL} \S{{1,5}} )?{_COMMON_TLD}))"
_USER = rf"(?<![{_WORD}+%\-])(?P<user>{_WORD}[{_WORD}.+%'\-]{{0,63}}+"
_FLAGS = regex.VERSION1 | regex.IGNORECASE

_AT_SIGN = re.compile(r"[@＠]|[\[(]at[\])]| dot ", re.IGNORECASE)
_EMAIL = regex.compile(
    rf"{_USER}(?:(?: [._] | dot ){_LABEL}(?= [@＠a])){{0,2}})"
    rf"(?:(?:[@＠]| [@＠] | ?[\[(]at[\])] ?| at (?={_LABEL} dot ))"
    rf"(?P<domain>{_LABEL}(?:{_DOT}{_LABEL}){{1,8}})(?<=\p{{L}}{{2}})|[@＠](?=\p{{L}}{{3}}))",
    _FLAGS,
)
# The "paper" cleaning turns "jo.doe@example.com" into "jo.doe example.com".
_CLEANED_EMAIL = regex.compile(
    r"(?<![\w.])(?P<user>[a-z]{1,64}+(?:\.[a-z]{1,64}+){1,3}+)"
    rf"(?<!\.{_COMMON_TLD}|\b(?:e\.g|i\.e)) (?P<domain>(?:[a-z]{{1,63}}+\.){{1,4}}{_COMMON_TLD})"
)
_HOST = (
    rf"(?:(?<![a-z])[a-z]{{2,10}}+ ?: ?/ ?/ ?(?:(?P<credentials>[^\s/@]{{1,200}}+)@)?"
    rf"(?P<host>{_LABEL}(?:{_DOT}{_LABEL}){{0,8}}+)"
    rf"|(?<![{_WORD}.\-])(?P<host>(?:{_LABEL}{_DOT}){{1,8}}"
    rf"(?:{_COMMON_TLD}|[a-z]{{2,12}}(?=/\w))))"
)
_PATH_CHARACTER = rf'[^\s<>"\0，。、（）「」{_UNSPACED}]'
_URL = regex.compile(
    rf"{_HOST}(?::\d{{1,5}})?(?P<path>(?:[/?#](?=[^\s])| / (?=\w))"
    rf"(?:{_PATH_CHARACTER}++|(?<=[/=])[{_UNSPACED}]++| [/=&] (?=\w)| \? (?=\w{{1,30}} = ))*+)?",
    _FLAGS,
)
_HANDLE = regex.compile(
    rf"(?<![{_WORD}\0])[@＠](?!(?:user|all|everyone|here|channel|home|work)\b)"
    rf"(?P<value>(?!\d){_WORD}{{2,}}+(?:\.{_WORD}++)*+)",
    _FLAGS,
)
_ASSIGNED_SECRET = regex.compile(
    r"(?:\b(?:password|passphrase|token|api[ _]?key)(?: is:?| was| ?[:=])|[?&]\w{1,30}+=) ?[\"']?"
    r"(?P<value>[^\s\0]{4,}+)",
    _FLAGS,
)
_STRUCTURED_IDENTIFIER = regex.compile(
    r"\b(?P<value>"
    r"[A-Z]{2}\d\d ?[A-Z]{4}(?: ?\d{4}){2,6}(?: ?\d{1,3}\b)?"  # IBAN with a bank code
    r"|[A-Z]{1,2}\d[A-Z\d]? \d(?!st|nd|rd|th|am|pm|gb|tb|hr|ft|lb)[A-Z]{2}"  # UK postcode
    r"|[A-Z]\d[A-Z] ?\d[A-Z]\d"  # Canadian postcode
    r"|(?=[a-f:]{0,9}\d)(?:[\da-f]{1,4}::?){3,7}[\da-f]{1,4}"  # IPv6 or MAC address
    r"|[\da-f]{4}::[\da-f:]{1,30}+"  # abbreviated IPv6 address
    r")\b",
    _FLAGS,
)
_TRAILING_PUNCTUATION = ".,;:!?)]}'\""
_MIN_PROPAGATED_LENGTH = 4
_MAX_CODE_LENGTH = 8
# `bytes.translate` splits a text into words several times faster than a regular expression.
_TO_LOWER_CASE_WORDS = bytes(
    byte if byte in string.ascii_lowercase.encode() else ord(" ")
    for byte in bytes(range(256)).lower()
)


def find_identifiers(texts: Sequence[str]) -> dict[int, list[Span]]:
    """Finds the identifiers of `texts`, and their repetitions without context in other texts.

    Returns:
        The sorted, disjoint spans of each text that has any, by text index.
    """
    candidates = [index for index, text in enumerate(texts) if _passes_prefilter(text)]
    spans = {
        index: found_spans for index in candidates if (found_spans := _find_spans(texts[index]))
    }
    tokens = {
        token
        for index, text_spans in spans.items()
        for span in text_spans
        if span.category is not Category.EMAIL_DOMAIN
        for token in _get_distinctive_tokens(texts[index][span.start : span.end])
    }
    if not tokens:
        return spans
    # A token with a digit can occur only in a text that passed the prefilter.
    if words := set(filter(str.isalpha, tokens)):
        candidates = sorted({*candidates, *_find_texts_with_words(texts, words)})
    for index in candidates:
        text_spans = spans.get(index, [])
        if repetitions := _find_tokens(mask_spans(texts[index], text_spans), tokens):
            spans[index] = sorted(text_spans + repetitions)
    return spans


def mask_identifiers(text: str, spans: list[Span]) -> str:
    """Masks `spans` and the scheme and host of each URL, which name detection must skip."""
    text = mask_spans(text, spans)
    if not _passes_prefilter(text):
        return text
    return mask_spans(text, [Span.from_match(url) for url in _URL.finditer(text)])


def _passes_prefilter(text: str) -> bool:
    text = text.lower()
    has_keyword = any(map(text.__contains__, _KEYWORDS))
    return has_keyword or bool(_PREFILTER.search(text) or _DOMAIN_SUFFIX.search(text))


def _find_spans(text: str) -> list[Span]:
    """Runs the detectors in order of precedence, masking the spans of each for the next."""
    spans: list[Span] = []
    for detector in (
        _find_url_paths,
        _find_emails,
        _find_secrets,
        _find_structured_identifiers,
        _find_handles_and_numbers,
    ):
        if found_spans := list(detector(text)):
            spans += found_spans
            text = mask_spans(text, found_spans)
    return sorted(spans)


def _find_url_paths(text: str) -> Iterator[Span]:
    if "/" not in text and "=" not in text:
        return
    for match in _URL.finditer(text):
        if match["credentials"]:
            yield Span.from_match(match, "credentials")
        if (path := (match["path"] or "").rstrip(_TRAILING_PUNCTUATION)) and normalize_value(path):
            yield Span(match.start("path"), match.start("path") + len(path), Category.IDENTIFIER)


def _find_emails(text: str) -> Iterator[Span]:
    if _AT_SIGN.search(text):
        matches = _EMAIL.finditer(text)
    elif text.islower():
        matches = _CLEANED_EMAIL.finditer(text)
    else:
        return
    for match in matches:
        yield Span.from_match(match, "user", Category.EMAIL_USER)
        if match["domain"]:
            yield Span.from_match(match, "domain", Category.EMAIL_DOMAIN)


def _find_secrets(text: str) -> Iterator[Span]:
    for match in _ASSIGNED_SECRET.finditer(text):
        value = match["value"].rstrip(_TRAILING_PUNCTUATION)
        if normalize_value(value) and not all(map(is_english_word, value.split("-"))):
            yield Span(match.start("value"), match.start("value") + len(value), Category.IDENTIFIER)


def _find_structured_identifiers(text: str) -> Iterator[Span]:
    for match in _STRUCTURED_IDENTIFIER.finditer(text):
        yield Span.from_match(match, "value")


def _find_handles_and_numbers(text: str) -> Iterator[Span]:
    handles = [Span.from_match(match, "value") for match in _HANDLE.finditer(text)]
    yield from sorted([*handles, *find_numeric_identifiers(mask_spans(text, handles))])


def _get_distinctive_tokens(value: str) -> Iterator[str]:
    """Yields the normalized parts of `value` that identify it without its context."""
    runs = [normalize_value(run) for run in ALPHANUMERIC_RUN.findall(value)]
    whole_value = "".join(runs)
    # One group of a card or phone number is not distinctive, nor is a year in a URL path.
    min_length = _MIN_PROPAGATED_LENGTH + (len(whole_value) > _MAX_CODE_LENGTH)
    tokens = [run for run in runs if len(run) >= min_length and not has_ordinary_format(run)]
    if len(whole_value) >= _MIN_PROPAGATED_LENGTH and not value.startswith("/"):
        tokens.append(whole_value)
    yield from filterfalse(is_english_word, tokens)


def _find_texts_with_words(texts: Sequence[str], words: set[str]) -> Iterator[int]:
    """Yields the indices of a superset of the texts that contain one of the normalized `words`."""
    ascii_words = {word.encode() for word in words}
    for index, text in enumerate(texts):
        if not text.isascii() or not ascii_words.isdisjoint(
            text.encode().translate(_TO_LOWER_CASE_WORDS).split()
        ):
            yield index


def _find_tokens(text: str, tokens: set[str]) -> list[Span]:
    return [
        Span.from_match(match)
        for match in ALPHANUMERIC_RUN.finditer(text)
        if normalize_value(match[0]) in tokens and not has_ordinary_context(text, *match.span())
    ]
