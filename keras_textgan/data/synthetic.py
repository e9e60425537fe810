"""The `synthetic` flag column, and the description of the rows that a writer appends."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from keras_textgan.data.columns import normalize_name
from keras_textgan.data.table import Grid, Row, Table

FLAG_COLUMN = "synthetic"
# Without a header, each cell names the column, because a bare "true" may be user data.
_HEADERLESS_FALSE, _HEADERLESS_TRUE = f"{FLAG_COLUMN}=false", f"{FLAG_COLUMN}=true"
_BOOLEANS = ("true", "false")

RESERVED_NAME_MESSAGE = (
    f"The column name {FLAG_COLUMN!r} is reserved for the boolean flag of generated rows. "
    "Rename the column."
)


class NewRow(NamedTuple):
    """A generated row.

    Attributes:
        text: The generated text.
        template_index: Index of the real table row whose label cell and formatting it copies.
    """

    text: str
    template_index: int


@dataclass(frozen=True)
class TableSchema:
    """A parsed table, and the role of its columns.

    Attributes:
        table: The table, including the rows of earlier augmentations.
        text_index: Index of the text column.
        label_index: Index of the label column.
        flag_index: Index of the flag column, or `None` if the writer has to add it.
    """

    table: Table
    text_index: int
    label_index: int
    flag_index: int | None

    @property
    def grid(self) -> Grid:
        """The grid of a row-oriented file."""
        assert self.table.grid is not None
        return self.table.grid

    @property
    def flag_name(self) -> str:
        """The name of the flag column in the output."""
        return FLAG_COLUMN if self.flag_index is None else self.table.names[self.flag_index]

    @property
    def output_flag_index(self) -> int:
        """The index of the flag column in the output."""
        return len(self.table.names) if self.flag_index is None else self.flag_index

    @cached_property
    def true_value(self) -> str | bool:
        """The flag of a generated row, in a format that has booleans."""
        grid = self.table.grid
        return _HEADERLESS_TRUE if grid and grid.header_index is None else True

    @cached_property
    def true_string(self) -> str:
        """`true_value` as a string, in the letter case of the existing flags."""
        flags = [] if self.flag_index is None else self.table.columns[self.flag_index]
        example = next(filter(None, map(str.strip, flags)), "")
        value = str(self.true_value).lower()
        return value.upper() if example.isupper() else value.title() if example.istitle() else value

    def iterate_new_flags(self) -> Iterator[tuple[int, str | bool]]:
        """Yields `(grid_row_index, value)` for each cell of the flag column, if it is new."""
        if self.flag_index is not None:
            return
        rows, header_index, _ = self.grid
        for index in range(header_index or 0, len(rows)):
            if header_index is None:
                yield index, _HEADERLESS_FALSE
            else:
                yield index, FLAG_COLUMN if rows[index] == rows[header_index] else False


def is_flag_name(name: str) -> bool:
    """Returns whether `name` is the name of the flag column."""
    return normalize_name(name[:200]) == FLAG_COLUMN


def is_flag_header(row: Row, next_row: Row) -> bool:
    """Returns whether `row` ends with the name of the flag column, and `next_row` with a flag."""
    return is_flag_name(row[-1]) and next_row[-1].casefold() in _BOOLEANS


def find_flag_column(table: Table) -> int | None:
    """Returns the index of the flag column, if any. Manually added rows may have an empty flag."""
    for index, (name, cells) in enumerate(zip(table.names, table.columns, strict=True)):
        if is_flag_name(name):
            if all(cell.strip().casefold() in (*_BOOLEANS, "") for cell in cells):
                return index
        elif any(cells) and all(
            cell in (_HEADERLESS_FALSE, _HEADERLESS_TRUE, "") for cell in cells
        ):
            return index
    return None


def is_true_flag(cell: str) -> bool:
    """Returns whether a cell of the flag column marks a generated row."""
    return cell.strip().casefold() in ("true", _HEADERLESS_TRUE)


def select_real_rows(table: Table, flag_index: int) -> tuple[Table, list[int]]:
    """Returns a table of the real rows, with an empty flag column, and their indices in `table`."""
    flags = table.columns[flag_index]
    indices = [index for index, flag in enumerate(flags) if not is_true_flag(flag)]
    columns = [[column[index] for index in indices] for column in table.columns]
    columns[flag_index] = [""] * len(indices)
    return Table(table.names, columns, table.dropped.copy(), list(table.notes)), indices
