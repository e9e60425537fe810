"""Rerun the tables and figures of the CS-GAN paper. The same command resumes an interrupted run."""

import argparse
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from experiments.study import (
    CLAIM_COLUMNS,
    Cell,
    Study,
    add_study_arguments,
    evaluate_claim,
    logger,
    open_study,
    write_csv,
)

from keras_textgan import data, metrics, runtime, workflows
from keras_textgan.cli.console import configure_console
from keras_textgan.data import grammar, named
from keras_textgan.errors import InputError

if TYPE_CHECKING:
    from experiments.csgan import CSGANExperiment

VARIANT_TITLES = {"no_rl_no_gan": "no RL and no GAN", "no_rl": "no RL", "full": "CS-GAN"}
MODEL_TITLES = "CNN", *VARIANT_TITLES.values()
# Table 3 as published, in the order of `MODEL_TITLES`.
PUBLISHED_ACCURACY = {
    "amazon": (84.83, 85.60, 86.18, 86.43),
    "emotion": (40.75, 39.32, 40.14, 41.52),
    "news": (72.08, 72.31, 72.09, 74.33),
}
# The maximum text lengths of Figure 7, in characters.
PUBLISHED_LENGTHS = {"sst": (60, 80, 100, 120), "yelp": (200, 500, 800, 1000)}
STAGE_NAMES = "language_model", "classifier", "discriminator", "adversarial"


@dataclass
class Scale:
    """The size of a rerun.

    Attributes:
        settings: Overrides of the `paper` preset.
        steps: Number of training steps of each of `STAGE_NAMES`.
        datasets: The datasets of Table 3.
        seed_count: Number of runs per entry of Table 3.
        betas: The values of `beta` in Figure 6. The last one must be 1.
        max_lengths: The text length limits of Figure 7, by dataset.
        step_fractions: The fraction of `steps` that a dataset gets in Figure 7. Defaults to 1.
        augment_options: Keyword arguments of `workflows.augment_file`.
    """

    settings: Mapping[str, Any]
    steps: Sequence[int]
    datasets: Sequence[str] = tuple(PUBLISHED_ACCURACY)
    seed_count: int = 3
    betas: Sequence[float] = (0, 0.025, 0.25, 0.5, 1)
    max_lengths: Mapping[str, Sequence[int]] = field(default_factory=PUBLISHED_LENGTHS.copy)
    step_fractions: Mapping[str, float] = field(default_factory=dict)
    augment_options: Mapping[str, Any] = field(default_factory=dict)


SCALES = {
    "smoke": Scale(
        settings={"embedding_size": 8, "units": 12, "rollouts": 0}
        | {"descriptor_embedding_size": 4, "widths": (3,), "filters": 4},
        steps=(2, 2, 2, 2),
        datasets=["built-in"],
        seed_count=1,
        betas=[1],
        max_lengths={"built-in": (80, 120)},
        augment_options={"generator": "lstm", "judge": "tfidf", "adversarial": False, "ratio": 0.2},
    ),
    "cpu": Scale(
        settings={"units": 128, "learning_rate": 1e-2, "dropout": 0.0, "rollouts": 1},
        steps=(1400, 2000, 60, 160),
        step_fractions={"sst": 0.3, "yelp": 0.125},
    ),
    "paper": Scale(settings={"rollouts": 16}, steps=(20_000, 10_000, 1000, 10_000)),
}


def load_dataset(name: str, data_directory: Path | None) -> data.Splits | None:
    if name == "built-in":
        return data.read(grammar.plots(30), "Plot", "Genre", sentences=True).split(0.2, 0.2)
    if data_directory and (matches := sorted(data_directory.rglob(f"{name}/train.csv"))):
        files = (matches[0].with_stem(split) for split in data.Splits._fields)
        return data.Splits(*(data.read(file, label=True) for file in files))
    if data_directory is None and name in named.DATASET_NAMES:
        return named.labelled(name)
    logger.warning(f"Skipping {name}: --data-dir has no {name}/train.csv.")
    return None


def create_experiment(
    study: Study, scale: Scale, name: str, splits: data.Splits, seed: int, step_fraction: float = 1
) -> CSGANExperiment:
    from experiments.csgan import CSGANExperiment

    steps = {
        stage: max(2, round(step_fraction * count))
        for stage, count in zip(STAGE_NAMES, scale.steps, strict=True)
    }
    return CSGANExperiment(study, f"{name}-{seed}", splits, seed, scale.settings, steps)


