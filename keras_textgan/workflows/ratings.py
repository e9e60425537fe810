"""Scoring of completed rating sheets: mean fluency per source, with confidence intervals."""

import logging
import os
import re
import unicodedata
from collections.abc import Container, Iterator, Sequence
from itertools import combinations
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from keras_textgan import metrics
from keras_textgan.data.columns import normalize_name
from keras_textgan.data.records import open_table
from keras_textgan.errors import InputError
from keras_textgan.storage import check_format_version
from keras_textgan.training import run_directory
from keras_textgan.workflows.sheets import COLUMNS, ID_ALPHABET, ID_LENGTH

_ITEM_ID = re.compile(f"[{ID_ALPHABET}]{{{ID_LENGTH}}}")
_MIN_RATING, _MAX_RATING = 1, 5
# Matches "4", "4.0", "4,0", "4E+00" and "4/5".
_RATING = re.compile(r"'?\+?([1-5])(?:[.,]0*)?(?:e\+?0+| ?/ ?5)?")
_MISSING_VALUES = ("", "-", "–", "?", "na", "n/a", "#n/a", "nan", "null", "none")
_SHEET_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xls", ".ods")
# Hidden files, the lock files of office programs, and the instructions for the raters.
_IGNORED_PREFIXES = (".", "~$", "instructions.")

logger = logging.getLogger(__name__)


class _Item(NamedTuple):
    """One row of a sheet, as the key file describes it."""

    rater: int
    source: str
    text_index: int


def score_ratings(
    sheets: str | Path | Sequence[str | Path], key: str | Path, *, encoding: str | None = None
) -> dict[str, Any]:
    """Computes the mean rating of each source, and all pairwise differences, with 95% intervals.

    Args:
        sheets: Path or list of paths. Completed sheets, or directories of them. They may have been
            renamed, sorted or concatenated.
        key: Path of the key file that `rating_sheets` returned.
        encoding: optional string. Encoding of the sheets. Detected by default.

    Returns:
        A dict with the counts `"raters"`, `"ratings"` and `"unrated"`, a dict `"sources"` of
        estimates by source name, and a list `"differences"`. An estimate has the keys `"mean"`,
        `"low"` and `"high"`. The bounds are `None` if fewer than two texts were rated.
    """
    items = _read_key(Path(key))
    paths = [sheets] if isinstance(sheets, str | os.PathLike) else sheets
    ratings = _collect_ratings(paths, items, encoding)

    item_ids = sorted(ratings)
    columns = zip(*(items[item_id] for item_id in item_ids), strict=True)
    raters, sources, text_indices = map(np.array, columns)
    source_names, source_ids = np.unique(sources, return_inverse=True)
    text_ids = text_indices * len(source_names) + source_ids
    observations = [ratings[item_id] for item_id in item_ids], raters, text_ids
    estimates: dict[str, dict[str, Any]] = {}
    for source in source_names.tolist():
        mean, low, high = metrics.mean_interval(*observations, sources == source)
        estimates[source] = {
            "mean": mean,
            "low": None if low is None else max(_MIN_RATING, low),
            "high": None if high is None else min(_MAX_RATING, high),
            "ratings": int((sources == source).sum()),
        }
    ranking = sorted(estimates, key=lambda source: -estimates[source]["mean"])
    return {
        "raters": len(set(raters)),
        "ratings": len(ratings),
        "unrated": len(items) - len(ratings),
        "sources": {source: estimates[source] for source in ranking},
        "differences": [
            {"source": first, "minus": second}
            | metrics.mean_interval(*observations, sources == first, sources == second)._asdict()
            for first, second in combinations(ranking, 2)
        ],
    }


def _read_key(path: Path) -> dict[str, _Item]:
    """Returns the items of a key file, by id."""
    error = InputError(
        f"`key` (--key) must be the key.json that was written with the sheets. Received: key={path}"
    )
    if not path.is_file():
        raise error
    key = run_directory.read_json(path)
    try:
        items = {
            item_id: _Item(item["rater"], item["source"], item["number"])
            for item_id, item in key["items"].items()
        }
    except KeyError, TypeError, AttributeError:
        raise error from None
    check_format_version(key.get("format_version"), str(path))
    return items


def _collect_ratings(
    paths: Sequence[str | Path], item_ids: Container[str], encoding: str | None
) -> dict[str, int]:
    """Returns the ratings in all sheets under `paths`, by item id."""
    ratings: dict[str, int] = {}
    for path in _find_sheets(paths):
        for item_id, rating in _read_sheet(path, item_ids, encoding):
            if ratings.setdefault(item_id, rating) != rating:
                raise InputError(
                    f"{path}: Each id must have one rating. Use a different sheet for each rater, "
                    f"and only its latest version. Received: {ratings[item_id]} and {rating} for "
                    f"{item_id}"
                )
    if not ratings:
        raise InputError("No sheet has a rating. The column 'rating' takes integers from 1 to 5.")
    return ratings


def _find_sheets(paths: Sequence[str | Path]) -> Iterator[Path]:
    for path in map(Path, paths):
        if not path.is_dir():
            yield path
        for file in sorted(path.rglob("*")):
            if file.is_file() and not file.name.startswith(_IGNORED_PREFIXES):
                if file.suffix.lower() in _SHEET_SUFFIXES:
                    yield file
                elif file.suffix != ".json":
                    logger.warning(f"Skipped {file}. If it is a sheet, save it as CSV or xlsx.")


def _read_sheet(
    path: Path, item_ids: Container[str], encoding: str | None
) -> Iterator[tuple[str, int]]:
    """Yields `(item_id, rating)` for each rated row."""
    with open_table(path, COLUMNS, encoding) as table:
        columns = dict(zip(map(normalize_name, table.names), table.columns, strict=True))
        rating_columns = [column for name, column in columns.items() if name.startswith("rating")]
        if "id" not in columns or len(rating_columns) != 1:
            raise InputError(
                "A sheet must have one column 'id' and one column 'rating'. "
                f"Received: columns={table.names[:20]}"
            )
        for id_cell, rating_cell in zip(columns["id"], rating_columns[0], strict=True):
            item_id, rating = _normalize_cell(id_cell), _normalize_cell(rating_cell)
            if rating in _MISSING_VALUES:
                continue
            if item_id not in item_ids and _ITEM_ID.fullmatch(item_id):
                raise InputError(
                    f"`key` (--key) must belong to this sheet. Received: unknown id {item_id}"
                )
            if item_id not in item_ids:
                logger.warning(f"{path}: Skipped a row with rating {rating[:20]!r} and no id.")
            elif match := _RATING.fullmatch(rating):
                yield item_id, int(match[1])
            else:
                raise InputError(
                    f"The rating of {item_id} must be an integer from 1 to 5, or empty. "
                    f"Received: {rating_cell[:40]!r}"
                )


def _normalize_cell(cell: str) -> str:
    return unicodedata.normalize("NFKC", cell).strip().casefold()
