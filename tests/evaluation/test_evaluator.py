from types import SimpleNamespace
from xml.etree import ElementTree

import model_cases
import numpy as np
import pytest

from keras_textgan import callbacks
from keras_textgan.data import Corpus
from keras_textgan.errors import InputError, MemorizationError
from keras_textgan.evaluation import Evaluator, at_self_bleu, plot_curves

LONG_TEXT = "one two three four five six seven eight nine ten eleven twelve"
TRAIN = ["a b c d e", LONG_TEXT]
HELD_OUT = ["p q r s t", "u v w x y z"]


class FakeGenerator:
    """Repeats a training text below temperature 1, and generates unseen tokens otherwise."""

    def generate(self, n, seed, temperature):
        return [TRAIN[0] if temperature < 1 else f"x{seed} y{index}" for index in range(n)]


class PrivateFakeGenerator(FakeGenerator):
    def generate(self, n, seed, temperature):
        if temperature < 1:
            raise MemorizationError("The model only copies training texts.")
        return super().generate(n, seed, temperature)


def embed_by_length(texts):
    return np.array([[len(text) % 10] for text in texts])


def test_metrics_equal_known_values():
    scores = Evaluator(TRAIN, HELD_OUT).score(["A b c d e", LONG_TEXT.replace("twelve", "dozen")])
    assert scores["bleu_1"] == pytest.approx((1 + 11 / 12) / 2)
    assert scores["bleu_5"] == pytest.approx((1 + (7 / 12) ** 0.2) / 2)
    assert (scores["copied"], scores["near_copied"]) == (0.5, 1)
    assert (scores["length"], scores["length_deviation"]) == (8.5, 3.5)


def test_held_out_excludes_training_texts():
    evaluator = Evaluator(TRAIN, [*HELD_OUT, "A  B c d e"])
    assert (evaluator.count, evaluator.overlap) == (2, 1)
    assert evaluator.real["bleu_1"] == evaluator.real["copied"] == 0


def test_held_out_without_an_unseen_text_is_rejected():
    with pytest.raises(InputError, match="Received: 2 training texts"):
        Evaluator(TRAIN, TRAIN)


def test_diversity_metrics_use_as_many_samples_as_held_out_texts():
    scores = Evaluator(TRAIN, HELD_OUT).score(HELD_OUT * 2)
    assert (scores["self_bleu"], scores["distinct_1"]) == (0, 1)


def test_fewer_samples_than_held_out_texts_are_rejected():
    with pytest.raises(InputError, match=r"Received: len\(texts\)=1"):
        Evaluator(TRAIN, HELD_OUT).score(HELD_OUT[:1])


def test_copy_rate_is_independent_of_the_reference_limit():
    scores = Evaluator(TRAIN, HELD_OUT, references=1).score(TRAIN)
    assert (scores["bleu_4"], scores["copied"]) == (0.5, 1)


def test_frechet_distance_is_measured_to_the_real_training_texts():
    train = Corpus(["a", "bbb", "ggggggggg"], synthetic=[False, False, True])
    evaluator = Evaluator(train, ["cc", "dddd"], embedder=SimpleNamespace(embed=embed_by_length))
    assert evaluator.real["frechet_distance"] == pytest.approx(1)
    assert evaluator.score(["eeee", "ffffff"])["frechet_distance"] == pytest.approx(9)


def test_synthetic_texts_are_not_held_out():
    evaluator = Evaluator(TRAIN, Corpus(HELD_OUT, synthetic=[True, False]))
    assert evaluator.held_out.texts == HELD_OUT[1:]


def test_synthetic_training_texts_count_as_copies_but_not_as_references():
    evaluator = Evaluator(Corpus(TRAIN, synthetic=[False, True]), HELD_OUT)
    scores = evaluator.score([LONG_TEXT, LONG_TEXT.replace("twelve", "dozen")])
    assert (scores["copied"], scores["near_copied"]) == (0.5, 1)
    assert (evaluator.references, scores["bleu_1"]) == (1, 0)


