from math import log

import model_cases
import numpy as np
import pytest
import tensorflow as tf

import keras_textgan as ktg
from keras_textgan.errors import InputError
from keras_textgan.models import StoryGAN
from keras_textgan.models.story_batches import build_story_fields, compute_recency, flatten_stories

NAMES = "Ann", "Bob", "Cid", "Dee"
# The last word makes the sentences distinct, because `data.read` drops duplicates.
PLOTS = [
    f"{name} wakes {adverb}. Then {name} walks {adverb}. Finally {name} sleeps {adverb}."
    for name in NAMES
    for adverb in ("early", "late")
]


def test_truncated_story_has_no_stop_target():
    model = model_cases.build_model("story")
    corpus = ktg.data.read(["One. Two. Three.", "Four. Five."])
    fields = build_story_fields(
        model.examples(corpus), model.encode, max_story_sentences=2, max_total_sentences=99
    )
    batch = flatten_stories({**fields, "seeds": tf.range(2, dtype=tf.int64)})
    assert batch["is_last"].numpy().tolist() == [0, 0, 0, 1]
    np.testing.assert_allclose(batch["codes"], model.encode(["One.", "Two.", "Four.", "Five."]))


def test_recency_covers_earlier_sentences_of_the_same_story():
    texts = tf.constant([[[0, 1], [1, 2], [3, 3]], [[2, 2], [0, 0], [1, 1]]])
    recency = compute_recency(texts, tf.constant([[0, 0], [0, 1], [0, 2], [1, 1]]), 4).numpy()
    assert recency.tolist() == [[0, 0, 0, 0], [1, 1, 0, 0], [0.5, 1, 1, 0], [0, 0, 1, 0]]


def test_losses_match_closed_form_values():
    """The generator outputs (2, 0, 0, 0), the critic its first element, and P(stop) is 3/4."""
    model = model_cases.build_model(
        "story", width=4, energy_weight=10.0, generator_blocks=0, critic_blocks=0
    )
    for weight in (*model.generator.weights, *model.critic.weights):
        weight.assign(0 * weight)
    model.generator.stack[0].bias.assign([1, 0, 0, 0])
    model.generator.stop.bias.assign([log(3)])
    for layer in model.critic.stack:
        layer.kernel.assign(np.eye(*layer.kernel.shape))
    stories = tf.constant([[[2.0, 0, 0, 0], [-2.0, 0, 0, 0]]])
    batch = next(iter(model.dataset(model_cases.get_corpus_for_model(model), batch_size=1)))
    batch |= {
        "story_latents": stories,
        "sentence_counts": tf.constant([2]),
        "seeds": tf.constant([0], "int64"),
    }
    batch |= model.prepare(batch | {"is_complete": tf.constant([True])})
    critic, generator = (
        model.updates()[name].loss(batch, True)[0] for name in ("critic", "generator")
    )
    # The gradient norm is 1, so there is no penalty.
    assert float(critic.total / critic.count) == pytest.approx(2 - (2 - 2) / 2, abs=1e-4)
    stop, energy = (log(4) + log(4 / 3)) / 2, (0 + 4) / 2
    assert float(generator.total / generator.count) == pytest.approx(
        -2 + stop + 10 * energy, abs=1e-3
    )


def test_single_sentences_are_rejected():
    with pytest.raises(InputError, match="several sentences"):
        StoryGAN.from_preset("tiny", ["One.", "Two."])


def test_labels_are_rejected(tmp_path):
    with pytest.raises(InputError, match="no labels"):
        ktg.workflows.train(PLOTS, tmp_path, "story", label_column="genre")


@pytest.fixture(scope="module")
def generated_plots():
    """Returns 50 stories without a prompt, followed by 50 with a prompt."""
    settings = {"units": 24, "embedding_size": 16, "encoder_units": 8, "code_size": 8, "width": 24}
    settings["privacy"] = False
    model = StoryGAN.from_preset(
        "tiny", PLOTS, tokenizer="word", story_units=16, adversarial_learning_rate=1e-2, **settings
    )
    for stage, steps in zip(model.stages().values(), (200, 400), strict=True):
        stage.fit(stage.dataset(PLOTS, steps=steps), verbose=0, shuffle=False)
    return model.generate(100, seed=0, prompt=[""] * 50 + ["Cid wakes late."] * 50)


@pytest.mark.slow
def test_training_learns_whole_stories(generated_plots):
    assert np.isin(generated_plots[:50], PLOTS).mean() > 0.8
    assert len(set(generated_plots[:50]) & set(PLOTS)) >= 6


@pytest.mark.slow
def test_prompt_is_continued_consistently(generated_plots):
    expected = "Cid wakes late. Then Cid walks late. Finally Cid sleeps late."
    assert generated_plots[50:].count(expected) > 40
