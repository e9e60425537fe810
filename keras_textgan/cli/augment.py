"""The `textgan augment` command."""

import argparse
from typing import Any

from keras_textgan.cli.arguments import add_column_arguments
from keras_textgan.cli.console import print_json, print_table
from keras_textgan.data.records import describe_dropped
from keras_textgan.errors import InputError

_FORWARDED_ARGUMENTS = (
    "text_column",
    "encoding",
    "ratio",
    "balance",
    "test",
    "generator",
    "judge",
    "adversarial",
    "privacy",
    "seed",
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="a table of texts and labels")
    parser.add_argument(
        "--out", required=True, metavar="FILE", help="a new file of the same format"
    )
    add_column_arguments(parser, keep_lines=False)
    parser.add_argument(
        "--ratio",
        type=float,
        metavar="R",
        help="synthetic rows per real row (default: about 50,000 words in total, at most 50)",
    )
    parser.add_argument("--balance", action="store_true", help="equalize the class sizes")
    parser.add_argument(
        "--test", metavar="FILE", help="labeled rows to validate on (default: cross-validation)"
    )
    parser.add_argument(
        "--generator",
        metavar="NAME",
        help="lstm, which needs no download, or a keras-hub preset, hf:// name or directory",
    )
    parser.add_argument(
        "--judge",
        metavar="NAME",
        help="features of the pseudo-labeler: tfidf, or a pretrained BERT",
    )
    parser.add_argument(
        "--adversarial",
        action=argparse.BooleanOptionalAction,
        help="run the adversarial stages of CS-GAN (default: for lstm only)",
    )
    parser.add_argument(
        "--no-privacy",
        dest="privacy",
        action="store_false",
        help="for a public corpus: train the generator on unredacted text",
    )
    parser.add_argument("--seed", type=int, default=0, help="random seed (default: 0)")
    parser.add_argument("--json", action="store_true", help="print the summary as JSON")


def get_options(arguments: argparse.Namespace) -> dict[str, Any]:
    """Returns the keyword arguments of `workflows.augment_file`."""
    label_column, *extra_columns = arguments.label_column or [None]
    if extra_columns:
        raise InputError(
            f"Augmentation takes one --label-column. Received: {', '.join(arguments.label_column)}"
        )
    options = {name: getattr(arguments, name) for name in _FORWARDED_ARGUMENTS}
    return options | {"label_column": label_column}


def print_summary(summary: dict[str, Any]) -> None:
    """Prints the result of `workflows.augment_file`."""
    print(
        f"Added {summary['added_rows']:,} synthetic rows (target: {summary['asked_rows']:,}) "
        f"to {summary['real_rows']:,} real rows."
    )
    if summary["dropped"]:
        print(f"Dropped: {describe_dropped(summary['dropped'])}.")
    validation = summary["verdict"]
    method = f" ({summary['folds']}-fold cross-validation)" if summary["folds"] > 1 else ""
    print(f"\nOn {validation['held_out_rows']:,} held-out rows{method}, with 95% intervals:")
    format_interval = "{value:.1%} ({low:.1%} to {high:.1%})".format_map
    rows = [
        [name, *map(format_interval, scores.values())]
        for name, scores in validation["scores"].items()
    ]
    print_table([["", "accuracy", "macro-F1"], *rows])
    print(f"\n{validation['conclusion']}")


def run(arguments: argparse.Namespace) -> None:
    from keras_textgan import workflows

    summary = workflows.augment_file(arguments.file, arguments.out, **get_options(arguments))
    (print_json if arguments.json else print_summary)(summary)
