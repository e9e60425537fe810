"""Detection of the personal names that occur in few documents.

Word lists give each word a `WordClass`. Capitalization, titles and adjacent words then decide
whether an occurrence is a name, and document frequencies whether that name is rare.
"""

import re
import sys
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain, pairwise
from typing import NamedTuple

import regex

from keras_textgan.data.redaction.lexicon import (
    FUNCTION_WORD_ZIPF,
    Lexicon,
    WordClass,
    is_english_derivative,
    is_english_variant,
    load_frequent_names,
    load_names,
)
from keras_textgan.data.redaction.spans import Category, Span, mask_spans, normalize_value
from keras_textgan.scripts import UNSPACED_SCRIPTS

MAX_RARE_DOCUMENT_COUNT = 2

type NameKey = tuple[str, ...]
"""The normalized words of a name."""

# The Japanese long vowel mark belongs to no script.
_LETTER = rf"[[\p{{L}}\p{{M}}]--[{UNSPACED_SCRIPTS}ー]]"
_WORD = regex.compile(
    rf"(?<![{_LETTER}\d])(?:[OoDd]['’](?={_LETTER}{{3}}))?{_LETTER}++(?!\d| ?['’] ?t\b)",
    regex.VERSION1,
)
# In Chinese, Japanese and Korean, an honorific or an introduction delimits a name.
_EAST_ASIAN_NAME = regex.compile(
    r"(?<![\p{Han}\p{Katakana}])(?!お客|[客皆奥神王仕同多模])(?P<name>[\p{Han}\p{Katakana}ー・]{2,10})"
    r"(?=さん|様|さま|氏|くん|ちゃん|と申します)"
    r"|(?<!\p{Hangul})(?!고객|선생|사장|부모|회원|기사)(?P<name>\p{Hangul}{3})(?= ?[님씨])"
    r"|(?<=我叫|姓名[:：]?|联系人[:：]?|收件人[:：]?)(?P<name>\p{Han}{2,3})"
)
_HAN_RUN = regex.compile(r"\p{Han}{2,}")
_CHINESE_TITLE = re.compile("先生|女士|小姐|经理|老师|医生")

_PARTICLE = re.compile("v[ao]n|de[nrl]?|della|d[aiu]|d[ao]s|l[ae]|[ae]l|bin|ibn|ter|zu")
_TITLE = re.compile("m[rsx]|mrs|dr|prof|herr|frau|mme|mlle|monsieur|madame|sra|senora?|signora?")
_DETERMINER = re.compile("an?|the|this|these|those|my|y?our|their|its|new|any|every")
_INTRODUCTION = re.compile(
    r"\b(?:(?:sur)?name(?: is|'s| ?:)|named|dear|miss|regards ?,?|sincerely ?,?|signed(?: by)?"
    r"|attn ?:?|(?:spoke|talked|speak) (?:to|with)|ask for) $"
)
# Verbs, greetings and roles whose object or subject is usually a person.
_VERB_BEFORE = re.compile(
    r"\b(?:ask|asked|tell|told|call|contact|met|thanks?|cc|hi|hello|colleague|manager|agent"
    r"|driver|customer|wife|husband|son|daughter|friend),? $"
)
_VERB_AFTER = re.compile(
    r" ?['’]s\b| (?:said|says|told|called|phoned|rang|wrote|sent|asked|signed|left|came|took"
    r"|gave|helped|wants|needs|promised|confirmed|ordered|paid|replied|emailed|here)\b",
    re.IGNORECASE,
)
_PREPOSITIONS = ("for ", "with ", "from ", "by ", " to ")
_NAME_SEPARATOR = re.compile(r"[ ._\-'’]| [-'’] ?")
_ABBREVIATION_SEPARATOR = re.compile(r" ?\.? ?")
_SENTENCE_BOUNDARY = re.compile(r"[.!?:\"“(\[|*]|--")
# Camel case marks a brand ("DirecTV"), and repetition an interjection ("Whyyy", "hahaha").
_NON_NAME_SPELLING = re.compile(
    r"^(?!Ma?c|D[aei]|L[ae]|Van|Fitz)[A-Z]?[a-z]++[A-Z]++[a-z]*+$|(?i:(.)\1\1|(..)\2\2)"
)
_MAX_NAME_ZIPF = 5.0
_INFREQUENT_ZIPF = 4.0
_UNUSUAL_ZIPF = 2.2
_MAX_GERMAN_NAME_LENGTH = 10  # Longer unlisted words are mostly compound nouns.
_CONTEXT_LENGTH = 24
_UNLISTED = (WordClass.RARE, WordClass.UNKNOWN)
_NAME_LIKE = (WordClass.NAME, *_UNLISTED)


