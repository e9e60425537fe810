"""Writing a copy of a labeled source, in its original format, with generated rows appended."""

import gzip
import os
import re
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from keras_textgan.data.cleaning import is_blank
from keras_textgan.data.columns import LABEL_OPTION
from keras_textgan.data.formats import WRITERS
from keras_textgan.data.formats.objects import extend_object
from keras_textgan.data.formats.plain_text import check_directory_layout, extend_directory
from keras_textgan.data.records import Records, open_table, select_records
from keras_textgan.data.streams import (
    DELIMITED_SUFFIXES,
    JSON_SUFFIXES,
    get_format_suffix,
    read_bytes,
)
from keras_textgan.data.synthetic import (
    RESERVED_NAME_MESSAGE,
    NewRow,
    TableSchema,
    find_flag_column,
    is_flag_name,
    select_real_rows,
)
from keras_textgan.data.table import Table
from keras_textgan.errors import InputError
from keras_textgan.storage import PARTIAL_PREFIX, write_atomically

_OUT_OPTION = "`out` (--out)"
_FILE_SUFFIXES = (*DELIMITED_SUFFIXES, *JSON_SUFFIXES, ".txt", ".xlsx", ".parquet", ".zip")
# Lone surrogates cannot be encoded, and pandas truncates a cell at NUL.
_UNWRITABLE_CHARACTER = re.compile(r"[\x00\ud800-\udfff]")


class Extension:
    """Appends generated rows to a copy of a table, and flags them in a `synthetic` column.

    The constructor validates the source and the output path, so that errors are raised before any
    text is generated.

    Args:
        source: The path of a labeled file or directory, a DataFrame, a list of dicts, or a dict
            of columns.
        out: Output path, which must not exist. Required if and only if `source` is a path.
        text: optional string. Name of the text column. Inferred by default.
        label: optional string. Name of the label column. Inferred by default.
        encoding: optional string. Encoding of text files, which the output keeps. Detected by
            default.

    Attributes:
        records: `Records` of the real rows, excluding those of earlier augmentations.
        added: int. Number of rows that the last call to `add` wrote.

    Example:
        >>> extension = Extension({"text": ["Fine.", "Poor."], "label": [1, 0]})
        >>> extension.add([("Great.", "1")])["synthetic"]
        [False, False, True]
    """

    def __init__(
        self,
        source: Any,
        out: str | Path | None = None,
        text: str | None = None,
        label: str | None = None,
        encoding: str | None = None,
    ) -> None:
        is_path = isinstance(source, str | os.PathLike)
        if is_path == (out is None):
            raise InputError(
                f"{_OUT_OPTION} must be a new path if `source` is a path, and None otherwise. "
                f"Received: source of type {type(source).__name__}, out={out}"
            )
        self._source = Path(source).expanduser() if is_path else source
        self._out = None if out is None else Path(out).expanduser()
        self.added = 0
        if self._out:
            _check_output_path(self._source, self._out)

        with open_table(source, [text, label], encoding) as table:
            self.records, self._schema, self._template_indices = _analyze_table(table, text, label)
            # A dry run raises the errors of the writer early.
            rows = [NewRow("A dry run.", index) for index in self._template_indices.values()]
            if self._out is None:
                extend_object(source, self._schema, rows)
            elif self._source.is_dir():
                check_directory_layout(table.layout)
            else:
                self._content = read_bytes(self._source)
                self._extend_file(rows)
        if self._out:
            _check_output_suffix(self._source, self._out, table)

    def add(self, rows: Sequence[tuple[str, str]]) -> Any:
        """Appends generated rows to a copy of the source.

        Args:
            rows: List of `(text, label)` pairs, with labels from `records.labels`. A text that the
                format cannot store safely is skipped, and is not counted in `added`.

        Returns:
            The path `out`, or a new object of the same type as `source`.
        """
        if unknown_labels := {label for _, label in rows} - self._template_indices.keys():
            raise InputError(
                "Each label in `rows` must be one of `records.labels`. "
                f"Received: label={unknown_labels.pop()!r}"
            )
        new_rows = [
            NewRow(text, self._template_indices[label])
            for text, label in rows
            if not (is_blank(text) or _UNWRITABLE_CHARACTER.search(text))
        ]
        if self._out is None:
            self.added = len(new_rows)
            return extend_object(self._source, self._schema, new_rows)

        _check_output_path(self._source, self._out)  # It may have been created during generation.
        try:
            with write_atomically(self._out) as temporary_path:
                if self._source.is_dir():
                    row_count = extend_directory(
                        self._source, temporary_path, self._schema, new_rows
                    )
                else:
                    content, row_count = self._extend_file(new_rows)
                    if self._out.suffix.lower() == ".gz":
                        content = gzip.compress(content, compresslevel=6, mtime=0)
                    temporary_path.write_bytes(content)
        except OSError as error:
            raise _create_write_error(self._out, error) from error
        self.added = row_count
        return self._out

    def _extend_file(self, rows: list[NewRow]) -> tuple[bytes, int]:
        return WRITERS[type(self._schema.table.layout)](self._content, self._schema, rows)


