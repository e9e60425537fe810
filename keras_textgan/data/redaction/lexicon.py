"""Word frequencies from `wordfreq`, and personal and place names from `Faker`.

Both libraries are imported on first use, and read only their own package data.
"""

import importlib
import math
import pkgutil
import re
import unicodedata
from collections import Counter, defaultdict
from enum import Enum, auto
from functools import cache
from itertools import chain
from typing import Any, NamedTuple

from keras_textgan.data.redaction.spans import normalize_value

# Frequencies are on the Zipf scale: log10 of the occurrences per billion words.
_MIN_WORD_ZIPF = 3.0
_FREQUENT_ZIPF = 4.0
_TOP_WORD_ZIPF = 4.5
FUNCTION_WORD_ZIPF = 5.5
_REFERENCE_LANGUAGES = ("de", "es", "fr", "id", "nl")
_AFFIX = re.compile(
    "^(?:un|non|over|under|sub|anti)|(?:i?e?s|i?ed|ing|i?ly|i?ness|less|ish|able|ful|ists?|ive)$"
)
_CALENDAR_WORDS = (
    "january february march april may june july august september october november december jan "
    "feb mar apr jun jul aug sep sept oct nov dec monday tuesday wednesday thursday friday "
    "saturday sunday mon tue wed thu fri sat sun christmas easter"
)


class WordClass(Enum):
    """The context-independent class of a word, according to the word lists."""

    ORDINARY = auto()  # "parcel", "Sony", "Paris"
    AMBIGUOUS = auto()  # Both a name and a word: "Rose", "Baker"
    NAME = auto()  # "Margaret"
    RARE = auto()  # Infrequent, and in no name list: "Okafor", "rumination"
    UNKNOWN = auto()  # In no list: invented names and misspellings


class NameLists(NamedTuple):
    first_names: frozenset[str]
    last_names: frozenset[str]


class Lexicon:
    """Classifies words by the lists of the languages that a corpus uses.

    Args:
        word_counts: The number of documents that contain each case-folded word.

    Attributes:
        is_english: Whether English is the only language detected.
        capitalizes_nouns: Whether German is among the languages detected.
        covers_corpus: Whether the lists contain most of the corpus. If not, the absence of a
            word from them is no evidence of a name.
    """

    def __init__(self, word_counts: Counter[str]) -> None:
        self._languages = _detect_languages(word_counts)
        self.is_english = self._languages == ["en"]
        self.capitalizes_nouns = "de" in self._languages
        known_count = sum(count for word, count in word_counts.items() if self.get_zipf(word))
        self.covers_corpus = known_count >= 0.7 * word_counts.total() - 10

    def get_zipf(self, word: str) -> float:
        """Returns the highest Zipf frequency of the case-folded `word`, or 0 if it is unlisted."""
        return max(_get_zipf(word, language) for language in self._languages)

    def classify_word(self, word: str) -> WordClass:
        """Returns the class of the case-folded `word`."""
        key, zipf = normalize_value(word), self.get_zipf(word)
        if key in _load_non_personal_names():
            return WordClass.ORDINARY
        if any(key in names for names in load_names()):
            is_word = len(word) < 3 or zipf >= FUNCTION_WORD_ZIPF or _has_english_meaning(word)
            english_zipf = _get_zipf(word, "en")
            is_word |= english_zipf >= _FREQUENT_ZIPF and key not in load_frequent_names()
            is_word |= zipf >= max(4.8, english_zipf + 0.5)
            return WordClass.AMBIGUOUS if is_word else WordClass.NAME
        if zipf >= _MIN_WORD_ZIPF:
            return WordClass.ORDINARY
        return WordClass.RARE if zipf else WordClass.UNKNOWN


def is_english_word(word: str) -> bool:
    return word.isalpha() and _get_zipf(word.casefold(), "en") >= _MIN_WORD_ZIPF


def is_english_derivative(word: str) -> bool:
    """Returns whether `word` is a listed English word with a prefix or a suffix."""
    stem = _AFFIX.sub("", word)
    return (
        3 < len(stem) < len(word)
        and stem not in load_frequent_names()
        and any(_get_zipf(stem + ending, "en") >= 2.5 for ending in ("", "e", "y"))
    )


def is_english_variant(word: str) -> bool:
    """Returns whether `word` is a compound or a misspelling of frequent English words."""
    if len(word) > 24:
        return False
    splits = [(word[:index], word[index:]) for index in range(len(word) + 1)]
    variants = {left + right[1:] for left, right in splits}
    variants |= {left + right[1::-1] + right[2:] for left, right in splits}
    if len(word) > 6:
        variants |= {
            left + letter + right[skipped:]
            for left, right in splits
            for letter in "abcdefghijklmnopqrstuvwxyz"
            for skipped in (0, 1)
        }
    return not _load_frequent_words().isdisjoint(variants) or any(
        min(len(left), len(right)) >= 3 and {left, right} <= _load_frequent_words()
        for left, right in splits
    )


def get_script(word: str) -> str:
    """Returns the first word of the Unicode name of `word[0]`, such as "LATIN" or "CJK"."""
    return unicodedata.name(word[0], "LATIN").split()[0]


@cache
def load_names(locale: str | None = None) -> NameLists:
    """Returns the normalized names of one Faker locale, or of all locales."""
    return NameLists(
        *(
            frozenset(map(normalize_value, _list_names(attribute, locale)))
            for attribute in NameLists._fields
        )
    )