@dataclass(frozen=True, slots=True)
class _LexicalEntry:
    """The properties of a word that do not depend on its context."""

    key: str
    word_class: WordClass
    zipf: float = 0.0
    is_capitalized: bool = False
    is_acronym: bool = False
    is_first_name: bool = False
    is_vocabulary: bool = False  # Unlisted, but recurrent, inflected or in a caseless script.
    is_recurrent: bool = False  # In lower case in more documents than a rare name.
    is_invented: bool = False  # In no list, and not similar to an English word.
    is_title: bool = False


@dataclass(slots=True)
class _Token:
    start: int
    end: int
    entry: _LexicalEntry
    is_sentence_start: bool = False
    is_joined: bool = False  # Whether it can continue a name that includes the previous token.
    follows_determiner: bool = False
    is_name: bool = False


class _ContextFeatures(NamedTuple):
    """The context of one occurrence of a word."""

    is_marked: bool  # Capitalized where an ordinary word would not be.
    is_lower_case_text: bool
    follows_capitalized_word: bool
    has_verb_before: bool
    has_preposition_before: bool
    has_verb_after: bool


def find_frequent_names(texts: Sequence[str], documents: Sequence[int]) -> set[NameKey]:
    """Finds the names that occur in more than `MAX_RARE_DOCUMENT_COUNT` documents."""
    tagged_texts = map(_NameTagger(texts, documents).tag_text, texts)
    counts = _count_documents(tagged_texts, documents)
    return {key for key, count in counts.items() if count > MAX_RARE_DOCUMENT_COUNT}


def find_rare_names(
    texts: Sequence[str], documents: Sequence[int], frequent_names: Container[NameKey] = ()
) -> dict[int, list[Span]]:
    """Finds the names that occur in at most `MAX_RARE_DOCUMENT_COUNT` documents.

    Args:
        texts: The texts, with identifiers masked.
        documents: The document id of each text.
        frequent_names: Names that are not rare, whatever their count in `texts`.

    Returns:
        One span per word of a rare name, by text index.
    """
    tagger = _NameTagger(texts, documents)
    tagged_texts = [tagger.tag_text(text) for text in texts]
    rare_keys = {
        key
        for key, count in _count_documents(tagged_texts, documents).items()
        if count <= MAX_RARE_DOCUMENT_COUNT and key not in frequent_names
    }

    # The words of a rare name are also replaced where they occur alone: in the same document,
    # and in every document if the word itself is rare.
    categories: dict[tuple[int | None, str], Category] = {}
    for tokens, document in zip(tagged_texts, documents, strict=True):
        for name in _group_names(tokens):
            if _get_key(name) not in rare_keys:
                continue
            for token in name:
                key = token.entry.key
                is_first = token is name[0] and (len(name) > 1 or token.entry.is_first_name)
                category = Category.FIRST_NAME if is_first else Category.LAST_NAME
                categories.setdefault((document, key), category)
                if (key,) in rare_keys:
                    categories.setdefault((None, key), category)

    spans = defaultdict(list)
    for index, (tokens, document) in enumerate(zip(tagged_texts, documents, strict=True)):
        for start, end, key in ((token.start, token.end, token.entry.key) for token in tokens):
            if match := categories.get((document, key)) or categories.get((None, key)):
                spans[index].append(Span(start, end, match))
    return spans


def _count_documents(
    tagged_texts: Iterable[list[_Token]], documents: Sequence[int]
) -> dict[NameKey, int]:
    """Returns the number of documents that contain each full name and each word of one."""
    occurrences: dict[NameKey, set[int]] = defaultdict(set)
    for tokens, document in zip(tagged_texts, documents, strict=True):
        for token in tokens:
            occurrences[token.entry.key,].add(document)
        for name in _group_names(tokens):
            occurrences[_get_key(name)].add(document)
    return {key: len(document_ids) for key, document_ids in occurrences.items()}


def _get_key(name: list[_Token]) -> NameKey:
    return tuple(token.entry.key for token in name)


def _group_names(tokens: list[_Token]) -> list[list[_Token]]:
    """Groups the consecutive words of each full name."""
    names: list[list[_Token]] = []
    for token in tokens:
        if token.is_name and token.is_joined and names:
            names[-1].append(token)
        elif token.is_name:
            names.append([token])
    return names


