"""The redaction step: detection, surrogate sampling and substitution."""

import re
from collections.abc import Container
from dataclasses import replace
from functools import cached_property

from keras_textgan.data.corpus import Corpus
from keras_textgan.data.redaction.identifiers import find_identifiers, mask_identifiers
from keras_textgan.data.redaction.names import NameKey, find_frequent_names, find_rare_names
from keras_textgan.data.redaction.surrogates import substitute_surrogates

# In a larger corpus, most rare capitalized words are not the names of private persons.
MAX_PRIVATE_DOCUMENT_COUNT = 30_000

_QUOTATION = re.compile(r"""(?<!\w)(?:'[^']*+'|"[^"]*+")""")


def redact_corpus(corpus: Corpus, seed: int = 0, frequent_names: Container[NameKey] = ()) -> Corpus:
    """Replaces the personal data of a corpus by random surrogates.

    E-mail addresses, phone numbers, URL paths, handles, keys and identifiers of four or more
    digits become random strings of the same shape. In a corpus of at most 30,000 documents, a
    personal name that occurs in only one or two documents becomes a random name. Within a
    document, equal values get equal surrogates. Detection is heuristic: see docs/privacy.md.

    Args:
        corpus: `Corpus`. Returned unchanged if `corpus.redacted` is true.
        seed: int. The result depends only on the arguments.
        frequent_names: Names to keep because they are frequent in a larger corpus.

    Returns:
        A `Corpus` with `redacted=True` and the same order, labels and documents.

    Example:
        >>> corpus = redact_corpus(Corpus(["The door code is 1987.", "It cost $1500 in 2019."]))
        >>> "1987" in corpus.texts[0]
        False
        >>> corpus.texts[1]
        'It cost $1500 in 2019.'
    """
    if corpus.redacted:
        return corpus
    texts = corpus.texts
    documents = corpus.documents or range(len(texts))
    spans = find_identifiers(texts)
    # A note can quote a row, for example a first row that was read as the header.
    notes = [_redact_quotations(note, seed) for note in corpus.notes]
    document_count = len(set(documents))
    if document_count <= MAX_PRIVATE_DOCUMENT_COUNT:
        masked_texts = [mask_identifiers(text, spans.get(i, [])) for i, text in enumerate(texts)]
        for index, name_spans in find_rare_names(masked_texts, documents, frequent_names).items():
            spans[index] = sorted([*spans.get(index, ()), *name_spans])
    else:
        notes.append(
            f"Personal names are not redacted: the corpus has {document_count:,} documents, and "
            f"the limit is {MAX_PRIVATE_DOCUMENT_COUNT:,}."
        )
    texts = substitute_surrogates(texts, documents, spans, seed)
    return replace(corpus, texts=texts, notes=notes, redacted=True)


class Redactor:
    """Redacts further texts of a model, such as a validation set, like its training corpus.

    In a small subset every name is rare. A name that is frequent in `reference` is kept.

    Args:
        reference: `Corpus`. The redacted training corpus.
        seed: int. The seed of its redaction, so that the same corpus gets the same surrogates.
    """

    def __init__(self, reference: Corpus, seed: int) -> None:
        self._reference = reference
        self._seed = seed

    def redact(self, corpus: Corpus) -> Corpus:
        """Returns `corpus` after `redact_corpus`."""
        return (
            corpus if corpus.redacted else redact_corpus(corpus, self._seed, self._frequent_names)
        )

    @cached_property
    def _frequent_names(self) -> set[NameKey]:
        documents = self._reference.documents or range(len(self._reference))
        if len(set(documents)) > MAX_PRIVATE_DOCUMENT_COUNT:
            return set()
        return find_frequent_names(self._reference.texts, documents)


def _redact_quotations(note: str, seed: int) -> str:
    return _QUOTATION.sub(lambda match: redact_corpus(Corpus([match[0]]), seed).texts[0], note)
