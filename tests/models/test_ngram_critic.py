from itertools import pairwise

import model_cases
import numpy as np
import pytest
import tensorflow as tf

from keras_textgan.callbacks.best_weights import BestWeights
from keras_textgan.models.ngram_critic import build_ngram_fields, build_ngram_update
from keras_textgan.networks import PhraseCritic
from keras_textgan.text import END


def test_incremental_scores_equal_sequence_scores():
    rng = np.random.default_rng(0)
    critic = PhraseCritic(97)
    critic.table.assign(rng.normal(size=97))
    tokens = tf.constant(rng.integers(4, 30, (3, 6)), tf.int32)
    sequence_scores = critic(tf.pad(tokens, [[0, 0], [0, 2]])).numpy()
    for position in range(6):
        scores = critic.score_next(tokens[:, :position], tokens[:, position : position + 1])
        np.testing.assert_allclose(scores[:, 0], sequence_scores[:, position], atol=1e-6)
    assert not sequence_scores[:, 6:].any()


def test_loss_is_the_wasserstein_loss_plus_the_prior():
    critic = PhraseCritic(6)
    critic.table.assign(np.full(6, 0.5))
    batch = {
        "texts": tf.constant([[[5, END, 0, 0], [5, 6, 7, END]]]),
        "generated": tf.constant([[END]]),
        "corpus_size": tf.constant([10.0]),
    }
    # Every token scores 1.5, so real texts have 4.5 on average. The prior is 0.75 / (0.3 * 10).
    loss, metrics = build_ngram_update(critic, None).loss(batch, True)
    assert float(loss.total) == pytest.approx(1.5 - 4.5 + 0.25)
    assert float(metrics["phrase_gap"].total) == pytest.approx(3)


def test_every_real_text_is_assigned_to_an_example():
    fields = build_ngram_fields(
        tf.ragged.constant([[token] for token in range(4, 14)]), example_count=3
    )
    assert set(fields["texts"].numpy().ravel()) == set(range(4, 14))


@pytest.mark.slow
def test_trained_critic_favors_real_ngrams_after_model_selection(tmp_path):
    model = model_cases.build_model(
        "latextgan", phrase_buckets=2**14, phrase_interval=1, temperature=1.0
    )
    texts = model_cases.get_corpus().texts

    def list_bigrams(texts):
        sequences = model.tokenizer.rows(texts).to_list()
        return [bigram for sequence in sequences for bigram in pairwise(sequence)]

    def compute_real_bigram_fraction():
        return np.mean(
            [bigram in real_bigrams for bigram in list_bigrams(model.generate(200, seed=0))]
        )

    real_bigrams = set(list_bigrams(texts))
    best_weights = BestWeights(
        tmp_path / "best.npz",
        model.get_selected_weights(),
        lambda _: {"score": 0},
        "adversarial",
        None,
    )
    best_weights.set_model(model)
    best_weights.save_if_best("adversarial", {})
    initial_fraction = compute_real_bigram_fraction()
    model_cases.fit_model(model, steps=30)
    best_weights.restore()
    assert compute_real_bigram_fraction() > 1.25 * initial_fraction
