import numpy as np
import pytest
import tensorflow as tf
from scripted import SIZE, A, B, TableDecoder, create_random_decoder, create_seeds

from keras_textgan.decoding import Policy, RejectingPolicy, SuggestingPolicy, sample, sampling
from keras_textgan.text import END, PAD, START, UNKNOWN


def test_keyword_factor_applies_until_the_keyword_is_generated():
    table = np.full((2, SIZE, SIZE), -50.0)
    table[..., [A, B]] = 0
    keyword_ids = np.resize(np.int32([A, B]), (4000, 1))
    policy = SuggestingPolicy(TableDecoder(table), keyword_ids, np.full((4000, 1), 3, "float32"))
    is_keyword = sample(policy, None, create_seeds(4000), 1.0, 2).numpy() == keyword_ids
    assert is_keyword[:, 0].mean() == pytest.approx(0.75, abs=0.03)
    assert is_keyword[~is_keyword[:, 0], 1].mean() == pytest.approx(0.75, abs=0.05)
    assert is_keyword[is_keyword[:, 0], 1].mean() < 0.04


# If k of the 8 candidates are A, it is selected with probability 9k / (9k + 8 - k). The mean over
# k ~ Binomial(8, 0.25) is 0.663.
@pytest.mark.parametrize(
    ("odds", "temperature", "expected_frequency"), [(1, 1, 0.25), (9, 1, 0.663), (9, 0, 0)]
)
def test_critic_score_reweights_the_candidates(odds, temperature, expected_frequency):
    table = np.full((1, SIZE, SIZE), -50.0)
    table[..., [A, B]] = np.log([1, 3])

    def score_candidates(generated_ids, candidates):
        return tf.where(candidates == A, np.log(np.float32(odds)), 0.0)

    policy = RejectingPolicy(TableDecoder(table), score_candidates)
    token_ids = sample(policy, None, create_seeds(4000), temperature, 1)
    assert np.mean(token_ids.numpy() == A) == pytest.approx(expected_frequency, abs=0.025)


def test_sample_frequencies_match_probabilities_across_blocks():
    probabilities = np.zeros(192, "float32")
    probabilities[[1, 63, 64, 191]] = 0.1, 0.2, 0.3, 0.4
    uniforms = tf.random.stateless_uniform((20_000, 2), (0, 0), 1e-7)
    token_ids = sampling.sample_tokens(
        tf.constant(np.tile(probabilities, (20_000, 1))), *tf.split(uniforms, 2, 1)
    )
    frequencies = np.bincount(token_ids[:, 0], minlength=192) / 20_000
    np.testing.assert_allclose(frequencies, probabilities, atol=0.012)
    assert not frequencies[probabilities == 0].any()


@pytest.mark.parametrize(
    ("top_k", "top_p", "expected_ids"),
    [(2, 1.0, [1, 3]), (9, 0.75, [0, 1, 3]), (9, 0.01, [1]), (2, 0.5, [1])],
)
def test_truncation_keeps_the_most_likely_tokens(top_k, top_p, expected_ids):
    truncated = sampling.truncate_distribution(tf.constant([[0.2, 0.4, 0.1, 0.3]]), top_k, top_p)
    assert np.flatnonzero(truncated).tolist() == expected_ids


@pytest.mark.parametrize("top_p", [1e-40, 1e-46])
def test_underflowing_top_p_equals_greedy_decoding(top_p):
    decoder = create_random_decoder(6, size=100)
    policy = Policy(decoder, truncation=(tf.constant(100), tf.constant(top_p)))
    expected = sample(Policy(decoder), None, create_seeds(3), 0.0, 6)
    np.testing.assert_array_equal(sample(policy, None, create_seeds(3), 1.0, 6), expected)


def test_sequence_frequencies_match_the_policy_likelihood():
    policy = Policy(create_random_decoder(3))
    sequences, counts = np.unique(
        sample(policy, None, create_seeds(20_000), 0.7, 3), axis=0, return_counts=True
    )
    expected = np.exp(-np.sum(policy.nll(tf.constant(sequences), None, 0.7), 1))
    np.testing.assert_allclose(counts / 20_000, expected, atol=0.01)


@pytest.mark.parametrize("temperature", [0.0, 1.0, 100.0])
def test_masked_tokens_are_never_sampled(temperature):
    table = np.zeros((4, SIZE, SIZE))
    table[..., [PAD, START, UNKNOWN]], table[..., END] = 50, 40
    token_ids = sample(Policy(TableDecoder(table)), None, create_seeds(200), temperature, 4).numpy()
    assert set(token_ids[:, 0]) <= {A, B}
    assert not np.isin(token_ids, [START, UNKNOWN]).any()
    is_after_end = np.cumsum(token_ids == END, 1)[:, :-1] > 0
    np.testing.assert_array_equal(token_ids[:, 1:] == PAD, is_after_end)


def test_zero_temperature_is_greedy():
    decoder = create_random_decoder(6, size=100)
    token_id, expected = START, []
    for timestep in range(6):
        token_id = A + int(np.argmax(decoder.table[timestep, token_id, A:]))
        expected.append(token_id)
    assert sample(Policy(decoder), None, create_seeds(3), 0.0, 6).numpy().tolist() == [expected] * 3


def test_sample_is_independent_of_its_batch():
    policy = Policy(create_random_decoder(9))
    seeds, temperatures = create_seeds(12), tf.linspace(0.5, 2.0, 12)
    batched = sample(policy, None, seeds, temperatures, 9).numpy()
    for index in range(12):
        unbatched = sample(policy, None, seeds[index : index + 1], temperatures[index], 9)
        assert unbatched.numpy()[0].tolist() == np.trim_zeros(batched[index]).tolist()


def test_uniform_first_samples_the_first_token_uniformly():
    policy = Policy(create_random_decoder(2), uniform_first=True)
    token_ids = sample(policy, None, create_seeds(4000), 1.0, 2)
    assert np.mean(token_ids[:, 0] == A) == pytest.approx(0.5, abs=0.03)


def test_uniform_first_has_no_gradient_at_the_first_timestep():
    decoder = create_random_decoder(2)
    with tf.GradientTape() as tape:
        nll = Policy(decoder, uniform_first=True).nll(tf.constant([[A, B], [B, END]]), None, 1.0)
    gradient = tf.convert_to_tensor(tape.gradient(nll, decoder.table)).numpy()
    assert not gradient[0].any()
    assert gradient[1].any()
