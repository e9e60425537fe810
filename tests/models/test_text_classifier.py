import random

import keras
import pytest

from keras_textgan import workflows
from keras_textgan.data import Corpus, grammar, read
from keras_textgan.models import CSGAN, TextClassifier


def create_messages(count, seed):
    """Returns an imbalanced corpus in which only spam has strings outside the vocabulary."""
    generator = random.Random(seed)
    texts, labels = [], []
    for index in range(count):
        is_spam = index % 5 == 0
        words = generator.sample(["see", "you", "at", "home", "later", "ok", "lunch", "soon"], 4)
        if is_spam:
            words[1:] = ["claim", "prize", "".join(generator.choices("qxzjkvw", k=12))]
        texts.append(" ".join(words))
        labels.append("spam" if is_spam else "ham")
    return Corpus(texts, labels)


def test_base_preset_keeps_last_checkpoint_and_ignores_unseen_words(tmp_path):
    settings = {"filters": 16, "privacy": False}
    summary = workflows.train(
        create_messages(100, 0), tmp_path, model="cnn", steps=100, report=False, **settings
    )
    classifier = keras.saving.load_model(tmp_path / "model.keras")
    assert summary["stages"]["classifier"]["best"]["step"] == 100
    assert classifier.accuracy(create_messages(50, 1)) == 1
    assert classifier.classify(["ok jxqvzkwqxjzvkqwxzjvqkxwz", "claim prize"]) == ["ham", "spam"]


@pytest.mark.parametrize(("model_class", "preset"), [(TextClassifier, "paper"), (CSGAN, "tiny")])
def test_paper_and_csgan_classifiers_are_selected_by_accuracy(model_class, preset):
    model = model_class.from_preset(preset, read(grammar.sentences(20), "Sentence", "Genre"))
    assert model.get_classifier().selection_metric == "val_accuracy"
