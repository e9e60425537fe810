"""Conversion of records to a corpus: sentence splitting, cleaning and deduplication."""

from collections import Counter, defaultdict
from typing import Any

from keras_textgan.data.cleaning import clean
from keras_textgan.data.columns import LABEL_OPTION
from keras_textgan.data.corpus import Corpus
from keras_textgan.data.records import LabelColumns, Records, describe_dropped, read_records
from keras_textgan.data.sentences import split_sentences
from keras_textgan.errors import InputError

MAX_TEXT_CHARACTERS = 100_000


def read(
    source: Any,
    text: str | None = None,
    label: LabelColumns = None,
    *,
    sentences: bool | None = None,
    cleaning: str = "default",
    encoding: str | None = None,
    keep_lines: bool = False,
) -> Corpus:
    """Reads a source into a corpus of cleaned, deduplicated texts.

    Args:
        source: Any source that `read_records` accepts, or a `Records` instance, whose texts are
            consumed. A `Corpus` is returned unchanged.
        text: optional string. Name or 1-based position of the text column. Inferred by default.
        label: Name or 1-based position of the label column, or a list of several. `True` infers
            the column, and `None` reads no labels.
        sentences: optional bool. Whether to split records into sentences. By default, only
            unlabeled records are split.
        cleaning: `"default"` or `"paper"`. See `clean`.
        encoding: optional string. Encoding of text files, such as `"cp1251"`. Detected by default.
        keep_lines: bool. If `True`, each non-blank line of a plain text file is one text, and no
            record of any source is split into sentences, regardless of `sentences`.

    Returns:
        A `Corpus`.

    Example:
        >>> read(["Mr. Lee waits.[1] Nobody comes.", "Nobody comes."]).texts
        ['Mr. Lee waits.', 'Nobody comes.']
    """
    if isinstance(source, Corpus):
        return source
    if isinstance(source, Records):
        records = source
    else:
        records = read_records(
            source, text, label or False, encoding=encoding, keep_lines=keep_lines
        )
    if sentences is None:
        sentences = records.labels is None
    corpus = _build_corpus(records, sentences and not keep_lines, cleaning)
    if not corpus:
        raise InputError(
            "No text remains after cleaning. `textgan inspect` shows how a file is parsed. "
            f"Dropped: {describe_dropped(corpus.dropped)}"
        )
    if corpus.labels is not None:
        _check_classes(records, corpus)
    return corpus


def _build_corpus(records: Records, sentences: bool, cleaning: str) -> Corpus:
    dropped = Counter(records.dropped)
    texts_by_label: dict[str, set[str]] = defaultdict(set)
    real_examples = set()
    texts, labels, documents = [], [], []
    for document, record_text in enumerate(records.texts):
        records.texts[document] = ""  # Avoids holding two copies of a large corpus.
        label = "" if records.labels is None else records.labels[document]
        if records.labels is not None and not label:
            dropped["no label"] += 1
            continue
        seen_texts = texts_by_label[label]
        for text in (list(split_sentences(record_text)) or [""]) if sentences else [record_text]:
            if len(text) > MAX_TEXT_CHARACTERS:
                dropped[f"longer than {MAX_TEXT_CHARACTERS:,} characters"] += 1
            elif not (text := clean(text, cleaning)):
                dropped["empty after cleaning"] += 1
            elif text in seen_texts:
                dropped["duplicate"] += 1
            else:
                seen_texts.add(text)
                texts.append(text)
                labels.append(label)
                documents.append(document)
            if records.synthetic and not records.synthetic[document]:
                real_examples.add((text, label))
    # A text is real if any of its duplicates is, regardless of the row order.
    synthetic = records.synthetic and [
        example not in real_examples for example in zip(texts, labels, strict=True)
    ]
    # A single document could not be split, so its sentences count as separate documents.
    has_documents = sentences and documents and documents[0] != documents[-1]
    return Corpus(
        texts,
        labels=None if records.labels is None else labels,
        documents=documents if has_documents else None,
        dropped=dict(dropped),
        notes=records.notes,
        cleaning=cleaning,
        attributes=records.attributes,
        synthetic=synthetic,
    )


def _check_classes(records: Records, corpus: Corpus) -> None:
    if len(class_names := corpus.label_names) == 1:
        raise InputError(
            f"{LABEL_OPTION} must be a column with at least two classes. "
            f"Received: only one class, {class_names[0][:60]!r}"
        )
    labels = list(filter(None, records.labels or ()))
    if len(set(labels)) == len(labels):
        raise InputError(
            f"{LABEL_OPTION} must be a column in which a class occurs more than once. "
            f"Received: {len(labels):,} distinct values in column {records.label_column!r}"
        )
