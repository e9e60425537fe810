"""Edits to the XML parts of an xlsx file, which work around limits of calamine and openpyxl."""

import io
import re
import zipfile
from collections.abc import Callable
from typing import Any, NamedTuple
from xml.sax.saxutils import escape

MAX_ROWS, MAX_COLUMNS = 1_048_576, 16_384

# In an xlsx string, `_xHHHH_` is the character U+HHHH, and `_x005F_` is a literal underscore.
_ESCAPE_START = re.compile(rb"_x005[Ff]_|_(?=x([0-9A-Fa-f]{4})_)")
_ESCAPED_UNDERSCORE = b"_x005F_"
# openpyxl deletes `x005F_` from the strings that it loads. U+FDD0 is a noncharacter.
_MASKED_ESCAPE = "x005F\ufdd0_".encode()
_INLINE_STRING = re.compile(rb"<is><t(?: [^>]*)?>([^<]*_x005F_[^<]*)</t></is>")

_REFERENCE = re.compile(rb"""(<(?:\w+:)?(?:c|row)\s(?:[^>]*?\s)?r=["'])([A-Z]*)(\d+)""")
_ROW_NUMBER = re.compile(rb""" r=["'][A-Z]*(\d+)""")
_MULTI_LETTER_COLUMN = re.compile(rb""" r=["']([A-Z]{2,3})""")
_MAX_DENSE_ROWS, _DENSE_COLUMN_COUNT = 10_000, 26
_UNCACHED_FORMULA = re.compile(
    r'<c r="(\w+)"([^>]*)>(<f\b[^>]*/>|<f\b[^>]*>[^<]*</f>)(?:<v ?/>|<v></v>)</c>'
)


class Coordinates(NamedTuple):
    """The original 1-based row and column numbers of the first rows and columns of a sheet."""

    row_numbers: list[int]
    column_numbers: list[int]

    def get_row_number(self, index: int) -> int:
        """Returns the original number of the row at the 0-based `index`."""
        return _get_number(self.row_numbers, index)

    def get_column_number(self, index: int) -> int:
        """Returns the original number of the column at the 0-based `index`."""
        return _get_number(self.column_numbers, index)


