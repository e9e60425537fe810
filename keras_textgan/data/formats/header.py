"""Header detection in a grid of cells."""

import re
from collections.abc import Collection, Iterable
from itertools import islice
from statistics import median, mode
from typing import NamedTuple

from keras_textgan.data.columns import (
    LABEL_NAMES,
    TEXT_NAMES,
    count_words,
    is_numeric,
    normalize_name,
)
from keras_textgan.data.synthetic import is_flag_header
from keras_textgan.data.table import Grid, Row, Table, check_size

_MAX_SAMPLED_ROWS = 200
_MAX_TITLE_ROWS = 30
_CODE_FENCE = "```"
_KNOWN_NAMES = TEXT_NAMES | LABEL_NAMES
# The additional names are too generic to select the text among several columns.
_SINGLE_COLUMN_NAMES = TEXT_NAMES | {
    "title", "titles", "name", "names", "subject", "subjects", "line", "lines", "prompt", "prompts",
    "headlines", "messages", "captions", "questions", "queries", "quote", "quotes", "feedback",
    "response", "responses", "input", "post", "posts", "lyrics", "titel", "titre", "título",
}  # fmt: skip


class Header(NamedTuple):
    """The header of a grid.

    Attributes:
        names: Column names. They are empty strings if the grid has no header.
        row_index: Index of the header among all rows, or `None`.
        title_count: Number of non-blank rows above the header.
        notes: Messages for the user if the header is uncertain or missing.
    """

    names: Row
    row_index: int | None
    title_count: int
    notes: list[str]

    @property
    def data_start(self) -> int:
        """Index of the first row below the header."""
        return 0 if self.row_index is None else self.row_index + 1


def find_header(rows: list[Row], expected_names: Collection[str]) -> Header:
    """Finds the header in `rows`. `expected_names` are column names that the caller passed."""
    sample = sample_rows(rows)
    if not sample:
        return Header([], len(rows), 0, [])
    index, notes = find_named_header(sample, expected_names), []
    if index is None and (index := _infer_header(sample)) is not None:
        notes.append(describe_header(sample[index]))
    if index is None:
        note = "Found no header, so the first row is data and columns are numbered from 1."
        return Header([""] * mode(map(len, sample)), None, 0, [note])
    return Header(sample[index], rows.index(sample[index]), index, notes)


def build_table(rows: list[Row], header: Header) -> Table:
    """Returns the table below `header`, without repeated headers, overlong rows and code fences."""
    names = header.names
    body_indices = range(header.data_start, len(rows))
    can_repeat = header.row_index is not None and len(names) > 1
    distinct_indices = [index for index in body_indices if not can_repeat or rows[index] != names]
    aligned_indices = [
        index
        for index in distinct_indices
        if len(rows[index]) <= len(names) or not _count_filled(rows[index][len(names) :])
    ]
    # A table copied from Markdown has a code fence above the header, and one in its last row.
    data_indices = aligned_indices
    if header.title_count:
        data_indices = [index for index in aligned_indices if "".join(rows[index]) != _CODE_FENCE]
    table = Table.from_rows(names, [rows[index] for index in data_indices])
    table.grid = Grid(rows, header.row_index, data_indices)
    table.notes += header.notes
    table.dropped["above the header"] = header.title_count
    table.dropped["repeated header"] = len(body_indices) - len(distinct_indices)
    table.dropped["more cells than columns"] = len(distinct_indices) - len(aligned_indices)
    table.dropped["code fence"] = len(aligned_indices) - len(data_indices)
    return table


def sample_rows(rows: Iterable[Row]) -> list[Row]:
    """Returns the first non-blank rows, from which the layout is inferred."""
    sample = list(islice((row for row in rows if any(map(str.strip, row))), _MAX_SAMPLED_ROWS))
    check_size(max(map(len, sample), default=0), "columns")
    return sample


