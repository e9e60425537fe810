"""JSON and JSON Lines.

The writer edits the raw text. A round trip through `json.loads` and `json.dumps` would alter real
rows: `1.50` becomes `1.5`, and `1e400` becomes `Infinity`, which is not valid JSON.
"""

import json
import re
from collections.abc import Collection, Iterable, Iterator
from itertools import pairwise
from typing import Any, Literal, NamedTuple, Self, TextIO

from keras_textgan.data.columns import TEXT_NAMES, normalize_name
from keras_textgan.data.formats.header import build_table, find_header
from keras_textgan.data.formats.objects import read_object
from keras_textgan.data.streams import TextEncoding
from keras_textgan.data.synthetic import FLAG_COLUMN, RESERVED_NAME_MESSAGE, NewRow, TableSchema
from keras_textgan.data.table import Table, format_cell
from keras_textgan.errors import InputError

# Numbers are decoded as strings, which preserves their digits.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, strict=False)
_NON_WHITESPACE = re.compile(r"[^\s\ufeff]")
_TOKEN_START = re.compile(r"[^\s,:]")
_NULLABLE_DTYPES = {"integer": "Int64", "boolean": "boolean"}

_Orientation = Literal["lines", "list", "split", "columns", "record"]


class JsonLayout(NamedTuple):
    """The structure of a JSON file.

    Attributes:
        orientation: How the document stores its rows. `"split"` and `"columns"` are as in pandas.
        key: The key of the list of rows, if an object wraps it.
        encoding: The encoding of the file.
    """

    orientation: _Orientation
    key: str | None
    encoding: TextEncoding

    @property
    def suffixes(self) -> tuple[str, ...]:
        """The conventional file suffixes."""
        return (".jsonl", ".ndjson") if self.orientation == "lines" else (".json",)


def read_json(stream: TextIO, expected_names: Collection[str], encoding: TextEncoding) -> Table:
    """Reads JSON or JSON Lines, detected from the content because the suffix is unreliable."""
    try:
        values = [value for value, _, _ in _iterate_values(stream.read())]
    except json.JSONDecodeError as error:
        raise InputError(
            f"Line {error.lineno:,}, column {error.colno:,} is not valid JSON: {error.msg}."
        ) from error
    orientation: _Orientation = "lines"
    items, key = values, None
    if len(values) == 1:
        items, orientation, key = _find_items(values[0], expected_names)
    if isinstance(items, list) and all(isinstance(item, list) for item in items):
        rows = [list(map(format_cell, item)) for item in items]
        table = build_table(rows, find_header(rows, expected_names))
    else:
        table = read_object(items)
    table.layout = JsonLayout(orientation, key, encoding)
    return table


def extend_json(content: bytes, schema: TableSchema, rows: list[NewRow]) -> tuple[bytes, int]:
    """Appends `rows`, preserving the numbers, escapes and indentation of the real rows."""
    layout: JsonLayout = schema.table.layout
    if layout.orientation == "record":
        raise InputError("The JSON must be a list of records. Received: a single record")
    text = layout.encoding.decode(content)
    ensure_ascii = not layout.encoding.name.startswith("utf") or (text.isascii() and "\\u" in text)
    rows = [row._replace(text=json.dumps(row.text, ensure_ascii=ensure_ascii)) for row in rows]
    spans = [(start, end) for _, start, end in _iterate_values(text)]
    values = [text[start:end] for start, end in spans]
    if layout.orientation == "lines":
        new_values = _extend_items(values, schema, rows)
        separators = [text[end:start] for (_, end), (start, _) in pairwise(spans)]
        line_terminator = re.search(r"\r\n|\r|\n", "".join(separators))
        separators += [line_terminator[0] if line_terminator else "\n"] * len(new_values)
        body = "".join(map(str.__add__, ["", *separators], values + new_values, strict=True))
    elif layout.orientation == "columns":
        body = str(_extend_columns(_Container(values[0]), schema, rows))
    else:
        body = str(_extend_document(_Container(values[0]), schema, rows))
    return layout.encoding.encode(text[: spans[0][0]] + body + text[spans[-1][1] :]), len(rows)


def _iterate_values(text: str) -> Iterator[tuple[Any, int, int]]:
    """Yields `(value, start, end)` for each top-level value."""
    end = 0
    while match := _NON_WHITESPACE.search(text, end):
        value, end = _DECODER.raw_decode(text, match.start())
        yield value, match.start(), end


