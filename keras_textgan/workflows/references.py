"""Reads the real texts of an evaluation, and splits them into training and held-out texts."""

import logging
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from keras_textgan import data
from keras_textgan.data import Corpus
from keras_textgan.data.labels import match_label_ids
from keras_textgan.data.records import LabelColumns
from keras_textgan.errors import InputError
from keras_textgan.training.origin import Origin

Columns = tuple[str | None, LabelColumns]

_MIN_HELD_OUT_FRACTION = 0.05
_MAX_HELD_OUT_FRACTION = 0.25
# Some held-out texts are dropped later as duplicates or as too long.
_HELD_OUT_MARGIN = 1.1
# Texts of one document are correlated, so the scored texts are sampled from a larger set.
_MAX_HELD_OUT_PER_SAMPLE = 20

logger = logging.getLogger(__name__)


class EvaluationSplit(NamedTuple):
    """The real texts that a source is evaluated against.

    Attributes:
        train: `Corpus`. The training texts. Those marked as synthetic count only for copies.
        held_out: `Corpus`. Texts that are not in `train`, without redaction.
        is_test: bool. Whether `held_out` comes from a separate test file.
    """

    train: Corpus
    held_out: Corpus
    is_test: bool = False


@dataclass
class ReferenceReader:
    """Creates the `EvaluationSplit` of each source. Files are read once, and equal splits shared.

    Attributes:
        reference: The training data, or separate test data: anything that `data.read` accepts.
        training: The training data if `reference` is test data, or `None`.
        text_column: str or `None`. The `text` argument of `data.read`.
        label_column: str, list of str or `None`. Its `label` argument.
        sample_count: int. The number of held-out texts that will be scored.
        encoding: str or `None`. The encoding of the files. By default it is detected.
        keep_lines: bool. Whether each line of a text file is one text.
    """

    reference: Any
    training: Any
    text_column: str | None
    label_column: str | Sequence[str] | None
    sample_count: int
    encoding: str | None = None
    keep_lines: bool = False
    _corpora: dict[tuple, Corpus] = field(default_factory=dict)
    _run_splits: dict[Path, EvaluationSplit] = field(default_factory=dict)
    _splits: list[EvaluationSplit] = field(default_factory=list)
    _logged_notes: set[str] = field(default_factory=set)

    def create_split(self, run: Origin | None, needs_labels: bool) -> EvaluationSplit:
        """Return the split of a run, or a new split if `run` is `None`.

        Args:
            run: `Origin` or `None`.
            needs_labels: bool. Without a run, whether to detect a label column if none is named.
        """
        if run is None:
            split = self._split_without_run(needs_labels)
        elif run.directory in self._run_splits:
            split = self._run_splits[run.directory]
        else:
            split = self._run_splits[run.directory] = self._split_for_run(run)
        if split not in self._splits:
            self._splits.append(split)
        return self._splits[self._splits.index(split)]

    def _split_for_run(self, run: Origin) -> EvaluationSplit:
        """Reproduce the run's split, or pair its training file with the test file."""
        user_columns: Columns = (
            self.text_column,
            self.label_column or run.model_type.needs_labels or None,
        )
        run_columns = run.columns or user_columns
        columns = self.text_column or run_columns[0], self.label_column or run_columns[1]
        try:
            reference = self._read(self.reference, columns, run)
        except InputError as error:
            # A test file may have other column names than the training file.
            columns = user_columns[0], user_columns[1] or bool(columns[1])
            try:
                reference = self._read(self.reference, columns, run)
            except InputError:
                raise error from None
        if run.matches_corpus(reference):
            # Marking the corpus as redacted yields the run's split with the original texts.
            train, held_out = run.reproduce_split(replace(reference, redacted=True))
            if run.privacy:
                train = _append_as_synthetic(train, run.reproduce_split(reference)[0])
            return EvaluationSplit(train, held_out)

        train = self._read_training_data(run, run_columns)
        if run.privacy:
            train = _append_as_synthetic(train, run.reproduce_split(train)[0])
        return _pair_with_test_data(train, reference)

    def _read_training_data(self, run: Origin, columns: Columns) -> Corpus:
        source = run.file if self.training is None else self.training
        if source is None or (self.training is None and not Path(source).exists()):
            raise InputError(
                f"The reference is not the training data of {run.directory}. If it is test data, "
                "pass `training` (--training FILE), which the copy metrics need. Otherwise, pass "
                "the same `text_column` and `label_column` (--text-column, --label-column) as in "
                "training."
            )
        train = self._read(source, columns, run)
        if not run.matches_corpus(train):
            raise InputError(
                f"`training` (--training FILE) must be the training data of {run.directory}, read "
                "with the same text and label columns. Received: training="
                f"{source if isinstance(source, str | os.PathLike) else train!r}"
            )
        return train

    def _split_without_run(self, needs_labels: bool) -> EvaluationSplit:
        """Pair the training data with the test data, or split the only file."""
        label_column = self.label_column
        if needs_labels and not label_column:
            label_column = data.read_records(
                self.reference, self.text_column, encoding=self.encoding, keep_lines=self.keep_lines
            ).label_column
        columns = self.text_column, label_column
        reference = self._read(self.reference, columns)
        if self.training is not None and (train := self._read(self.training, columns)) != reference:
            return _pair_with_test_data(train, reference)
        fraction = _HELD_OUT_MARGIN * self.sample_count / max(1, len(reference.drop_synthetic()))
        fraction = min(max(fraction, _MIN_HELD_OUT_FRACTION), _MAX_HELD_OUT_FRACTION)
        limit = _MAX_HELD_OUT_PER_SAMPLE * self.sample_count
        train, held_out, _ = reference.split(fraction, limit=limit)
        return EvaluationSplit(train, held_out)

    def _read(self, source: Any, columns: Columns, run: Origin | None = None) -> Corpus:
        options: dict[str, Any] = {"encoding": self.encoding, "keep_lines": self.keep_lines}
        corpus = None
        if run is not None:
            options |= {"cleaning": run.cleaning, "sentences": run.model_type.sentences}
            options["keep_lines"] |= run.read_options["keep_lines"]
            # The run's encoding applies only to its own data. A test file may have another one.
            with suppress(InputError):
                candidate = self._read_cached(source, columns, options | run.read_options)
                corpus = candidate if run.matches_corpus(candidate) else None
        if corpus is None:
            corpus = self._read_cached(source, columns, options)
        for note in corpus.notes:
            if note not in self._logged_notes:
                self._logged_notes.add(note)
                logger.warning(note)
        return corpus

    def _read_cached(self, source: Any, columns: Columns, options: dict[str, Any]) -> Corpus:
        source_key = str(source) if isinstance(source, str | os.PathLike) else id(source)
        key = source_key, repr(columns), repr(options)
        if key not in self._corpora:
            self._corpora[key] = data.read(source, *columns, **options)
        return self._corpora[key]


