"""Score runs as Texygen does: 10,000 samples, smoothed BLEU-4, all test texts as references."""

import argparse
from pathlib import Path
from typing import Any

import keras_textgan as ktg
from keras_textgan import metrics

SAMPLE_COUNT = 10_000


def generate_raw_samples(run: str) -> list[str]:
    model: Any = ktg.workflows.load(run)
    with model.allow_copies():
        return model.generate(SAMPLE_COUNT, seed=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train", type=Path, help="the training texts, one per line")
    parser.add_argument("test", type=Path, help="the test texts, one per line")
    parser.add_argument("runs", nargs="*", help="run directories")
    arguments = parser.parse_args()

    train, test = (
        path.read_text("utf-8").splitlines() for path in (arguments.train, arguments.test)
    )
    bleu, copies = metrics.Bleu(test), metrics.Copies(train)
    for name in ["training texts", *arguments.runs]:
        texts = generate_raw_samples(name) if name in arguments.runs else train[:SAMPLE_COUNT]
        print(
            f"{name}: BLEU-4 {bleu.score(texts, smoothing=True)[-1]:.3f}, "
            f"self-BLEU-4 {metrics.self_bleu(texts):.3f}, copied {copies.rate(texts):.3f}"
        )


if __name__ == "__main__":
    main()