def read_parts(content: bytes) -> dict[str, bytes]:
    """Returns the decompressed content of each part of a zip archive, by name."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def write_parts(parts: dict[str, bytes], compression: int = zipfile.ZIP_STORED) -> bytes:
    """Returns a zip archive of `parts`."""
    output = io.BytesIO()
    with zipfile.ZipFile(output, "w", compression) as archive:
        for name, part in parts.items():
            archive.writestr(name, part)
    return output.getvalue()


def map_string_parts(parts: dict[str, bytes], function: Callable[[bytes], bytes]) -> None:
    """Applies `function`, in place, to the parts that hold cell strings."""
    for name, part in parts.items():
        if _is_worksheet(name) or name.endswith("sharedStrings.xml"):
            parts[name] = function(part)


def escape_literals(xml: bytes) -> bytes:
    """Escapes the sequences such as `_x0041_` that are literal text.

    Excel escapes only the characters that XML cannot hold. The sequence for any other character
    comes from a writer that does not escape, such as openpyxl.
    """

    def escape_match(match: re.Match[bytes]) -> bytes:
        is_literal = match[1] is None or chr(int(match[1], 16)).isprintable()
        return _ESCAPED_UNDERSCORE if is_literal else match[0]

    return _ESCAPE_START.sub(escape_match, xml) if b"_x" in xml else xml


def mask_escapes(xml: bytes) -> bytes:
    """Protects escaped underscores from openpyxl. `unmask_escapes` reverses this."""
    return escape_literals(xml).replace(b"x005F_", _MASKED_ESCAPE)


def unmask_escapes(xml: bytes) -> bytes:
    """Restores the escapes in a part that openpyxl saved.

    openpyxl and pandas do not decode escapes in inline strings. Such a string is instead split
    into runs after each escaped underscore, which all readers decode identically.
    """

    def split_into_runs(match: re.Match[bytes]) -> bytes:
        opening, closing = b'<r><t xml:space="preserve">', b"</t></r>"
        runs = match[1].replace(_ESCAPED_UNDERSCORE, b"_" + closing + opening)
        return b"<is>" + opening + runs + closing + b"</is>"

    if _MASKED_ESCAPE not in xml and _ESCAPED_UNDERSCORE not in xml:
        return xml
    return _INLINE_STRING.sub(split_into_runs, xml.replace(_MASKED_ESCAPE, b"x005F_"))


def escape_string(text: str) -> str:
    """Returns the cell value that reads back as `text`."""
    return re.sub("_(?=x[0-9A-Fa-f]{4}_)", _ESCAPED_UNDERSCORE.decode(), text)


def compact_sheets(parts: dict[str, bytes]) -> Coordinates:
    """Removes, in place, the unused rows and columns of sparse worksheets.

    calamine allocates the whole bounding box of a sheet, which a single distant cell can enlarge
    to billions of cells.
    """
    sheets = {name: part for name, part in parts.items() if _is_worksheet(name)}
    if not any(map(_may_be_sparse, sheets.values())):
        return Coordinates([], [])
    from openpyxl.utils import column_index_from_string, get_column_letter

    row_set, letter_set = set(), set()
    for sheet in sheets.values():
        for _, letters, row_number in _REFERENCE.findall(sheet):
            row_set.add(int(row_number))
            letter_set.add(letters.decode())
    column_set = set(map(column_index_from_string, letter_set - {""}))
    rows, columns = sorted(row_set), sorted(column_set.union(range(1, _DENSE_COLUMN_COUNT + 1)))
    new_rows = {number: b"%d" % index for index, number in enumerate(rows, 1)}
    new_letters = {b"": b""} | {
        get_column_letter(number).encode(): get_column_letter(index).encode()
        for index, number in enumerate(columns, 1)
    }
    for name, sheet in sheets.items():
        parts[name] = _REFERENCE.sub(
            lambda match: match[1] + new_letters[match[2]] + new_rows[int(match[3])], sheet
        )
    return Coordinates(rows, columns)


def insert_cached_values(xml: bytes, value_sheet: Any) -> bytes:
    """Restores the cached formula results that openpyxl drops, and that readers depend on.

    Args:
        xml: A worksheet that openpyxl saved.
        value_sheet: The same worksheet, loaded with `data_only=True`.
    """
    from openpyxl.utils.datetime import to_excel

    def insert_value(match: re.Match[str]) -> str:
        reference, attributes, formula = match.groups()
        value, data_type = value_sheet[reference].value, value_sheet[reference].data_type
        if value is None:
            return match[0]
        if data_type == "d":
            value, data_type = to_excel(value, value_sheet.parent.epoch), "n"
        attributes = re.sub(r' t="\w+"', "", attributes)
        attributes += f' t="{"str" if data_type == "s" else data_type}"'
        text = escape(str(int(value) if data_type == "b" else value))
        return f'<c r="{reference}"{attributes}>{formula}<v>{text}</v></c>'

    return _UNCACHED_FORMULA.sub(insert_value, xml.decode()).encode()


def _is_worksheet(name: str) -> bool:
    return "worksheets/" in name and name.endswith(".xml")


def _may_be_sparse(sheet: bytes) -> bool:
    """Returns whether most of the rows or of the columns in the used range have no cell."""
    if multi_letter_columns := set(_MULTI_LETTER_COLUMN.findall(sheet)):
        from openpyxl.utils import column_index_from_string

        last_column = max(
            column_index_from_string(letters.decode()) for letters in multi_letter_columns
        )
        if last_column > 2 * (_DENSE_COLUMN_COUNT + len(multi_letter_columns)):
            return True
    # Rows are stored in order, so the last reference has the highest row number.
    match = _ROW_NUMBER.match(sheet, max(sheet.rfind(b' r="'), sheet.rfind(b" r='", -4096), 0))
    last_row = int(match[1]) if match else 0
    return last_row > _MAX_DENSE_ROWS and last_row > 2 * sheet.count(b"row>")


def _get_number(numbers: list[int], index: int) -> int:
    if index < len(numbers):
        return numbers[index]
    return (numbers[-1] if numbers else 0) + index - len(numbers) + 1
