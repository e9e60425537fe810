"""Time the first call of every public method and command on a labeled CSV file."""

import argparse
import csv
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras_textgan as ktg
from keras_textgan import metrics

# The model needs about this many steps to learn to generate the end token.
TRAINING_STEPS = 100
MAX_SAMPLE_COUNT = 10_000


def time_call(name: str, function: Callable, /, *args: Any, **kwargs: Any) -> Any:
    """Calls `function`, prints its duration under `name`, and returns its result."""
    start = time.perf_counter()
    result = function(*args, **kwargs)
    print(f"{name:<32}{time.perf_counter() - start:>8.2f} s", flush=True)
    return result


def time_metrics(train: ktg.data.Corpus, dev: ktg.data.Corpus) -> None:
    time_call("Bleu.score", time_call("Bleu", metrics.Bleu, train.texts).score, dev.texts)
    time_call("Copies.found", time_call("Copies", metrics.Copies, train.texts).found, dev.texts)
    neighbours = time_call("Neighbours", metrics.Neighbours, train.texts)
    time_call("Neighbours.nearest", neighbours.nearest, dev.texts)
    time_call("Neighbours.near_copies", neighbours.near_copies, dev.texts)
    classifier = time_call("LabelJudge", metrics.LabelJudge, train.texts, train.labels)
    time_call("LabelJudge.accuracy", classifier.accuracy, dev.texts, dev.labels)
    time_call("self_bleu", metrics.self_bleu, dev.texts)
    time_call("distinct", metrics.distinct, dev.texts, 3)


def time_model(model_class: Any, train: ktg.data.Corpus, dev: ktg.data.Corpus, path: Path) -> None:
    prefix = model_class.__name__
    model = time_call(
        f"{prefix}.from_preset", model_class.from_preset, "tiny", train, privacy=False
    )

    def time_method(name: str, *args: Any, **kwargs: Any) -> Any:
        return time_call(f"{prefix}.{name}", getattr(model, name), *args, **kwargs)

    examples = time_method("examples", train)
    first_stage = next(iter(model.stages().values()))
    first_stage.fit(first_stage.dataset(examples, steps=TRAINING_STEPS), shuffle=False, verbose=0)
    time_method("fit", time_method("dataset", examples, steps=1), shuffle=False, verbose=0)
    time_method("generate", min(len(train), MAX_SAMPLE_COUNT), seed=0)
    if model.has_latents:
        time_method("decode", time_method("encode", dev))
        time_method("interpolate", *dev.texts[:2])
    else:
        time_method("classify", train)
    time_call("Evaluator.evaluate", ktg.evaluation.Evaluator(train, dev).evaluate, model)
    time_method("save", path.with_suffix(".keras"))
    time_call("models.load", ktg.models.load, path.with_suffix(".keras"))
    time_method("export", path)


def time_methods(file: str, directory: Path) -> None:
    corpus = time_call("data.read", ktg.data.read, file, label=True, sentences=True)
    train, dev, _ = time_call("Corpus.split", corpus.split, 0.1)
    print(f"{len(train):,} training sentences and {len(dev):,} validation sentences.")
    time_metrics(train, dev)
    time_call("import TensorFlow", ktg.runtime.start_tensorflow)
    for model_class in (ktg.models.LaTextGAN, ktg.models.CSGAN):
        time_model(model_class, train, dev, directory / model_class.__name__)


def time_commands(file: str, directory: Path) -> None:
    def time_command(*args: Any) -> None:
        command = [sys.executable, "-m", "keras_textgan.cli", *map(str, args)]
        time_call(f"textgan {args[0]}", subprocess.run, command, capture_output=True, check=True)

    run, ratings = directory / "run", directory / "ratings"
    time_command("inspect", file)
    time_command(
        "train", file, "--preset=tiny", "--no-privacy", "--steps", TRAINING_STEPS, "--out", run
    )
    time_command("generate", run)
    time_command("evaluate", run, "--reference", file, "--no-pretrained")
    time_command("export", run, directory / "export")
    time_command("sheets", run, "--reference", file, "--out", ratings, "--raters", 5, "--each", 10)
    for sheet in (ratings / "sheets").glob("*.csv"):
        header, *rows = csv.reader(sheet.read_text("utf-8-sig").splitlines())
        with sheet.open("w", encoding="utf-8", newline="") as sheet_file:
            csv.writer(sheet_file).writerows([header, *([*row[:-1], 3] for row in rows)])
    time_command("ratings", ratings / "sheets", "--key", ratings / "key.json")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", help="a CSV file with the columns text and label")
    parser.add_argument("--only", choices=["methods", "commands"], help="default: both")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        for name, benchmark in {"commands": time_commands, "methods": time_methods}.items():
            if arguments.only in (None, name):
                benchmark(arguments.file, Path(directory))


if __name__ == "__main__":
    main()
