"""Ablate the reward of CS-GAN: train a pretrained generator on true and on shuffled advantages."""

import argparse
import random
from pathlib import Path
from typing import Any

import keras_textgan as ktg
from keras_textgan.training.run_directory import CHECKPOINT_DIRECTORY

ktg.runtime.start_tensorflow()

import tensorflow as tf  # noqa: E402

SAMPLE_COUNT = 5000
SELF_BLEU_SAMPLE_COUNT = 1000


class ShuffledReinforce(ktg.decoding.Reinforce):
    """REINFORCE with the advantages randomly permuted among the tokens of a batch."""

    def signal(self, policy: Any, samples: ktg.decoding.Samples, *args: Any) -> tf.Tensor:
        advantages = super().signal(policy, samples, *args)
        indices = tf.where(samples.tokens != ktg.text.PAD)
        seed = tf.stack([samples.seeds[0], 0])
        shuffled = tf.random.experimental.stateless_shuffle(tf.gather_nd(advantages, indices), seed)
        return tf.scatter_nd(indices, shuffled, tf.shape(advantages, tf.int64))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", help="the labeled training data of the run")
    parser.add_argument("run", type=Path, help="a finished CS-GAN run, with its checkpoints")
    parser.add_argument("--steps", type=int, default=200, help="adversarial steps (default: 200)")
    arguments = parser.parse_args()
    corpus = ktg.data.read(arguments.file, label=True)
    classifier = ktg.metrics.LabelJudge(corpus.texts, corpus.labels)
    labels = random.Random(0).choices(corpus.labels, k=SAMPLE_COUNT)
    copies = ktg.metrics.Copies(corpus.texts)

    model = ktg.models.load(arguments.run, compile=False)
    pretraining_stage = model.stages()["discriminator"]
    estimators = {
        "pretrained": None,
        "reward": model.estimator,
        "shuffled reward": ShuffledReinforce(**model.estimator.get_config()),
    }
    for name, estimator in estimators.items():
        checkpoint = ktg.callbacks.Checkpoint(
            arguments.run / CHECKPOINT_DIRECTORY / "discriminator.npz"
        )
        checkpoint.restore(pretraining_stage)
        if estimator:
            model.estimator = estimator
            model.compile()
            model.fit(model.dataset(corpus, steps=arguments.steps), verbose=0, shuffle=False)
        with model.allow_copies():
            texts = model.generate(SAMPLE_COUNT, seed=1, label=labels)
        correct_count = round(SAMPLE_COUNT * classifier.accuracy(texts, labels))
        accuracy, low, high = ktg.metrics.compute_accuracy_interval(correct_count, SAMPLE_COUNT)
        self_bleu = ktg.metrics.self_bleu(texts[:SELF_BLEU_SAMPLE_COUNT])
        print(
            f"{name:<16} label accuracy {accuracy:.1%} ({low:.1%} to {high:.1%}), "
            f"self-BLEU {self_bleu:.1%}, copied {copies.rate(texts):.1%}"
        )


if __name__ == "__main__":
    main()
