"""The losses of each token GAN, compared with closed-form values.

The generator samples A or B with probabilities 1/4 and 3/4, and then the end token. The two
generated texts are A and B, and the two real texts are B and B.
"""

from math import log

import keras
import numpy as np
import pytest
import tensorflow as tf
from scripted import SIZE, A, B, TableDecoder, create_seeds

from keras_textgan import decoding, models
from keras_textgan.decoding.estimators import add_gumbel_noise
from keras_textgan.text import END, START, WordTokenizer

BATCH = {
    "tokens": tf.constant([[B, END], [B, END]]),
    "generated": tf.constant([[A, END], [B, END]]),
    "seeds": create_seeds(2),
    "step_seed": create_seeds(1)[0],
}


class TableDiscriminator(keras.layers.Layer):
    """Looks up the logits of a text's first token, or of every token."""

    def __init__(self, logits_by_token, per_token=False):
        super().__init__()
        self.per_token = per_token
        zeros = np.zeros_like(logits_by_token[A])
        self.table = tf.constant(
            np.float32([logits_by_token.get(token, zeros) for token in range(SIZE)])
        )
        self.built = True

    def call(self, texts, seeds=None):
        if texts.shape.rank == 3:
            return texts[:, 0] @ self.table
        return tf.gather(self.table, texts if self.per_token else texts[:, 0])


def compute_losses(model_class, discriminator, estimator):
    table = np.zeros((2, SIZE, SIZE))
    table[0, START, B], table[1, :, END] = log(3), 100
    generator = models.LanguageModel(WordTokenizer([" a", " b"]), TableDecoder(table), 2)
    updates = model_class(generator, discriminator, estimator, mle_weight=0.0).updates()
    batch = BATCH | updates["generator"].inputs(BATCH, True)
    means = [update.loss(batch, True)[0] for update in updates.values()]
    return [float(mean.total / mean.count) for mean in means]


# D(A) = 1/2 and D(B) = 3/4.
LOGITS = {A: [0.0], B: [log(3)]}
DISCRIMINATOR_LOSS = -log(3 / 4) - (log(1 / 2) + log(1 / 4)) / 2


@pytest.mark.parametrize(
    ("baseline", "weights"), [(False, (1 / 2, 3 / 4)), (True, (-1 / 4, 1 / 4))]
)
def test_seqgan_weights_each_nll_by_its_reward(baseline, weights):
    expected = np.dot(weights, [log(4), log(4 / 3)]) / 2
    actual = compute_losses(
        models.SeqGAN, TableDiscriminator(LOGITS), decoding.Reinforce(2, baseline=baseline)
    )
    assert actual == pytest.approx([expected, DISCRIMINATOR_LOSS], abs=1e-5)


@pytest.mark.parametrize(("baseline", "offset"), [(False, 0), (True, 1 / 2)])
def test_maligan_weights_each_nll_by_its_normalized_odds(baseline, offset):
    # The odds are 1 and 3.
    expected = (1 / 4 - offset) * log(4) + (3 / 4 - offset) * log(4 / 3)
    actual = compute_losses(
        models.MaliGAN, TableDiscriminator(LOGITS), decoding.ImportanceWeights(baseline)
    )
    assert actual == pytest.approx([expected, DISCRIMINATOR_LOSS], abs=1e-5)


def test_sentigan_multiplies_probabilities_by_penalties():
    discriminator = TableDiscriminator({A: [0.0, 0.0], B: [log(3), 0.0]})
    # The penalties are 1/2 and 1/4, and the end token has probability 1.
    expected = ((1 / 4 + 1) / 2 + (3 / 4 + 1) / 4) / 2
    actual = compute_losses(models.SentiGAN, discriminator, decoding.Penalty(2, baseline=False))
    assert actual == pytest.approx([expected, DISCRIMINATOR_LOSS], abs=1e-5)


def test_sentigan_rewards_the_requested_class():
    generator = models.LanguageModel(WordTokenizer([" a"]), TableDecoder(np.zeros((2, 6, 6))), 2)
    model = models.SentiGAN(generator, TableDiscriminator({A: np.log([1, 2, 5]).tolist()}), None)
    texts = tf.constant([[A], [A]])
    np.testing.assert_allclose(model.reward(texts, tf.constant([0, 1])), [1 / 8, 2 / 8], rtol=1e-5)
    np.testing.assert_allclose(model.scores(texts, None), log(3 / 5), rtol=1e-5)


def test_scratchgan_discounts_per_token_rewards():
    # The rewards 2D - 1 are 0 for A, 1/2 for B and -1/2 for END, so the returns at the first
    # timestep are 0 - 1/4 and 1/2 - 1/4.
    discriminator = TableDiscriminator({A: 0.0, B: log(3), END: -log(3)}, per_token=True)
    generator = (-log(4) / 4 + log(4 / 3) / 4) / 2
    real = (log(4 / 3) + log(4)) / 2
    generated = (log(2) + log(4)) / 4 + log(4 / 3) / 2
    actual = compute_losses(
        models.ScratchGAN, discriminator, decoding.TokenRewards(0.5, baseline=False)
    )
    assert actual == pytest.approx([generator, real + generated], abs=1e-5)


def test_relgan_compares_each_view_of_a_pair(monkeypatch):
    one_hot_outputs = tf.one_hot(BATCH["generated"], SIZE), tf.zeros((2, 2))
    monkeypatch.setattr(decoding.GumbelSoftmax, "relax", lambda *_: one_hot_outputs)
    # Real minus generated is log 3 and -log 2 in the first pair, and 0 and 0 in the second.
    discriminator = TableDiscriminator({A: [0.0, log(2)], B: [log(3), 0.0]})
    expected = [(log(4) + log(3 / 2) + 2 * log(2)) / 4, (log(4 / 3) + log(3) + 2 * log(2)) / 4]
    assert compute_losses(models.RelGAN, discriminator, decoding.GumbelSoftmax()) == pytest.approx(
        expected
    )


def test_conditional_gumbel_noise_has_gumbel_marginals():
    rng, probabilities = np.random.default_rng(0), np.float32([0.1, 0.3, 0.6])
    token_ids = rng.choice(3, 40_000, p=[0.1, 0.3, 0.6])
    uniforms = rng.uniform(1e-9, 1 - 1e-7, (len(token_ids), 3)).astype("float32")
    noisy = add_gumbel_noise(
        tf.constant(np.tile(probabilities, (len(token_ids), 1))), token_ids, uniforms
    ).numpy()
    assert (noisy.argmax(1) == token_ids).all()
    noise = noisy - np.log(probabilities)
    np.testing.assert_allclose(noise.mean(0), np.euler_gamma, atol=0.03)
    np.testing.assert_allclose(np.cov(noise.T), np.eye(3) * np.pi**2 / 6, atol=0.06)


def test_soft_tokens_sharpen_exponentially():
    policy = decoding.Policy(TableDecoder(np.zeros((2, SIZE, SIZE))))
    samples = decoding.Samples(BATCH["generated"], None, create_seeds(2), 1.0, 2)
    relax = decoding.GumbelSoftmax(sharpness=9.0, sharpening_steps=10).relax
    soft_tokens = [relax(policy, samples, step)[0][0, 0].numpy() for step in (0, 5, 10, 99)]
    log_ratios = np.array([log(vector[A] / vector[B]) for vector in soft_tokens])
    assert log_ratios[0] > 0
    np.testing.assert_allclose(log_ratios / log_ratios[0], [1, 3, 9, 9], rtol=1e-3)
