"""Compare LaTextGAN with a language model and with its own ablations, at equal self-BLEU."""

import argparse
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

import keras_textgan as ktg
from keras_textgan import evaluation, randomness
from keras_textgan.decoding import Policy, RejectingPolicy, sample
from keras_textgan.models import LanguageModel, LaTextGAN, Update
from keras_textgan.models.ngram_critic import (
    build_ngram_fields,
    build_ngram_optimizer,
    build_ngram_update,
)
from keras_textgan.models.text_model import decode_strings
from keras_textgan.models.update import Batch
from keras_textgan.networks import PhraseCritic
from keras_textgan.pretrained.perplexity import Perplexity
from keras_textgan.storage import SUMMARY_FILE
from keras_textgan.text.examples import Examples
from keras_textgan.training import origin, run_directory

SEEDS = 1, 2, 3
PERPLEXITY_SAMPLE_COUNT = 500


@dataclass
class AblatedGAN:
    """The decoder of a GAN, with its latent generator or its n-gram critic removed.

    Attributes:
        gan: The trained model.
        real_latents: If given, a Gaussian fitted to them replaces the latent generator.
        use_ngram_critic: Whether the n-gram critic rejects tokens during sampling.
    """

    gan: LaTextGAN
    real_latents: np.ndarray | None
    use_ngram_critic: bool

    def generate(self, n: int, seed: int, temperature: float) -> list[str]:
        if self.real_latents is None:
            latents = self.gan.generate_codes(n, seed)
        else:
            mean, covariance = self.real_latents.mean(0), np.cov(self.real_latents.T)
            samples = np.random.default_rng(seed).multivariate_normal(mean, covariance, n)
            latents = self.gan.autoencoder.encoder.normalize(samples.astype(np.float32))
        model = self.gan if self.use_ngram_critic else self.gan.autoencoder
        signature = tf.TensorSpec([None, latents.shape[1]]), tf.TensorSpec([None], "int64")
        decode = model._get_traced(model._decode_context, *signature, tf.TensorSpec([]))
        return decode_strings(decode(latents, randomness.fork(seed, tf.range(n)), temperature))


class LanguageModelWithCritic(LanguageModel):
    """A frozen language model with a new, trainable n-gram critic of the same size as the GAN's."""

    def __init__(self, language_model: LanguageModel, gan: LaTextGAN) -> None:
        super().__init__(
            language_model.tokenizer,
            language_model.decoder,
            language_model.max_length,
            temperature=gan.temperature + 0.1,
            batch_size=gan.batch_size,
        )
        assert gan.phrase_critic is not None
        self.max_example_count = gan.max_codes
        self.ngram_critic = PhraseCritic(gan.phrase_critic.table.shape[0])
        self.gap_metric = keras.metrics.Mean("phrase_gap")
        self.compile(build_ngram_optimizer())

    def updates(self) -> dict[str, Update]:
        return {"ngram_critic": build_ngram_update(self.ngram_critic, self._sample_tokens)}

    def create_policy(self, truncation: tuple[tf.Tensor, ...] = ()) -> Policy:
        return RejectingPolicy(self.decoder, self.ngram_critic.score_next, truncation)

    def _get_batch_fields(self, examples: Examples) -> dict[str, Any]:
        return build_ngram_fields(
            examples.tokens, min(len(examples.corpus), self.max_example_count)
        )

    def _sample_tokens(self, batch: Batch) -> tf.Tensor:
        return sample(self.create_policy(), None, batch["seeds"], self.temperature, self.max_length)


def compute_mean_curve(
    evaluator: evaluation.Evaluator, model: Any, temperatures: list[float]
) -> list:
    """Returns the quality-diversity curve of `model`, averaged over `SEEDS`."""
    curves = [evaluator.curve(model, temperatures, seed, quick=True) for seed in SEEDS]
    return [
        {name: float(np.mean([point[name] for point in points])) for name in points[0]}
        for points in zip(*curves, strict=True)
    ]


def compare_models(
    gan: LaTextGAN, language_model: LanguageModel, arguments: argparse.Namespace
) -> None:
    run_origin = origin.Origin(arguments.gan)
    train, held_out = run_origin.reproduce_split(
        ktg.data.read(arguments.file, *run_origin.columns or (), **run_origin.read_options)
    )
    examples = gan.examples(train)
    evaluator = evaluation.Evaluator(examples.corpus, gan.examples(held_out).corpus)
    latents = gan._get_batch_fields(examples)["codes"]

    with_critic = LanguageModelWithCritic(language_model, gan)
    stages = run_directory.read_json(arguments.gan / SUMMARY_FILE)["stages"]
    critic_steps = stages["adversarial"]["steps"] // gan.phrase_interval
    with_critic.fit(with_critic.dataset(examples, steps=critic_steps), shuffle=False, verbose=0)

    low_temperatures = [gan.temperature + offset for offset in (-0.07, 0, 0.1)]
    high_temperatures = [0.7, 0.8, 0.9]
    models: dict[str, tuple[Any, list[float]]] = {
        "LaTextGAN": (gan, low_temperatures),
        "language model": (language_model, [0.8, 0.88, 0.96]),
        "Gaussian latents": (AblatedGAN(gan, latents, use_ngram_critic=False), high_temperatures),
        "LaTextGAN, no n-gram critic": (
            AblatedGAN(gan, None, use_ngram_critic=False),
            high_temperatures,
        ),
        "Gaussian latents, n-gram critic": (
            AblatedGAN(gan, latents, use_ngram_critic=True),
            low_temperatures,
        ),
        "language model, n-gram critic": (with_critic, [0.55, 0.65, 0.75]),
    }
    curves = {name: compute_mean_curve(evaluator, *entry) for name, entry in models.items()}
    for name, points in curves.items():
        print(name, *evaluation.curves.format_table(points), sep="\n", flush=True)
    evaluation.plot_curves(arguments.plot, curves, evaluator.real)

    perplexity = Perplexity()
    real_texts = evaluator.held_out.texts[:PERPLEXITY_SAMPLE_COUNT]
    print("real", evaluator.real | {"perplexity": perplexity.score(real_texts)})
    _, default_point, _ = curves["LaTextGAN"]
    for name, (model, _) in models.items():
        point = evaluation.at_self_bleu(curves[name], default_point["self_bleu"])
        if point:
            texts = model.generate(
                PERPLEXITY_SAMPLE_COUNT, seed=SEEDS[0], temperature=point["temperature"]
            )
            point["perplexity"] = perplexity.score(texts)
        print(name, point or f"does not reach that self-BLEU: {curves[name]}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", help="the training data of both runs")
    parser.add_argument("gan", type=Path, help="a finished LaTextGAN run")
    parser.add_argument("lm", help="a finished language model run")
    parser.add_argument("--plot", default="controls.png", help="output path of the plot")
    arguments = parser.parse_args()

    gan, language_model = ktg.workflows.load(arguments.gan), ktg.workflows.load(arguments.lm)
    assert isinstance(gan, LaTextGAN) and isinstance(language_model, LanguageModel)
    with gan.allow_copies(), language_model.allow_copies():
        compare_models(gan, language_model, arguments)


if __name__ == "__main__":
    main()
