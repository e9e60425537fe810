"""Selection of the text column and the label columns of a table."""

import re
import unicodedata
from collections.abc import Container
from statistics import fmean

from keras_textgan.data.table import Table
from keras_textgan.errors import InputError

TEXT_NAMES = frozenset({
    "text", "texts", "sentence", "sentences", "plot", "review", "reviews", "reviewtext", "content",
    "body", "tweet", "tweets", "tweettext", "fulltext", "message", "comment", "comments",
    "commenttext", "utterance", "query", "question", "answer", "headline", "caption", "document",
    "description", "summary", "synopsis", "abstract", "story", "phrase", "texte", "texto", "testo",
    "tekst", "текст", "文本", "内容", "テキスト", "本文", "النص", "نص", "पाठ",
})  # fmt: skip
LABEL_NAMES = frozenset({
    "label", "labels", "class", "category", "sentiment", "intent", "genre", "emotion", "topic",
    "target", "polarity", "tag", "rating", "stars", "klasse", "kategorie", "classe", "catégorie",
    "etiqueta", "categoría", "метка", "标签", "类别", "ラベル", "التصنيف", "लेबल",
})  # fmt: skip

# Error messages name both the Python parameter and the command-line flag.
TEXT_OPTION = "`text` (--text-column)"
LABEL_OPTION = "`label` (--label-column)"

MIN_PROSE_WORDS = 1.5
"""Minimum mean word count of a free-text column."""

_NUMBER = re.compile(r"\s*[-+]?\d[\d.,:/ -]*")
# Chinese, Japanese and Thai have no spaces, so two characters count as one word.
_WORD = re.compile(r"[\u0e00-\u0e7f\u3040-\u9fff]{1,2}|[^\s\u0e00-\u0e7f\u3040-\u9fff]+")
_SAMPLE_BLOCK_COUNT, _SAMPLE_BLOCK_SIZE = 20, 100
_MAX_LISTED_COLUMNS = 40


def normalize_name(name: str) -> str:
    """Returns a column name without case, whitespace, underscores and hyphens.

    Example:
        >>> normalize_name("Review Text"), normalize_name(" review_text")
        ('reviewtext', 'reviewtext')
    """
    return re.sub(r"[\s_\ufeff-]", "", unicodedata.normalize("NFKC", name).casefold())


def is_numeric(cell: str) -> bool:
    """Returns whether `cell` is a number, a date or a time."""
    return bool(_NUMBER.fullmatch(cell))


def count_words(cell: str) -> int:
    """Returns the number of words in the first 1,000 characters of `cell`."""
    return len(_WORD.findall(cell[:1000]))


def get_column_index(table: Table, name: str, option: str) -> int:
    """Returns the index of the column whose name, or else whose 1-based position, is `name`.

    Args:
        table: `Table`.
        name: string. A column name or position.
        option: `TEXT_OPTION` or `LABEL_OPTION`, for the error message.
    """
    if name in table.names:
        return table.names.index(name)
    positions = [str(index + 1) for index in range(len(table.names))]
    for keys in (list(map(normalize_name, table.names)), positions):
        if normalize_name(name) in keys:
            return keys.index(normalize_name(name))
    raise _create_column_error(table, f"There is no column {name!r}", option)


def find_text_column(table: Table, label_indices: Container[int]) -> int:
    """Returns the index of the text column, or raises `InputError` if it is ambiguous."""
    candidates = [index for index in range(len(table.names)) if index not in label_indices]
    keys = list(map(normalize_name, table.names))
    exact_matches = [index for index in candidates if keys[index] == "text"]
    if len(exact_matches) == 1 or (candidates and len(table.names) == 1):
        return (exact_matches or candidates)[0]

    word_counts = {
        index: list(map(count_words, cells))
        for index in candidates
        if keys[index] not in LABEL_NAMES
        if not all(map(is_numeric, cells := set(_sample_cells(table.columns[index]))))
    }
    prose_indices = [
        index for index, counts in word_counts.items() if fmean(counts) >= MIN_PROSE_WORDS
    ]
    total_word_counts = {index: sum(word_counts[index]) for index in prose_indices or word_counts}
    # A known name takes precedence, unless another column has three times as many words.
    known_indices = [
        index
        for index, total in total_word_counts.items()
        if keys[index] in TEXT_NAMES and 3 * total > max(total_word_counts.values())
    ]
    ranking = sorted(
        known_indices or total_word_counts, key=total_word_counts.__getitem__, reverse=True
    )
    if ranking and all(
        total_word_counts[ranking[0]] >= 3 * total_word_counts[index] for index in ranking[1:]
    ):
        return ranking[0]
    raise _create_column_error(table, "The text column is ambiguous", TEXT_OPTION)


def find_label_column(table: Table, text_index: int, required: bool) -> int | None:
    """Returns the index of the label column.

    A missing or ambiguous column raises `InputError` if `required`, and otherwise gives `None`.
    """
    samples = {
        index: cells
        for index, column in enumerate(table.columns)
        if index != text_index and (cells := _sample_cells(column))
    }
    keys = list(map(normalize_name, table.names))
    # If there is only one candidate, a single repeated value makes it categorical.
    categorical_indices = [
        index
        for index, cells in samples.items()
        if 1 < len(set(cells)) <= (len(cells) / 2 if len(samples) > 1 else len(cells) - 1)
    ]
    candidates = (
        [index for index in samples if keys[index] == "label"]
        or [index for index in samples if keys[index] in LABEL_NAMES]
        or categorical_indices
        or (list(samples) if required else [])
    )
    if len(candidates) == 1:
        return candidates[0]
    if not required:
        return None
    if not samples:
        raise InputError(
            f"The source has texts but no labels. Add a label column and pass {LABEL_OPTION}, or "
            "use one directory per class."
        )
    raise _create_column_error(table, "The label column is ambiguous", LABEL_OPTION)


def _sample_cells(column: list[str]) -> list[str]:
    """Returns non-blank cells from the whole column, because files are often sorted by class."""
    cells = [cell for cell in column if cell and not cell.isspace()]
    if len(cells) <= _SAMPLE_BLOCK_COUNT * _SAMPLE_BLOCK_SIZE:
        return cells
    # Contiguous blocks, because a fixed stride can alias with alternating classes.
    starts = range(0, len(cells), len(cells) // _SAMPLE_BLOCK_COUNT)
    return [cell for start in starts for cell in cells[start : start + _SAMPLE_BLOCK_SIZE]]


def _create_column_error(table: Table, problem: str, option: str) -> InputError:
    descriptions = [
        f"{name} (such as {column[0][:30]!r})" if name.isdigit() and column else repr(name[:60])
        for name, column in zip(table.names[:_MAX_LISTED_COLUMNS], table.columns, strict=False)
    ]
    if omitted_count := len(table.names) - len(descriptions):
        descriptions.append(f"and {omitted_count:,} more")
    return InputError(f"{problem}. {option} must be one of {', '.join(descriptions)}.")
