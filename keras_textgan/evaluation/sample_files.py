"""Reads generated samples. Duplicate and empty samples are kept, because they affect metrics."""

import logging
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from keras_textgan.data import Corpus, read_records
from keras_textgan.data.records import describe_dropped
from keras_textgan.data.streams import get_format_suffix, open_text, read_bytes
from keras_textgan.errors import InputError

logger = logging.getLogger(__name__)


def read_samples(source: Any, encoding: str | None = None) -> Corpus:
    """Read samples from a list of texts, a table, or a text file with one sample per line.

    If every line contains a tab, the part before it is the label, as in a run's `samples.txt`.

    Args:
        source: A list of str, or anything that `data.read_records` accepts.
        encoding: Optional str. The encoding of a file that is not valid UTF-8, which is what
            this package writes. By default it is detected.

    Returns:
        A `Corpus` of the unmodified samples.
    """
    samples = None
    if encoding is not None:
        with suppress(InputError):
            samples = _read_source(source, "utf-8")
    if samples is None:
        samples = _read_source(source, encoding)
    empty_count = sum(not text.strip() for text in samples.texts)
    if empty_count == len(samples):
        raise InputError(f"A source must contain a non-empty sample. Received: {str(source)[:200]}")
    if empty_count:
        logger.warning(f"{empty_count:,} of {len(samples):,} samples are empty. Their BLEU is 0.")
    return samples


def _read_source(source: Any, encoding: str | None) -> Corpus:
    if isinstance(source, list | tuple) and all(isinstance(text, str) for text in source):
        return Corpus(list(source))
    if isinstance(source, str | os.PathLike) and get_format_suffix(Path(source)) in ("", ".txt"):
        return _read_lines(Path(source), encoding)
    records = read_records(source, encoding=encoding)
    if records.dropped:
        logger.warning(f"Dropped from the samples: {describe_dropped(records.dropped)}.")
    return Corpus(records.texts, records.labels)


def _read_lines(path: Path, encoding: str | None) -> Corpus:
    if not path.exists():
        raise InputError(f"{path} does not exist. Pass a run directory or a file of samples.")
    try:
        # `read_records` would drop empty lines, which are samples here.
        lines = open_text(read_bytes(path), encoding).read().strip("\n").split("\n")
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    labels, tabs, texts = zip(*(line.partition("\t") for line in lines), strict=True)
    return Corpus(list(texts), list(labels)) if all(tabs) and all(labels) else Corpus(lines)