class _NameTagger:
    """Tags the words of a text that are part of a personal name."""

    def __init__(self, texts: Sequence[str], documents: Sequence[int]) -> None:
        document_words: dict[int, set[str]] = defaultdict(set)
        for text, document in zip(texts, documents, strict=True):
            document_words[document].update(map(sys.intern, _WORD.findall(text)))
        self._document_counts = Counter(chain.from_iterable(document_words.values()))
        self._lexicon = Lexicon(Counter(map(str.casefold, self._document_counts.elements())))
        self._get_entry = cache(self._create_entry)

    def tag_text(self, text: str) -> list[_Token]:
        """Returns the tokens of `text` that are names, or that could repeat a name."""
        tokens = self._tokenize(text)
        # Capitalization is no evidence in title case or in upper case.
        is_cased = 4 * sum(not token.entry.is_capitalized for token in tokens) >= len(tokens) - 3
        is_cased &= not text.isupper()
        is_lower_case_text = text == text.lower()
        for previous, token in zip([None, *tokens], tokens, strict=False):
            token.is_name = self._is_name(text, token, previous, is_cased, is_lower_case_text)
        pairs = [(left, right) for left, right in pairwise(tokens) if right.is_joined]
        for left, right in pairs:
            if self._is_full_name(left, right, is_cased, is_lower_case_text):
                left.is_name = right.is_name = True
        for left, right in pairwise(tokens):
            right.is_joined &= left.is_name
        candidates = [
            token
            for token in tokens
            if token.is_name
            or token.entry.word_class in _NAME_LIKE
            or (token.entry.is_capitalized and token.entry.zipf < FUNCTION_WORD_ZIPF)
        ]
        if text.isascii():
            return candidates
        spans = [
            Span(token.start, token.end, Category.LAST_NAME)
            for token in candidates
            if token.is_name
        ]
        extra_names = list(_find_east_asian_names(mask_spans(text, spans)))
        starts = {token.start for token in extra_names}
        return [token for token in candidates if token.start not in starts] + extra_names

    def _create_entry(self, word: str) -> _LexicalEntry:
        folded, key = word.casefold().replace("’", "'"), normalize_value(word)
        word_class = self._lexicon.classify_word(folded)
        is_caseless = word.upper() == word.lower()
        is_title = bool(_TITLE.fullmatch(key))
        if is_title or not key or (word_class in _UNLISTED and _NON_NAME_SPELLING.search(word)):
            word_class = WordClass.ORDINARY
        is_recurrent = self._document_counts[folded] > MAX_RARE_DOCUMENT_COUNT
        is_vocabulary = word_class in _UNLISTED and (
            is_recurrent or is_english_derivative(folded) or is_caseless
        )
        is_invented = (
            word_class is WordClass.UNKNOWN
            and self._lexicon.covers_corpus
            and len(word) >= 4
            and not is_vocabulary
            and not is_english_variant(folded)
        )
        return _LexicalEntry(
            key=key,
            word_class=word_class,
            zipf=self._lexicon.get_zipf(folded),
            is_capitalized=word[0].isupper() or (not word.islower() and word[1:2] in ("'", "’")),
            is_acronym=word.isupper() and len(word) <= 4,
            is_first_name=key in load_names().first_names,
            is_vocabulary=is_vocabulary,
            is_invented=is_invented,
            is_title=is_title,
            is_recurrent=is_recurrent,
        )

    def _tokenize(self, text: str) -> list[_Token]:
        """Splits `text` into words, omitting initials and particles inside a possible name."""
        tokens: list[_Token] = []
        end, is_joinable, follows_abbreviation = 0, False, False
        for match in _WORD.finditer(text):
            entry, gap = self._get_entry(match[0]), text[end : match.start()]
            separator = _ABBREVIATION_SEPARATOR if follows_abbreviation else _NAME_SEPARATOR
            is_joined = is_joinable and (gap == " " or bool(separator.fullmatch(gap)))
            is_start = not end or (not is_joined and bool(_SENTENCE_BOUNDARY.search(gap)))
            is_initial = len(match[0]) == 1 and entry.is_capitalized and match[0] not in "AI"
            end, follows_abbreviation = match.end(), is_initial or entry.is_title
            is_joinable = True
            if is_joined and (is_initial or _PARTICLE.fullmatch(match[0])):
                continue
            follows_determiner = is_joined and bool(_DETERMINER.fullmatch(tokens[-1].entry.key))
            tokens.append(
                _Token(match.start(), end, entry, is_start, is_joined, follows_determiner)
            )
        return tokens

    def _is_name(
        self,
        text: str,
        token: _Token,
        previous: _Token | None,
        is_cased: bool,
        is_lower_case_text: bool,
    ) -> bool:
        """Returns whether `token` is a name regardless of adjacent names."""
        entry = token.entry
        is_marked = entry.is_capitalized and is_cased and not token.is_sentence_start
        if len(entry.key) < 2 or entry.is_title:
            return False
        if entry.zipf >= FUNCTION_WORD_ZIPF and not is_marked:
            return False
        previous_entry = previous.entry if previous and token.is_joined else None
        if previous_entry and previous_entry.is_title:
            return is_marked or entry.word_class is not WordClass.ORDINARY
        if entry.word_class is WordClass.ORDINARY and not is_marked:
            return False
        preceding_text = text[max(token.start - _CONTEXT_LENGTH, 0) : token.start].lower()
        if entry.word_class is WordClass.ORDINARY:
            is_introduced = bool(
                _INTRODUCTION.search(preceding_text) or _VERB_BEFORE.search(preceding_text)
            )
            is_infrequent = entry.zipf < _INFREQUENT_ZIPF and not entry.is_acronym
            return preceding_text.endswith(("name is ", "name: ")) or (
                is_introduced and is_infrequent
            )
        if _INTRODUCTION.search(preceding_text) and (is_marked or entry.word_class in _NAME_LIKE):
            return True
        if token.follows_determiner and not entry.is_invented:
            return False
        context = _ContextFeatures(
            is_marked=is_marked,
            is_lower_case_text=is_lower_case_text,
            follows_capitalized_word=bool(
                previous_entry
                and previous_entry.is_capitalized
                and previous
                and not previous.is_sentence_start
            ),
            has_verb_before=bool(_VERB_BEFORE.search(preceding_text)),
            has_preposition_before=preceding_text.endswith(_PREPOSITIONS),
            has_verb_after=bool(_VERB_AFTER.match(text, token.end)),
        )
        if entry.word_class not in _UNLISTED:
            # A frequent word after a determiner and an adjective is a noun: "the red fox".
            is_noun = (
                previous_entry
                and previous
                and previous.follows_determiner
                and entry.zipf > _INFREQUENT_ZIPF
            )
            if is_noun and not entry.is_capitalized and not _is_frequent_first_name(entry):
                return False
            return _is_listed_word_a_name(entry, context)
        is_place = entry.zipf > 0 and preceding_text.endswith((" in ", " near "))
        return not is_place and self._is_unlisted_word_a_name(entry, context)

    def _is_unlisted_word_a_name(self, entry: _LexicalEntry, context: _ContextFeatures) -> bool:
        has_verb = context.has_verb_before or context.has_verb_after
        if not entry.is_capitalized:
            has_context = has_verb and context.is_lower_case_text and _can_extend_name(entry)
            return self._lexicon.is_english and (entry.is_invented or has_context)
        if entry.is_acronym:
            return context.has_verb_before and context.has_verb_after
        if self._lexicon.capitalizes_nouns:
            return entry.is_invented and len(entry.key) <= _MAX_GERMAN_NAME_LENGTH
        if context.is_marked or context.has_verb_after:
            return True
        return (
            self._lexicon.covers_corpus
            and not self._document_counts[entry.key]
            and not entry.is_vocabulary
        )

    def _is_full_name(
        self, left: _Token, right: _Token, is_cased: bool, is_lower_case_text: bool
    ) -> bool:
        """Returns whether two adjacent words belong to one name."""
        first, last = left.entry, right.entry
        if first.is_capitalized != last.is_capitalized or first.is_title:
            return False
        if min(len(first.key), len(last.key)) < 2:
            return False
        has_name = left.is_name or right.is_name
        is_frequent_first_name = _is_frequent_first_name(first)
        is_frequent_last_name = last.key in load_names("en_US").last_names
        is_frequent_pair = is_frequent_first_name and is_frequent_last_name
        if is_cased and first.is_capitalized:
            if first.word_class is WordClass.ORDINARY:
                # A month or a city that is also a first name: "April Stone".
                is_first_name = first.key in load_names("en").first_names
                return is_first_name and (right.is_name or is_frequent_last_name)
            if last.word_class is WordClass.ORDINARY:
                is_first_name = left.is_name and (first.is_first_name or first.is_invented)
                return is_first_name and last.zipf < _MAX_NAME_ZIPF and not last.is_acronym
            if first.zipf >= FUNCTION_WORD_ZIPF:
                return first.key in load_names("en").first_names and (
                    is_frequent_last_name or (right.is_name and not left.is_sentence_start)
                )
            if last.zipf >= FUNCTION_WORD_ZIPF:
                return left.is_name and last.key in load_frequent_names()
            is_short_name = max(len(first.key), len(last.key)) <= 3 and last.is_first_name
            return has_name or (first.is_first_name and (is_frequent_last_name or is_short_name))
        is_ambiguous = WordClass.AMBIGUOUS in (first.word_class, last.word_class)
        if is_ambiguous and (left.follows_determiner or (first.is_recurrent and last.is_recurrent)):
            return False
        if max(first.zipf, last.zipf) >= FUNCTION_WORD_ZIPF:
            return has_name and is_frequent_pair
        if has_name:
            return (left.is_name or is_frequent_first_name or _can_extend_name(first)) and (
                right.is_name or is_frequent_last_name or _can_extend_name(last)
            )
        if _can_extend_name(last) and (is_frequent_first_name or _can_extend_name(first)):
            max_zipf = _UNUSUAL_ZIPF if is_lower_case_text else 0
            is_unusual = is_frequent_first_name or min(first.zipf, last.zipf) <= max_zipf
            return is_unusual and self._lexicon.is_english and self._lexicon.covers_corpus
        is_first_name = first.key in load_names("en").first_names and first.zipf < _MAX_NAME_ZIPF
        return is_frequent_pair or (is_first_name and is_frequent_last_name)


