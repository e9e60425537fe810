"""Spreadsheets. calamine reads xlsx, xlsb, xls and ods, and openpyxl appends rows to xlsx."""

import io
import re
import warnings
import zipfile
import zlib
from collections.abc import Collection
from copy import copy
from typing import Any, NamedTuple

from keras_textgan.data.formats import xlsx_parts
from keras_textgan.data.formats.header import (
    build_table,
    find_header,
    find_named_header,
    sample_rows,
)
from keras_textgan.data.synthetic import NewRow, TableSchema
from keras_textgan.data.table import Row, Table, check_size, format_cell
from keras_textgan.errors import InputError

_ZIP_SIGNATURE, _OLE_SIGNATURE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
SIGNATURES = (_ZIP_SIGNATURE, _OLE_SIGNATURE)

_WORKBOOK_PART = "xl/workbook.xml"
_MAX_CELL_CHARACTERS = 32_767
_INVALID_XML_CHARACTER = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


class SheetLayout(NamedTuple):
    """The location of a grid in a workbook.

    Attributes:
        name: The name of the sheet.
        row_numbers: The 1-based sheet row of each grid row. The grid omits empty rows.
        column_numbers: The 1-based sheet column of each grid column.
    """

    name: str
    row_numbers: list[int]
    column_numbers: list[int]

    @property
    def suffixes(self) -> tuple[str, ...]:
        """The conventional file suffixes."""
        return (".xlsx",)


