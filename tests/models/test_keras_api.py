"""`fit`, `evaluate`, `predict`, `generate` and `summary` follow the Keras API."""

import itertools
import runpy

import keras
import model_cases
import numpy as np
import pandas
import pytest
import tensorflow as tf

import keras_textgan as ktg
from keras_textgan.errors import InputError

CORPUS = model_cases.get_corpus(labelled=True)
TEXTS, LABELS = CORPUS.texts, CORPUS.labels


@pytest.fixture(scope="module")
def classifier():
    model = model_cases.build_model("cnn")
    metrics = ["accuracy", keras.metrics.SparseTopKCategoricalAccuracy(2, name="top_2")]
    model.compile(metrics=metrics, run_eagerly=True)
    return model


def count_steps(model, *args, **kwargs):
    first_step = int(model.step.numpy())
    model.fit(*args, verbose=0, **kwargs)
    return int(model.step.numpy()) - first_step


def build_inputs(form, label_names):
    label_ids = [label_names.index(label) for label in LABELS]
    return {
        "corpus": [CORPUS],
        "pairs": [list(zip(TEXTS, LABELS, strict=True))],
        "names": [TEXTS, LABELS],
        "arrays": [np.array(TEXTS), np.array(label_ids)],
        "stream": [tf.data.Dataset.from_tensor_slices((TEXTS, LABELS))],
        "batched stream": [tf.data.Dataset.from_tensor_slices((TEXTS, label_ids)).batch(16)],
    }[form]


@pytest.mark.parametrize("form", ["corpus", "pairs", "names", "arrays", "stream", "batched stream"])
def test_every_input_form_gives_the_same_results(classifier, form):
    inputs = build_inputs(form, classifier.label_names)
    assert count_steps(classifier, *inputs) == 3
    expected = classifier.evaluate(classifier.dataset(CORPUS), verbose=0, return_dict=True)
    assert classifier.evaluate(*inputs, verbose=0, return_dict=True) == pytest.approx(expected)
    logits = classifier.predict(inputs[0], verbose=0)
    assert [classifier.label_names[i] for i in logits.argmax(1)] == classifier.classify(TEXTS)


@pytest.mark.parametrize(
    "table",
    [
        pandas.DataFrame({"label": LABELS, "text": TEXTS}),
        {"text": TEXTS},
        tf.data.Dataset.from_tensor_slices({"text": TEXTS, "label": LABELS}),
        np.array(TEXTS)[:, None],
    ],
)
def test_predict_returns_one_output_per_table_row(classifier, table):
    expected = classifier.predict(TEXTS, verbose=0)
    np.testing.assert_array_equal(classifier.predict(table, verbose=0), expected)


def test_predict_rejects_inputs_that_would_misalign_the_outputs(classifier):
    with pytest.raises(InputError, match="must have a text"):
        classifier.predict(pandas.DataFrame({"text": ["A ghost.", None, "A cat."]}), verbose=0)
    with pytest.raises(InputError, match="shuffles"):
        classifier.predict(classifier.dataset(CORPUS), verbose=0)


def test_compiled_metrics_match_the_predictions(classifier, tmp_path):
    logs = classifier.evaluate(CORPUS, verbose=0, return_dict=True)
    top_2 = np.array(classifier.label_names)[classifier.predict(TEXTS, verbose=0).argsort()[:, -2:]]
    assert logs["top_2"] == pytest.approx((top_2 == np.array(LABELS)[:, None]).any(1).mean())
    classifier.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    assert "top_2" in [metric.name for metric in loaded.metrics]


def test_validation_split_holds_out_only_real_examples(classifier):
    real_label, synthetic_label = classifier.label_names[:2]
    labels = [real_label] * 8 + [synthetic_label] * 24
    corpus = ktg.data.Corpus(TEXTS[:32], labels, synthetic=[False] * 8 + [True] * 24)
    label_mean = keras.metrics.MeanMetricWrapper(lambda y_true, _: y_true, name="label_id")
    model = model_cases.build_model("cnn")
    model.compile(metrics=[label_mean], run_eagerly=True)
    history = model.fit(corpus, validation_split=0.5, verbose=0).history
    assert history["val_label_id"] == [0]
    assert history["label_id"] == [pytest.approx(24 / 28)]