def test_label_classifier_is_fitted_on_real_texts_only():
    texts, labels = ["rain", "goal", *["rain"] * 5], ["weather", *["sport"] * 6]
    train = Corpus(texts, labels, synthetic=[False] * 2 + [True] * 5)
    assert Evaluator(train, Corpus(["more rain"], ["weather"])).real["label_accuracy"] == 1


def test_synthetic_training_set_is_rejected_only_if_strict():
    train = Corpus(TRAIN, synthetic=[True, True])
    with pytest.raises(InputError, match="Received: 0 real texts"):
        Evaluator(train, HELD_OUT)
    assert Evaluator(train, [], strict=False).real["copied"] == 1


def test_label_accuracy_is_measured_against_the_conditioning_labels():
    def generate(n, seed, label):
        return ["rain" for _ in label]

    train = Corpus(["rain falls", "goal scored", "goal lost"], ["weather", "sport", "sport"])
    evaluator = Evaluator(train, Corpus([f"goal {n}" for n in range(300)], ["sport"] * 300))
    scores = evaluator.evaluate(SimpleNamespace(generate=generate, label_names=train.label_names))
    assert scores["label_accuracy"] == pytest.approx(1 / 3, abs=0.07)
    assert evaluator.real["label_accuracy"] == 1


@pytest.fixture(scope="module")
def curve():
    return Evaluator(TRAIN, HELD_OUT).curve(FakeGenerator(), [1.5, 0.5])


def test_curve_is_sorted_by_temperature(curve):
    points = [(point["temperature"], point["bleu_4"], point["copied"]) for point in curve]
    assert points == [(0.5, 1, 1), (1.5, 0, 0)]


def test_curve_omits_a_temperature_that_raises_memorization_error(curve, caplog):
    assert Evaluator(TRAIN, HELD_OUT).curve(PrivateFakeGenerator(), [0.5, 1.5]) == curve[1:]
    assert "omits temperature=0.5" in caplog.text


def test_at_self_bleu_interpolates_linearly(curve):
    min_self_bleu = curve[1]["self_bleu"]
    point = at_self_bleu(curve, min_self_bleu + (1 - min_self_bleu) / 4)
    assert (point["temperature"], point["bleu_4"]) == pytest.approx((1.25, 0.25))
    assert at_self_bleu(curve, 1) == curve[0]


def test_at_self_bleu_does_not_extrapolate(curve):
    assert at_self_bleu(curve, curve[1]["self_bleu"] / 2) is None
    assert at_self_bleu([], 0.5) is None


def test_at_self_bleu_returns_the_crossing_with_the_highest_bleu():
    rows = [(0.1, 0.2, 0.1), (0.5, 0.4, 0.3), (0.9, 0.3, 0.1)]
    curve = [dict(zip(("temperature", "bleu_4", "self_bleu"), row, strict=True)) for row in rows]
    assert at_self_bleu(curve, 0.2)["bleu_4"] == pytest.approx(0.35)


def test_plot_legend_shows_names_literally(curve, tmp_path):
    names = ["$\\oops$ <b>", "_模型"]
    curves = dict.fromkeys(names, curve) | {"bell\a": []}
    plot_curves(tmp_path / "curve.svg", curves, Evaluator(TRAIN, HELD_OUT).real)
    assert {*names, "bell"} <= set(ElementTree.parse(tmp_path / "curve.svg").getroot().itertext())


def test_callback_logs_the_metrics_of_samples_and_of_real_text():
    callback, logs = callbacks.Evaluation(TRAIN, HELD_OUT, temperature=0.5), {}
    callback.set_model(FakeGenerator())
    callback.on_epoch_end(0, logs)
    for name in ("bleu_4", "self_bleu", "copied"):
        assert (logs[f"val_sample_{name}"], logs[f"val_real_{name}"]) == (1, 0)


def test_reconstruction_bleu_compares_each_text_with_its_original(monkeypatch):
    model, texts = model_cases.build_model("autoencoder"), model_cases.get_corpus().texts
    evaluator = Evaluator(texts[4:], texts[:4])
    first, second, *_ = evaluator.held_out.texts
    monkeypatch.setattr(model, "decode", lambda latents: [first, second, "", ""])
    scores = evaluator.model_scores(model)
    assert scores["reconstruction_bleu"] == 0.5
    assert "nll" not in scores
