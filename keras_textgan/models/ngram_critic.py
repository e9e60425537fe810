"""Adversarial training of the n-gram critic, whose scores drive rejection sampling of tokens.

Low-temperature sampling over-generates frequent n-grams. The critic learns which n-grams are
over- or underrepresented, so the text stays diverse at a temperature low enough for fluency.
"""

import math
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_textgan import losses
from keras_textgan.models.update import Batch, Objective, Update, tally
from keras_textgan.networks import PhraseCritic

# The variance of the Gaussian prior on each weight, which is about the score of one real n-gram
# that is never generated. It bounds the weights, so long training cannot memorize a small corpus.
_PRIOR_VARIANCE = 0.3


def build_ngram_fields(tokens: tf.RaggedTensor, example_count: int) -> dict[str, Any]:
    """Distributes all real texts over the examples, since real texts have no sampling cost.

    Args:
        tokens: ragged int tensor of shape `(text_count, None)`.
        example_count: int. The number of examples in the dataset.

    Returns:
        A dict with `"texts"` of shape `(example_count, texts_per_example, sequence_length)`, and
        `"corpus_size"` of shape `(example_count,)`.
    """
    text_count = tokens.shape[0]
    shape = example_count, math.ceil(text_count / example_count)
    indices = np.resize(np.random.default_rng(0).permutation(text_count), shape)
    return {
        "texts": tf.gather(tokens.to_tensor(), indices),
        "corpus_size": np.full(example_count, text_count, np.float32),
    }


def build_ngram_update(
    critic: PhraseCritic,
    generate_tokens: Callable[[Batch], tf.Tensor],
    gate: Callable[[Batch], tf.Tensor] | None = None,
) -> Update:
    """Returns the critic's update: a Wasserstein loss plus the Gaussian prior.

    Args:
        critic: `PhraseCritic`. The network to update.
        generate_tokens: Function that returns one generated token sequence per example.
        gate: optional function that returns whether the update runs on this step.
    """

    def compute_loss(batch: Batch, training: bool) -> Objective:
        texts = batch["texts"]
        token_scores = critic(tf.reshape(texts, [-1, tf.shape(texts)[2]]))
        real_scores = tf.reduce_sum(tf.reshape(token_scores, tf.shape(texts)), 2)
        wasserstein_loss = losses.wasserstein_critic_loss(
            tf.reduce_mean(real_scores, 1), tf.reduce_sum(critic(batch["generated"]), 1)
        )
        prior = tf.nn.l2_loss(critic.table) / (_PRIOR_VARIANCE * batch["corpus_size"])
        return tally(wasserstein_loss + prior), {"phrase_gap": tally(-wasserstein_loss)}

    return Update(
        critic,
        compute_loss,
        inputs=lambda batch, _: {"generated": generate_tokens(batch)},
        gate=gate,
    )


def build_ngram_optimizer() -> keras.Optimizer:
    """Returns Adagrad, whose step size is larger for rare n-grams than for frequent n-grams."""
    return keras.optimizers.Adagrad(0.6, initial_accumulator_value=3e-6)
