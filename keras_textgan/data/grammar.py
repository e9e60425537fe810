"""A synthetic corpus of movie plots, and an exact recognizer for its sentences.

Both are derived from the rules in `grammar_words`: the generator samples one alternative per slot,
and the recognizer is a regular expression that accepts every alternative.
"""

import functools
import itertools
import random
import re
from collections.abc import Callable

from keras_textgan.data import grammar_words as words

Rules = dict[str, list[str]]

GENRES = tuple(words.GENRE_WORDS)
GENDER_BY_NAME = {name: gender for gender, names in words.NAMES.items() for name in names.split()}
PATTERNS = (*words.OPENINGS, *words.MIDDLES, *words.ENDINGS)

_WORD = re.compile(r"\w+")
_SLOT = re.compile("<(.+?)>")


def plots(count: int = 6000, seed: int = 0) -> list[dict[str, str]]:
    """Generates plots of 4 to 7 sentences, each with two characters and one of `GENRES`.

    Args:
        count: int. Number of plots.
        seed: int. Random seed.

    Returns:
        A list of dicts with the keys `"Plot"` and `"Genre"`.

    Example:
        >>> list(plots(1)[0])
        ['Plot', 'Genre']
    """
    rng = random.Random(seed)
    genres = (rng.choice(GENRES) for _ in range(count))
    return [{"Plot": _generate_plot(genre, rng), "Genre": genre} for genre in genres]


def sentences(count: int = 6000, seed: int = 0) -> list[dict[str, str]]:
    """Generates the sentences of `count` plots, labeled by genre and by the gender of the lead.

    Args:
        count: int. Number of plots.
        seed: int. Random seed.

    Returns:
        A list of dicts with the keys `"Sentence"`, `"Genre"` and `"Lead"`.

    Example:
        >>> list(sentences(1)[0])
        ['Sentence', 'Genre', 'Lead']
    """
    return [
        {"Sentence": text, "Genre": row["Genre"], "Lead": find_lead_gender(text)}
        for row in plots(count, seed)
        for text in re.findall(r"\w[^.]*\.", row["Plot"])
    ]


def find_characters(text: str) -> list[str]:
    """Returns the character names in `text`, in order of first occurrence."""
    return list(dict.fromkeys(word for word in _WORD.findall(text) if word in GENDER_BY_NAME))


def find_lead_gender(text: str) -> str:
    """Returns the gender of the first character in `text`, or `""` if there is none."""
    return next((GENDER_BY_NAME[name] for name in find_characters(text)), "")


def find_genre(text: str) -> str:
    """Returns the genre of the words in `text`, or `""` unless there is exactly one.

    Example:
        >>> find_genre("Two ghosts haunt Nora."), find_genre("Two ghosts bribe Nora.")
        ('horror', '')
    """
    text_words = set(_WORD.findall(text.lower()))
    matching_genres = [genre for genre in GENRES if text_words & _get_genre_words(genre)]
    return matching_genres[0] if len(matching_genres) == 1 else ""


def is_grammatical(sentence: str) -> bool:
    """Returns whether the grammar generates `sentence`, including its case and punctuation.

    Example:
        >>> is_grammatical("Nora soon steals the rusty rifle from the drunken outlaws.")
        True
        >>> is_grammatical("Nora soon steal the rusty rifle from the drunken outlaws.")
        False
    """
    # The rules capitalize only names, and the first word may or may not be a name.
    case_variants = (sentence, sentence[:1].lower() + sentence[1:])
    return any(
        _capitalize(text) == sentence and _compile_language().fullmatch(text)
        for text in case_variants
    )


def _generate_plot(genre: str, rng: random.Random) -> str:
    characters = rng.sample(list(GENDER_BY_NAME), 2)
    patterns = [
        rng.choice(words.OPENINGS),
        *rng.sample(words.MIDDLES, rng.randint(2, 5)),
        rng.choice(words.ENDINGS),
    ]
    return " ".join(_generate_sentence(pattern, genre, characters, rng) for pattern in patterns)


def _generate_sentence(pattern: str, genre: str, characters: list[str], rng: random.Random) -> str:
    name, partner = characters if rng.random() < 0.5 else reversed(characters)
    rules = _build_rules(genre, GENDER_BY_NAME[name], rng.random() < 0.5)
    rules = rules | {"name": [name], "partner": [partner]}
    return _capitalize(_expand_pattern(pattern, rules, rng.choice)) + "."


@functools.cache
def _get_genre_words(genre: str) -> set[str]:
    base_forms = " ".join(words.GENRE_WORDS[genre].values()).split()
    return {*base_forms, *map(_add_s_suffix, base_forms)}


@functools.cache
def _compile_language() -> re.Pattern[str]:
    """Compiles the language as a union over genre, gender and grammatical number."""
    sentences = {
        _expand_pattern(pattern, _build_rules(*features), _join_alternatives)
        for features in itertools.product(GENRES, words.NAMES, (False, True))
        for pattern in PATTERNS
    }
    # The rules hold only letters, spaces and commas, so nothing needs escaping.
    return re.compile(_join_alternatives(sorted(sentences)) + r"\.")


def _expand_pattern(pattern: str, rules: Rules, resolve: Callable[[list[str]], str]) -> str:
    """Recursively replaces each slot in `pattern` with `resolve(alternatives)`."""
    segments = list(_split_pattern(pattern))
    for position in range(1, len(segments), 2):
        text = resolve(rules[segments[position]])
        segments[position] = _expand_pattern(text, rules, resolve) if "<" in text else text
    return "".join(segments)


@functools.cache
def _split_pattern(pattern: str) -> tuple[str, ...]:
    """Returns literal text at the even positions and slot names at the odd ones."""
    return tuple(_SLOT.split(pattern))


@functools.cache
def _build_rules(genre: str, gender: str, plural: bool) -> Rules:
    """Returns the alternatives of each slot, given the gender of `<name>` and the foes' number."""
    word_lists = words.COMMON_WORDS | words.GENRE_WORDS[genre] | words.PRONOUNS[gender]
    rules = {slot: alternatives.split() for slot, alternatives in word_lists.items()}
    rules |= {slot: [phrase] for slot, phrase in words.PHRASES.items()}
    rules |= {"name": words.NAMES[gender].split(), "partner": list(GENDER_BY_NAME)}
    for slot in words.INFLECTED_SLOTS.split():
        rules[f"{slot}s"] = [_add_s_suffix(word) for word in rules[slot]]
        # Nouns take their -s in the plural, verbs in the singular.
        takes_s = plural if slot == "foe" else not plural
        rules[f"{slot}(s)"] = rules[f"{slot}s" if takes_s else slot]
    for slot in ("foe_adjective", "thing_adjective", "place_adjective"):
        rules[f"a_{slot}"] = [_add_article(word) for word in rules[slot]]
    rules["a_foe(s)"] = [
        "<several> <foe_adjective> <foes>" if plural else "<a_foe_adjective> <foe>"
    ]
    return rules


def _join_alternatives(alternatives: list[str]) -> str:
    return f"(?:{'|'.join(alternatives)})"


def _add_s_suffix(word: str) -> str:
    return word + ("es" if word.endswith(("ch", "sh", "s")) else "s")


def _add_article(word: str) -> str:
    return f"an {word}" if word[0] in "aeiou" else f"a {word}"


def _capitalize(text: str) -> str:
    return text[:1].upper() + text[1:]
