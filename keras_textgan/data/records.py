"""Reading any source into raw texts and labels."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from keras_textgan.data.attributes import collect_attributes, join_values
from keras_textgan.data.cleaning import is_blank
from keras_textgan.data.columns import (
    LABEL_OPTION,
    TEXT_OPTION,
    find_label_column,
    find_text_column,
    get_column_index,
)
from keras_textgan.data.formats import read_path
from keras_textgan.data.formats.objects import read_object
from keras_textgan.data.labels import merge_label_variants
from keras_textgan.data.synthetic import find_flag_column, is_true_flag, select_real_rows
from keras_textgan.data.table import Table
from keras_textgan.errors import InputError

LabelColumns = str | Sequence[str] | bool | None


@dataclass(frozen=True)
class Records:
    """The rows of a source that have a text, before cleaning and deduplication.

    Args:
        texts: list of strings. The text of each row.
        labels: optional list of strings. The class name of each row, or `""` if it has none.
        text_column: string. Name of the text column.
        label_column: optional string. Name of the label column.
        dropped: dict. Number of skipped rows, by reason.
        notes: list of strings. Messages for the user about how the source was parsed.
        attributes: dict. With several label columns, the values of each column.
        synthetic: optional list of bools. Whether augmentation generated each row. If `None`, all
            rows are real.
    """

    texts: list[str]
    labels: list[str] | None
    text_column: str
    label_column: str | None
    dropped: dict[str, int]
    notes: list[str]
    attributes: dict[str, list[str]] = field(default_factory=dict)
    synthetic: list[bool] | None = None


class Selection(NamedTuple):
    """Records, and the indices of the table columns and rows that they were read from."""

    records: Records
    text_index: int
    label_indices: list[int]
    row_indices: list[int]


def read_records(
    source: Any,
    text: str | None = None,
    label: LabelColumns = None,
    *,
    encoding: str | None = None,
    keep_lines: bool = False,
) -> Records:
    """Reads the raw texts and labels of a source.

    Args:
        source: The path of a directory, or of an optionally gzipped text, CSV, TSV, JSON, JSON
            Lines, xlsx or Parquet file. Or a list of strings, `(text, label)` pairs or dicts; a
            dict of columns; a DataFrame; or a `tf.data.Dataset`.
        text: optional string. Name or 1-based position of the text column. Inferred by default.
        label: Name or 1-based position of the label column, or a list of several whose values are
            joined. `True` infers the column, `None` infers it only if it is unambiguous, and
            `False` reads no labels.
        encoding: optional string. Encoding of text files, such as `"cp1251"`. Detected by default.
        keep_lines: bool. If `True`, each non-blank line of a plain text file is one record:
            headers and tables are not detected, and hard-wrapped lines are not joined.

    Returns:
        A `Records` instance.

    Example:
        >>> records = read_records({"review": ["Fine.", "Poor."], "stars": [5, 1]})
        >>> records.text_column, records.labels
        ('review', ['5', '1'])
    """
    column_names = [text, *_list_label_columns(label)]
    with open_table(source, column_names, encoding, keep_lines) as table:
        return select_records(table, text, label).records


@contextmanager
def open_table(
    source: Any, column_names: Sequence[Any], encoding: str | None = None, keep_lines: bool = False
) -> Iterator[Table]:
    """Yields the table in `source`, and prefixes any error in the `with` block with its path.

    Args:
        source: As in `read_records`.
        column_names: The columns that the caller expects. Strings among them identify the header.
        encoding: As in `read_records`.
        keep_lines: As in `read_records`.
    """
    if not isinstance(source, str | os.PathLike):
        yield read_object(source)
        return
    if not source:
        raise InputError("`source` must be the path of a file or directory. Received: source=''")
    display_path = " ".join(str(source).splitlines())[:300]
    expected_names = [name for name in column_names if isinstance(name, str)]
    try:
        yield read_path(Path(source).expanduser(), expected_names, encoding, keep_lines)
    except InputError as error:
        raise InputError(f"{display_path}: {error}") from error
    except FileNotFoundError as error:
        raise InputError(f"{display_path} does not exist. Check the path.") from error
    except OSError as error:
        raise InputError(f"{display_path} cannot be read: {error.strerror}.") from error
    except RecursionError:
        raise InputError(
            f"{display_path}: Values must not be nested deeper than the recursion limit of "
            f"{sys.getrecursionlimit():,} levels. Flatten the records."
        ) from None
    except MemoryError:
        raise InputError(
            f"{display_path}: The data exceeds the memory limit of this process. Use a subset."
        ) from None


def select_records(table: Table, text: str | None, label: LabelColumns) -> Selection:
    """Selects the text and label columns of `table`. The arguments are as in `read_records`."""
    if all(is_blank(cell) for column in table.columns for cell in column):
        reasons = describe_dropped(table.dropped)
        raise InputError(
            f"The source has no usable row. Check its delimiters and quotes. Dropped: {reasons}"
            if reasons
            else "The source must have at least one row with text. Received: an empty source"
        )
    flag_index = find_flag_column(table)
    text_index, label_indices = _resolve_columns(table, text, label, flag_index)
    row_indices = _select_rows_with_text(table, text_index, flag_index)

    label_names, label_columns = [table.names[index] for index in label_indices], []
    for index in label_indices:
        labels, notes = merge_label_variants([table.columns[index][row] for row in row_indices])
        label_columns.append(labels)
        table.notes += notes
    synthetic = []
    if flag_index is not None and flag_index not in label_indices:
        synthetic = [is_true_flag(table.columns[flag_index][row]) for row in row_indices]
    records = Records(
        texts=[table.columns[text_index][row].strip() for row in row_indices],
        labels=list(map(join_values, zip(*label_columns, strict=True))) if label_columns else None,
        text_column=table.names[text_index],
        label_column=join_values(label_names) if label_names else None,
        dropped=dict(+table.dropped),
        notes=table.notes,
        attributes=collect_attributes(label_names, label_columns) if len(label_names) > 1 else {},
        synthetic=synthetic if any(synthetic) else None,
    )
    return Selection(records, text_index, label_indices, row_indices)


def describe_dropped(dropped: dict[str, int]) -> str:
    """Formats the non-zero counts of `dropped`.

    Example:
        >>> describe_dropped({"empty row": 1200, "no text": 0, "duplicate": 96})
        'empty row: 1,200, duplicate: 96'
    """
    return ", ".join(f"{reason}: {count:,}" for reason, count in dropped.items() if count)


def _resolve_columns(
    table: Table, text: str | None, label: LabelColumns, flag_index: int | None
) -> tuple[int, list[int]]:
    """Returns the index of the text column and the indices of the label columns."""
    label_indices = [
        get_column_index(table, name, LABEL_OPTION) for name in _list_label_columns(label)
    ]
    # Inference from the real rows selects the same columns before and after augmentation. In a
    # two-column table, the flag column stays a candidate for the labels.
    if flag_index is not None and len(table.names) > 2:
        real_table, _ = select_real_rows(table, flag_index)
        if any(map(any, real_table.columns)):
            table = real_table
    if text is None:
        text_index = find_text_column(table, label_indices)
    else:
        text_index = get_column_index(table, str(text), TEXT_OPTION)
    if label is None or label is True:
        label_index = find_label_column(table, text_index, required=bool(label))
        label_indices = [] if label_index is None else [label_index]
    if text_index in label_indices:
        raise InputError(
            f"{TEXT_OPTION} and {LABEL_OPTION} must be different columns. "
            f"Received: {table.names[text_index]!r} for both"
        )
    return text_index, label_indices


def _select_rows_with_text(table: Table, text_index: int, flag_index: int | None) -> list[int]:
    """Returns the indices of the rows with a text, and counts the others in `table.dropped`."""
    data_columns = [column for index, column in enumerate(table.columns) if index != flag_index]
    row_indices = []
    for row, cell in enumerate(table.columns[text_index]):
        if not is_blank(cell):
            row_indices.append(row)
        elif all(is_blank(column[row]) for column in data_columns):
            table.dropped["empty row"] += 1
        else:
            table.dropped["no text"] += 1
    if not row_indices:
        raise InputError(
            f"{TEXT_OPTION} must be a column with text. "
            f"Received: the empty column {table.names[text_index]!r}"
        )
    return row_indices


def _list_label_columns(label: LabelColumns) -> Sequence[str]:
    return [label] if isinstance(label, str) else label if isinstance(label, Sequence) else []
