"""Train several models for equal time, and plot quality against diversity.

The same command resumes an interrupted run. As in the published protocols, the corpus is not
redacted and copies of training texts are counted, not filtered.
"""

import argparse
from collections.abc import Mapping
from pathlib import Path

from experiments.oracle import Oracle
from experiments.study import Study, open_study
from matplotlib.figure import Figure

from keras_textgan import data, runtime
from keras_textgan.cli.arguments import add_setting_arguments
from keras_textgan.cli.console import configure_console, print_table
from keras_textgan.errors import InputError
from keras_textgan.evaluation import Scores, curves, plots
from keras_textgan.registry import MODEL_TYPES
from keras_textgan.workflows.checks import check_sampling_arguments

type Curves = Mapping[str, list[Scores]]

TOKEN_GANS = ["seqgan", "maligan", "sentigan", "relgan", "scratchgan"]
ORACLE_TEXT_COUNT = 10_000
MAX_TEST_TEXTS = 10_000


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "data",
        metavar="DATA",
        help="`oracle`, a file, or a directory with train.txt and test.txt (see docs/gans.md)",
    )
    parser.add_argument(
        "--text-column", metavar="C", help="name or 1-based index (default: detected)"
    )
    parser.add_argument("--encoding", metavar="NAME", help="text encoding (default: detected)")
    parser.add_argument(
        "--models",
        nargs="+",
        choices=[*TOKEN_GANS, "latextgan"],
        default=TOKEN_GANS,
        help="models to compare with the language model (default: all but latextgan)",
    )
    parser.add_argument(
        "--minutes", type=float, default=5.0, metavar="M", help="time budget per model (default: 5)"
    )
    parser.add_argument(
        "--temperatures",
        type=float,
        nargs="+",
        default=[0.6, 0.7, 0.8, 0.9, 1.0, 1.1],
        metavar="T",
        help="sampling temperatures (default: 0.6 to 1.1)",
    )
    parser.add_argument("--seed", type=int, default=0, help="random seed (default: 0)")
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="output directory (default: under saved_models/)"
    )
    add_setting_arguments(parser)
    return parser.parse_args()


def read_splits(source: str, text_column: str | None, encoding: str | None) -> list[data.Corpus]:
    """Returns the training and test texts of a file or directory."""
    files = [Path(source, f"{split}.txt") for split in ("train", "test")]
    if all(file.is_file() for file in files):
        # Duplicates are kept, because the metrics of Texygen count them.
        splits = (data.read_records(file, encoding=encoding).texts for file in files)
        return [data.Corpus(list(map(data.clean, texts))) for texts in splits]
    train, test, _ = data.read(source, text_column, encoding=encoding).split(
        0.2, limit=MAX_TEST_TEXTS
    )
    if not test:
        raise InputError(f"DATA is too small for a test split. Received: {len(train)} texts")
    return [train, test]


def plot_oracle_curves(figure: Figure, model_curves: Curves, real_scores: Scores) -> None:
    titles = {"nll_per_word": "held-out NLL per word", "self_bleu": "self-BLEU"}
    real_scores = real_scores | {"nll_per_word": real_scores["oracle_nll"]}
    for axes, (metric, title) in zip(figure.subplots(1, 2), titles.items(), strict=True):
        for name, curve in model_curves.items():
            points = [point for point in curve if metric in point]
            x, y = ([point[key] for point in points] for key in (metric, "oracle_nll"))
            axes.plot(x, y, "o-", markersize=4, label=name)
        axes.plot(
            real_scores[metric], real_scores["oracle_nll"], "k*", markersize=11, label="oracle"
        )
        axes.set(xlabel=f"{title} (lower is more diverse)", ylabel="oracle NLL (lower is better)")
    axes.legend()


def write_curve_table(study: Study, model_curves: Curves) -> None:
    names = [name for name, curve in model_curves.items() for _ in curve]
    points = [point for curve in model_curves.values() for point in curve]
    header, *cells = curves.format_table(points)
    rows = [[name, *row] for name, row in zip(names, cells, strict=True)]
    study.write_table("curves", ["model", *header], rows)
    print_table([["model", *header], *rows])


def main() -> None:
    arguments = parse_arguments()
    check_sampling_arguments(arguments.seed, *arguments.temperatures)
    settings: dict[str, object] = {"privacy": False}
    oracle = Oracle() if arguments.data == "oracle" else None
    if oracle:
        train, test = (data.Corpus(oracle.sample(ORACLE_TEXT_COUNT, seed)) for seed in (0, 1))
        # As published. A subword model could generate a word outside the oracle's vocabulary.
        settings["tokenizer"] = "word"
    else:
        train, test = read_splits(arguments.data, arguments.text_column, arguments.encoding)
    settings |= dict(arguments.set)
    options = {"minutes": arguments.minutes, "seed": arguments.seed}

    runtime.start_tensorflow()
    from experiments.comparison import ModelComparison, assign_settings

    names = [name for name in MODEL_TYPES if name in ("lm", *arguments.models)]
    settings_by_model = assign_settings(names, settings)
    directory = arguments.out or Path("saved_models", f"compare-{Path(arguments.data).name}")
    fingerprints = train.fingerprint(), test.fingerprint()
    with open_study(directory, options=settings | options, data=fingerprints) as study:
        comparison = ModelComparison(study, train, test, oracle)
        model_curves = {
            name: comparison.compute_curve(name, model_settings | options, arguments.temperatures)
            for name, model_settings in settings_by_model.items()
        }
        with study.open_figure("curves") as figure:
            if oracle:
                plot_oracle_curves(figure, model_curves, comparison.real_scores)
            else:
                plots.add_curve_axes(
                    figure, model_curves, [comparison.real_scores], "training text"
                )
        write_curve_table(study, model_curves | {"training text": [comparison.real_scores]})


if __name__ == "__main__":
    with configure_console():
        main()
