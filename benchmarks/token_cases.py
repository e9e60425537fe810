"""Token-level workloads at the sizes of TextGAN-PyTorch's SeqGAN on COCO."""

from collections.abc import Callable, Iterator
from functools import cached_property

import baseline
import keras
import numpy as np
import tensorflow as tf
from timing import UNBOUNDED_STEPS, Case, build_execution

from keras_textgan import losses
from keras_textgan.data import Corpus
from keras_textgan.decoding import Policy, Samples, rollout_rewards, sample
from keras_textgan.models import AdversarialModel, LanguageModel, Update, tally
from keras_textgan.models.text_model import build_clipped_adam
from keras_textgan.models.update import Batch, Objective
from keras_textgan.networks import Descriptor, RecurrentDecoder
from keras_textgan.text import WordTokenizer, tokens

VOCABULARY_SIZE = 4661
UNITS = 32
MAX_LENGTH = 37
BATCH_SIZE = 64
ROLLOUT_COUNT = 16
WIDTHS = (1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 15, 20)
FILTERS = (100, 200, 200, 200, 200, 100, 100, 100, 100, 100, 160, 160)
STEPS_PER_EXECUTION = 10


def build_tokenizer(corpus: Corpus, size: int) -> WordTokenizer:
    """Returns a tokenizer with exactly `size` tokens, padded with words that never occur."""
    words = WordTokenizer.from_texts(corpus.texts, size).get_vocabulary()
    fillers = [f" filler{index}" for index in range(len(words), size)]
    return WordTokenizer(words[len(tokens.SPECIAL_TOKENS) :] + fillers)


class _DiscriminatorModel(AdversarialModel):
    """A discriminator update that treats the second half of each batch as generated."""

    def __init__(self, network: Descriptor) -> None:
        super().__init__(batch_size=BATCH_SIZE)
        self.network = network

    def updates(self) -> dict[str, Update]:
        def compute_loss(batch: Batch, training: bool) -> Objective:
            scores = self.network(batch["tokens"], seeds=batch["seeds"])
            loss = tally(losses.discriminator_loss(*tf.split(scores, 2)))
            return loss, {"loss": loss}

        return {"discriminator": Update(self.network, compute_loss)}


