from itertools import product

import model_cases
import numpy as np
import pytest
import tensorflow as tf

from keras_textgan.data import Corpus
from keras_textgan.errors import InputError
from keras_textgan.models import CSGAN

ASCENDING = " ".join(map(str, range(20)))
DESCENDING = " ".join(map(str, reversed(range(20))))


@pytest.mark.parametrize("replica_count", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_closed_gate_leaves_weights_and_optimizer_unchanged(replica_count, two_replicas):
    with (two_replicas if replica_count == 2 else tf.distribute.get_strategy()).scope():
        stage = model_cases.build_model("csgan", gate=1.1).discriminator_pretraining()

    def copy_state():
        return model_cases.copy_values([*stage.discriminator.weights, *stage.optimizer.variables])

    initial_state = copy_state()
    assert model_cases.fit_model(stage)["gate_open"] == [1]
    # Adam now has momentum, so even a zero gradient would move the weights.
    trained_state = copy_state()
    assert not model_cases.are_arrays_equal(initial_state, trained_state)
    stage.gate = 0.0
    stage.make_train_function(force=True)
    assert model_cases.fit_model(stage)["gate_open"] == [0]
    assert model_cases.are_arrays_equal(trained_state, copy_state())


@pytest.mark.slow
def test_training_learns_one_sequence_per_label():
    corpus = Corpus([ASCENDING, DESCENDING] * 8, ["up", "down"] * 8)
    model = CSGAN.from_preset("tiny", corpus, tokenizer="word", privacy=False, units=32, stride=8)
    for name, stage in model.stages().items():
        steps = 150 if name == "language_model" else 30
        stage.fit(stage.dataset(corpus, steps=steps), verbose=0, shuffle=False)
    assert model.generate(20, seed=0, label="up").count(ASCENDING) >= 18
    assert model.generate(20, seed=0, label="down").count(DESCENDING) >= 18
    assert model.classify([DESCENDING, ASCENDING]) == ["down", "up"]


@pytest.mark.parametrize("variant", ["full", "no_rl"])
def test_generator_learns_the_labels_from_the_reward_alone(variant):
    words = {"pet": ["cat", "dog"], "food": ["pie", "jam"]}
    rows = 4 * [(f"{a} {b}", label) for label in words for a, b in product(words[label], repeat=2)]
    corpus = Corpus(*map(list, zip(*rows, strict=True)))
    settings = {"mle_weight": 0.0, "classifier_steps": 0, "discriminator_steps": 0}
    model = CSGAN.from_preset(
        "tiny",
        corpus,
        tokenizer="word",
        privacy=False,
        units=16,
        variant=variant,
        adversarial_learning_rate=0.01,
        **settings,
    )
    model.classifier.fit(model.classifier.dataset(corpus, steps=150), verbose=0, shuffle=False)

    def compute_label_accuracy():
        labels = ["pet", "food"] * 100
        texts = model.generate(200, seed=0, label=labels)
        return np.mean(
            [
                set(text.split()) <= set(words[label])
                for text, label in zip(texts, labels, strict=True)
            ]
        )

    assert compute_label_accuracy() < 0.5
    model.fit(model.dataset(corpus, steps=100), verbose=0, shuffle=False)
    assert compute_label_accuracy() > 0.85


def test_classifier_loss_weights_generated_text_by_beta():
    model = model_cases.build_model("csgan", beta=0.25)
    tokens, labels = model.examples(model_cases.get_corpus(True))[1:3]
    batch = {
        "tokens": tokens[:4].to_tensor(),
        "generated": tokens[4:8].to_tensor(),
        "labels": tf.constant(labels[:4]),
    }
    real, generated = (
        tf.nn.sparse_softmax_cross_entropy_with_logits(labels[:4], model(batch[key]))
        for key in ("tokens", "generated")
    )
    loss = model.updates()["classifier"].loss(batch, False)[0]
    np.testing.assert_allclose(loss.total / loss.count, np.mean(real + 0.25 * generated), rtol=1e-5)


def test_no_rl_variant_has_all_stages():
    assert list(model_cases.build_model("csgan", variant="no_rl").stages()) == [
        "language_model",
        "classifier",
        "discriminator",
        "adversarial",
    ]


def test_no_rl_no_gan_variant_has_no_discriminator():
    model = model_cases.build_model("csgan", variant="no_rl_no_gan")
    assert list(model.stages()) == ["language_model", "classifier", "adversarial"]
    assert list(model.optimizers) == ["generator", "classifier"]


def test_single_class_is_rejected():
    with pytest.raises(InputError, match="two classes"):
        CSGAN.from_preset("tiny", Corpus(["a", "b"], ["x", "x"]))