def _find_items(
    document: Any, expected_names: Collection[str]
) -> tuple[Any, _Orientation, str | None]:
    """Returns the rows or columns of `document`, their orientation, and their key if wrapped."""
    if isinstance(document, list):
        return document, "list", None
    if not isinstance(document, dict):
        return [document], "record", None
    if isinstance(document.get("columns"), list) and isinstance(document.get("data"), list):
        return [document["columns"], *document["data"]], "split", "data"
    list_keys = [key for key, value in document.items() if isinstance(value, list)]
    scalar_keys = [key for key, value in document.items() if not isinstance(value, dict | list)]
    list_key = list_keys[0] if len(list_keys) == 1 else None
    if list_key is not None and any(isinstance(item, dict | list) for item in document[list_key]):
        return document[list_key], "list", list_key
    text_names = TEXT_NAMES | set(map(normalize_name, expected_names))
    if len(scalar_keys) == len(document) or text_names & set(map(normalize_name, scalar_keys)):
        return [document], "record", None
    if list_key is not None and scalar_keys:
        return document[list_key], "list", list_key
    return document, "columns", None


class _Prefix(NamedTuple):
    """The raw text between two values of a container."""

    separator: str
    key: str
    colon: str


class _Container:
    """An editable JSON array or object, whose `str` reproduces the raw text of unchanged parts.

    Attributes:
        keys: The decoded key of each member, or `None` in an array.
        values: The raw text of each value.
    """

    def __init__(self, text: str) -> None:
        self.keys: list[str | None] = []
        self.values: list[str] = []
        self._prefixes: list[_Prefix] = []
        self._is_object = text[0] == "{"
        end = 1
        while text[start := _find_token(text, end)] not in "]}":
            key, key_end, value_start = None, start, start
            if self._is_object:
                key, key_end = _DECODER.raw_decode(text, start)
                value_start = _find_token(text, key_end)
            self._prefixes.append(
                _Prefix(text[end:start], text[start:key_end], text[key_end:value_start])
            )
            _, end = _DECODER.raw_decode(text, value_start)
            self.keys.append(key)
            self.values.append(text[value_start:end])
        self._opening, self._closing = text[0], text[end:]

    def __str__(self) -> str:
        members = zip(self._prefixes, self.values, strict=True)
        body = "".join("".join(prefix) + value for prefix, value in members)
        return self._opening + body + self._closing

    def __getitem__(self, key: str) -> str:
        return self.values[self._get_index(key)]

    def __setitem__(self, key: str, value: str) -> None:
        self.values[self._get_index(key)] = value

    def extend(self, members: Iterable[tuple[str | None, str]]) -> Self:
        """Appends `(key, raw_value)` pairs, with the whitespace of the last member."""
        for key, value in members:
            separator, colon = "", ": " * self._is_object
            if self._prefixes:
                separator, _, colon = self._prefixes[-1]
                separator = separator if "," in separator else f",{separator}"
            self._prefixes.append(_Prefix(separator, json.dumps(key) * self._is_object, colon))
            self.keys.append(key)
            self.values.append(value)
        return self

    def pad(self, length: int) -> Self:
        """Appends nulls to an array until it has `length` values."""
        return self.extend([(None, "null")] * (length - len(self.values)))

    def _get_index(self, key: str) -> int:
        # The last of duplicate keys takes precedence, as in `json.loads`.
        return len(self.keys) - 1 - self.keys[::-1].index(key)


def _find_token(text: str, start: int) -> int:
    """Returns the offset of the next key, value or closing bracket."""
    match = _TOKEN_START.search(text, start)
    return match.start() if match else len(text)


def _extend_document(root: _Container, schema: TableSchema, rows: list[NewRow]) -> _Container:
    layout: JsonLayout = schema.table.layout
    items = root if layout.key is None else _Container(root[layout.key])
    if layout.orientation == "split":
        grid_rows = [root["columns"], *items.values]
        new_items = _extend_items(grid_rows, schema, rows)
        root["columns"], *items.values = grid_rows
        if "index" in root.keys and root["index"].startswith("["):
            index = _Container(root["index"])
            new_ids = _create_row_ids(index.values, len(new_items))
            root["index"] = str(index.extend((None, row_id) for row_id in new_ids))
    else:
        new_items = _extend_items(items.values, schema, rows)
    items.extend((None, item) for item in new_items)
    if layout.key is not None:
        root[layout.key] = str(items)
    if schema.flag_index is None and "schema" in root.keys:
        root["schema"] = _extend_pandas_schema(root["schema"], schema)
    return root