class TokenCases:
    """Iterates over `(name, case builder)` pairs."""

    def __init__(self, corpus: Corpus) -> None:
        tokenizer = build_tokenizer(corpus, VOCABULARY_SIZE)
        decoder = RecurrentDecoder(VOCABULARY_SIZE, UNITS, UNITS, "lstm", tied=False)
        self.model = LanguageModel(
            tokenizer, decoder, MAX_LENGTH, learning_rate=1e-2, batch_size=BATCH_SIZE
        )
        self.model.compile(steps_per_execution=STEPS_PER_EXECUTION)
        self.token_ids = self.model.examples(corpus).tokens
        self.token_ids = self.token_ids[: self.token_ids.shape[0] // BATCH_SIZE * BATCH_SIZE]
        self.tokens_per_batch = (
            BATCH_SIZE * self.token_ids.values.shape[0] / self.token_ids.shape[0]
        )
        self.padded_ids = self.token_ids[:BATCH_SIZE].to_tensor(shape=(BATCH_SIZE, MAX_LENGTH))
        self.baseline_decoder = baseline.Decoder(
            VOCABULARY_SIZE, UNITS, keras.layers.LSTM(UNITS, return_sequences=True)
        )
        self.discriminator = Descriptor(
            VOCABULARY_SIZE, 1, 64, WIDTHS, FILTERS, highway=True, dropout=0.25
        )
        self.baseline_discriminator = baseline.build_discriminator(
            VOCABULARY_SIZE, MAX_LENGTH, WIDTHS, FILTERS
        )

    def __iter__(self) -> Iterator[tuple[str, Callable[[], Case]]]:
        yield "rewards for a batch, 16 rollouts", self.build_reward_case
        yield "sample 1,024 sentences", self.build_sampling_case
        yield "MLE step", self.build_mle_case
        yield "discriminator step", self.build_discriminator_case

    @cached_property
    def trained_model(self) -> LanguageModel:
        """The generator, trained until its text lengths are realistic. The baseline copies it."""
        batches = self.model.batches({"tokens": self.token_ids}, steps=1000)
        self.model.fit(batches, verbose=0, shuffle=False)
        decoder = self.model.decoder
        self.baseline_decoder.embedding.set_weights([decoder.embeddings.numpy() * UNITS**0.25])
        self.baseline_decoder.rnn.set_weights(decoder.stack[0].get_weights())
        self.baseline_decoder.head.set_weights([decoder.kernel.numpy().T, decoder.bias.numpy()])
        return self.model

    def build_reward_case(self) -> Case:
        decoder, seeds = self.trained_model.decoder, tf.range(BATCH_SIZE, dtype=tf.int64)
        sampled_ids = sample(Policy(decoder), None, seeds, 1.0, MAX_LENGTH)

        @tf.function
        def compute_rewards(sampled_ids: tf.Tensor) -> tf.Tensor:
            samples = Samples(sampled_ids, None, seeds, 1.0, MAX_LENGTH)
            return rollout_rewards(
                Policy(decoder),
                samples,
                lambda ids, _: tf.sigmoid(self.discriminator(ids)[:, 0]),
                ROLLOUT_COUNT,
            )

        repeated_ids = tf.repeat(
            tokens.pad_to_width(sampled_ids, MAX_LENGTH), ROLLOUT_COUNT, axis=0
        )

        @tf.function
        def compute_baseline_rewards(prefix_length: tf.Tensor) -> tf.Tensor:
            scores = tf.sigmoid(
                self.baseline_discriminator(
                    self.baseline_decoder.generate(repeated_ids, prefix_length)
                )
            )
            return tf.reduce_mean(tf.reshape(scores, (BATCH_SIZE, ROLLOUT_COUNT)), 1)

        compute_baseline_rewards(tf.constant(1))
        prefix_lengths = tf.range(1, sampled_ids.shape[1] + 1)
        return Case(
            lambda: compute_rewards(sampled_ids).numpy(),
            lambda: [compute_baseline_rewards(length).numpy() for length in prefix_lengths],
        )

    def build_sampling_case(self) -> Case:
        model, generate = self.trained_model, tf.function(self.baseline_decoder.generate)
        empty_prefix = tf.zeros((1024, MAX_LENGTH), tf.int32)
        return Case(
            lambda: model.generate(1024), lambda: generate(empty_prefix, tf.constant(0)).numpy()
        )

    def build_mle_case(self) -> Case:
        train_step = baseline.build_train_step(
            self.baseline_decoder,
            lambda ids: baseline.compute_token_loss(ids, self.baseline_decoder(ids)),
            build_clipped_adam(1e-2),
        )
        return Case(
            build_execution(
                self.model, self.model.batches({"tokens": self.token_ids}, steps=UNBOUNDED_STEPS)
            ),
            lambda: [train_step(self.padded_ids).numpy() for _ in range(STEPS_PER_EXECUTION)],
            flops=6 * self.tokens_per_batch * UNITS * (8 * UNITS + VOCABULARY_SIZE),
            repetitions=STEPS_PER_EXECUTION,
        )

    def build_discriminator_case(self) -> Case:
        model = _DiscriminatorModel(self.discriminator)
        model.compile(build_clipped_adam(1e-4), steps_per_execution=STEPS_PER_EXECUTION)

        def compute_loss(ids: tf.Tensor) -> tf.Tensor:
            scores = self.baseline_discriminator(ids, training=True)
            return tf.reduce_mean(losses.discriminator_loss(*tf.split(scores, 2)))

        train_step = baseline.build_train_step(
            self.baseline_discriminator, compute_loss, build_clipped_adam(1e-4)
        )
        batches = model.batches({"tokens": self.token_ids}, steps=UNBOUNDED_STEPS, by_length=False)
        convolution_products = self.tokens_per_batch * 64 * int(np.dot(WIDTHS, FILTERS))
        highway_products = BATCH_SIZE * sum(FILTERS) ** 2
        return Case(
            build_execution(model, batches),
            lambda: [train_step(self.padded_ids).numpy() for _ in range(STEPS_PER_EXECUTION)],
            flops=6 * (convolution_products + highway_products),
            repetitions=STEPS_PER_EXECUTION,
        )
