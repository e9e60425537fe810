"""The arguments that several commands and recipes share."""

import argparse
import json
from pathlib import Path
from typing import Any

# The keyword arguments of `workflows.train` that `add_training_arguments` has a flag for.
_TRAINING_OPTIONS = (
    "text_column",
    "label_column",
    "encoding",
    "keep_lines",
    "preset",
    "start_from",
    "seed",
    "minutes",
    "steps",
    "devices",
)
_RESERVED_NAMES = (*_TRAINING_OPTIONS, "source", "out", "model", "report")


def add_column_arguments(parser: argparse.ArgumentParser, keep_lines: bool = True) -> None:
    """Adds the flags that control how a file is read. `keep_lines=False` omits `--keep-lines`."""
    add = parser.add_argument
    add("--text-column", metavar="C", help="column name or 1-based index (default: detected)")
    add("--label-column", action="append", metavar="C", help="column name or 1-based index")
    add("--encoding", metavar="NAME", help="character encoding, such as cp1251 (default: detected)")
    if keep_lines:
        add(
            "--keep-lines",
            action="store_true",
            default=None,
            help="read each line of a text file as one text: no header or table detection, "
            "paragraph joining or sentence splitting",
        )


def add_inspect_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE")
    parser.add_argument("--json", action="store_true", help="print JSON")
    add_column_arguments(parser)


def add_training_arguments(parser: argparse.ArgumentParser) -> None:
    """Adds the flags that `get_training_options` reads."""
    add_column_arguments(parser)
    add = parser.add_argument
    add("--preset", choices=("tiny", "base", "paper", "pretrained"), help="default: base")
    add("--from", dest="start_from", metavar="DIR", help="fine-tune a finished run, or movie-plots")
    add("--seed", type=int, help="random seed (default: 0)")
    add("--minutes", type=float, metavar="M", help="time budget for the whole run")
    add("--steps", type=int, metavar="N", help="training steps per stage")
    add("--devices", type=int, metavar="N", help="number of replicas (default: one per GPU)")
    add(
        "--no-privacy",
        dest="privacy",
        action="store_false",
        default=None,
        help="for a public corpus: do not redact personal data or filter copies of training texts",
    )
    add_setting_arguments(parser)


def add_setting_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--set",
        type=_parse_setting,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="override a setting of the preset, such as tokenizer=word or variant=no_rl",
    )


def parse_recipe_arguments(description: str | None, data_help: str) -> argparse.Namespace:
    """Parses the command line of a training recipe."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", help=f"{data_help} (default: a built-in synthetic corpus)")
    parser.add_argument("--out", type=Path, help="the run directory (default: in saved_models/)")
    add_training_arguments(parser)
    return parser.parse_args()


def get_training_options(arguments: argparse.Namespace) -> dict[str, Any]:
    """Returns the keyword arguments of `workflows.train` that the command line sets."""
    values = {name: getattr(arguments, name) for name in (*_TRAINING_OPTIONS, "privacy")}
    return dict(arguments.set) | {
        name: value for name, value in values.items() if value is not None
    }


def _parse_setting(assignment: str) -> tuple[str, Any]:
    """Parses `NAME=VALUE`. The value is JSON, in any case and with `none` for null, or a string."""
    name, separator, value = assignment.partition("=")
    name = name.strip().replace("-", "_")
    if not separator:
        raise argparse.ArgumentTypeError(f"expected NAME=VALUE. Received: {assignment!r}")
    if name in _RESERVED_NAMES:
        raise argparse.ArgumentTypeError(f"{name} is not a setting; it has a separate argument")
    try:
        return name, json.loads(value.lower().replace("none", "null"))
    except ValueError, RecursionError:
        return name, value