def load_augmented_corpus(study: Study, scale: Scale, name: str, train: data.Corpus) -> data.Corpus:
    """Returns the output of `textgan augment` for a dataset. All seeds share it."""
    real_path, augmented_path = (
        study.directory / "tables" / f"{name}-{suffix}.csv" for suffix in ("real", "augmented")
    )
    if not augmented_path.exists():
        write_csv(
            real_path, [("text", "label"), *zip(train.texts, train.labels or [], strict=True)]
        )
        workflows.augment_file(real_path, augmented_path, privacy=False, **scale.augment_options)
    return data.read(augmented_path, "text", "label")


def compute_accuracies(experiment: CSGANExperiment) -> list[float]:
    """Returns the test accuracy of each of `MODEL_TITLES`."""
    results = experiment.run_cnn_baseline(), *map(experiment.run_variant, VARIANT_TITLES)
    return [result["accuracy"] for result in results]


def get_curve(
    experiment: CSGANExperiment, metric: str, variant: str, beta: float = 1
) -> list[float]:
    return [logs[metric] for logs in experiment.run_variant(variant, beta)["history"]]


def evaluate_paired_claim(dataset: str, statement: str, differences: Any) -> list[Cell]:
    return [dataset, *evaluate_claim(statement, metrics.compute_t_interval(differences))]


def write_table_3(
    study: Study, scale: Scale, experiments: Mapping[str, list[CSGANExperiment]]
) -> list[list[Cell]]:
    """Writes the classification accuracies, and returns the claims about them."""
    rows, claims = [], []
    for name, runs in experiments.items():
        load_corpus = partial(load_augmented_corpus, study, scale, name, runs[0].splits.train)
        scores = dict(
            zip(MODEL_TITLES, np.transpose([*map(compute_accuracies, runs)]), strict=True)
        )
        scores["duplicated"] = np.array(
            [run.run_duplication_baseline()["accuracy"] for run in runs]
        )
        scores["textgan augment"] = np.array(
            [run.run_augmentation_baseline(load_corpus)["accuracy"] for run in runs]
        )
        published = dict(zip(MODEL_TITLES, PUBLISHED_ACCURACY.get(name, ()), strict=False))
        rows += [
            [name, title, *metrics.compute_t_interval(values), published.get(title)]
            for title, values in scores.items()
        ]
        pairs = [("CS-GAN", title) for title in ("CNN", "duplicated", "no RL", "no RL and no GAN")]
        claims += [
            evaluate_paired_claim(name, f"{first} beats {second}", scores[first] - scores[second])
            for first, second in [*pairs, ("textgan augment", "CNN")]
        ]
    study.write_table("table-3", ["Data", "Model", "Accuracy", "Low", "High", "Published"], rows)
    return claims


def write_table_2(study: Study, experiments: Mapping[str, list[CSGANExperiment]]) -> None:
    """Writes two samples per label."""
    rows = []
    for name, (run, *_) in experiments.items():
        result = run.run_variant("full")
        samples = list(zip(result["labels"], result["texts"], strict=True))
        for label in run.splits.train.label_names:
            rows += [[name, *sample] for sample in samples if sample[0] == label][:2]
    study.write_table("table-2", ["Data", "Label", "Sample"], rows)


def write_figures_4_to_6(study: Study, scale: Scale, run: CSGANExperiment) -> None:
    from keras_textgan.evaluation.report.plots import plot_feature_statistics

    with study.open_figure("figure-4", 6.4) as figure:
        axes = figure.add_subplot(xlabel="validation interval", ylabel="held-out NLL per character")
        for variant, title in VARIANT_TITLES.items():
            axes.plot(get_curve(run, "val_nll", variant), ".-", label=title)
        axes.legend()

    features = {
        title: run.classifier.features(run.run_variant(variant)["texts"])
        for variant, title in VARIANT_TITLES.items()
    }
    with study.open_figure("figure-5") as figure:
        plot_feature_statistics(figure, run.test_features, features)
    distances: list[list[Cell]] = [
        [title, metrics.frechet_distance(run.test_features, values)]
        for title, values in features.items()
    ]
    study.write_table("figure-5", ["Model", "Fréchet distance to test rows"], distances)

    with study.open_figure("figure-6") as figure:
        metric_by_split = {"training": "real_loss", "held-out": "val_real_loss"}
        for axes, split in zip(figure.subplots(1, 2), metric_by_split, strict=True):
            for beta in scale.betas:
                losses = get_curve(run, metric_by_split[split], "full", beta)
                axes.plot(losses, ".-", label=f"beta {beta:g}")
            axes.set(title=f"Classifier loss on real {split} rows", xlabel="validation interval")
        axes.legend()