def select_known_labels(corpus: Corpus, train: Corpus) -> Corpus:
    """Return the texts whose label occurs in `train`, with the labels spelled as in `train`."""
    if not (corpus.labels and train.labels):
        return replace(corpus, labels=None)
    label_names = train.label_names
    label_ids = match_label_ids(corpus.labels, label_names)
    known = corpus.select(index for index, label in enumerate(corpus.labels) if label in label_ids)
    return replace(known, labels=[label_names[label_ids[label]] for label in known.labels or []])


def _pair_with_test_data(train: Corpus, test: Corpus) -> EvaluationSplit:
    known = select_known_labels(test, train)
    if unknown_count := len(test) - len(known):
        logger.warning(f"Dropped {unknown_count:,} test texts whose label is not a training label.")
    return EvaluationSplit(train, known, is_test=True)


def _append_as_synthetic(train: Corpus, redacted: Corpus) -> Corpus:
    """Add the texts that redaction changed, so that their copies count but they are no references.

    A run with `privacy` was trained on these texts, and not on their originals.
    """
    original_texts = set(train.texts)
    changed = redacted.select(
        index for index, text in enumerate(redacted.texts) if text not in original_texts
    )
    return replace(
        train,
        texts=train.texts + changed.texts,
        labels=train.labels and train.labels + (changed.labels or []),
        documents=train.documents and train.documents + (changed.documents or []),
        synthetic=(train.synthetic or [False] * len(train)) + [True] * len(changed),
    )
