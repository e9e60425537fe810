"""The `textgan evaluate` command."""

import argparse
from itertools import groupby
from typing import Any

from keras_textgan.cli.arguments import add_column_arguments
from keras_textgan.cli.console import print_json, print_table


def add_source_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments that `evaluate` and `sheets` share."""
    add = parser.add_argument
    add("sources", nargs="+", metavar="DIR_OR_SAMPLES", help="run directory or file of samples")
    add("--reference", metavar="FILE", required=True, help="training file or test file")
    add("--training", metavar="FILE", help="training file, if --reference is a test file")
    add_column_arguments(parser)
    add("--seed", type=int, help="sampling seed (default: 0)")
    add(
        "--temperature", type=float, metavar="T", help="sampling temperature (default: the model's)"
    )


def add_evaluate_arguments(parser: argparse.ArgumentParser) -> None:
    add_source_arguments(parser)
    add = parser.add_argument
    add("-n", type=int, help="maximum number of texts per source (default: 1000)")
    add("--references", type=int, metavar="N", help="maximum BLEU references (default: 200000)")
    add("--smoothing", action="store_true", help="smooth BLEU with NLTK's method 1")
    add("--curve", metavar="IMAGE", help="save a quality-diversity plot as .png, .svg or .pdf")
    add(
        "--temperatures",
        type=float,
        nargs="+",
        metavar="T",
        help="temperatures of the curve (default: 0.3, 0.4, ..., 1.1)",
    )
    add(
        "--no-pretrained",
        dest="pretrained",
        action="store_false",
        help="skip detection accuracy, MAUVE, perplexity and Fréchet distance (three downloads)",
    )
    add("--language-model", metavar="NAME", help="perplexity model: hf://NAME, preset or directory")
    add("--embedder", metavar="NAME", help="Fréchet distance model: hf://NAME, preset or directory")
    add("--detection-encoder", metavar="NAME", help="BERT model for detection accuracy and MAUVE")
    add("--json", action="store_true", help="print JSON")


def get_given_options(arguments: argparse.Namespace) -> dict[str, Any]:
    """Return the workflow's keyword arguments. Omitted flags keep the workflow's defaults."""
    return {
        name: value
        for name, value in vars(arguments).items()
        if value is not None and name not in ("command", "json")
    }


def run(arguments: argparse.Namespace) -> None:
    # The imports of this module's functions are deferred to keep `--help` fast.
    from keras_textgan import workflows

    output = workflows.evaluate(**get_given_options(arguments))
    if arguments.json:
        print_json(output)
        return
    results = output["results"]
    _print_metrics(results)
    reference_counts = dict.fromkeys(f"{result['references']:,}" for result in results.values())
    print(
        f"\n{output['samples']:,} texts per column. "
        f"BLEU is {'smoothed' if output['smoothing'] else 'unsmoothed'}, "
        f"against {' or '.join(reference_counts)} training texts."
    )
    for name, result in results.items():
        print(f"\n{name}: {result['assessment']['text']}")
    for name, result in results.items():
        if "curve" in result:
            _print_curve(name, result)
    if arguments.curve:
        print(f"\nSaved the plot to {arguments.curve}.")


def _print_metrics(results: dict[str, dict[str, Any]]) -> None:
    """Print one column per source. Adjacent sources with equal real metrics share that column."""
    from keras_textgan.evaluation.formatting import format_metric_rows

    columns = []
    for real_scores, names in groupby(results, key=lambda name: results[name]["real"]):
        columns += [(name, results[name]["generated"]) for name in names]
        columns.append(("real", real_scores))
    titles, scores = zip(*columns, strict=True)
    print_table([["", *titles], *format_metric_rows(scores)])


def _print_curve(name: str, result: dict[str, Any]) -> None:
    from keras_textgan.evaluation.curves import format_table

    interpolated_point = result["at_real_self_bleu"]
    rows = format_table([*result["curve"], interpolated_point or {}, result["real"]])
    titles = [name, *[""] * len(result["curve"]), "at real self-BLEU", "real"]
    print()
    print_table([[title, *row] for title, row in zip(titles, rows, strict=True)])
    if interpolated_point is None:
        print("The curve does not reach the self-BLEU of real text. Pass other --temperatures.")
