"""Rerun the tables and figures of the LaTextGAN paper. The same command resumes an interrupted run.

Figure 2 needs umap-learn: pip install "keras-textgan[papers]".
"""

import argparse
import importlib.util
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from experiments.study import (
    CLAIM_COLUMNS,
    Cell,
    Result,
    Study,
    add_study_arguments,
    evaluate_claim,
    logger,
    open_study,
)

from keras_textgan import data, metrics, runtime
from keras_textgan.cli.console import configure_console
from keras_textgan.data import grammar, named
from keras_textgan.errors import InputError

if TYPE_CHECKING:
    from experiments.latextgan import LaTextGANExperiment

type Runs = Mapping[str, list[Result]]
"""The result of each seed, by row of Table 1."""

# The rows of Table 1: overrides of the `paper` preset, and the published BLEU-1 to BLEU-4.
# "40-10" has 40 residual blocks in the generator and 10 in the critic.
TABLE_1: dict[str, tuple[dict[str, int], tuple[float | None, ...]]] = {
    "40-40": ({}, (85.4, 61.3, 21.4, 1.5)),
    "10-10": ({"generator_blocks": 10, "critic_blocks": 10}, (84.4, 55.8, 14.8, 0.6)),
    "20-20": ({"generator_blocks": 20, "critic_blocks": 20}, (85.6, 57.4, 19.3, 1.1)),
    "60-60": ({"generator_blocks": 60, "critic_blocks": 60}, (85.4, 56.2, 16.7, 0.8)),
    "40-10": ({"critic_blocks": 10}, (85.5, 60.2, 15.5, 0.0)),
    "10-40": ({"generator_blocks": 10}, (86.7, 59.9, 21.4, 0.9)),
    "critic-steps-5": ({"critic_steps": 5}, (87.1, 59.2, 20.9, 1.4)),
    "critic-steps-15": ({"critic_steps": 15}, (87.6, 59.2, 18.4, 1.0)),
    "words-20": ({"max_length": 21}, (83.7, 52.2, 12.8, 0.7)),
    "words-10": ({"max_length": 11}, (70.4, 34.7, 4.7, 0.0)),
    "baseline": ({}, (94.6, 84.4, 66.9, 40.5)),
    "base-preset": ({}, (None,) * 4),
}
PUBLISHED_RECONSTRUCTION_BLEU = 86.2, 81.2, 77.2, 73.8
# The conclusions of the paper depend on these rows, so they are run with several seeds.
MAIN_ROWS = "40-40", "10-10"
# An autoencoder whose latent vector preserves word order, for Table 4.
ORDERED_SETTINGS = {
    "ordered_codes": True,
    "code_size": 512,
    "code_noise": 0.1,
    "max_length": 64,
    "units": 64,
    "vocabulary_size": 4000,
    "learning_rate": 1e-2,
    "phrase_buckets": None,
}
MAX_HELD_OUT_TEXTS = 4253
PLOTTED_METRICS = "generator_loss", "critic_loss", "frechet_distance"
BLEU_COLUMNS = [f"BLEU-{order}" for order in range(1, 5)]


@dataclass
class Scale:
    """The size of a rerun.

    Attributes:
        example_count: Number of training examples, over all epochs, per autoencoder or baseline.
        generator_updates: Number of generator updates per GAN.
        seed_count: Number of runs of each of `MAIN_ROWS`.
        settings: Preset overrides for `"gan"`, `"baseline"`, `"base-preset"` and `"ordered"`.
    """

    example_count: int
    generator_updates: int
    seed_count: int = 3
    settings: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)


SMOKE_SETTINGS = {"vocabulary_size": 300, "embedding_size": 8, "units": 16}
CPU_SETTINGS = {"candidates": 1024, "learning_rate": 4e-3, "batch_size": 128}
SCALES = {
    "smoke": Scale(
        example_count=200,
        generator_updates=2,
        seed_count=1,
        settings={
            "gan": SMOKE_SETTINGS
            | {"encoder_units": 8, "noise_size": 16, "width": 16}
            | {"generator_blocks": 1, "critic_blocks": 1},
            "baseline": SMOKE_SETTINGS,
            "base-preset": SMOKE_SETTINGS | {"phrase_buckets": 512},
            "ordered": SMOKE_SETTINGS | {"code_size": 16},
        },
    ),
    "cpu": Scale(
        example_count=450_000,
        generator_updates=800,
        settings={
            "gan": CPU_SETTINGS
            | {"encoder_units": 64, "units": 128, "noise_size": 128, "width": 128}
            | {"adversarial_learning_rate": 4e-4, "max_codes": 50_000},
            "baseline": CPU_SETTINGS,
        },
    ),
    "paper": Scale(example_count=2 * 561_710, generator_updates=7000),
}


