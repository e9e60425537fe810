import math
import re
from collections import Counter

import pytest

from keras_textgan.data import grammar, grammar_words


def split_plot(row):
    return re.split(r"(?<=\.) ", row["Plot"])


@pytest.fixture(scope="module")
def rows():
    return grammar.plots(1000)


@pytest.fixture(scope="module")
def sentences(rows):
    return [sentence for row in rows for sentence in split_plot(row)]


def test_plots_depend_on_seed():
    assert grammar.plots(5, seed=1) == grammar.plots(5, seed=1) != grammar.plots(5, seed=2)


def test_corpus_has_expected_lengths_and_vocabulary_size(rows, sentences):
    assert len(rows) == 1000
    assert {row["Genre"] for row in rows} == set(grammar.GENRES)
    assert {len(split_plot(row)) for row in rows} == {4, 5, 6, 7}
    assert all(6 <= len(sentence.split()) <= 18 for sentence in sentences)
    assert 250 <= len(set(re.findall(r"\w+", " ".join(sentences).lower()))) <= 350


def test_first_sentence_names_all_characters(rows):
    def find_names(text):
        return set(re.findall(r"\w+", text)) & set(grammar.GENDER_BY_NAME)

    for row in rows:
        characters = find_names(split_plot(row)[0])
        assert len(characters) == 2
        assert find_names(row["Plot"]) == characters


def test_word_lists_are_disjoint():
    lists = [grammar_words.COMMON_WORDS, *grammar_words.GENRE_WORDS.values()]
    counts = Counter(word for slots in lists for word in " ".join(slots.values()).split())
    assert [word for word, count in counts.items() if count > 1] == []


@pytest.mark.parametrize("pattern", grammar.PATTERNS)
def test_pattern_has_millions_of_expansions(pattern):
    def count_expansions(text, rules):
        slots = re.findall("<(.+?)>", text)
        return math.prod(
            sum(count_expansions(choice, rules) for choice in rules[slot]) for slot in slots
        )

    plural_options = (False, True) if "(s)" in pattern else (False,)
    total = sum(
        count_expansions(pattern, grammar._build_rules(genre, gender, plural))
        for genre in grammar.GENRES
        for gender in grammar_words.NAMES
        for plural in plural_options
    )
    assert total > 2_000_000


def test_every_generated_sentence_is_grammatical(sentences):
    assert [sentence for sentence in sentences if not grammar.is_grammatical(sentence)] == []


@pytest.mark.parametrize(
    ("valid", "invalid"),
    [
        ("outlaws", "outlaw"),
        ("rob ", "robs "),
        ("find", "finds"),
        ("an old", "a old"),
        ("rifle", "laser"),
        ("Nora", "nora"),
        ("The", "the"),
        (".", ""),
        (".", "!"),
        (".", ". "),
        (" soon", ""),
    ],
)
def test_single_error_is_ungrammatical(valid, invalid):
    sentence = "The drunken outlaws who rob Nora soon find an old rifle."
    assert grammar.is_grammatical(sentence)
    assert not grammar.is_grammatical(sentence.replace(valid, invalid))


def test_pronouns_agree_with_the_name():
    sentence = "When {} enters the eerie crypt, {} soon finds a cursed doll."
    assert grammar.is_grammatical(sentence.format("Ivan", "he"))
    assert grammar.is_grammatical(sentence.format("Rosa", "she"))
    assert not grammar.is_grammatical(sentence.format("Rosa", "he"))


def test_fragments_and_paragraphs_are_ungrammatical(rows):
    assert not any(map(grammar.is_grammatical, ["", ".", "Nora.", rows[0]["Plot"]]))
