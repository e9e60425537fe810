"""Plain text files, and directories of them."""

import re
import shutil
import stat
from collections import Counter
from collections.abc import Collection
from itertools import count
from pathlib import Path
from typing import NamedTuple, TextIO

from keras_textgan.data.columns import normalize_name
from keras_textgan.data.formats.header import describe_header, is_text_column_name
from keras_textgan.data.sentences import unwrap_paragraphs
from keras_textgan.data.streams import (
    DELIMITED_SUFFIXES,
    JSON_SUFFIXES,
    BinaryFileError,
    TextEncoding,
    get_format_suffix,
    read_bytes,
    resolve_encoding,
)
from keras_textgan.data.synthetic import FLAG_COLUMN, NewRow, TableSchema
from keras_textgan.data.table import Table, check_size, format_cell
from keras_textgan.errors import InputError

_SYNTHETIC_FILE_NAME = re.compile(rf"{FLAG_COLUMN}-\d{{6,}}\.txt")


class DirectoryLayout(NamedTuple):
    """The layout of a directory.

    Attributes:
        has_file_per_text: Whether each file is one text, rather than one text per line.
        encoding: The most frequent encoding among the files that are not ASCII.
    """

    has_file_per_text: bool
    encoding: TextEncoding


def read_lines(stream: TextIO, expected_names: Collection[str], keep_lines: bool) -> Table:
    """Reads one record per line or, if the text is hard-wrapped, per paragraph."""
    lines = [line.strip() for line in stream]
    name, notes = "text", []
    if not keep_lines:
        first_line = next(filter(None, lines), "")
        expected_keys = {normalize_name(name) for name in expected_names if not name.isdigit()}
        if is_text_column_name(first_line) or normalize_name(first_line[:200]) in expected_keys:
            lines.remove(first_line)
            name = "text" if "text" in expected_keys else first_line.strip('"')
            notes.append(
                f"{describe_header([first_line])} `keep_lines` (--keep-lines) reads it as a text."
            )
        if (paragraphs := unwrap_paragraphs(lines)) is not None:
            lines = paragraphs
            notes.append("The text is hard-wrapped, so its lines were joined into paragraphs.")
    return Table([name], [list(filter(None, lines))], notes=notes)


def read_directory(directory: Path, encoding: str | None, keep_lines: bool) -> Table:
    """Reads a directory with one subdirectory per class, or else with text files."""
    class_paths, top_level_paths = _list_files(directory, "*/**/*"), _list_files(directory, "*")
    paths = class_paths or top_level_paths
    # If a class has several files, each is one text. Otherwise, each file is a list of texts.
    has_file_per_text = len({path.parts[0] for path in paths}) < len(paths) and not keep_lines

    texts: list[str] = []
    labels: list[str] = []
    flags: list[str] = []
    notes: list[str] = []
    dropped = Counter({"file outside the class folders": len(top_level_paths) * bool(class_paths)})
    encoding_counts: Counter[TextEncoding] = Counter()
    byte_count = 0
    for path in paths:
        if (text_file := _read_text_file(directory, path, encoding)) is None:
            dropped["not a plain text file"] += 1
            continue
        content, text_encoding = text_file
        byte_count += len(content)
        check_size(byte_count, "bytes")
        encoding_counts[text_encoding] += not content.isascii()
        stream = text_encoding.open(content)
        if has_file_per_text:
            file_table = Table(["text"], [[stream.read()]])
        else:
            file_table = read_lines(stream, (), keep_lines)
        [file_texts] = file_table.columns
        texts += file_texts
        labels += [path.parts[0] if class_paths else ""] * len(file_texts)
        flags += [format_cell(bool(_SYNTHETIC_FILE_NAME.fullmatch(path.name)))] * len(file_texts)
        notes += [
            note for note in file_table.notes + text_encoding.get_notes() if note not in notes
        ]
    if not texts:
        raise InputError("The directory has no plain text files. To read a table, pass its path.")

    columns = {"text": texts}
    if class_paths or "true" in flags:
        columns["label"] = labels
    if "true" in flags:
        columns[FLAG_COLUMN] = flags
    layout = DirectoryLayout(has_file_per_text, encoding_counts.most_common(1)[0][0])
    return Table(list(columns), list(columns.values()), dropped, notes, layout=layout)


def check_directory_layout(layout: DirectoryLayout) -> None:
    """Raises `InputError` if generated texts cannot be flagged in a directory with `layout`."""
    if not layout.has_file_per_text:
        raise InputError(
            "A directory must have one file per text, so that generated texts can be flagged. "
            "Use a CSV file with the columns text and label. Received: one file per class"
        )


def extend_directory(source: Path, target: Path, schema: TableSchema, rows: list[NewRow]) -> int:
    """Copies `source` to `target`, adds one file per row, and returns the number of added files."""
    # Symbolic links are resolved, so that no new file is written into the input through one.
    shutil.copytree(source, target, copy_function=shutil.copyfile, ignore_dangling_symlinks=True)
    for directory in target.glob("**/"):  # `copytree` preserves read-only permissions.
        directory.chmod(directory.stat().st_mode | stat.S_IWUSR)
    encoding: TextEncoding = schema.table.layout.encoding
    rows = [row for row in rows if encoding.can_encode(row.text)]
    names = (f"{FLAG_COLUMN}-{number:06}.txt" for number in count(1))
    for row in rows:
        directory = target / schema.table.columns[schema.label_index][row.template_index]
        path = next(directory / name for name in names if not (directory / name).exists())
        path.write_bytes(encoding.encode(row.text))
    return len(rows)


def _list_files(directory: Path, pattern: str) -> list[Path]:
    """Returns the sorted relative paths of the files that match `pattern` and are not hidden."""
    paths = (path.relative_to(directory) for path in directory.glob(pattern) if path.is_file())
    return sorted(
        path for path in paths if not any(part.startswith((".", "__MACOSX")) for part in path.parts)
    )


def _read_text_file(
    directory: Path, path: Path, encoding: str | None
) -> tuple[bytes, TextEncoding] | None:
    """Returns the content and encoding of `directory / path`, or `None` unless it is plain text."""
    if get_format_suffix(path) in DELIMITED_SUFFIXES + JSON_SUFFIXES:
        return None
    try:
        content = read_bytes(directory / path)
        return content, resolve_encoding(content, encoding)
    except BinaryFileError:
        return None
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
