"""The parser and entry point of the `textgan` command."""

import argparse

from keras_textgan import __version__
from keras_textgan.cli import augment, evaluate, inspect, ratings, runs
from keras_textgan.cli.arguments import add_inspect_arguments
from keras_textgan.cli.console import configure_console

# Name: (function that adds the arguments, handler, description).
_COMMANDS = {
    "train": (
        runs.add_train_arguments,
        runs.run_train,
        "Train a model on a file. Repeating the command resumes an interrupted run.",
    ),
    "generate": (runs.add_generate_arguments, runs.run_generate, "Generate texts, one per line."),
    "augment": (
        augment.add_arguments,
        augment.run,
        "Add generated rows to a labeled table, and test whether they improve a classifier.",
    ),
    "evaluate": (
        evaluate.add_evaluate_arguments,
        evaluate.run,
        "Score runs or sample files against real held-out text.",
    ),
    "sheets": (
        ratings.add_sheets_arguments,
        ratings.run_sheets,
        "Write blinded sheets for human fluency ratings.",
    ),
    "ratings": (
        ratings.add_ratings_arguments,
        ratings.run_ratings,
        "Score completed rating sheets, with confidence intervals.",
    ),
    "export": (runs.add_export_arguments, runs.run_export, "Export a SavedModel for TF Serving."),
    "inspect": (add_inspect_arguments, inspect.run, "Show how a file is read."),
}


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="textgan", description="Train, sample, evaluate and export text GANs."
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (add_arguments, _, description) in _COMMANDS.items():
        add_arguments(subparsers.add_parser(name, help=description, description=description))
    return parser


def main(argv: list[str] | None = None) -> None:
    arguments = build_parser().parse_args(argv)
    _, handler, _ = _COMMANDS[arguments.command]
    with configure_console():
        handler(arguments)
