import itertools

import keras
import numpy as np
import pytest
import tensorflow as tf
from scripted import SIZE, A, B, TableDecoder, create_random_decoder, create_seeds

from keras_textgan import decoding, networks
from keras_textgan.decoding import Policy, Reinforce, Relaxation, Samples, rollout_rewards, sample
from keras_textgan.layers import call_network
from keras_textgan.text import END, PAD, START

MAX_LENGTH = 3
ESTIMATOR_NAMES = [
    "GumbelSoftmax",
    "ImportanceWeights",
    "Penalty",
    "Reinforce",
    "Relaxation",
    "TokenRewards",
]


def score_sequences(token_ids, batch_indices=None):
    """Depends on the order and the length, so that a misaligned reward changes the gradient."""
    token_values = tf.gather([0.0, 0.0, 0.3, 0.0, 1.0, -0.5], token_ids)
    position_weights = tf.constant([1.0, -2.0, 1.5])[: tf.shape(token_ids)[1]]
    return 1 + tf.reduce_sum(token_values * position_weights, 1)


def compute_exact_gradient(decoder, temperature):
    """Differentiates the expected score by enumerating all sequences of A, B and END."""
    suffixes = [*itertools.product([A, B], [A, B, END]), (END, PAD)]
    with tf.GradientTape() as tape:
        expected_score, total_probability = 0.0, 0.0
        for sequence in ([first, *suffix] for first in (A, B) for suffix in suffixes):
            probability = 1.0
            for timestep, (input_id, target) in enumerate(itertools.pairwise([START, *sequence])):
                allowed_ids = [A, B, END] if timestep else [A, B]
                if target != PAD:
                    logits = tf.gather(decoder.table[timestep, input_id], allowed_ids) / temperature
                    probability *= tf.nn.softmax(logits)[allowed_ids.index(target)]
            expected_score += probability * score_sequences(tf.constant([sequence]))[0]
            total_probability += probability
    assert abs(total_probability - 1) < 1e-5
    return tf.convert_to_tensor(tape.gradient(expected_score, decoder.table)).numpy()


def generate_samples(decoder, count, temperature=1.0):
    token_ids = sample(Policy(decoder), None, create_seeds(count), temperature, MAX_LENGTH)
    return Samples(token_ids, None, create_seeds(count), temperature, MAX_LENGTH)


def estimate_reward_gradient(estimator, decoder, samples, scorer, training=False):
    rewards = scorer(samples.tokens, tf.range(len(samples.tokens)))
    signal = estimator.signal(Policy(decoder), samples, scorer, rewards)
    with tf.GradientTape() as tape:
        policy = Policy(decoder).with_training(training)
        if isinstance(estimator, decoding.GumbelSoftmax):
            losses = -scorer(estimator.relax(policy, samples, 0)[0], None)
        else:
            losses, _ = estimator.loss(policy, samples, scorer, signal)
        loss = tf.reduce_mean(losses)
    return -tf.convert_to_tensor(tape.gradient(loss, decoder.table)).numpy()


@pytest.mark.parametrize(
    "estimator", [Reinforce(2, 1), Reinforce(1, 2), Reinforce(0), Reinforce(1, 1, baseline=False)]
)
def test_reinforce_matches_the_exact_gradient(estimator):
    decoder = create_random_decoder(MAX_LENGTH)
    expected = compute_exact_gradient(decoder, 0.8)
    assert np.abs(expected).max() > 0.15
    samples = generate_samples(decoder, 24_000, 0.8)
    gradient = estimate_reward_gradient(estimator, decoder, samples, score_sequences)
    np.testing.assert_allclose(gradient, expected, atol=0.024)


def test_constant_reward_has_zero_gradient():
    decoder = create_random_decoder(MAX_LENGTH)
    gradient = estimate_reward_gradient(
        Reinforce(),
        decoder,
        generate_samples(decoder, 16),
        lambda _, batch_indices: tf.fill(tf.shape(batch_indices), 0.5),
    )
    np.testing.assert_allclose(gradient, 0, atol=1e-7)


def test_relaxation_increases_only_the_logit_of_the_rewarded_token():
    def score_first_token(tokens, _):
        soft_tokens = tokens if tokens.shape.rank == 3 else tf.one_hot(tokens, SIZE)
        return 0.1 + soft_tokens[:, 0, A]

    decoder = create_random_decoder(MAX_LENGTH)
    samples = generate_samples(decoder, 64)
    gradient = estimate_reward_gradient(Relaxation(), decoder, samples, score_first_token)
    assert gradient[0, START, A] > 0 > gradient[0, START, B]
    assert not gradient[1:].any()


