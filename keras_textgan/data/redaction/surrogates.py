"""Sampling of the random values that replace personal data."""

import hashlib
import random
import string
import unicodedata
from collections.abc import Iterator, Mapping, Sequence

from keras_textgan.data.redaction.lexicon import get_script, load_surrogate_names
from keras_textgan.data.redaction.numbers import ALPHANUMERIC_RUN
from keras_textgan.data.redaction.spans import Category, Span, normalize_value, replace_spans

# RFC 2606 reserves these domains, so they have no mailboxes.
_RESERVED_DOMAINS = ("example.com", "example.net", "example.org")
_NAME_ATTRIBUTES = {Category.FIRST_NAME: "first_names", Category.LAST_NAME: "last_names"}
_PHONE_DIGIT_COUNTS = range(9, 16)
# A surrogate that contains no prefix of this length contains no replaced value.
_MAX_PREFIX_LENGTH = 8
_MIN_SUBSTRING_LENGTH = 3
_MAX_ATTEMPTS = 20


def substitute_surrogates(
    texts: Sequence[str], documents: Sequence[int], spans: Mapping[int, list[Span]], seed: int
) -> list[str]:
    """Replaces `spans`, which maps a text index to sorted spans, by random surrogates.

    The random generator is seeded with `seed` and the text outside the spans, so surrogates are
    independent of the values that they replace. The exception is a sample that is rejected for
    containing a replaced value: replaying the generator would reveal that value. Sampling then
    restarts with a seed that includes all values, which cannot be replayed without them.
    """
    if not spans:
        return list(texts)
    values = [
        texts[index][start:end]
        for index in sorted(spans)
        for start, end, category in spans[index]
        if category is not Category.EMAIL_DOMAIN
    ]
    remainders = [
        replace_spans(text, spans[index], [""] * len(spans[index])) if index in spans else text
        for index, text in enumerate(texts)
    ]
    for seed_texts in (remainders, [*remainders, *values]):
        sampler = _SurrogateSampler(_hash_texts([str(seed), *seed_texts]), values)
        results = list(texts)
        for index in sorted(spans):
            text = texts[index]
            surrogates = [
                sampler.get_surrogate(text[start:end], category, documents[index])
                for start, end, category in spans[index]
            ]
            results[index] = replace_spans(text, spans[index], surrogates)
        if not sampler.has_rejected:
            break
    return results


def _hash_texts(texts: Sequence[str]) -> bytes:
    digest = hashlib.sha256()
    for text in texts:
        digest.update(text.encode(errors="surrogatepass") + b"\n")
    return digest.digest()


class _SurrogateSampler:
    """Samples one surrogate per document and value, which contains none of `values`."""

    def __init__(self, seed: bytes, values: Sequence[str]) -> None:
        self.has_rejected = False
        self._random = random.Random(seed)
        self._surrogates: dict[tuple[int, str, bool], str] = {}
        self._values = set(map(normalize_value, values))
        runs = {normalize_value(run) for value in values for run in ALPHANUMERIC_RUN.findall(value)}
        self._prefixes = {
            value[:_MAX_PREFIX_LENGTH]
            for value in self._values | {run for run in runs if len(run) > _MIN_SUBSTRING_LENGTH}
            if len(value) >= _MIN_SUBSTRING_LENGTH
        }

    def get_surrogate(self, value: str, category: Category, document: int) -> str:
        is_name = category in _NAME_ATTRIBUTES
        key = (document, normalize_value(value), is_name or category is Category.EMAIL_DOMAIN)
        if key not in self._surrogates:
            self._surrogates[key] = self._sample_surrogate(value, category)
        surrogate = self._surrogates[key]
        if not is_name and category is not Category.EMAIL_DOMAIN:
            return _apply_format(surrogate, value)
        if value.isupper():
            return surrogate.upper()
        return surrogate.lower() if value.islower() else surrogate

    def _sample_surrogate(self, value: str, category: Category) -> str:
        if category is Category.EMAIL_DOMAIN:
            return self._random.choice(_RESERVED_DOMAINS)
        names = None
        if category in _NAME_ATTRIBUTES:
            names_by_script = load_surrogate_names(_NAME_ATTRIBUTES[category])
            names = names_by_script.get(get_script(value)) or names_by_script["LATIN"]
        for _ in range(_MAX_ATTEMPTS):
            surrogate = self._random.choice(names) if names else self._sample_characters(value)
            key = normalize_value(surrogate)
            if key not in self._values and not any(
                self._ends_with_value(key[max(end - _MAX_PREFIX_LENGTH, 0) : end])
                for end in range(1, len(key) + 1)
            ):
                return surrogate
            self.has_rejected = True
        # The corpus contains nearly every value of this shape.
        return self._sample_characters("x" * len(value)).title() if names else "x" * len(value)

    def _sample_characters(self, value: str) -> str:
        """Returns one ASCII letter or digit for each letter or digit of `value`."""
        characters: list[str] = []
        for alphabet in _get_alphabets(value):
            context = "".join(characters[1 - _MAX_PREFIX_LENGTH :])
            character = self._random.choice(alphabet)
            if self._ends_with_value(context + character):
                self.has_rejected = True
                for fallback in (alphabet, string.digits, string.ascii_lowercase):
                    if allowed_characters := [
                        c for c in fallback if not self._ends_with_value(context + c)
                    ]:
                        character = self._random.choice(allowed_characters)
                        break
            characters.append(character)
        return "".join(characters)

    def _ends_with_value(self, text: str) -> bool:
        return any(text[start:] in self._prefixes for start in range(len(text) - 2))


def _get_alphabets(value: str) -> Iterator[str]:
    """Yields the characters that may replace each letter or digit of `value`."""
    characters = [character for character in value if character.isalnum()]
    is_hexadecimal = set(characters) <= set(string.hexdigits) and len(characters) >= 8
    letters = "abcdef" if is_hexadecimal else string.ascii_lowercase
    prefix = _get_unassigned_prefix(value, normalize_value(value))
    yield from prefix
    for character in characters[len(prefix) :]:
        yield string.digits if character.isdecimal() else letters


def _get_unassigned_prefix(value: str, digits: str) -> str:
    """Returns leading digits that make a possible phone number undialable, or ""."""
    if not digits.isdecimal() or len(digits) not in _PHONE_DIGIT_COUNTS:
        return ""
    if value.startswith("+"):
        return "999"  # ITU-T E.164 reserves this country code.
    # No country code starts with 0, and no North American area code with 0 or 1.
    return "000" if digits.startswith("0") else "10"


def _apply_format(surrogate: str, value: str) -> str:
    """Returns `surrogate` with the punctuation, letter case and digit script of `value`."""
    replacements = iter(surrogate)
    characters = []
    for character in value:
        if not character.isalnum():
            characters.append(character)
            continue
        replacement = next(replacements, "x")
        if character.isdecimal() and replacement.isdecimal():
            replacement = chr(ord(character) - unicodedata.decimal(character) + int(replacement))
        characters.append(replacement.upper() if character.isupper() else replacement)
    return "".join(characters)
