"""Workloads of LaTextGAN at the sizes of the `paper` preset, with 10 residual blocks."""

from collections.abc import Callable, Iterator

import baseline
import keras
import numpy as np
import tensorflow as tf
from timing import UNBOUNDED_STEPS, Case, build_execution
from token_cases import build_tokenizer

from keras_textgan import losses
from keras_textgan.data import Corpus
from keras_textgan.models import LaTextGAN
from keras_textgan.text import END

VOCABULARY_SIZE = 20_000
EMBEDDING_SIZE = 128
WIDTH = 1024
BLOCK_COUNT = 10
MAX_LENGTH = 30
BATCH_SIZE = 64
CRITIC_STEPS = 10
DECODING_BATCH_SIZE = 256


class LatentCases:
    """Iterates over `(name, case builder)` pairs."""

    def __init__(self, corpus: Corpus) -> None:
        sizes = {
            "generator_blocks": BLOCK_COUNT,
            "critic_blocks": BLOCK_COUNT,
            "max_length": MAX_LENGTH,
        }
        config = LaTextGAN.presets["paper"].replace(**sizes)
        self.model = LaTextGAN.from_model_config(
            config, build_tokenizer(corpus, VOCABULARY_SIZE), corpus, 0
        )
        self.token_ids = self.model.examples(corpus).tokens
        self.baseline_decoder = baseline.Decoder(
            VOCABULARY_SIZE, EMBEDDING_SIZE, keras.layers.GRU(WIDTH, return_sequences=True)
        )

    def __iter__(self) -> Iterator[tuple[str, Callable[[], Case]]]:
        yield "autoencoder step", self.build_autoencoder_case
        yield "autoencoder step, sampled softmax", lambda: self.build_autoencoder_case(1024)
        yield "10 critic steps and 1 generator step", self.build_adversarial_case
        yield "greedy decoding, per token", self.build_decoding_case

    def build_autoencoder_case(self, candidates: int | None = None) -> Case:
        autoencoder = self.model.autoencoder
        autoencoder.candidates = candidates
        autoencoder.compile(keras.optimizers.Adam())
        # A single batch of texts of the mean length gives every step the same cost.
        lengths = self.token_ids.row_lengths().numpy()
        batch = tf.gather(self.token_ids, np.argsort(abs(lengths - lengths.mean()))[:BATCH_SIZE])
        padded_ids = batch.to_tensor(shape=(BATCH_SIZE, MAX_LENGTH))

        encoder = baseline.build_encoder(VOCABULARY_SIZE, EMBEDDING_SIZE, WIDTH // 2)
        ids = keras.Input((MAX_LENGTH,), dtype="int32")
        baseline_model = keras.Model(ids, self.baseline_decoder(ids, state=[encoder(ids)]))
        train_step = baseline.build_train_step(
            baseline_model,
            lambda ids: baseline.compute_token_loss(ids, baseline_model(ids)),
            keras.optimizers.Adam(),
        )
        recurrent_weight_count = 3 * WIDTH * (2 * EMBEDDING_SIZE + 1.5 * WIDTH)
        weight_count = recurrent_weight_count + WIDTH * (candidates or VOCABULARY_SIZE)
        dataset = autoencoder.batches({"tokens": batch}, steps=UNBOUNDED_STEPS)
        return Case(
            build_execution(autoencoder, dataset),
            lambda: train_step(padded_ids).numpy(),
            flops=6 * batch.values.shape[0] * weight_count,
        )

    def build_adversarial_case(self) -> Case:
        latents = tf.random.uniform((BATCH_SIZE, WIDTH), -1, 1)
        self.model.compile(steps_per_execution=CRITIC_STEPS)
        generator, critic = (
            baseline.build_residual_network(WIDTH, BLOCK_COUNT, is_critic)
            for is_critic in (False, True)
        )

        def compute_critic_loss(real: tf.Tensor) -> tf.Tensor:
            generated = generator(tf.random.normal(real.shape))
            penalty = losses.gradient_penalty(
                critic, real, generated, tf.random.uniform([BATCH_SIZE])
            )
            return tf.reduce_mean(critic(generated) - critic(real)) + 10 * tf.reduce_mean(penalty)

        def compute_generator_loss() -> tf.Tensor:
            return -tf.reduce_mean(critic(generator(tf.random.normal(latents.shape))))

        critic_step, generator_step = (
            baseline.build_train_step(network, loss, keras.optimizers.Adam(1e-4, 0.5, 0.9))
            for network, loss in (
                (critic, compute_critic_loss),
                (generator, compute_generator_loss),
            )
        )
        # Forward-pass equivalents per critic step: 1 to generate, 6 for scores, 4 for the penalty.
        pass_count = CRITIC_STEPS * (1 + 6 + 4) + 5
        return Case(
            build_execution(
                self.model, self.model.batches({"codes": latents}, steps=UNBOUNDED_STEPS)
            ),
            lambda: (
                [critic_step(latents) for _ in range(CRITIC_STEPS)] + [generator_step().numpy()]
            ),
            flops=pass_count * 2 * BATCH_SIZE * (2 * BLOCK_COUNT + 1) * WIDTH**2,
        )

    def build_decoding_case(self) -> Case:
        # Training at this size takes hours, so END is masked and the time is reported per token.
        for bias in (self.model.decoder.bias, self.baseline_decoder.head.bias):
            bias.assign(-1e3 * (np.arange(VOCABULARY_SIZE) == END))
        latents = tf.random.uniform((DECODING_BATCH_SIZE, WIDTH), -1, 1)
        generate = tf.function(self.baseline_decoder.generate)
        empty_prefix = tf.zeros((DECODING_BATCH_SIZE, MAX_LENGTH), tf.int32)
        return Case(
            lambda: self.model.decode(latents),
            lambda: generate(empty_prefix, tf.constant(0), [latents], greedy=True).numpy(),
            flops=2 * WIDTH * (3 * (WIDTH + EMBEDDING_SIZE) + VOCABULARY_SIZE),
            repetitions=DECODING_BATCH_SIZE * MAX_LENGTH,
        )
