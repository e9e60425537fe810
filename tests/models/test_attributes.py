"""Labels that combine several attributes."""

import model_cases
import numpy as np
import pytest
import tensorflow as tf

import keras_textgan as ktg
from keras_textgan.errors import InputError

WORDS = {"size": {"big": "huge", "small": "tiny"}, "pet": {"cat": "kitten", "dog": "puppy"}}
ROWS = [
    {"text": f"{verb} the {WORDS['size'][size]} {WORDS['pet'][pet]}", "size": size, "pet": pet}
    for verb in ("see", "feed", "wash")
    for size in WORDS["size"]
    for pet in WORDS["pet"]
]


def test_label_columns_combine_into_one_label():
    rows = [
        *ROWS,
        {"text": "odd", "size": "BIG ", "pet": "cat"},
        {"text": "x", "size": "", "pet": "eel"},
    ]
    corpus = ktg.data.read(rows, label=["size", "pet"])
    assert corpus.attributes == {"size": ["big", "small"], "pet": ["cat", "dog"]}
    assert (corpus.labels[-1], corpus.dropped) == ("big | cat", {"no label": 1})


def test_list_of_one_column_equals_that_column():
    assert ktg.data.read(ROWS, label=["pet"]) == ktg.data.read(ROWS, label="pet")


@pytest.mark.parametrize(
    ("rows", "columns", "message"),
    [
        (ROWS, ["pet", "Pet"], "twice"),
        (ROWS[::2], ["size", "pet"], "'pet' needs two"),
        ([{"text": "a", "x": f"x{n}", "y": f"y{n}"} for n in range(101)], ["x", "y"], "10,201"),
    ],
)
def test_invalid_label_columns_are_rejected(rows, columns, message):
    with pytest.raises(InputError, match=message):
        ktg.data.read(rows, "text", columns)


@pytest.fixture(scope="module")
def csgan_without_small_dogs():
    rows = [row for row in ROWS if (row["size"], row["pet"]) != ("small", "dog")]
    return model_cases.build_model("csgan", ktg.data.read(rows, label=["size", "pet"]))


def test_classifier_loss_is_the_sum_over_attributes(csgan_without_small_dogs):
    classifier = csgan_without_small_dogs.classifier
    classifier.network.head.set_weights([np.zeros((8, 4)), np.log([1, 3, 1, 4])])
    batch = {"labels": tf.constant([classifier.label_names.index("small | cat")])}
    loss, _ = classifier.cross_entropy(tf.constant([[5, 2]]), batch, training=False)
    assert float(loss[0]) == pytest.approx(-np.log(3 / 4) - np.log(1 / 5))


def test_unspecified_attributes_follow_the_training_distribution(csgan_without_small_dogs):
    get_probabilities = csgan_without_small_dogs._get_label_probabilities
    np.testing.assert_allclose(get_probabilities({}), [1 / 3, 1 / 3, 1 / 3, 0], rtol=1e-6)
    assert get_probabilities({"Pet": "CAT"}).tolist() == [0.5, 0, 0.5, 0]


def test_unseen_combination_can_be_requested(csgan_without_small_dogs):
    get_probabilities = csgan_without_small_dogs._get_label_probabilities
    assert get_probabilities({"pet": "dog", "size": "small"}).tolist() == [0, 0, 0, 1]


@pytest.mark.parametrize(
    ("label", "message"), [({"age": "old"}, "size, pet"), ({"pet": "eel"}, "cat, dog")]
)
def test_unknown_attribute_or_value_is_rejected(csgan_without_small_dogs, label, message):
    with pytest.raises(InputError, match=message):
        csgan_without_small_dogs.generate(label=label)


@pytest.mark.slow
def test_conditional_latextgan_learns_each_attribute():
    corpus = ktg.data.read(ROWS, label=["size", "pet"])
    sizes = {"units": 24, "embedding_size": 16, "encoder_units": 8, "code_size": 6, "width": 24}
    model = ktg.models.LaTextGAN.from_preset(
        "tiny", corpus, tokenizer="word", privacy=False, adversarial_learning_rate=3e-3, **sizes
    )
    model.compile(steps_per_execution=100)
    for stage, steps in zip(model.stages().values(), (150, 3000), strict=True):
        stage.fit(stage.dataset(corpus, steps=steps), verbose=0, shuffle=False)
    small_texts = model.generate(100, seed=0, label={"size": "small"})
    assert np.mean([" tiny " in text for text in small_texts]) > 0.9
    assert 0.3 < np.mean([text.endswith("puppy") for text in small_texts]) < 0.7
    big_cat_texts = model.generate(100, seed=0, label="big | cat")
    assert np.mean([text.endswith("huge kitten") for text in big_cat_texts]) > 0.9