def find_plots(scale_name: str, data_directory: Path | None) -> Any:
    """Returns a source of `data.read` with a `Plot` column."""
    if scale_name == "smoke":
        # Truncation supplies the sentences of under 10 words that the grammar does not generate.
        plots = enumerate(grammar.plots(100))
        return [{"Plot": row["Plot"][: 20 + 3 * index]} for index, row in plots]
    if data_directory is None:
        return named.wikipedia_plots()
    files = sorted(data_directory.rglob("*plots*.csv*"))
    if len(files) != 1:
        raise InputError(
            "--data-dir must contain exactly one *plots*.csv. "
            f"Received: {len(files)} in {data_directory}"
        )
    return files[0]


def run_row(experiment: LaTextGANExperiment, scale: Scale, row: str) -> list[Result]:
    """Returns the result of each seed for a row of Table 1."""
    if row == "baseline":
        return [experiment.run_language_model(row, scale.settings.get(row, {}))]
    if row == "base-preset":
        return [experiment.run_base_gan(row, scale.settings.get(row, {}))]
    seeds = range(scale.seed_count if row in MAIN_ROWS else 1)
    return [experiment.run_paper_gan(row, TABLE_1[row][0], seed) for seed in seeds]


def select_first_seeds(runs: Runs, *rows: str) -> dict[str, Result]:
    """Returns the first result of each of `rows` and of the `base` preset, where they were run."""
    return {row: runs[row][0] for row in (*rows, "base-preset") if row in runs}


def get_percentages(scores: Mapping[str, float]) -> list[float]:
    names = "bleu_1", "bleu_2", "bleu_3", "bleu_4", "self_bleu", "copied"
    return [100 * scores[name] for name in names]


def write_tables(
    study: Study, runs: Runs, real_scores: Mapping[str, float], ordered_result: Result
) -> None:
    published_columns = [f"{column}, published" for column in BLEU_COLUMNS]
    rows: list[list[Cell]] = [
        [row, *np.mean([get_percentages(run["scores"]) for run in runs[row]], 0), *TABLE_1[row][1]]
        for row in runs
    ]
    rows.append(["real", *get_percentages(real_scores), *[None] * len(published_columns)])
    study.write_table(
        "table-1", ["Model", *BLEU_COLUMNS, "Self-BLEU", "Copied", *published_columns], rows
    )

    for name, table_rows in {"table-3": ("baseline", "10-10"), "table-5": MAIN_ROWS}.items():
        results = select_first_seeds(runs, *table_rows)
        samples = [[row, text] for row, result in results.items() for text in result["texts"]]
        study.write_table(name, ["Model", "Sample"], samples)

    results = select_first_seeds(runs, "40-40") | {"ordered": ordered_result}
    rows = [["published", *PUBLISHED_RECONSTRUCTION_BLEU]]
    rows += [[row, *100 * np.array(results[row]["reconstruction_bleu"])] for row in results]
    study.write_table("table-4", ["Model", *BLEU_COLUMNS], rows)


