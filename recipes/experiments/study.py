"""A resumable directory of experiment results, tables and figures."""

import argparse
import csv
import logging
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from keras_textgan.augmentation.state import load_or_compute
from keras_textgan.data.formulas import escape_formula
from keras_textgan.evaluation.plots import create_figure
from keras_textgan.metrics import Interval
from keras_textgan.storage import write_atomically, write_text
from keras_textgan.training.run_directory import lock_run_directory

type Result = dict[str, Any]
type Cell = str | float | None

CLAIM_COLUMNS = "Claim", "Difference", "Low", "High", "Conclusion"

_MARKDOWN_SPECIAL_CHARACTER = re.compile(r"[\\|`*_<>\[\]&~$]")

# `configure_console` shows the messages of this namespace.
logger = logging.getLogger("keras_textgan.experiments")


@dataclass
class Study:
    """Caches experiment results as JSON, and writes tables and figures, in `directory`."""

    directory: Path

    def run_cached(self, name: str, experiment: Callable[[], Result]) -> Result:
        """Returns the saved result `name`, running `experiment` first if there is none."""
        path = self.directory / "results" / f"{name}.json"
        if not path.exists():
            logger.info(f"Running {name}.")
        return load_or_compute(path, experiment)

    def write_table(self, name: str, header: Sequence[str], rows: Sequence[Sequence[Cell]]) -> None:
        """Writes `<name>.csv` and `<name>.md`, with escaped text and numbers to one decimal."""
        write_csv(
            self.directory / f"{name}.csv",
            [_format_row(row, escape_formula) for row in (header, *rows)],
        )
        lines = [
            header,
            ["---"] * len(header),
            *(_format_row(row, _escape_markdown) for row in rows),
        ]
        markdown = "".join(f"| {' | '.join(cells)} |\n" for cells in lines)
        write_text(self.directory / f"{name}.md", markdown)

    @contextmanager
    def open_figure(self, name: str, width: float = 9.6, height: float = 4.4) -> Iterator[Figure]:
        """Yields a figure of this size in inches, and saves it as `<name>.png`."""
        with (
            create_figure(width, height) as figure,
            write_atomically(self.directory / f"{name}.png") as temporary_path,
        ):
            yield figure
            figure.savefig(temporary_path, dpi=120)


@contextmanager
def open_study(directory: Path, **identity: Any) -> Iterator[Study]:
    """Locks a new directory, or one that was started with the same `identity` (JSON values)."""
    with lock_run_directory(directory, identity, is_writer=True):
        yield Study(directory)
    logger.info(f"The tables and figures are in {directory}.")


def add_study_arguments(parser: argparse.ArgumentParser, data_help: str) -> None:
    """Adds the flags that both paper reruns have."""
    parser.add_argument(
        "--scale",
        choices=("smoke", "cpu", "paper"),
        default="cpu",
        help="smoke: minutes on a built-in corpus; cpu: hours on 2 cores (default); "
        "paper: the published sizes",
    )
    parser.add_argument("--data-dir", type=Path, metavar="DIR", help=data_help)
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="output directory (default: under saved_models/)"
    )


def evaluate_claim(statement: str, difference: Interval) -> list[Cell]:
    """Returns the `CLAIM_COLUMNS` for the claim that `difference` is positive.

    Example:
        >>> bounds = (1, 3), (-1, 3), (-3, -1)
        >>> [evaluate_claim("a > b", Interval(0, *pair))[-1] for pair in bounds]
        ['holds', 'within noise', 'does not hold']
    """
    _, low, high = difference
    if low is None or high is None or low <= 0 <= high:
        return [statement, *difference, "within noise"]
    return [statement, *difference, "holds" if low > 0 else "does not hold"]


def write_csv(path: Path, rows: Sequence[Sequence[str]]) -> None:
    """Writes `rows` atomically, with a byte order mark so that spreadsheets detect UTF-8."""
    with (
        write_atomically(path) as temporary_path,
        temporary_path.open("w", encoding="utf-8-sig", newline="") as file,
    ):
        csv.writer(file).writerows(rows)


def _format_row(row: Sequence[Cell], escape: Callable[[str], str]) -> list[str]:
    return [
        escape(cell) if isinstance(cell, str) else "" if cell is None else f"{cell:.1f}"
        for cell in row
    ]


def _escape_markdown(text: str) -> str:
    return _MARKDOWN_SPECIAL_CHARACTER.sub(r"\\\g<0>", text)
