"""The intermediate representation of every source, and the size limits of a source."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from keras_textgan.errors import InputError

Row = list[str]

LIMITS = {"bytes": 2_000_000_000, "rows": 50_000_000, "columns": 20_000}


class Grid(NamedTuple):
    """The cells of a row-oriented file, including titles and headers.

    Attributes:
        rows: All rows of the file.
        header_index: Index of the header in `rows`, or `None` if there is no header.
        data_indices: Index in `rows` of each row of the `Table`.
    """

    rows: list[Row]
    header_index: int | None
    data_indices: list[int]


@dataclass
class Table:
    """Named string columns of equal length. A missing cell is an empty string.

    Attributes:
        names: Column names.
        columns: The cells of each column.
        dropped: Number of skipped rows, by reason.
        notes: Messages for the user about how the source was parsed.
        grid: All cells of a row-oriented file.
        layout: Format-specific metadata that the writer of the format needs.
    """

    names: list[str]
    columns: list[list[str]]
    dropped: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)
    grid: Grid | None = None
    layout: Any = None

    @classmethod
    def from_rows(cls, names: list[str], rows: Sequence[Row]) -> Self:
        """Builds a table from rows. An unnamed column is named by its 1-based position."""
        check_size(len(names), "columns")
        return cls(
            [name.strip() or str(index + 1) for index, name in enumerate(names)],
            [
                [row[index] if index < len(row) else "" for row in rows]
                for index in range(len(names))
            ],
        )


def format_cell(value: Any) -> str:
    """Converts a cell value to a string. Missing and nested values become `""`.

    Example:
        >>> [format_cell(value) for value in (1.0, True, None, ["only item"])]
        ['1', 'true', '', 'only item']
    """
    if type(value) is str:
        return value
    if hasattr(value, "tolist"):  # NumPy scalar or array
        value = value.tolist()
    if isinstance(value, float):
        # Spreadsheets, and DataFrame columns with missing values, store 1 as 1.0.
        return "" if math.isnan(value) else str(value).removesuffix(".0")
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, list | tuple):
        return format_cell(value[0]) if len(value) == 1 else ""
    if value is None or isinstance(value, Mapping) or type(value).__name__ in ("NAType", "NaTType"):
        return ""
    return str(value)


def check_size(count: int, unit: str) -> None:
    """Raises `InputError` if `count` exceeds `LIMITS[unit]`."""
    if count > LIMITS[unit]:
        raise InputError(
            f"A source must not exceed the limit of {LIMITS[unit]:,} {unit}. Use a subset of it. "
            f"Received: at least {count:,} {unit}"
        )
