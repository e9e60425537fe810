"""Blinded, balanced rating sheets for the human evaluation of the LaTextGAN paper."""

import csv
import random
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from keras_textgan.data import Corpus, clean
from keras_textgan.data.formulas import escape_formula
from keras_textgan.data.redaction import redact_corpus
from keras_textgan.errors import InputError
from keras_textgan.storage import FORMAT_VERSION, write_atomically
from keras_textgan.training import run_directory
from keras_textgan.workflows.checks import check_sampling_arguments
from keras_textgan.workflows.references import ReferenceReader
from keras_textgan.workflows.sources import create_evaluators, resolve_sources

SHEETS_DIRECTORY = "sheets"
COLUMNS = ("id", "text", "rating")
# A spreadsheet never parses a string of consonants as a number or a date.
ID_ALPHABET, ID_LENGTH = "bcdfghjkmnpqrstvwxz", 7

_REAL_SOURCE = "real text"
_KEY_FILE = "key.json"
_INSTRUCTIONS = """\
Please rate how fluent each text is, in the column "rating", with a whole number from 1 to 5.

1 = undecipherable
5 = perfectly coherent

Judge each text on its own. Ignore a ' before a sign such as - or =.
Leave the column "id" as it is, and save the sheet as CSV or xlsx.
"""


def rating_sheets(
    sources: Any,
    reference: Any,
    out: str | Path,
    *,
    training: Any = None,
    text_column: str | None = None,
    label_column: str | Sequence[str] | None = None,
    encoding: str | None = None,
    keep_lines: bool = False,
    raters: int = 30,
    each: int = 15,
    views: int = 5,
    seed: int = 0,
    temperature: float | None = None,
) -> Path:
    """Writes one fluency rating sheet per rater to `out/sheets`.

    Held-out real text is added as a further source. The defaults are those of the LaTextGAN paper
    (Donahue and Rumshisky, 2018), and give 90 texts per source.

    Args:
        sources: As in `evaluate`.
        reference: As in `evaluate`.
        out: Path of a new or empty output directory.
        training: As in `evaluate`.
        text_column: As in `evaluate`.
        label_column: As in `evaluate`.
        encoding: As in `evaluate`.
        keep_lines: As in `evaluate`.
        raters: int. Number of sheets.
        each: int. Number of texts per source on each sheet.
        views: int. Number of raters per text.
        seed: int. Random seed of the samples and of their order.
        temperature: optional float. Sampling temperature. Defaults to that of each model.

    Returns:
        The path of the key file, `out/key.json`, which `score_ratings` requires.
    """
    out = Path(out)
    check_sampling_arguments(seed, temperature)
    if min(raters, each, views) < 1 or views > raters or raters * each % views:
        raise InputError(
            "For a balanced design, `views` must be from 1 to `raters`, and divide "
            f"`raters * each`. Received: raters={raters}, each={each}, views={views}"
        )
    if out.is_file() or any(out.glob("*")):
        raise InputError(
            "`out` (--out) must be a new or empty directory, so that no ratings are overwritten. "
            f"Received: out={out}"
        )
    text_count = raters * each // views
    reader = ReferenceReader(
        reference, training, text_column, label_column, text_count, encoding, keep_lines
    )
    texts = _sample_texts(sources, reader, text_count, seed, temperature)
    _write_sheets(out, _assign_raters(texts, raters, views, seed))
    return out / _KEY_FILE


def _sample_texts(
    sources: Any, reader: ReferenceReader, text_count: int, seed: int, temperature: float | None
) -> dict[str, list[str]]:
    """Returns `text_count` texts from each source and from the held-out data, by source name."""
    sources = resolve_sources(sources, reader)
    if _REAL_SOURCE in (source.name for source in sources):
        raise InputError(f"The source name {_REAL_SOURCE!r} is reserved for the held-out texts.")
    evaluator = create_evaluators(sources, text_count)[0]
    if evaluator.count < text_count:
        raise InputError(
            f"The sheets need {text_count:,} texts from each source and from the held-out data. "
            "Decrease `raters` or `each`, or increase `views` (--raters, --each, --views). "
            f"Received: {evaluator.count:,} texts"
        )
    held_out = evaluator.held_out
    # Sheets are shared with raters, so real texts are redacted if any model has `privacy=True`.
    if any(getattr(source.content, "privacy", False) for source in sources):
        held_out = redact_corpus(replace(held_out, redacted=False), seed)
    corpora: dict[str, Corpus] = {_REAL_SOURCE: held_out.subsample(text_count)}
    for source in sources:
        corpora[source.name] = source.get_samples(evaluator, text_count, seed, temperature)
    # If only some sources were lowercased, the letter case would reveal the source.
    is_lowercased = any(source.split.train.cleaning == "paper" for source in sources)
    cleaning = "paper" if is_lowercased else "default"
    return {
        name: [clean(text, cleaning) for text in corpus.texts] for name, corpus in corpora.items()
    }


def _assign_raters(
    texts: Mapping[str, Sequence[str]], raters: int, views: int, seed: int
) -> dict[str, dict[str, Any]]:
    """Assigns each text to `views` raters, and returns the shuffled items by random id."""
    # The texts are part of the seed, so that the ids of different studies do not match.
    rng = random.Random(ascii((seed, raters, views, texts)))
    items = []
    for source, source_texts in texts.items():
        item_counts = [0] * raters
        for index, text in enumerate(source_texts):
            order = sorted(range(raters), key=lambda rater: (item_counts[rater], rng.random()))
            for rater in order[:views]:
                item_counts[rater] += 1
                items.append({"rater": rater + 1, "source": source, "number": index, "text": text})
    rng.shuffle(items)
    items_by_id: dict[str, dict[str, Any]] = {}
    while len(items_by_id) < len(items):
        item_id = "".join(rng.choices(ID_ALPHABET, k=ID_LENGTH))
        items_by_id.setdefault(item_id, items[len(items_by_id)])
    return items_by_id


def _write_sheets(out: Path, items: dict[str, dict[str, Any]]) -> None:
    rows_by_rater: dict[int, list[tuple[str, str, str]]] = {}
    for item_id, item in items.items():
        # Raters would skip an empty cell, which would bias the mean of its source upward.
        cell = escape_formula(item["text"]) or "(no text)"
        rows_by_rater.setdefault(item["rater"], []).append((item_id, cell, ""))
    with write_atomically(out / SHEETS_DIRECTORY) as directory:
        directory.mkdir()
        (directory / "instructions.txt").write_text(_INSTRUCTIONS, encoding="utf-8")
        for rater, rows in rows_by_rater.items():
            path = directory / f"rater-{rater:02}.csv"
            # Without a BOM, Excel decodes the file with the encoding of the locale.
            with path.open("w", encoding="utf-8-sig", newline="") as file:
                csv.writer(file).writerows([COLUMNS, *rows])
        key = {"format_version": FORMAT_VERSION, "items": items}
        run_directory.write_json(out / _KEY_FILE, key)
