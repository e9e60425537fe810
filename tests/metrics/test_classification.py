import pytest

from keras_textgan.errors import InputError
from keras_textgan.metrics import LabelJudge, fit_tfidf_classifier


@pytest.fixture(scope="module")
def classifier():
    return LabelJudge(["Rain falls.", "A goal wins.", "我爱音乐"], ["weather", "sport", "music"])


def test_accuracy_is_the_fraction_of_matching_predictions(classifier):
    texts = ["more RAIN", "what a goal", "音乐", "rain"]
    assert classifier.accuracy(texts, ["weather", "sport", "music", "weather"]) == 1
    assert classifier.accuracy(texts, ["weather", "sport", "sport", "unknown"]) == 0.5


def test_empty_input_is_scored(classifier):
    assert classifier.accuracy([], []) == 0
    assert classifier.accuracy([""] * 3, ["weather", "sport", "music"]) == pytest.approx(1 / 3)


@pytest.mark.parametrize(
    ("texts", "labels", "message"),
    [
        (["a", "b"], ["x"], "len\\(texts\\)=2, len\\(labels\\)=1"),
        (["a", "b"], ["x", "x"], "at least 2 distinct values"),
        (["", " "], ["x", "y"], "2 empty texts"),
    ],
)
def test_invalid_training_data_is_rejected(texts, labels, message):
    with pytest.raises(InputError, match=message):
        LabelJudge(texts, labels)


def test_default_classifier_distinguishes_word_order():
    texts, labels = ["dog bites man", "man bites dog"], ["usual", "news"]
    assert fit_tfidf_classifier(texts, labels).predict(texts).tolist() == labels
