"""Measure the attribute accuracy of conditional generators on the built-in grammar."""

import argparse
from itertools import permutations
from pathlib import Path
from typing import Any

import numpy as np

import keras_textgan as ktg
from keras_textgan.cli.console import print_table
from keras_textgan.data import grammar
from keras_textgan.models.config import StagePlan

SAMPLE_COUNT = 1000
CLASSIFIERS = {"Genre": grammar.find_genre, "Lead": grammar.find_lead_gender}
PLANS = {"autoencoder": StagePlan(1, 1, 2000, 2000), "adversarial": StagePlan(1, 1, 20_000, 20_000)}
TRAINING_LENGTHS: dict[str, Any] = {"latextgan": {"plans": PLANS}, "csgan": {"steps": 400}}
RUNS = [("latextgan", ["Genre"]), ("latextgan", [*CLASSIFIERS]), ("csgan", [*CLASSIFIERS])]


def match_attributes(model: Any, requested: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Returns, per attribute, whether each seeded sample has the `requested` value."""
    labels = [" | ".join(values) for values in zip(*requested.values(), strict=True)]
    texts = model.generate(SAMPLE_COUNT, seed=0, label=labels)
    return {
        name: np.array([*map(CLASSIFIERS[name], texts)]) == requested[name] for name in requested
    }


def compute_metrics(model: Any, attributes: dict[str, list[str]]) -> dict[str, float]:
    rng = np.random.default_rng(0)
    ids = {
        name: rng.integers(len(values), size=SAMPLE_COUNT) for name, values in attributes.items()
    }
    requested = {name: np.take(attributes[name], ids[name]) for name in attributes}
    matches_before = match_attributes(model, requested)
    outcomes: dict[str, Any] = {f"{name} as requested": matches_before[name] for name in attributes}
    for changed, fixed in permutations(attributes, 2):
        new_values = np.take(attributes[changed], ids[changed] + 1, mode="wrap")
        matches_after = match_attributes(model, requested | {changed: new_values})
        outcomes[f"{changed} changes, {fixed} stays"] = (
            matches_before[fixed] & matches_after[fixed] & matches_after[changed]
        )
    outcomes["grammatical"] = [*map(grammar.is_grammatical, model.generate(SAMPLE_COUNT, seed=0))]
    return {name: float(np.mean(values)) for name, values in outcomes.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="parent of the run directories")
    output_directory = parser.parse_args().out
    columns = {}
    for model_name, label_columns in RUNS:
        directory = output_directory / "-".join([model_name, *label_columns])
        summary = ktg.workflows.train(
            grammar.sentences(),
            directory,
            model_name,
            label_column=label_columns,
            preset="tiny",
            report=False,
            privacy=False,
            **TRAINING_LENGTHS[model_name],
        )
        model = ktg.workflows.load(directory)
        scores = compute_metrics(model, dict(model.attributes) or {"Genre": [*model.label_names]})
        scores |= {name: summary["generated"][name] for name in ("self_bleu", "copied")}
        columns[directory.name] = {name: f"{100 * value:.1f}" for name, value in scores.items()}
    rows = [[name, *(column.get(name, "–") for column in columns.values())] for name in scores]
    print_table([["%", *columns], *rows])


if __name__ == "__main__":
    main()
