"""The data of a run: its source, and its split into training and held-out texts."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from keras_textgan.data import Corpus
from keras_textgan.data.records import LabelColumns
from keras_textgan.data.redaction import redact_corpus
from keras_textgan.errors import InputError
from keras_textgan.registry import MODEL_TYPES
from keras_textgan.storage import ORIGIN_FILE
from keras_textgan.training import run_directory

# Stored runs are split again for evaluation, so these values must not change.
_LABELED_HELD_OUT_FRACTION = 0.1
_UNLABELED_HELD_OUT_FRACTION = 0.05
_MAX_HELD_OUT_COUNT = 1000

_DEFAULT_READ_OPTIONS = {"encoding": None, "keep_lines": False}


def split_corpus(corpus: Corpus, seed: int, is_format_1: bool = False) -> tuple[Corpus, Corpus]:
    """Returns the training and held-out texts of a run.

    Args:
        corpus: `Corpus`. The split depends on its labels, documents and synthetic flags, and not
            on its texts.
        seed: int. The run's seed.
        is_format_1: bool. Whether to reproduce a format 1 run, which ignored the synthetic flags.
    """
    if is_format_1:
        corpus = replace(corpus, synthetic=None)
    fraction = _LABELED_HELD_OUT_FRACTION if corpus.labels else _UNLABELED_HELD_OUT_FRACTION
    train, held_out, _ = corpus.split(fraction, seed=seed, limit=_MAX_HELD_OUT_COUNT)
    return train, held_out


def write_origin(
    directory: Path,
    source: Any,
    text_column: str | None,
    label_column: LabelColumns,
    held_out: Corpus,
    read_options: Mapping[str, Any] = _DEFAULT_READ_OPTIONS,
) -> None:
    """Writes origin.json. Its values are not settings, so a run can resume after its file moved.

    Args:
        directory: `Path`. The run directory.
        source: The source of the data. Only a path is recorded.
        text_column: The `text` argument of `data.read`.
        label_column: The `label` argument of `data.read`.
        held_out: `Corpus`. The held-out texts before redaction. Only a fingerprint is recorded.
        read_options: dict with the `encoding` and `keep_lines` arguments of `data.read`.
    """
    is_path = isinstance(source, str | os.PathLike)
    metadata = {
        "file": str(Path(source).expanduser().absolute()) if is_path else None,
        "text": text_column,
        "label": label_column,
        **read_options,
        "held_out": held_out.fingerprint(),
    }
    run_directory.write_json(directory / ORIGIN_FILE, metadata)


class Origin:
    """The data provenance of a run. A trained preset has no origin.json.

    Attributes:
        directory: `Path`. The run directory.
        file: The path of the training file, or `None` if it is unknown.
        columns: `(text_column, label_column)`, or `None` if they are unknown.
        read_options: dict with the `encoding` and `keep_lines` arguments of `data.read`.
        cleaning: string. The `cleaning` argument of `data.read`.
        privacy: bool. Whether the run redacted its texts.
        model_type: `ModelType`. The run's entry in `MODEL_TYPES`.
    """

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        settings = run_directory.read_settings(directory)
        try:
            self._fingerprint, self._seed = settings["data"], settings["seed"]
            self.cleaning, self.privacy = settings["cleaning"], settings["privacy"]
            self.model_type = MODEL_TYPES[settings["model"]]
        except KeyError as error:
            raise InputError(
                f"The settings in {directory} are corrupt: {error} is missing."
            ) from None
        self._is_format_1 = settings["format_version"] == 1
        path = directory / ORIGIN_FILE
        metadata = run_directory.read_json(path) if path.exists() else {}
        self._held_out_fingerprint = metadata.get("held_out")
        self.file = metadata.get("file")
        self.columns = (metadata.get("text"), metadata.get("label")) if metadata else None
        self.read_options: dict[str, Any] = {
            name: metadata.get(name, default) for name, default in _DEFAULT_READ_OPTIONS.items()
        }

    def matches_corpus(self, corpus: Corpus) -> bool:
        """Returns whether `corpus`, before redaction, is the data of the run."""
        return corpus.fingerprint() == self._fingerprint

    def reproduce_split(self, corpus: Corpus) -> tuple[Corpus, Corpus]:
        """Returns the run's training and held-out texts, redacted if the run redacted them.

        Args:
            corpus: `Corpus`. The data of the run, before redaction.
        """
        train, held_out = split_corpus(corpus, self._seed, self._is_format_1)
        if self._held_out_fingerprint not in (None, held_out.fingerprint()):
            raise InputError(
                f"These are the texts of the run in {self.directory}, but in other documents, so "
                "its held-out texts cannot be determined. Pass the file that it was trained on."
            )
        if self.privacy:
            return split_corpus(redact_corpus(corpus, self._seed), self._seed)
        if self._is_format_1 and corpus.synthetic:
            real_texts = set(corpus.drop_synthetic().texts)
            train, held_out = (
                replace(split, synthetic=[text not in real_texts for text in split.texts])
                for split in (train, held_out)
            )
        return train, held_out.drop_synthetic()
