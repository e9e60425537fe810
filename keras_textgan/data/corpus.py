"""The in-memory dataset, and its training, validation and test splits."""

import hashlib
import json
import random
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from keras_textgan.errors import InputError

# Longer documents are chunked, so that one book cannot dominate a held-out split.
_MAX_DOCUMENT_TEXTS = 500
# Factor by which a held-out split may exceed its target size, since documents are indivisible.
_SPLIT_SIZE_TOLERANCE = 1.25
_FINGERPRINT_BLOCK_SIZE = 10_000
_PER_TEXT_FIELDS = ("labels", "documents", "synthetic")


class Splits(NamedTuple):
    """The training, validation (`dev`) and test splits of a `Corpus`."""

    train: Corpus
    dev: Corpus
    test: Corpus


@dataclass(frozen=True, repr=False)
class Corpus:
    """Cleaned texts, with their labels and metadata.

    Args:
        texts: list of strings. Sentences or whole records.
        labels: optional list of strings. The class name of each text.
        documents: optional list of ints. The document id of each text. If `None`, each text is a
            separate document.
        dropped: dict. Number of source items that were skipped, by reason.
        notes: list of strings. Messages for the user about how the source was parsed.
        cleaning: `"default"` or `"paper"`. The mode of `clean` that was applied. A model applies
            the same mode to its inputs.
        attributes: dict. With several label columns, the values of each column. A label then joins
            one value per column.
        synthetic: optional list of bools. Whether augmentation generated each text. If `None`,
            all texts are real.
        redacted: bool. Whether personal data has been replaced by surrogates.

    Example:
        >>> corpus = Corpus(["Fine.", "Poor.", "Great."], labels=["good", "bad", "good"])
        >>> corpus.label_names, corpus.select([2]).texts
        (['bad', 'good'], ['Great.'])
    """

    texts: list[str]
    labels: list[str] | None = None
    documents: list[int] | None = None
    dropped: dict[str, int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    cleaning: str = "default"
    attributes: dict[str, list[str]] = field(default_factory=dict)
    synthetic: list[bool] | None = None
    redacted: bool = False

    def __post_init__(self) -> None:
        for name in _PER_TEXT_FIELDS:
            values = getattr(self, name)
            if values is not None and len(values) != len(self):
                raise InputError(
                    f"`{name}` and `texts` must have the same length. "
                    f"Received: len({name})={len(values)}, len(texts)={len(self)}"
                )

    def __len__(self) -> int:
        return len(self.texts)

    def __repr__(self) -> str:
        return f"<Corpus of {len(self):,} texts in {len(self.label_names)} classes>"

    @property
    def label_names(self) -> list[str]:
        """The distinct class names, sorted."""
        return sorted(set(self.labels or ()))

    def select(self, indices: Iterable[int]) -> Corpus:
        """Returns a corpus of the texts at `indices`, in that order, with the same metadata."""
        indices = list(indices)

        def gather_values[T](values: list[T] | None) -> list[T] | None:
            return None if values is None else [values[index] for index in indices]

        return replace(
            self,
            texts=[self.texts[index] for index in indices],
            labels=gather_values(self.labels),
            documents=gather_values(self.documents),
            synthetic=gather_values(self.synthetic),
        )

    def subsample(self, max_count: int) -> Corpus:
        """Returns a deterministic random sample of at most `max_count` texts."""
        return self.select(random.Random(0).sample(range(len(self)), min(max_count, len(self))))

    def drop_synthetic(self) -> Corpus:
        """Returns the corpus without the texts that augmentation generated."""
        if self.synthetic is None:
            return self
        return replace(self.select(self._get_real_indices()), synthetic=None)

    def fingerprint(self) -> str:
        """Returns the SHA-256 hex digest of `texts` and `labels`. Other fields are ignored."""
        digest = hashlib.sha256()
        for values in (self.texts, self.labels or []):
            for start in range(0, len(values), _FINGERPRINT_BLOCK_SIZE):
                digest.update(json.dumps(values[start : start + _FINGERPRINT_BLOCK_SIZE]).encode())
            digest.update(b"\n")
        return digest.hexdigest()

    def split(
        self, dev: float = 0.05, test: float = 0.0, seed: int = 0, limit: int | None = None
    ) -> Splits:
        """Splits the corpus by document, stratified by class.

        Every class keeps at least one training text, and synthetic texts are never held out. A
        split with a positive fraction is empty only if no document can be held out.

        Args:
            dev: float in `[0, 1)`. Fraction of the real texts for validation.
            test: float in `[0, 1)`. Fraction of the real texts for testing.
            seed: int. Random seed of the document order.
            limit: Optional int. Approximate maximum number of texts per held-out split.

        Returns:
            A `Splits` tuple `(train, dev, test)`.

        Example:
            >>> corpus = Corpus([f"Text {index}." for index in range(10)])
            >>> [len(split) for split in corpus.split(dev=0.2, test=0.1)]
            [7, 2, 1]
        """
        if not (dev >= 0 and test >= 0 and dev + test < 1):
            raise InputError(
                "`dev` and `test` must be non-negative and sum to less than 1. "
                f"Received: dev={dev}, test={test}"
            )
        real_indices = self._get_real_indices()
        candidates = self._order_candidate_documents(real_indices, random.Random(seed))
        held_out_splits = []
        for fraction in (dev, test):
            size = min(round(fraction * len(real_indices)), len(self) if limit is None else limit)
            indices, candidates = _take_texts(candidates, size) if fraction else ([], candidates)
            held_out_splits.append(sorted(indices))
        held_out_indices = {index for indices in held_out_splits for index in indices}
        train_indices = (index for index in range(len(self)) if index not in held_out_indices)
        return Splits(self.select(train_indices), *map(self.select, held_out_splits))

    def _get_real_indices(self) -> Sequence[int]:
        if self.synthetic is None:
            return range(len(self))
        return [index for index, is_synthetic in enumerate(self.synthetic) if not is_synthetic]

    def _order_candidate_documents(
        self, real_indices: Sequence[int], rng: random.Random
    ) -> list[list[int]]:
        """Returns the text indices of each document that may be held out.

        The order is such that every contiguous slice is stratified by class.
        """
        indices_by_document = defaultdict(list)
        for index in real_indices:
            indices_by_document[self.documents[index] if self.documents else index].append(index)
        documents = [
            indices[start : start + _MAX_DOCUMENT_TEXTS]
            for indices in indices_by_document.values()
            for start in range(0, len(indices), _MAX_DOCUMENT_TEXTS)
        ]
        rng.shuffle(documents)

        documents_by_label = defaultdict(list)
        for indices in documents:
            for label in {self.labels[index] for index in indices} if self.labels else {""}:
                documents_by_label[label].append(indices)
        # A document is identified by the index of its first text.
        reserved_ids = {max(group, key=len)[0] for group in documents_by_label.values()}
        quantiles = {
            indices[0]: (rank + 0.5) / len(group)
            for _, group in sorted(documents_by_label.items())
            for rank, indices in enumerate(group)
        }
        candidates = (indices for indices in documents if indices[0] not in reserved_ids)
        return sorted(candidates, key=lambda indices: quantiles[indices[0]])


def _take_texts(documents: list[list[int]], size: int) -> tuple[list[int], list[list[int]]]:
    """Returns about `size` text indices, but at least one document, and the other documents."""
    selected_indices: list[int] = []
    remaining_documents = []
    for indices in documents:
        if (
            len(selected_indices) < size
            and len(selected_indices) + len(indices) <= _SPLIT_SIZE_TOLERANCE * size
        ):
            selected_indices += indices
        else:
            remaining_documents.append(indices)
    if remaining_documents and not selected_indices:
        selected_indices = min(remaining_documents, key=len)
        remaining_documents.remove(selected_indices)
    return selected_indices, remaining_documents
