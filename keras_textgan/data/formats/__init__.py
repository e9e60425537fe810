"""File formats. Each module has the reader of one format and the writer that appends rows to it."""

import re
from collections.abc import Callable, Collection
from pathlib import Path

from keras_textgan.data.formats import delimited, json_text, parquet, plain_text, workbook
from keras_textgan.data.streams import (
    DELIMITED_SUFFIXES,
    JSON_SUFFIXES,
    get_format_suffix,
    read_bytes,
    resolve_encoding,
)
from keras_textgan.data.synthetic import NewRow, TableSchema
from keras_textgan.data.table import Table

Writer = Callable[[bytes, TableSchema, list[NewRow]], tuple[bytes, int]]
"""Maps `(content, schema, rows)` to the new content and the number of rows that were appended."""

WRITERS: dict[type, Writer] = {
    delimited.DelimitedLayout: delimited.extend_delimited,
    json_text.JsonLayout: json_text.extend_json,
    parquet.ParquetLayout: parquet.extend_parquet,
    workbook.SheetLayout: workbook.extend_workbook,
}
"""The writer for each type of `Table.layout`."""

_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"')


def read_path(
    path: Path, expected_names: Collection[str], encoding: str | None, keep_lines: bool
) -> Table:
    """Reads a file or directory, detecting the format from its signature, suffix and content.

    Args:
        path: The path to read.
        expected_names: Column names that the caller passed, which identify the header.
        encoding: As in `read_records`.
        keep_lines: As in `read_records`.
    """
    if path.is_dir():
        return plain_text.read_directory(path, encoding, keep_lines)
    content = read_bytes(path)
    if content.startswith(workbook.SIGNATURES):
        return workbook.read_workbook(content, expected_names)
    if content.startswith(parquet.SIGNATURE):
        return parquet.read_parquet(content)

    text_encoding = resolve_encoding(content, encoding)
    stream = text_encoding.open(content)
    del content  # If there is a BOM, the stream holds a copy.
    suffix = get_format_suffix(path)
    starts_as_json = _JSON_START.match(stream.read(1000))
    stream.seek(0)
    if suffix in DELIMITED_SUFFIXES:
        table = delimited.read_delimited(stream, expected_names, text_encoding)
    elif suffix in JSON_SUFFIXES or (starts_as_json and not keep_lines):
        table = json_text.read_json(stream, expected_names, text_encoding)
    elif not keep_lines and delimited.is_delimited(stream, expected_names):
        table = delimited.read_delimited(stream, expected_names, text_encoding)
    else:
        table = plain_text.read_lines(stream, expected_names, keep_lines)
    table.notes += text_encoding.get_notes()
    return table