def _analyze_table(
    table: Table, text: str | None, label: str | None
) -> tuple[Records, TableSchema, dict[str, int]]:
    """Returns the real records, the schema, and the index of a template row for each class."""
    flag_index = find_flag_column(table)
    if any(is_flag_name(name) for index, name in enumerate(table.names) if index != flag_index):
        raise InputError(RESERVED_NAME_MESSAGE)
    row_count = max(map(len, table.columns), default=0)
    real_indices: Sequence[int]
    if flag_index is None:
        real_table, real_indices = table, range(row_count)
    else:
        real_table, real_indices = select_real_rows(table, flag_index)
        real_table.dropped["marked synthetic"] = row_count - len(real_indices)
        if row_count and not real_indices:
            raise InputError("The table must have real rows. Received: only synthetic rows")
    records, text_index, label_indices, row_indices = select_records(
        real_table, text, label or True
    )
    assert records.labels is not None
    label_index = label_indices[0]
    if flag_index in (text_index, label_index):
        raise InputError(RESERVED_NAME_MESSAGE)

    rows_by_variant = defaultdict(list)
    for row, class_name in zip(row_indices, records.labels, strict=True):
        if class_name:
            rows_by_variant[class_name, real_table.columns[label_index][row]].append(row)
    if not rows_by_variant:
        raise InputError(
            f"{LABEL_OPTION} must be a column with labels. "
            f"Received: the empty column {records.label_column!r}"
        )
    # The most frequent variant of a class comes last, and overwrites the others.
    variants = sorted(rows_by_variant.items(), key=lambda item: len(item[1]))
    template_indices = {class_name: real_indices[rows[0]] for (class_name, _), rows in variants}
    return records, TableSchema(table, text_index, label_index, flag_index), template_indices


def _check_output_path(source: Path, out: Path) -> None:
    """Raises `InputError` unless `out` is a new, writable path outside `source`."""

    def create_error(rule: str) -> InputError:
        return InputError(f"{_OUT_OPTION} must not {rule}. Received: out={out}")

    try:
        # Resolved, because "new/../input.csv" does not exist until "new" is created.
        resolved_path = Path(os.path.realpath(out))
        ancestors = [parent for parent in resolved_path.parents if parent.exists()]
        if source.exists():
            if not (source.is_file() or source.is_dir()):
                raise InputError(
                    "`source` must be a regular file or a directory, not a pipe or a device. "
                    f"Received: source={source}"
                )
            if resolved_path.exists() and resolved_path.samefile(source):
                raise create_error("be the input, which is never overwritten")
            # A class directory may be a symbolic link to another location.
            directories = [source, *source.glob("*/")] if source.is_dir() else []
            if any(parent.samefile(path) for parent in ancestors for path in directories):
                raise create_error("be inside the input directory")
        if resolved_path.exists() or out.is_symlink():
            raise create_error("exist already")
        # Only an actual write detects read-only file systems and overlong names.
        with tempfile.TemporaryDirectory(prefix=PARTIAL_PREFIX, dir=ancestors[0]) as directory:
            Path(directory, out.name).touch()
    except OSError as error:
        raise _create_write_error(out, error) from error


def _check_output_suffix(source: Path, out: Path, table: Table) -> None:
    """Raises `InputError` unless `out` has the suffix of `source` or of its detected format."""
    if source.is_dir():
        if get_format_suffix(out) in _FILE_SUFFIXES:
            raise InputError(
                f"The input is a directory, so {_OUT_OPTION} must not have a file suffix. "
                f"Received: out={out}"
            )
    elif get_format_suffix(out) not in (get_format_suffix(source), *table.layout.suffixes):
        raise InputError(
            f"The output keeps the format of the input, so {_OUT_OPTION} must end in "
            f"{get_format_suffix(source) or table.layout.suffixes[0]}. Received: out={out}"
        )


def _create_write_error(out: Path, error: OSError) -> InputError:
    return InputError(
        f"`out` (--out) cannot be written: {error.strerror or error}. Received: out={out}"
    )
