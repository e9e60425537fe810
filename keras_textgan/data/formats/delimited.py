"""CSV and TSV."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterable
from itertools import islice
from statistics import fmean
from typing import NamedTuple, TextIO

from keras_textgan.data.formats.alignment import realign_rows
from keras_textgan.data.formats.header import (
    build_table,
    compute_header_score,
    find_header,
    find_named_header,
    sample_rows,
)
from keras_textgan.data.formulas import contains_formula
from keras_textgan.data.streams import TextEncoding
from keras_textgan.data.synthetic import NewRow, TableSchema
from keras_textgan.data.table import LIMITS, Row, Table, format_cell
from keras_textgan.errors import InputError

# A tie is resolved in this order, which is that of increasing frequency in prose.
_DELIMITERS = "\t|;,"
# The delimiter of a single-column file, in which commas are text.
_NO_DELIMITER = "\uffff"
_SAMPLE_CHARACTERS = 100_000
_WELL_QUOTED_CELL = re.compile(r'[^"]*+|\s*"(?:[^"]++|"")*+"\s*')


class DelimitedLayout(NamedTuple):
    """The dialect of a delimited file.

    Attributes:
        delimiter: The character between cells.
        skip_initial_space: Whether a space may precede the opening quote of a cell.
        has_quoting: Whether quotes are syntax rather than text.
        encoding: The encoding of the file.
        repairs: The result of `realign_rows`.
    """

    delimiter: str
    skip_initial_space: bool
    has_quoting: bool
    encoding: TextEncoding
    repairs: dict[int, slice]

    @property
    def suffixes(self) -> tuple[str, ...]:
        """The conventional file suffixes."""
        return (".tsv", ".tab") if self.delimiter == "\t" else (".csv",)


class _Candidate(NamedTuple):
    """A candidate dialect, ranked by its first two fields."""

    header_score: int
    consistent_fraction: float
    delimiter: str
    width: int
    skip_initial_space: bool
    resembles_prose: bool = False


def read_delimited(
    stream: TextIO, expected_names: Collection[str], encoding: TextEncoding
) -> Table:
    """Reads a delimited file, detecting its dialect and header."""
    dialect = _detect_dialect(stream, expected_names) or _Candidate(0, 1, _NO_DELIMITER, 1, False)
    delimiter, skip_initial_space = dialect.delimiter, dialect.skip_initial_space
    rows, has_quoting = _parse_rows(stream, dialect)
    header = find_header(rows, expected_names)
    repairs = realign_rows(rows, header, delimiter, delimiter + " " * skip_initial_space)
    table = build_table(rows, header)
    if repairs:
        table.notes.append(
            f"Rejoined the text of {len(repairs):,} rows with an unquoted {delimiter!r}."
        )
    table.layout = DelimitedLayout(delimiter, skip_initial_space, has_quoting, encoding, repairs)
    return table


def is_delimited(stream: TextIO, expected_names: Collection[str]) -> bool:
    """Returns whether a file with another suffix is a table. Excel saves TSV as `.txt`."""
    dialect = _detect_dialect(stream, expected_names)
    if dialect is None or dialect.consistent_fraction < 0.9:
        return False
    return dialect.header_score > 0 or dialect.delimiter == "\t"


def extend_delimited(content: bytes, schema: TableSchema, rows: list[NewRow]) -> tuple[bytes, int]:
    """Appends `rows`. The flag is spliced into the raw text of each real row, which is retained."""
    layout: DelimitedLayout = schema.table.layout
    grid = schema.grid
    raw_rows = _split_raw_rows(layout.encoding.decode(content), grid.rows, layout)
    line_terminator = _get_line_terminator(raw_rows[grid.header_index or 0]) or "\n"
    if not _get_line_terminator(raw_rows[-1]):
        raw_rows[-1] += line_terminator

    raw_labels = {
        index: _split_row(raw_rows, grid.data_indices[index], layout)[schema.label_index]
        for index in {row.template_index for row in rows}
    }
    force_quotes = _find_quoted_columns(raw_rows, schema)
    _insert_flags(raw_rows, schema, force_quotes[-1])

    # Escaping a formula would alter the training text, so such a row is skipped.
    rows = [row for row in rows if _can_store(row.text, layout)]
    for row in rows:
        values = {schema.text_index: row.text, schema.output_flag_index: schema.true_string}
        cells = [
            _quote_cell(values.get(column, ""), layout, force_quotes[column])
            for column in range(max(len(schema.table.names), schema.output_flag_index + 1))
        ]
        cells[schema.label_index] = raw_labels[row.template_index]
        raw_rows.append(layout.delimiter.join(cells) + line_terminator)
    return layout.encoding.encode("".join(raw_rows)), len(rows)


def _detect_dialect(stream: TextIO, expected_names: Collection[str]) -> _Candidate | None:
    """Returns the dialect that parses the start of `stream` as a table, if there is one.

    clevercsv finds the same delimiters, but is over 20 times slower on a sample of this size, and
    `_score_dialect` would still be needed to distinguish a table from prose with commas.
    """
    # The default limit is 128 kB per cell, and the setting is global.
    csv.field_size_limit(LIMITS["bytes"])
    sample = stream.read(_SAMPLE_CHARACTERS)
    stream.seek(0)
    lines = sample.split("\n")
    candidates = []
    for delimiter in _DELIMITERS:
        skip_initial_space = f'{delimiter} "' in sample
        parsers: list[Iterable[Row]] = [
            csv.reader(lines, delimiter=delimiter, skipinitialspace=skip_initial_space)
        ]
        if delimiter == "\t":
            parsers.append(line.split("\t") for line in lines)
        for parser in parsers:
            rows = sample_rows(parser)
            if candidate := _score_dialect(rows, delimiter, skip_initial_space, expected_names):
                candidates.append(candidate)
    best_candidate = max(candidates, key=lambda candidate: candidate[:2], default=None)
    if best_candidate and not best_candidate.header_score:
        first_row = lines[:1]
        # A generic name such as "Feedback" may instead be the title of a table.
        is_conclusive = best_candidate.resembles_prose or compute_header_score(
            first_row, expected_names
        )
        if is_conclusive and find_named_header(sample_rows([first_row]), expected_names) == 0:
            return None  # A single named column, with the delimiter in every text.
    return best_candidate


def _score_dialect(
    rows: list[Row], delimiter: str, skip_initial_space: bool, expected_names: Collection[str]
) -> _Candidate | None:
    # Titles have a single cell, as do paragraphs that are indented with a tab.
    start = next((index for index, row in enumerate(rows) if sum(map(bool, row)) > 1), None)
    if start is None:
        return None
    header_index = find_named_header(rows, expected_names)
    if header_index is not None and len(rows[header_index]) > 1:
        widths = list(map(len, rows[header_index:]))
        score = compute_header_score(rows[header_index], expected_names)
        fraction = widths.count(widths[0]) / len(widths)
        return _Candidate(score, fraction, delimiter, widths[0], skip_initial_space)
    [(width, row_count)] = Counter(map(len, rows[start:])).most_common(1)
    fraction = row_count / (len(rows) - min(start, 3, len(rows) // 4))
    # In prose, a space follows each comma, so such rows need a more consistent width.
    resembles_prose = (
        skip_initial_space or fmean(cell.startswith(" ") for row in rows for cell in row[1:]) > 0.5
    )
    if width > 1 and fraction >= (0.9 if resembles_prose else 0.6):
        return _Candidate(0, fraction, delimiter, width, skip_initial_space, resembles_prose)
    return None


def _parse_rows(stream: TextIO, dialect: _Candidate) -> tuple[list[Row], bool]:
    """Returns the rows, and whether quotes were parsed as syntax."""
    if not (dialect.delimiter == "\t" and _has_literal_quotes(stream, dialect.width)):
        stream.seek(0)
        reader = csv.reader(
            stream,
            delimiter=dialect.delimiter,
            skipinitialspace=dialect.skip_initial_space,
            strict=True,
        )
        rows = []
        line_number = 1
        try:
            for row in reader:
                rows.append(row)
                line_number = reader.line_num + 1
            return rows, True
        except csv.Error as error:
            if dialect.delimiter not in ("\t", _NO_DELIMITER):
                raise InputError(
                    f"The row at line {line_number:,} has a quote that is not closed at the end of "
                    'its cell. Quote the whole cell, and escape each " inside it as "".'
                ) from error
    stream.seek(0)
    return [line.removesuffix("\n").split(dialect.delimiter) for line in stream], False


def _has_literal_quotes(stream: TextIO, width: int) -> bool:
    """Returns whether a TSV file was written without quoting, as scripts commonly do."""
    has_unpaired_quote = False
    for line in stream:
        if '"' in line:
            cells = line.split("\t")
            if len(cells) != width:  # A quoted cell contains a tab or a line break.
                return False
            has_unpaired_quote |= not all(map(_WELL_QUOTED_CELL.fullmatch, cells))
    return has_unpaired_quote


def _split_raw_rows(text: str, rows: list[Row], layout: DelimitedLayout) -> list[str]:
    """Returns the raw text of each of `rows`, with the rejoined texts quoted if possible."""
    lines = io.StringIO(text, newline="")
    raw_rows = ["".join(islice(lines, 1 + "".join(row).count("\n"))) for row in rows]
    for index, span in layout.repairs.items() if layout.has_quoting else ():
        cells = _split_raw_cells(raw_rows[index], layout)
        cells[span] = [_quote_cell(rows[index][span.start], layout, force=True)]
        raw_rows[index] = layout.delimiter.join(cells) + _get_line_terminator(raw_rows[index])
    return raw_rows


def _split_row(raw_rows: list[str], index: int, layout: DelimitedLayout) -> list[str]:
    """Returns the raw cells of a row, aligned with the columns."""
    cells = _split_raw_cells(raw_rows[index], layout)
    if not layout.has_quoting and (span := layout.repairs.get(index)):
        cells[span] = [layout.delimiter.join(cells[span])]
    return cells


def _split_raw_cells(raw_row: str, layout: DelimitedLayout) -> list[str]:
    """Splits `raw_row` into cells that retain their quotes."""
    delimiter = re.escape(layout.delimiter)
    cell_pattern = f"[^{delimiter}]*"
    if layout.has_quoting:
        cell_pattern = " *" * layout.skip_initial_space + f'"(?:[^"]++|"")*+"|{cell_pattern}'
    return re.findall(f"{delimiter}({cell_pattern})", layout.delimiter + raw_row.rstrip("\r\n"))


def _find_quoted_columns(raw_rows: list[str], schema: TableSchema) -> list[bool]:
    """Returns whether each column, and then a new flag column, is always quoted."""
    layout, grid = schema.table.layout, schema.grid
    sample = [
        _split_row(raw_rows, index, layout)
        for index in grid.data_indices[:200]
        if any(grid.rows[index])
    ]
    is_quoted = [
        all(cells[column].lstrip(" ").startswith('"') for cells in sample if column < len(cells))
        for column in range(len(schema.table.names))
    ]
    return [*is_quoted, is_quoted[schema.text_index] and is_quoted[schema.label_index]]


def _insert_flags(raw_rows: list[str], schema: TableSchema, force_quotes: bool) -> None:
    """Adds the flag column to `raw_rows` in place, unless the file has one."""
    layout, grid, width = schema.table.layout, schema.grid, len(schema.table.names)
    for index, flag in schema.iterate_new_flags():
        if raw_row := raw_rows[index].rstrip("\r\n"):
            cell = _quote_cell(format_cell(flag), layout, force_quotes)
            if len(grid.rows[index]) > width:
                cells = _split_row(raw_rows, index, layout)
                raw_row = layout.delimiter.join([*cells[:width], cell, *cells[width:]])
            else:
                raw_row += layout.delimiter * (1 + width - len(grid.rows[index])) + cell
            raw_rows[index] = raw_row + _get_line_terminator(raw_rows[index])
    if schema.flag_index is None:
        # Spreadsheets pad title rows to the table width, and strict parsers rely on that.
        for index, raw_row in enumerate(raw_rows[: grid.header_index or 0]):
            if len(grid.rows[index]) == width and not raw_row.startswith("sep="):
                padded_row = raw_row.rstrip("\r\n") + layout.delimiter
                raw_rows[index] = padded_row + _get_line_terminator(raw_row)


def _get_line_terminator(raw_row: str) -> str:
    return raw_row[len(raw_row.rstrip("\r\n")) :]


def _quote_cell(value: str, layout: DelimitedLayout, force: bool) -> str:
    needs_quotes = force or any(character in value for character in f'"\r\n{layout.delimiter}')
    return '"' + value.replace('"', '""') + '"' if layout.has_quoting and needs_quotes else value


def _can_store(text: str, layout: DelimitedLayout) -> bool:
    """Returns whether `text` reads back unchanged, and is safe to open in a spreadsheet."""
    # Other programs parse a leading quote as syntax, even in a file without quoting.
    if not layout.has_quoting and re.search(r'^\s*"|[\t\r\n]', text):
        return False
    return not contains_formula(text, layout.delimiter) and layout.encoding.can_encode(text)
