"""Check whether long training degrades the latent vectors of LaTextGAN.

Trains new GANs on the autoencoder of a run, and prints their Fréchet distances over time.
"""

import argparse
from pathlib import Path

import keras
import numpy as np

import keras_textgan as ktg
from keras_textgan.models import LaTextGAN
from keras_textgan.text.examples import Examples
from keras_textgan.training.origin import Origin
from keras_textgan.training.trainer import Trainer

LATENT_COUNT = 20_000
MAX_TRAINING_TEXTS = 100_000


def train_new_gan(
    trained_gan: LaTextGAN, examples: Examples, real_latents: np.ndarray, seed: int, updates: int
) -> list[float]:
    """Returns the Fréchet distance to `real_latents` after each tenth of `updates`."""
    keras.utils.set_random_seed(seed)
    generator, critic = (
        network.from_config(network.get_config())
        for network in (trained_gan.generator, trained_gan.critic)
    )
    # The n-gram critic is omitted, because it does not affect the latent vectors.
    names = "critic_steps", "penalty_weight", "averaging", "max_codes", "learning_rate"
    settings = {name: getattr(trained_gan, name) for name in (*names, "batch_size")}
    model = LaTextGAN(trained_gan.autoencoder, generator, critic, seed=seed, **settings)
    model.compile()

    def log_distance(epoch: int, logs: dict) -> None:
        logs["distance"] = ktg.metrics.frechet_distance(
            real_latents, model.generate_codes(LATENT_COUNT)
        )

    result = Trainer(examples).fit_stage(
        f"seed {seed}",
        model,
        updates * model.critic_steps,
        callbacks=[keras.callbacks.LambdaCallback(on_epoch_end=log_distance)],
    )
    return [logs["distance"] for logs in result.history]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", help="the training data of the run")
    parser.add_argument("run", type=Path, help="a finished LaTextGAN run")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3], help="one GAN per seed")
    parser.add_argument("--updates", type=int, default=20_000, help="number of generator updates")
    arguments = parser.parse_args()

    trained_gan = ktg.workflows.load(arguments.run)
    assert isinstance(trained_gan, LaTextGAN)
    origin = Origin(arguments.run)
    corpus = ktg.data.read(arguments.file, *origin.columns or (), **origin.read_options)
    train, held_out, _ = corpus.split(0.2)
    examples = trained_gan.examples(
        train.select(range(0, len(train), 1 + len(train) // MAX_TRAINING_TEXTS))
    )
    held_out_examples = trained_gan.examples(held_out.select(range(0, len(held_out), 4)))
    real_latents = trained_gan.encode(held_out_examples)[:LATENT_COUNT]
    lower_bound = ktg.metrics.frechet_distance(
        real_latents, trained_gan.encode(examples)[:LATENT_COUNT]
    )
    print(f"real latent vectors: {lower_bound:.3f}")

    for seed in arguments.seeds:
        distances = train_new_gan(trained_gan, examples, real_latents, seed, arguments.updates)
        curve = " ".join(f"{distance:.3f}" for distance in distances)
        print(
            f"seed {seed}: {curve}; last / best: {distances[-1] / min(distances):.3f}", flush=True
        )


if __name__ == "__main__":
    main()