def write_claims(study: Study, runs: Runs) -> None:
    """Tests the claims of the paper about its 40-40 model against the rows that were run."""

    def compare_scores(metric: str, first: str, second: str) -> metrics.Interval:
        scores = ([100 * run["scores"][metric] for run in runs[row]] for row in (first, second))
        return metrics.compute_difference_interval(*scores)

    def compute_mean_distances(row: str, third_index: int) -> np.ndarray:
        """Returns each seed's mean Fréchet distance over one third of its training."""
        curves = ([logs["frechet_distance"] for logs in run["history"]] for run in runs[row])
        return np.array([np.split(np.repeat(curve, 3), 3)[third_index].mean() for curve in curves])

    differences = {}
    for row in runs:
        if row not in ("40-40", "base-preset"):
            first, second = (row, "40-40") if row == "baseline" else ("40-40", row)
            statement = f"{first} has a higher BLEU-4 than {second}"
            differences[statement] = compare_scores("bleu_4", first, second)
    final_distances = compute_mean_distances("40-40", 2)
    if "10-10" in runs:
        differences["40-40 has a higher self-BLEU than 10-10"] = compare_scores(
            "self_bleu", *MAIN_ROWS
        )
        differences["40-40 ends at a higher Fréchet distance than 10-10"] = (
            metrics.compute_difference_interval(final_distances, compute_mean_distances("10-10", 2))
        )
    differences["The Fréchet distance of 40-40 rises in the last third of training"] = (
        metrics.compute_t_interval(final_distances - compute_mean_distances("40-40", 1))
    )
    study.write_table(
        "claims", CLAIM_COLUMNS, [evaluate_claim(*item) for item in differences.items()]
    )


def write_figure_2(study: Study, results: Mapping[str, Result]) -> None:
    """Plots the real and the generated latent vectors of each model in one UMAP projection."""
    if importlib.util.find_spec("umap") is None:
        logger.warning("Skipping Figure 2. Run `pip install umap-learn` and repeat this command.")
        return
    from umap import UMAP

    from keras_textgan.evaluation.report.plots import plot_latent_vectors

    with study.open_figure("figure-2", width=4.4 * len(results)) as figure:
        for index, (row, result) in enumerate(results.items(), 1):
            real, generated = result["real_latents"], result["generated_latents"]
            points = UMAP(random_state=0, n_jobs=1).fit_transform(np.array(real + generated))
            axes = figure.add_subplot(1, len(results), index, title=row)
            plot_latent_vectors(axes, points[: len(real)], points[len(real) :], "UMAP")


def write_figure_3(study: Study, results: Mapping[str, Result]) -> None:
    """Plots the training curves of each model."""
    with study.open_figure("figure-3", height=2.6 * len(results)) as figure:
        for index, (row, metric) in enumerate(product(results, PLOTTED_METRICS), 1):
            axes = figure.add_subplot(len(results), len(PLOTTED_METRICS), index)
            axes.plot([logs[metric] for logs in results[row]["history"]], ".-")
            axes.set(title=f"{row}: {metric}", xlabel="validation interval")
            if metric == "frechet_distance":
                axes.set_yscale("log", base=2)
                axes.yaxis.set_major_formatter("{x:g}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_study_arguments(parser, "contains *plots*.csv or *plots*.csv.gz (default: from Kaggle)")
    parser.add_argument(
        "--rows", nargs="+", choices=TABLE_1, default=TABLE_1, help="rows of Table 1 (default: all)"
    )
    arguments = parser.parse_args()
    scale = SCALES[arguments.scale]
    corpus = data.read(find_plots(arguments.scale, arguments.data_dir), "Plot", cleaning="paper")
    splits = corpus.split(0.1, 0.1, limit=MAX_HELD_OUT_TEXTS)

    runtime.start_tensorflow()
    from experiments.latextgan import LaTextGANExperiment

    directory = arguments.out or Path("saved_models", f"latextgan-experiments-{arguments.scale}")
    with open_study(directory, scale=asdict(scale), data=corpus.fingerprint()) as study:
        experiment = LaTextGANExperiment(
            study,
            splits,
            scale.settings.get("gan", {}),
            scale.example_count,
            scale.generator_updates,
        )
        runs = {row: run_row(experiment, scale, row) for row in arguments.rows}
        ordered_settings = {**ORDERED_SETTINGS, **scale.settings.get("ordered", {})}
        ordered_result = experiment.run_base_autoencoder("ordered", ordered_settings)
        write_tables(study, runs, experiment.evaluator.real, ordered_result)
        if "40-40" in runs:
            write_claims(study, runs)
        if results := select_first_seeds(runs, *MAIN_ROWS):
            write_figure_2(study, results)
            write_figure_3(study, results)


if __name__ == "__main__":
    with configure_console():
        main()