def evaluate_figures_4_to_6(
    scale: Scale, name: str, runs: list[CSGANExperiment]
) -> Iterator[list[Cell]]:
    """Yields the claims about these figures. Differences are multiplied by 100."""

    def get_final_values(metric: str, variant: str) -> np.ndarray:
        return 100 * np.array([get_curve(run, metric, variant)[-1] for run in runs])

    def get_distances(variant: str) -> np.ndarray:
        return 100 * np.array([run.compute_feature_distance(variant) for run in runs])

    for first, second in pairwise(reversed(VARIANT_TITLES)):
        first_title, second_title = VARIANT_TITLES[first], VARIANT_TITLES[second]
        yield evaluate_paired_claim(
            name,
            f"{first_title} ends at a lower NLL than {second_title}",
            get_final_values("val_nll", second) - get_final_values("val_nll", first),
        )
        yield evaluate_paired_claim(
            name,
            f"{first_title} has a lower feature distance than {second_title}",
            get_distances(second) - get_distances(first),
        )
    for beta in scale.betas[:-1]:
        final_loss = 100 * get_curve(runs[0], "val_real_loss", "full", beta)[-1]
        difference = metrics.compute_difference_interval(
            [final_loss], get_final_values("val_real_loss", "full")
        )
        statement = f"beta 1 ends at a lower held-out loss than {beta:g}"
        yield [name, *evaluate_claim(statement, difference)]


def write_figure_7(
    study: Study, scale: Scale, datasets: Mapping[str, data.Splits]
) -> list[list[Cell]]:
    """Writes accuracy by maximum text length, and returns the claims about it."""

    def run_with_max_length(name: str, max_length: int) -> list[float]:
        splits = data.Splits._make(
            split.select(index for index, text in enumerate(split.texts) if len(text) <= max_length)
            for split in datasets[name]
        )
        fraction = scale.step_fractions.get(name, 1)
        return compute_accuracies(
            create_experiment(study, scale, f"{name}-{max_length}", splits, 0, fraction)
        )

    accuracies = {
        name: [run_with_max_length(name, length) for length in lengths]
        for name, lengths in scale.max_lengths.items()
        if name in datasets
    }
    table: list[list[Cell]] = []
    claims = []
    with study.open_figure("figure-7") as figure:
        for index, (name, rows) in enumerate(accuracies.items(), 1):
            lengths = scale.max_lengths[name]
            axes = figure.add_subplot(1, len(accuracies), index, title=name, xticks=lengths)
            axes.plot(lengths, rows, "o-", label=MODEL_TITLES)
            axes.set(xlabel="maximum length in characters", ylabel="accuracy, %")
            axes.legend()
            table += [[f"{name}-{length}", *row] for length, row in zip(lengths, rows, strict=True)]
            *baselines, csgan_accuracies = np.transpose(rows)
            claims.append(
                evaluate_paired_claim(
                    name, "the next length scores lower", -np.diff(csgan_accuracies)
                )
            )
            claims += [
                evaluate_paired_claim(name, f"CS-GAN beats {title}", csgan_accuracies - baseline)
                for title, baseline in zip(MODEL_TITLES, baselines, strict=False)
            ]
    study.write_table("figure-7", ["Data", *MODEL_TITLES], table)
    return claims


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_study_arguments(
        parser, "contains DATASET/train.csv, dev.csv and test.csv (default: download)"
    )
    arguments = parser.parse_args()
    scale = SCALES[arguments.scale]
    datasets = {
        name: splits
        for name in (*scale.datasets, *scale.max_lengths)
        if (splits := load_dataset(name, arguments.data_dir))
    }
    if datasets.keys().isdisjoint(scale.datasets):
        raise InputError(
            f"--data-dir must contain one of {', '.join(scale.datasets)}. "
            f"Received: {arguments.data_dir}"
        )

    runtime.start_tensorflow()
    directory = arguments.out or Path("saved_models", f"csgan-experiments-{arguments.scale}")
    fingerprints = {name: [split.fingerprint() for split in datasets[name]] for name in datasets}
    with open_study(directory, scale=asdict(scale), data=fingerprints) as study:
        experiments = {
            name: [
                create_experiment(study, scale, name, datasets[name], seed)
                for seed in range(scale.seed_count)
            ]
            for name in scale.datasets
            if name in datasets
        }
        first_name, first_runs = next(iter(experiments.items()))
        claims = write_table_3(study, scale, experiments)
        write_table_2(study, experiments)
        write_figures_4_to_6(study, scale, first_runs[0])
        claims += evaluate_figures_4_to_6(scale, first_name, first_runs)
        claims += write_figure_7(study, scale, datasets)
        study.write_table("claims", ["Data", *CLAIM_COLUMNS], claims)


if __name__ == "__main__":
    with configure_console():
        main()