def test_validation_data_accepts_texts_and_labels(classifier):
    history = classifier.fit(CORPUS, validation_data=(TEXTS[:9], LABELS[:9]), verbose=0).history
    logs = classifier.evaluate(TEXTS[:9], LABELS[:9], verbose=0, return_dict=True)
    assert history["val_loss"] == [pytest.approx(logs["loss"])]


def test_class_weight_scales_the_loss_of_its_class():
    model = model_cases.build_model("cnn")
    model.compile(keras.optimizers.SGD(0.0), run_eagerly=True)
    label = model.label_names[1]

    def compute_loss(class_weight):
        model.step.assign(0)
        return model.fit(TEXTS[:4], [label] * 4, class_weight=class_weight, verbose=0).history[
            "loss"
        ]

    (unweighted,) = compute_loss({0: 5.0})
    assert compute_loss({label: 3.0}) == compute_loss({1: 3.0}) == [pytest.approx(3 * unweighted)]
    with pytest.raises(InputError, match="Unknown label 'opera'"):
        compute_loss({"opera": 2.0})


def test_infinite_dataset_is_streamed():
    model, read_count = model_cases.build_model("lm"), itertools.count()
    model.compile(run_eagerly=True)
    texts = tf.data.Dataset.from_generator(
        lambda: (TEXTS[index % len(TEXTS)] for index in read_count),
        output_signature=tf.TensorSpec([], tf.string),
    )
    assert count_steps(model, texts.batch(4), steps_per_epoch=2) == 2
    assert next(read_count) < 2000


def test_language_model_predicts_next_token_logits():
    model = model_cases.build_model("lm")
    logits = model.predict(["Nora waits.", TEXTS[0]], batch_size=1, verbose=0)
    tokens = model.tokenizer.rows(["Nora waits.", TEXTS[0]]).to_tensor()
    np.testing.assert_allclose(logits, model(tokens), atol=1e-5)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"x": TEXTS, "y": LABELS[:3]}, "one label per text"),
        ({"x": TEXTS[:1], "y": [99]}, "Unknown label '99'"),
        ({"x": TEXTS[:1], "y": [0], "validation_split": 0.5}, "enough real texts"),
        ({"x": CORPUS, "sample_weight": [1.0]}, "not supported"),
        ({"x": CORPUS, "class_weight": {0: -1}}, "non-negative"),
        ({"x": tf.data.Dataset.from_tensor_slices((TEXTS, LABELS)).take(0)}, "at least one text"),
    ],
)
def test_invalid_fit_arguments_raise(classifier, arguments, message):
    with pytest.raises(InputError, match=message):
        classifier.fit(**arguments, verbose=0)


@pytest.fixture(scope="module")
def movie_plots():
    return ktg.models.LaTextGAN.from_preset("movie-plots")


def test_generate_takes_a_prompt_and_a_maximum_length(movie_plots):
    text = movie_plots.generate("The detective", seed=0)
    assert [text] == movie_plots.generate(1, seed=0, prompt="The detective")
    truncated = movie_plots.generate("The detective", seed=0, max_length=4)
    assert text.startswith(truncated)
    assert movie_plots.tokenizer.tokenize([truncated]).row_lengths() == 4
    assert len(movie_plots.generate(["A", "The"])) == len(movie_plots.generate("A", n=2)) == 2


def test_summary_shows_each_network_with_its_shape():
    lines = []
    model_cases.build_model("latextgan").summary(
        line_length=120, print_fn=lambda text, **_: lines.append(text)
    )
    summary = "\n".join(lines)
    assert all(name in summary for name in ("encoder", "decoder", "generator", "critic"))
    assert "(None, 4)" in summary
    assert "?" not in summary


@pytest.mark.parametrize(
    ("model_class", "arguments", "message"),
    [
        (ktg.models.LaTextGAN, ["tiny"], "needs a `corpus`"),
        (ktg.models.LaTextGAN, ["movie-plots", TEXTS], "takes no corpus"),
        (ktg.models.CSGAN, ["movie-plots"], "which is a LaTextGAN"),
    ],
)
def test_invalid_preset_arguments_raise(model_class, arguments, message):
    with pytest.raises(InputError, match=message):
        model_class.from_preset(*arguments)


def test_another_backend_raises(monkeypatch):
    monkeypatch.setattr(keras.backend, "backend", lambda: "jax")
    with pytest.raises(ktg.errors.TextGANError, match="KERAS_BACKEND=tensorflow"):
        runpy.run_path(ktg.serialization.__file__)