@pytest.mark.parametrize("name", ESTIMATOR_NAMES)
def test_estimator_increases_the_reward_of_a_sequential_discriminator(name):
    discriminator = keras.Sequential([keras.layers.Embedding(SIZE, 1), keras.layers.Flatten()])
    discriminator(keras.Input([None], dtype="int32"))
    discriminator.set_weights([np.eye(SIZE)[A, :, None]])

    def score_tokens(tokens, _):
        rewards = tf.sigmoid(call_network(discriminator, tokens, training=False))
        return rewards if name == "TokenRewards" else rewards[:, 0]

    decoder = TableDecoder(np.zeros((MAX_LENGTH, SIZE, SIZE)))
    estimator, samples = getattr(decoding, name)(), generate_samples(decoder, 256)
    gradient = estimate_reward_gradient(estimator, decoder, samples, score_tokens)
    assert gradient[0, START, A] > 0 > gradient[0, START, B]


class NormalizingDecoder(TableDecoder):
    """Has Keras layers that depend on `training`, and no `training` parameter."""

    def __init__(self):
        super().__init__(np.ones((MAX_LENGTH, SIZE, SIZE)))
        self.dropout = keras.layers.Dropout(0.5, seed=0)
        self.normalization = keras.layers.BatchNormalization()
        self.normalization.build((None, None, SIZE))

    def call(self, tokens, context=None, seeds=None):
        return self.normalization(self.dropout(super().call(tokens, context)))


class TrainingArgumentDecoder(NormalizingDecoder):
    """Has a `training` parameter, and no `seeds` parameter."""

    def call(self, tokens, context=None, training=False):
        return self.normalization(TableDecoder.call(self, tokens, context), training=training)


@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize("decoder_class", [NormalizingDecoder, TrainingArgumentDecoder])
@pytest.mark.parametrize("estimator", [Reinforce(0), Relaxation(), decoding.GumbelSoftmax()])
def test_estimator_runs_the_decoder_in_the_policy_mode(estimator, decoder_class, training):
    def score_tokens(tokens, _):
        return tf.reduce_sum(tf.cast(tf.reshape(tokens, [len(tokens), -1]), tf.float32), 1)

    decoder = decoder_class()
    samples = generate_samples(decoder, 4)
    estimate_reward_gradient(estimator, decoder, samples, score_tokens, training)
    assert decoder.normalization.moving_mean.numpy().any() == training


def test_policy_likelihood_of_a_built_in_decoder_has_no_dropout():
    policy = Policy(networks.RecurrentDecoder(SIZE, 8, 4, dropout=0.5))
    token_ids = tf.constant([[A, B, END]])
    expected = policy.nll(token_ids, None, 1.0)
    np.testing.assert_array_equal(policy.with_training(True).nll(token_ids, None, 1.0), expected)


@pytest.mark.parametrize("chunk_size", [128, 2])
@pytest.mark.parametrize(
    ("stride", "expected"),
    [
        (1, [[54442, 55442, 55542, 55552, 55552], [145552, 142000], [254442, 254442, 254200]]),
        (2, [[55442, 55442, 55552, 55552, 55552], [142000, 142000], [254442, 254442, 254200]]),
    ],
)
def test_rollout_rewards_align_with_examples_and_timesteps(stride, expected, chunk_size):
    """Example 1 is completed with B, and the others with A."""

    class ChunkedDecoder(TableDecoder):
        def get_max_batch_size(self, max_length):
            return chunk_size

    def encode_as_digits(token_ids, batch_indices):
        digits = token_ids * tf.constant([10_000, 1000, 100, 10, 1])[: token_ids.shape[1]]
        return tf.cast(100_000 * batch_indices + tf.reduce_sum(digits, 1), tf.float32)

    table = np.zeros((5, SIZE, SIZE))
    table[4, :, END] = 200
    context = 100 * tf.one_hot([A, B, A], SIZE)
    token_ids = tf.constant([[B, B, B, B, END], [A, END, 0, 0, 0], [B, A, END, 0, 0]])
    samples = Samples(token_ids, context, create_seeds(3), 1.0, 5)
    rewards = rollout_rewards(Policy(ChunkedDecoder(table)), samples, encode_as_digits, 3, stride)
    assert tf.ragged.boolean_mask(rewards, token_ids != PAD).to_list() == expected


def test_rollouts_of_one_prefix_are_independent():
    samples = Samples(tf.constant([[A, A, A]]), None, create_seeds(1), 1.0, MAX_LENGTH)
    policy = Policy(TableDecoder(np.zeros((MAX_LENGTH, SIZE, SIZE))))
    rewards = rollout_rewards(
        policy, samples, lambda token_ids, _: tf.cast(token_ids[:, 1] == B, "float32"), 3000
    )
    np.testing.assert_allclose(rewards, [[1 / 3, 0, 0]], atol=0.03)