def _is_listed_word_a_name(entry: _LexicalEntry, context: _ContextFeatures) -> bool:
    """Returns whether an occurrence of a word in the name lists refers to a person."""
    is_frequent = entry.key in load_frequent_names()
    has_verb = context.has_verb_before or context.has_verb_after
    has_context_before = context.has_verb_before or context.has_preposition_before
    if entry.word_class is WordClass.NAME:
        if context.is_marked or is_frequent or has_verb:
            return True
        return len(entry.key) > 3 and (
            entry.is_capitalized or context.is_lower_case_text or has_context_before
        )
    is_plausible = is_frequent or entry.key in load_names("en").first_names
    if context.is_marked and not entry.is_acronym:
        is_isolated = is_frequent and not context.follows_capitalized_word
        return has_verb or is_isolated or (is_plausible and has_context_before)
    if entry.is_capitalized:
        return is_plausible and has_verb
    return (_is_frequent_first_name(entry) and context.has_verb_before) or (
        is_plausible and has_context_before and context.has_verb_after
    )


def _is_frequent_first_name(entry: _LexicalEntry) -> bool:
    return entry.key in load_names("en_US").first_names


def _can_extend_name(entry: _LexicalEntry) -> bool:
    """Returns whether a word without capitalization evidence can be part of a longer name."""
    if entry.word_class in _UNLISTED:
        return len(entry.key) > 3 and not entry.is_vocabulary
    return entry.word_class is WordClass.NAME


def _find_east_asian_names(text: str) -> Iterator[_Token]:
    ranges = [match.span("name") for match in _EAST_ASIAN_NAME.finditer(text)]
    ranges += [span for run in _HAN_RUN.finditer(text) for span in _find_han_names(run)]
    previous_end = 0
    for start, end in sorted(ranges):
        if start >= previous_end:
            key = normalize_value(text[start:end])
            entry = _LexicalEntry(key, WordClass.NAME)
            yield _Token(start, end, entry, is_name=True)
            previous_end = end


def _find_han_names(run: regex.Match[str]) -> Iterator[tuple[int, int]]:
    """Yields each listed surname that precedes a listed first name or a title."""
    characters = run[0]
    for locale in ("zh_CN", "ja_JP"):
        first_names, last_names = load_names(locale)
        for start in range(len(characters)):
            for middle in (start + 1, start + 2):
                if characters[start:middle] not in last_names:
                    continue
                for end in (middle + 2, middle + 1):
                    first_name = characters[middle:end]
                    is_listed = first_name in first_names and end - start > 2
                    if end <= len(characters) and (
                        is_listed or _CHINESE_TITLE.match(characters, end)
                    ):
                        yield run.start() + start, run.start() + end
                        break
