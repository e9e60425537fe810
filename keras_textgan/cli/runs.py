"""The commands that create or use a run: `train`, `generate` and `export`."""

import argparse
from pathlib import Path

from keras_textgan.cli.arguments import add_training_arguments, get_training_options
from keras_textgan.cli.console import print_summary
from keras_textgan.errors import InputError
from keras_textgan.registry import MODEL_TYPES

_RUN_HELP = "a finished run directory, a .keras file, or movie-plots"
_GENERATE_OPTIONS = "seed", "temperature", "top_k", "top_p", "prompt", "max_length"


def add_train_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", metavar="FILE", help="a text file, a table, or one subdirectory per class")
    add(
        "--model",
        choices=MODEL_TYPES,
        help="lm is the language model baseline, cnn the classifier (default: latextgan)",
    )
    add("--out", metavar="DIR", help="the run directory (default: saved_models/FILE-MODEL)")
    add("--no-report", dest="report", action="store_false", help="do not write report.html")
    add_training_arguments(parser)


def run_train(arguments: argparse.Namespace) -> None:
    from keras_textgan import workflows
    from keras_textgan.training.run_directory import REPORT_FILE

    file_stem = Path(arguments.file).name.partition(".")[0]
    suffix = "tuned" if arguments.start_from else arguments.model or "latextgan"
    directory = arguments.out or f"saved_models/{file_stem}-{suffix}"
    options = get_training_options(arguments) | {"report": arguments.report}
    summary = workflows.train(arguments.file, directory, arguments.model, **options)
    print_summary(summary)
    print(f"The run is in {directory}.")
    if (report_path := Path(directory, REPORT_FILE)).exists():
        print(f"Open {report_path} in a browser.")


def add_generate_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("run", metavar="DIR", help=_RUN_HELP)
    add("-n", type=int, default=10, help="number of texts (default: %(default)s)")
    add("--seed", type=int, help="the same seed gives the same texts (default: random)")
    add("--label", action="append", help="the class to generate, or COLUMN=VALUE per attribute")
    add("--prompt", metavar="TEXT", help="the prefix of each text or story")
    add("--max-length", type=int, metavar="N", help="maximum tokens per text, including the prompt")
    add("--temperature", type=float, help="lower is less diverse; 0 is greedy decoding")
    add("--top-k", type=int, metavar="K", help="sample from the K most likely tokens")
    add("--top-p", type=float, metavar="P", help="nucleus sampling with probability mass P")


def run_generate(arguments: argparse.Namespace) -> None:
    from keras_textgan import workflows

    model = workflows.load(arguments.run)
    if not model.generates_text:
        raise InputError(f"{arguments.run} contains a classifier, which cannot generate text.")
    options = {name: getattr(arguments, name) for name in _GENERATE_OPTIONS}
    label = arguments.label and _parse_label(arguments.label, bool(model.attributes))
    for texts in model.stream(arguments.n, label=label, **options):
        print("\n".join(texts), flush=True)


def _parse_label(values: list[str], has_attributes: bool) -> str | dict[str, str]:
    if has_attributes and all("=" in value for value in values):
        return dict(value.split("=", 1) for value in values)
    if len(values) > 1:
        raise InputError(
            f"Pass one --label, or one COLUMN=VALUE per attribute of the model. Received: {values}"
        )
    return values[0]


def add_export_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="DIR", help=_RUN_HELP)
    parser.add_argument("out", metavar="OUT", help="receives the next version subdirectory")


def run_export(arguments: argparse.Namespace) -> None:
    from keras_textgan import workflows

    print(workflows.export(arguments.run, arguments.out))