def read_workbook(content: bytes, expected_names: Collection[str]) -> Table:
    """Reads the sheet with a known header, or else the longest sheet."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        content, coordinates = _preprocess_workbook(content)
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheets = [
            _read_sheet(workbook.get_sheet_by_name(name, load_merged_cells=False), coordinates)
            for name in workbook.sheet_names
        ]
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(
            "The file is an archive, a document, or a corrupt or encrypted workbook. Extract it, "
            f"or save it as xlsx, CSV or text. Received: {str(error).splitlines()[0][:200]}"
        ) from error

    def get_priority(sheet: tuple[list[Row], SheetLayout]) -> tuple[bool, int]:
        return find_named_header(sample_rows(sheet[0]), expected_names) is not None, len(sheet[0])

    rows, layout = max(sheets, key=get_priority)
    header = find_header(rows, expected_names)
    table = build_table(rows, header)
    table.layout = layout
    if row_numbers := layout.row_numbers[header.row_index or 0 :]:
        table.dropped["empty row"] = row_numbers[-1] - row_numbers[0] + 1 - len(row_numbers)
    if skipped_names := [
        other_layout.name for cells, other_layout in sheets if cells and other_layout is not layout
    ]:
        table.notes.append(
            f"Read the sheet {layout.name!r}, and not {', '.join(map(repr, skipped_names))}."
        )
    return table


def extend_workbook(content: bytes, schema: TableSchema, rows: list[NewRow]) -> tuple[bytes, int]:
    """Appends `rows`, preserving the other sheets, the formulas and the formatting."""
    layout: SheetLayout = schema.table.layout
    workbook, value_workbook = _load_workbook(content)
    sheet = workbook[layout.name]
    last_row, flag_column = _locate_new_cells(sheet, schema)
    text_column = layout.column_numbers[schema.text_index]
    label_column = layout.column_numbers[schema.label_index]

    for index, flag in schema.iterate_new_flags():
        cell = sheet.cell(layout.row_numbers[index], flag_column, flag)
        if index == schema.grid.header_index:
            cell._style = copy(sheet.cell(cell.row, label_column)._style)

    rows = [row._replace(text=xlsx_parts.escape_string(row.text)) for row in rows]
    rows = [row for row in rows if _can_store(row.text)][: xlsx_parts.MAX_ROWS - last_row]
    for row_number, row in enumerate(rows, last_row + 1):
        template_row = layout.row_numbers[schema.grid.data_indices[row.template_index]]
        label = value_workbook[layout.name].cell(template_row, label_column).value
        for column, value in ((text_column, row.text), (label_column, label)):
            cell = sheet.cell(row_number, column)
            cell._style = copy(sheet.cell(template_row, column)._style)
            cell.value = value
            if isinstance(value, str):
                cell.data_type = "s"  # openpyxl treats a leading `=` as a formula.
                cell.quotePrefix = True  # Prevents Excel from evaluating it after an edit.
        has_string_flags = isinstance(sheet.cell(template_row, flag_column).value, str)
        flag = schema.true_string if has_string_flags else schema.true_value
        sheet.cell(row_number, flag_column).value = flag
    return _save_workbook(workbook, value_workbook), len(rows)


def _preprocess_workbook(content: bytes) -> tuple[bytes, xlsx_parts.Coordinates]:
    """Returns the content to pass to calamine, and the original coordinates of its cells."""
    if content.startswith(_ZIP_SIGNATURE):
        archive = zipfile.ZipFile(io.BytesIO(content))
        check_size(sum(member.file_size for member in archive.infolist()), "bytes")
        if _WORKBOOK_PART in archive.namelist():
            parts = xlsx_parts.read_parts(content)
            xlsx_parts.map_string_parts(parts, xlsx_parts.escape_literals)
            coordinates = xlsx_parts.compact_sheets(parts)
            return xlsx_parts.write_parts(parts), coordinates
    return content, xlsx_parts.Coordinates([], [])


def _read_sheet(sheet: Any, coordinates: xlsx_parts.Coordinates) -> tuple[list[Row], SheetLayout]:
    """Returns the non-empty rows of a calamine sheet, and their location."""
    first_row, first_column = sheet.start or (0, 0)
    rows, row_numbers = [], []
    for index, cells in enumerate(sheet.to_python(), first_row):
        if cells.count("") < len(cells):
            rows.append(list(map(format_cell, cells)))
            row_numbers.append(coordinates.get_row_number(index))
    column_indices = range(first_column, first_column + sheet.width)
    column_numbers = list(map(coordinates.get_column_number, column_indices))
    return rows, SheetLayout(sheet.name, row_numbers, column_numbers)


def _locate_new_cells(sheet: Any, schema: TableSchema) -> tuple[int, int]:
    """Returns the numbers of the last used row and of the flag column of an openpyxl sheet."""
    layout: SheetLayout = schema.table.layout
    header_row = layout.row_numbers[schema.grid.header_index or 0]
    # The grid omits merged ranges, and formulas without a cached result.
    positions = [(cell.row, cell.column) for cell in _get_filled_cells(sheet)]
    positions += [
        (merged_range.max_row, merged_range.max_col)
        for merged_range in sheet.merged_cells.ranges
        if merged_range.max_row >= header_row
    ]
    last_row, last_column = map(max, zip(*positions, strict=True))
    flag_index = schema.flag_index
    flag_column = last_column + 1 if flag_index is None else layout.column_numbers[flag_index]
    if last_row >= xlsx_parts.MAX_ROWS or flag_column > xlsx_parts.MAX_COLUMNS:
        raise InputError(
            "The sheet must have free rows and a free column after its last cell. Delete any stray "
            f"cell. Received: a used range up to {sheet.cell(last_row, last_column).coordinate}"
        )
    return last_row, flag_column


def _can_store(text: str) -> bool:
    return len(text) <= _MAX_CELL_CHARACTERS and not _INVALID_XML_CHARACTER.search(text)


def _load_workbook(content: bytes) -> tuple[Any, Any]:
    """Returns the workbook with its formulas, and a copy with their cached results."""
    import openpyxl

    parts = xlsx_parts.read_parts(content) if content.startswith(_ZIP_SIGNATURE) else {}
    if _WORKBOOK_PART not in parts:
        raise InputError(
            "Rows cannot be appended to an xls, xlsb or ods workbook. Save it as xlsx or CSV."
        )
    xlsx_parts.map_string_parts(parts, xlsx_parts.mask_escapes)
    content, has_macros = xlsx_parts.write_parts(parts), "xl/vbaProject.bin" in parts
    try:
        with warnings.catch_warnings(action="ignore"):
            return (
                openpyxl.load_workbook(io.BytesIO(content), keep_vba=has_macros, rich_text=True),
                openpyxl.load_workbook(io.BytesIO(content), data_only=True),
            )
    except Exception as error:  # The parse errors of openpyxl have no common base class.
        raise InputError(
            "The workbook has parts that openpyxl cannot copy. Save it again as xlsx or CSV."
        ) from error


def _get_filled_cells(sheet: Any) -> list[Any]:
    # `iter_rows` would create every cell up to the most distant formatted one.
    return [cell for cell in sheet._cells.values() if cell.value is not None]


def _save_workbook(workbook: Any, value_workbook: Any) -> bytes:
    for sheet in workbook.worksheets:
        for cell in _get_filled_cells(sheet):
            if type(cell.value) in (int, float):  # openpyxl would round it to 16 digits.
                cell.value = repr(cell.value)
                cell.data_type = "n"
    output = io.BytesIO()
    workbook.save(output)
    parts = xlsx_parts.read_parts(output.getvalue())
    for sheet in workbook.worksheets:
        name = sheet.path.lstrip("/")
        parts[name] = xlsx_parts.insert_cached_values(parts[name], value_workbook[sheet.title])
    xlsx_parts.map_string_parts(parts, xlsx_parts.unmask_escapes)
    return xlsx_parts.write_parts(parts, zipfile.ZIP_DEFLATED)
