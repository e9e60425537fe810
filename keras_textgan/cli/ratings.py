"""The `textgan sheets` and `textgan ratings` commands."""

import argparse
from typing import Any

from keras_textgan.cli.console import print_json, print_table
from keras_textgan.cli.evaluate import add_source_arguments, get_given_options


def add_sheets_arguments(parser: argparse.ArgumentParser) -> None:
    add_source_arguments(parser)
    add = parser.add_argument
    add("--out", metavar="DIR", required=True, help="output directory for the sheets and the key")
    add("--raters", type=int, metavar="N", help="number of sheets (default: 30)")
    add("--each", type=int, metavar="N", help="texts per source on each sheet (default: 15)")
    add("--views", type=int, metavar="N", help="raters per text (default: 5)")


def add_ratings_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("sheets", nargs="+", metavar="SHEET", help="completed sheet, or directory of sheets")
    add("--key", metavar="FILE", required=True, help="the key.json of these sheets")
    add("--encoding", metavar="NAME", help="character encoding of the sheets (default: detected)")
    add("--json", action="store_true", help="print JSON")


def run_sheets(arguments: argparse.Namespace) -> None:
    # Deferred imports keep `--help` fast.
    from keras_textgan.workflows.sheets import SHEETS_DIRECTORY, rating_sheets

    key_path = rating_sheets(**get_given_options(arguments))
    directory = key_path.with_name(SHEETS_DIRECTORY)
    print(f"Give each rater the instructions and one sheet from {directory}.")
    print(f"Do not share {key_path}. `textgan ratings` needs it to score the completed sheets.")


def run_ratings(arguments: argparse.Namespace) -> None:
    from keras_textgan.workflows.ratings import score_ratings

    scores = score_ratings(arguments.sheets, arguments.key, encoding=arguments.encoding)
    if arguments.json:
        print_json(scores)
        return
    rows = [[name, *_format_estimate(estimate)] for name, estimate in scores["sources"].items()]
    rows += [
        [f"{difference['source']} minus {difference['minus']}", *_format_estimate(difference)]
        for difference in scores["differences"]
    ]
    print_table([["", "fluency", "95% interval"], *rows])
    print("\nRaters: {raters:,}. Ratings: {ratings:,}. Not rated: {unrated:,}.".format(**scores))
    if scores["raters"] == 1:
        print("With one rater, the intervals do not include the variance between raters.")


def _format_estimate(estimate: dict[str, Any]) -> list[str]:
    mean, low, high = estimate["mean"], estimate["low"], estimate["high"]
    return [f"{mean:.2f}", "too few ratings" if low is None else f"{low:.2f} to {high:.2f}"]
