"""Repair of rows in which an unquoted delimiter split the text and shifted the following cells."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean, mode
from typing import NamedTuple

from keras_textgan.data.columns import (
    LABEL_NAMES,
    MIN_PROSE_WORDS,
    TEXT_NAMES,
    count_words,
    is_numeric,
    normalize_name,
)
from keras_textgan.data.formats.header import Header
from keras_textgan.data.table import Row
from keras_textgan.errors import InputError

_MAX_PROFILED_ROWS = 2000
# Without a header, the column count is the smallest one that this fraction of the rows has.
_MIN_WIDTH_FRACTION = 0.1


class _ColumnProfile(NamedTuple):
    """The values and cell types that a column has in the aligned rows."""

    values: set[str]
    cell_types: set[str]
    is_prose: bool

    def score(self, cell: str) -> int:
        """Returns 2 if the column has this non-blank value, 1 if it has its type, or else 0."""
        if cell.strip() and cell in self.values:
            return 2
        return int(_get_cell_type(cell) in self.cell_types)


def realign_rows(
    rows: list[Row], header: Header, delimiter: str, separator: str
) -> dict[int, slice]:
    """Rejoins, in place, the texts that an unquoted delimiter split into several cells.

    A row is repaired only if the table has exactly one free-text column, and the repair makes the
    other cells match their columns. Spreadsheets pad all rows to the same length, so the length of
    a row is not sufficient evidence.

    Args:
        rows: All rows of the file.
        header: The header of `rows`.
        delimiter: The delimiter of the file.
        separator: The string that joins the fragments: `delimiter` and any space that the parser
            skipped after it.

    Returns:
        A dict from the index of each repaired row to the slice of its cells that was joined.

    Raises:
        InputError: If a row is misaligned and the repair is ambiguous.
    """
    indices = range(header.data_start, len(rows))
    width = len(header.names)
    if header.row_index is None:
        filled_width = _infer_filled_width(rows[:_MAX_PROFILED_ROWS]) or width
    else:
        filled_width = _get_filled_width(header.names)
    if all(len(rows[index]) <= filled_width for index in indices):
        return {}

    short_indices = [index for index in indices if not "".join(rows[index][filled_width:]).strip()]
    # Some programs end every row except the header with a delimiter.
    row_width = max(width, mode([len(rows[index]) for index in short_indices] or [0]))
    aligned_indices = {index for index in short_indices if len(rows[index]) <= row_width}
    misaligned_indices = [index for index in indices if index not in aligned_indices]
    if not misaligned_indices:
        return {}
    stride = 1 + len(aligned_indices) // _MAX_PROFILED_ROWS
    sample = [rows[index] for index in sorted(aligned_indices)[::stride] if any(rows[index])]
    profiles = [
        _build_profile(name, [_get_cell(row, column) for row in sample])
        for column, name in enumerate(header.names[:filled_width])
    ]

    repairs = {}
    for index in misaligned_indices:
        row = rows[index]
        shifts = {len(row) - row_width, _get_filled_width(row) - filled_width}
        span = _find_text_span(row, profiles, shifts)
        # A cell that contains the delimiter was quoted, so it is not a fragment.
        if span and not any(delimiter in cell for cell in row[span]):
            rows[index] = [*row[: span.start], separator.join(row[span]), *row[span.stop :]]
            repairs[index] = span
        elif _get_filled_width(row) > width or _has_misplaced_fragment(row, profiles):
            line_number = 1 + index + sum("".join(cells).count("\n") for cells in rows[:index])
            raise InputError(
                f"The row at line {line_number:,} has more cells than the table has columns. "
                f"Quote each cell that contains {delimiter!r}, or name every column. "
                f"Received: {delimiter.join(row)[:80]!r}"
            )
    return repairs


def _find_text_span(row: Row, profiles: list[_ColumnProfile], shifts: set[int]) -> slice | None:
    """Returns the cells of `row` that form one text, trying each of `shifts` extra cells."""
    prose_columns = [column for column, profile in enumerate(profiles) if profile.is_prose]
    if len(prose_columns) != 1:
        return None
    [start] = prose_columns
    if start and is_numeric(_get_cell(row, start)):
        return None  # The delimiter may be inside a number in the preceding column.
    following_profiles = profiles[start + 1 :]
    unshifted_score = sum(_score_cells(row[start + 1 :], following_profiles))
    for shift in sorted(shift for shift in shifts if shift > 0):
        span = slice(start, start + 1 + shift)
        if "".join(row[span.stop + len(following_profiles) :]).strip():
            continue
        if following_profiles:
            scores = _score_cells(row[span.stop :], following_profiles)
            if all(scores) and sum(scores) > unshifted_score:
                return span
        # In the last column, an extra cell within the padding may be a comment on the row.
        elif "".join(row[span][1:]).strip() and (
            len(shifts) == 1 or _get_cell_type(row[start + 1]) == "fragment"
        ):
            return span
    return None


def _has_misplaced_fragment(row: Row, profiles: list[_ColumnProfile]) -> bool:
    return any(
        _get_cell_type(cell) == "fragment" and cell.strip() not in profile.values
        for cell, profile in zip(row[1:], profiles[1:], strict=False)
        if "fragment" not in profile.cell_types
    )


def _score_cells(cells: Row, profiles: list[_ColumnProfile]) -> list[int]:
    return [profile.score(_get_cell(cells, column)) for column, profile in enumerate(profiles)]


def _build_profile(name: str, cells: list[str]) -> _ColumnProfile:
    values, key = set(cells), normalize_name(name)
    is_categorical = key in LABEL_NAMES or len(values) <= len(cells) / 2
    word_counts = [count_words(cell) for cell in values if cell.strip() and not is_numeric(cell)]
    is_prose = not is_categorical and fmean(word_counts or [0]) >= MIN_PROSE_WORDS
    return _ColumnProfile(values, set(map(_get_cell_type, values)), is_prose or key in TEXT_NAMES)


def _get_cell_type(cell: str) -> str:
    if not cell.strip():
        return "blank"
    if is_numeric(cell):
        return "number"
    # In prose, a space follows each comma and semicolon.
    return "fragment" if cell.startswith(" ") else "string"


def _get_cell(row: Row, column: int) -> str:
    return row[column] if column < len(row) else ""


def _get_filled_width(row: Row) -> int:
    """Returns the length of `row` without its trailing blank cells."""
    return next((count for count in range(len(row), 0, -1) if row[count - 1].strip()), 0)


def _infer_filled_width(rows: Sequence[Row]) -> int | None:
    counts = Counter(width for width in map(_get_filled_width, rows) if width > 1)
    min_count = _MIN_WIDTH_FRACTION * counts.total()
    return min((width for width, count in counts.items() if count >= min_count), default=None)
