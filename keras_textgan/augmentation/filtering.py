"""Filters that reject generated texts, and the selection of synthetic rows from the rest."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher
from itertools import chain, dropwhile, pairwise
from typing import NamedTuple

import numpy as np

from keras_textgan import metrics
from keras_textgan.augmentation.pseudo_labeling import LabeledText, PseudoLabeler
from keras_textgan.augmentation.quotas import equalize_quotas
from keras_textgan.data.formulas import starts_with_formula

type Words = tuple[str, ...]

_BRACKET_PAIRS = list(zip("([{“「（", ")]}”」）", strict=True))
# A defect that at least this fraction of the real texts has is accepted as their style.
_MIN_STYLE_FRACTION = 0.05
_MIN_DISTINCT_TRIGRAM_FRACTION = 0.95
# Shorter rows, such as "thank you", occur inside new texts by chance.
_MIN_CONTAINED_ROW_WORDS = 6
_MIN_IDENTIFIER_LENGTH = 4


class DetailFilter:
    """Detects in generated texts the details that redaction replaced in the real texts.

    No model is trained on these details, but a pretrained generator has most names in its
    vocabulary, and can produce a number from its digits by chance. A word or n-gram that also
    occurs in the redacted texts is not a detail.

    Args:
        texts: The real texts.
        redacted_texts: The same texts after redaction.

    Example:
        >>> details = DetailFilter(["Ask Okafor for 4821."], ["Ask Lindqvist for 9035."])
        >>> [details.contains_detail(text) for text in ("okafor's desk", "ID4821", "Ask 9035.")]
        [True, True, False]
    """

    def __init__(self, texts: Sequence[str], redacted_texts: Sequence[str]) -> None:
        details: set[Words] = set()
        for text, redacted_text in zip(texts, redacted_texts, strict=True):
            if text != redacted_text:
                for span in _find_replaced_spans(_split_words(text), _split_words(redacted_text)):
                    details.update([span], ((word,) for word in span))
        details = {words for words in details if not _is_short_number("".join(words))}
        if details:
            replaced_ngrams = _NgramSet(details)
            for redacted_text in redacted_texts:
                details -= replaced_ngrams.find_matches(_split_words(redacted_text))
        self._word_ngrams = _NgramSet(details)
        # Subword tokens can attach other characters to an identifier, so these match as substrings.
        self._identifiers = _NgramSet(
            word
            for word, *other_words in details
            if not other_words
            and len(word) >= _MIN_IDENTIFIER_LENGTH
            and any(map(str.isdigit, word))
        )

    def contains_detail(self, text: str) -> bool:
        """Returns whether `text` contains a replaced detail, ignoring case and punctuation."""
        words = _split_words(text)
        return bool(
            self._word_ngrams.find_matches(words) or self._identifiers.find_matches(" ".join(words))
        )


class TextFilter:
    """Rejects generated texts that copy a real text, duplicate each other, or are malformed.

    Args:
        real_texts: Texts that must not be copied. They also define the accepted style.
        training_texts: The preprocessed texts of the generator, which must not be copied either.
    """

    def __init__(self, real_texts: Sequence[str], training_texts: Sequence[str] = ()) -> None:
        references = list(dict.fromkeys([*real_texts, *training_texts]))
        reference_words = list(map(_split_words, references))
        self._neighbours = metrics.Neighbours(references)
        self._word_sets = set(map(frozenset, reference_words))
        self._long_rows = _NgramSet(
            words
            for text, words in zip(references, reference_words, strict=True)
            if words and max(len(words), len(text.split())) >= _MIN_CONTAINED_ROW_WORDS
        )
        real_tokens = list(map(metrics.tokenize, real_texts))
        self._min_token_count = min(map(len, real_tokens))
        defects = map(_find_defects, real_texts, real_tokens, strict=True)
        defect_counts = Counter(chain.from_iterable(defects))
        min_count = _MIN_STYLE_FRACTION * len(real_texts)
        self._accepted_defects = {
            name for name in defect_counts if defect_counts[name] >= min_count
        }

    def find_rejection_reasons(self, texts: Sequence[str]) -> list[str | None]:
        """Returns the reason to reject each text, or `None` for an accepted one."""
        reasons: list[str | None] = []
        seen_word_sets = set()
        for text, is_near_copy in zip(texts, self._neighbours.near_copies(texts), strict=True):
            words = _split_words(text)
            word_set = frozenset(words)
            if is_near_copy or word_set in self._word_sets or self._long_rows.find_matches(words):
                reasons.append("copy or near-copy")
            elif word_set in seen_word_sets:
                reasons.append("repeat")
            else:
                reasons.append("broken" if self._is_malformed(text) else None)
            seen_word_sets.add(word_set)
        return reasons

    def _is_malformed(self, text: str) -> bool:
        tokens = metrics.tokenize(text)
        if len(tokens) < self._min_token_count or not any(map(str.isalpha, text)):
            return True
        return (
            starts_with_formula(text) or not _find_defects(text, tokens) <= self._accepted_defects
        )


class Selection(NamedTuple):
    """The result of `RowSelector.select_rows`.

    Attributes:
        rows: The selected rows, in the order of the candidates.
        dropped: Number of dropped candidates by reason.
        deficits: Number of rows by which the usable candidates of a class miss its quota.
    """

    rows: list[LabeledText]
    dropped: Counter[str]
    deficits: Counter[str]


class RowSelector:
    """Filters and labels candidates, and fills the class quotas, rarest words first.

    Args:
        text_filter: Rejects copies, duplicates and malformed texts.
        labeler: Assigns the labels.
        quotas: Maximum number of rows per class.
        class_sizes: Number of real rows per class. If given, the selection is reduced so that the
            classes end at equal sizes.
    """

    def __init__(
        self,
        text_filter: TextFilter,
        labeler: PseudoLabeler,
        quotas: Counter[str],
        class_sizes: Counter[str] | None = None,
    ) -> None:
        self.text_filter = text_filter
        self.labeler = labeler
        self.quotas = quotas
        self.class_sizes = class_sizes

    def select_rows(self, candidates: Sequence[str]) -> Selection:
        """Selects synthetic rows from generated texts."""
        reasons = self.text_filter.find_rejection_reasons(candidates)
        accepted_texts = [
            text for text, reason in zip(candidates, reasons, strict=True) if not reason
        ]
        rows = self.labeler.label_confident_texts(accepted_texts)

        remaining_quotas = self.quotas & Counter(label for _, label in rows)
        deficits = self.quotas - remaining_quotas
        if self.class_sizes:
            remaining_quotas = equalize_quotas(self.class_sizes, remaining_quotas)
        selected_indices = []
        for index in np.argsort(-_compute_word_rarity([text for text, _ in rows]), kind="stable"):
            label = rows[index][1]
            if remaining_quotas[label] > 0:
                remaining_quotas[label] -= 1
                selected_indices.append(index)

        dropped = Counter(filter(None, reasons))
        dropped["doubtful label"] = len(accepted_texts) - len(rows)
        dropped["surplus"] = len(rows) - len(selected_indices)
        return Selection([rows[index] for index in sorted(selected_indices)], +dropped, deficits)


def strip_formula_prefix(text: str) -> str:
    """Removes the leading words that a spreadsheet would parse as a formula.

    Example:
        >>> strip_formula_prefix("@support - my order is late")
        'my order is late'
    """
    return " ".join(dropwhile(starts_with_formula, text.split()))


class _NgramSet:
    """A set of word or character n-grams of any lengths, indexed by their first element."""

    def __init__(self, ngrams: Iterable[Sequence[str]]) -> None:
        self._ngrams = set(ngrams)
        self._lengths: dict[str, set[int]] = defaultdict(set)
        for ngram in self._ngrams:
            self._lengths[ngram[0]].add(len(ngram))

    def find_matches(self, sequence: Sequence[str]) -> set[Sequence[str]]:
        """Returns the n-grams of this set that occur in `sequence`."""
        return self._ngrams.intersection(
            sequence[start : start + length]
            for start, first in enumerate(sequence)
            for length in self._lengths.get(first, ())
        )


def _split_words(text: str) -> Words:
    """Returns the lowercase words of `text`, without punctuation."""
    return tuple(token for token in metrics.tokenize(text) if any(map(str.isalnum, token)))


def _is_short_number(word: str) -> bool:
    """Returns whether `word`, such as an area code, has too few digits to identify anyone."""
    return word.isdecimal() and len(word) < _MIN_IDENTIFIER_LENGTH


def _find_replaced_spans(words: Words, redacted_words: Words) -> list[Words]:
    operations = SequenceMatcher(a=words, b=redacted_words, autojunk=False).get_opcodes()
    return [words[start:end] for tag, start, end, *_ in operations if tag in ("replace", "delete")]


def _find_defects(text: str, tokens: list[str]) -> set[str]:
    trigrams = list(zip(tokens, tokens[1:], tokens[2:], strict=False))
    checks = {
        "unbalanced bracket": any(
            text.count(left) != text.count(right) for left, right in _BRACKET_PAIRS
        ),
        "unbalanced quote": text.count('"') % 2,
        "repeated word": any(left == right and left.isalpha() for left, right in pairwise(tokens)),
        "repeated trigram": len(set(trigrams)) < _MIN_DISTINCT_TRIGRAM_FRACTION * len(trigrams),
        "leading punctuation": not text[:1].isalnum(),
        "no final punctuation": text[-1:].isalnum(),
        "trailing separator": text.endswith(tuple(",;:-，、")),
    }
    return {defect for defect, is_present in checks.items() if is_present}


def _compute_word_rarity(texts: Sequence[str]) -> np.ndarray:
    """Returns the mean inverse document frequency (`1 / count`) of each text's distinct tokens."""
    token_sets = [set(metrics.tokenize(text)) for text in texts]
    counts = Counter(token for tokens in token_sets for token in tokens)
    # Set order varies between processes, so sorting keeps the floating-point sum reproducible.
    return np.array(
        [np.mean(sorted(1 / counts[token] for token in tokens)) for tokens in token_sets]
    )