def find_named_header(sample: list[Row], expected_names: Collection[str]) -> int | None:
    """Returns the index of the row in `sample` that has known or expected column names."""
    width = mode(map(_count_filled, sample)) if sample else 0
    best_index, best_score = None, 0
    for index, row in enumerate(sample[: _MAX_TITLE_ROWS if width > 1 else 3]):
        if not best_score and index + 1 < len(sample) and is_flag_header(row, sample[index + 1]):
            return index
        score = compute_header_score(row, expected_names)
        if score == 1:
            # A single "question" or "review" may be a class name, or a word of the title.
            filled_count = _count_filled(row)
            follows_data = width > 1 and any(
                _count_filled(previous_row) >= filled_count for previous_row in sample[:index]
            )
            if follows_data or filled_count < min(width, 2) or not _can_be_header(sample, index):
                continue
        if score > best_score:
            best_index, best_score = index, score
    if best_index is None and width == 1 and is_text_column_name(" ".join(sample[0]).strip()):
        return 0
    return best_index


def compute_header_score(row: Row, expected_names: Collection[str]) -> int:
    """Returns the number of known column names in `row`, plus 2 for each expected name."""
    keys = {normalize_name(cell[:200]) for cell in row}
    expected_keys = {normalize_name(name) for name in expected_names if not name.isdigit()}
    return 2 * len(keys & expected_keys) + len(keys & _KNOWN_NAMES)


def is_text_column_name(cell: str) -> bool:
    """Returns whether `cell` is the header of a single column of texts.

    Example:
        >>> [is_text_column_name(cell) for cell in ("Title", "song_title", "A good title")]
        [True, True, False]
    """
    name = cell[:200].strip('"')
    snake_case = re.fullmatch(r"\w+_(\w+)", name)
    return normalize_name(snake_case[1] if snake_case else name) in _SINGLE_COLUMN_NAMES


def describe_header(names: Row) -> str:
    """Returns the note that tells the user about an inferred header."""
    return f"Used {', '.join(map(repr, names[:8]))} as the header."


def _infer_header(sample: list[Row]) -> int | None:
    """Returns the index of the first multi-cell row if it clearly differs from the rows below."""
    candidates = enumerate(sample[:_MAX_TITLE_ROWS])
    index = next((index for index, row in candidates if _count_filled(row) > 1), None)
    if index is None:
        return None
    row = sample[index]
    if list(filter(None, row)) == list(map(str, range(_count_filled(row)))):
        return index  # The default column names of pandas.
    if not _can_be_header(sample, index):
        return None
    columns = [
        (name, cells)
        for column, name in enumerate(row)
        if name.strip() and (cells := _get_filled_cells(sample[index + 1 :], column))
    ]
    has_numeric_column = any(all(map(is_numeric, cells)) for _, cells in columns)
    has_categorical_column = any(len(set(cells)) < len(cells) for _, cells in columns)
    # A short text with a unique label resembles a header, so a two-word name needs more evidence.
    has_prose_column = any(
        count_words(name) <= 1 + has_categorical_column
        and median(map(count_words, cells)) >= 3
        and median(map(len, cells)) > 2 * len(name)
        for name, cells in columns
    )
    return index if has_numeric_column or has_prose_column else None


def _get_filled_cells(rows: list[Row], column: int) -> list[str]:
    return [row[column] for row in rows if column < len(row) and row[column].strip()]


def _count_filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _can_be_header(sample: list[Row], index: int) -> bool:
    return all(
        _can_be_name(cell) and not _is_repeated_below(sample, index, column)
        for column, cell in enumerate(sample[index])
    )


def _can_be_name(cell: str) -> bool:
    is_sentence = cell.rstrip().endswith(tuple(".!?。！？")) and count_words(cell) > 1
    return len(cell) <= 60 and count_words(cell) <= 5 and not (is_sentence or is_numeric(cell))


def _is_repeated_below(sample: list[Row], index: int, column: int) -> bool:
    """Returns whether a cell recurs in its column, which indicates a label and not a header."""
    row = sample[index]
    value = row[column][:200].strip().casefold()
    return bool(value) and any(
        other_row[column][:200].strip().casefold() == value and other_row != row
        for other_row in sample[index + 1 :]
        if column < len(other_row)
    )