def _extend_pandas_schema(text: str, schema: TableSchema) -> str:
    """Declares the flag column and nullable dtypes, which pandas' `orient="table"` requires."""
    if text[0] != "{" or not {"pandas_version", "fields"} <= set(_Container(text).keys):
        return text
    fields, label_name = json.loads(text)["fields"], schema.table.names[schema.label_index]
    for field in fields:
        if field["type"] in _NULLABLE_DTYPES and str(field["name"]) != label_name:
            field.setdefault("extDtype", _NULLABLE_DTYPES[field["type"]])
    container = _Container(text)
    container["fields"] = json.dumps([*fields, {"name": FLAG_COLUMN, "type": "boolean"}])
    return str(container)


def _extend_items(items: list[str], schema: TableSchema, rows: list[NewRow]) -> list[str]:
    """Adds the flag to the raw `items` in place, and returns the raw items for `rows`."""
    return (_extend_arrays if schema.table.grid else _extend_objects)(items, schema, rows)


def _extend_objects(items: list[str], schema: TableSchema, rows: list[NewRow]) -> list[str]:
    if not any(item.startswith("{") for item in items):
        raise InputError(
            "The JSON records must be all objects or all arrays. Received: arrays and scalars"
        )
    names, flag_name = schema.table.names, schema.flag_name
    for index, item in enumerate(items):
        if item.startswith("{"):
            record = _Container(item)
            if flag_name not in record.keys:
                items[index] = str(record.extend([(flag_name, "false")]))
            elif record[flag_name][0] in "[{":
                raise InputError(RESERVED_NAME_MESSAGE)

    new_items = []
    for row in rows:
        record = _Container(items[row.template_index])
        values: dict[str | None, str] = {
            names[schema.text_index]: row.text,
            names[schema.label_index]: record[names[schema.label_index]],
            flag_name: _format_true_flag(record[flag_name], schema),
        }
        record.values = [values.get(key, "null") for key in record.keys]
        new_items.append(str(record))
    return new_items


def _extend_arrays(items: list[str], schema: TableSchema, rows: list[NewRow]) -> list[str]:
    flag_index = schema.output_flag_index
    for index, flag in schema.iterate_new_flags():
        record = _Container(items[index]).pad(flag_index).extend([(None, "null")])
        record.values[flag_index:] = [json.dumps(flag), *record.values[flag_index:-1]]
        items[index] = str(record)

    new_items = []
    for row in rows:
        record = _Container(items[schema.grid.data_indices[row.template_index]]).pad(flag_index + 1)
        values = {
            schema.text_index: row.text,
            schema.label_index: record.values[schema.label_index],
            flag_index: _format_true_flag(record.values[flag_index], schema),
        }
        record.values = [values.get(column, "null") for column in range(len(record.values))]
        new_items.append(str(record))
    return new_items


def _extend_columns(root: _Container, schema: TableSchema, rows: list[NewRow]) -> _Container:
    names = list(schema.table.names)
    labels = _Container(root[names[schema.label_index]])
    if schema.flag_index is None:
        flags = _Container(str(labels))
        flags.values = ["false"] * len(flags.values)
        root.extend([(FLAG_COLUMN, str(flags))])
        names.append(FLAG_COLUMN)
    new_ids = _create_row_ids(labels.keys, len(rows))
    for index, name in enumerate(names):
        column = _Container(root[name])
        if index == schema.text_index:
            cells = [row.text for row in rows]
        elif index == schema.label_index:
            cells = [labels.values[row.template_index] for row in rows]
        elif index == schema.output_flag_index:
            cells = [_format_true_flag(column.values[row.template_index], schema) for row in rows]
        else:
            cells = ["null"] * len(rows)
        root[name] = str(column.extend(zip(new_ids, cells, strict=True)))
    return root


def _format_true_flag(existing_flag: str, schema: TableSchema) -> str:
    """Returns the raw flag of a generated row, with the JSON type of `existing_flag`."""
    return json.dumps(schema.true_string if existing_flag.startswith('"') else schema.true_value)


def _create_row_ids(index: list[Any], row_count: int) -> list[str]:
    """Returns `row_count` consecutive ids that the pandas index `index` does not contain."""
    start = 1 + max([len(index) - 1, *(int(key) for key in index if key and key.isdecimal())])
    return list(map(str, range(start, start + row_count)))