@cache
def load_frequent_names() -> frozenset[str]:
    """Returns the normalized first and last names that are frequent in the US or the UK."""
    return frozenset.union(*load_names("en_US"), *load_names("en_GB"))


@cache
def load_surrogate_names(attribute: str) -> dict[str, list[str]]:
    """Returns the sorted "first_names" or "last_names" of each script."""
    names = defaultdict(list)
    for name in sorted(_list_names(attribute, None)):
        if name.isalpha() and not name.isascii() and get_script(name) != "LATIN":
            names[get_script(name)].append(name)
    names["LATIN"] = [
        name
        for name in sorted(_list_names(attribute, "en") | _list_names(attribute, "en_US"))
        if name.isalpha() and name.istitle() and 1.5 < _get_zipf(name.lower(), "en") < 4.5
    ]
    return names


def _list_names(attribute: str, locale: str | None) -> set[str]:
    from faker.providers import person

    locales = [locale] if locale else [info.name for info in pkgutil.iter_modules(person.__path__)]
    return {
        part
        for name in locales
        for key, values in vars(_load_provider(f"person.{name}")).items()
        if key.startswith(attribute.removesuffix("names"))
        and isinstance(values, tuple | list | dict)
        for value in values
        if isinstance(value, str)
        for part in value.split()
    }


def _load_provider(name: str) -> Any:
    return importlib.import_module(f"faker.providers.{name}").Provider


@cache
def _load_non_personal_names() -> frozenset[str]:
    """Returns the names of months, days, languages and places, except frequent personal names."""
    countries = _load_provider("date_time").countries
    places = [
        *(country.capital for country in countries),
        *(city for _, _, city, *_ in _load_provider("geo").land_coords),
        *(zone.rpartition("/")[2] for country in countries for zone in country.timezones),
        *_load_provider("address.en_US").states,
    ]
    regions = [
        *(word for country in countries for word in (country.name, *country.continent.split())),
        *_load_provider("address.en").countries,
        *_load_provider("person").language_names,
    ]
    return frozenset(
        set(map(normalize_value, places)) - load_frequent_names()
        | set(map(normalize_value, regions)) - load_names("en_US").first_names
        | set(_CALENDAR_WORDS.split())
    )


@cache
def _load_basic_vocabulary() -> frozenset[str]:
    lorem = _load_provider("lorem.en_US")
    colors = _load_provider("color").safe_colors
    return frozenset(chain(lorem.word_list, colors, *lorem.parts_of_speech.values()))


@cache
def _load_frequent_words() -> frozenset[str]:
    names = frozenset.union(*load_names())
    return frozenset(
        word
        for word in _load_frequencies("en", "small")
        if word not in names or _has_english_meaning(word)
    )


@cache
def _load_frequencies(language: str, size: str) -> dict[str, float]:
    import wordfreq

    return wordfreq.get_frequency_dict(language, size)


def _get_zipf(word: str, language: str, size: str = "best") -> float:
    frequency = _load_frequencies(language, size).get(word)
    return math.log10(frequency) + 9 if frequency else 0.0


@cache
def _has_english_meaning(name: str) -> bool:
    """Returns whether a listed name is also an English word.

    A word has frequent inflections, or is much more frequent in English than in other languages.
    """
    zipf = _get_zipf(name, "en")
    if zipf < _MIN_WORD_ZIPF:
        return False
    if name in _load_basic_vocabulary():
        return True
    stem = name.removesuffix("e")
    inflections = {
        f"{name}s",
        f"{stem}es",
        f"{stem}ed",
        f"{stem}ing",
        f"{name}ly",
    } - load_frequent_names()
    if _get_zipf(f"{stem}est", "en") >= 2.5 or any(
        _get_zipf(word, "en") >= max(zipf - 1.2, 2.8) for word in inflections
    ):
        return True
    foreign_zipf = max(_get_zipf(name, language, "small") for language in _REFERENCE_LANGUAGES)
    return zipf >= max(foreign_zipf, _MIN_WORD_ZIPF) + 0.6


def _detect_languages(word_counts: Counter[str]) -> list[str]:
    """Returns English, then each language whose frequent words cover 3% more of the corpus."""
    languages = ["en"]
    min_count = max(0.03 * word_counts.total(), 2)
    uncovered = {word for word in word_counts if _get_zipf(word, "en") < _MIN_WORD_ZIPF}
    if sum(word_counts[word] for word in uncovered) < max(0.09 * word_counts.total(), 3):
        return languages
    while True:
        counts = {
            language: sum(word_counts[word] for word in words & uncovered)
            for language, words in _load_top_words().items()
        }
        language = max(counts, key=counts.__getitem__)
        if counts[language] < min_count:
            return languages
        languages.append(language)
        uncovered -= _load_top_words()[language]


@cache
def _load_top_words() -> dict[str, set[str]]:
    """Returns the most frequent words of each language."""
    import wordfreq

    # `wordfreq` groups words by frequency, in steps of 0.01 from Zipf 9 down.
    bucket_count = round(100 * (9 - _TOP_WORD_ZIPF))
    return {
        language: set(chain.from_iterable(wordfreq.read_cBpack(path)[:bucket_count]))
        for language, path in sorted(wordfreq.available_languages("small").items())
    }
