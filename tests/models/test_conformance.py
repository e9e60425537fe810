"""Behaviour that every model shares: replicas, XLA, resuming, saving, exporting, callbacks."""

from types import SimpleNamespace

import keras
import model_cases
import numpy as np
import pytest
import serving
import tensorflow as tf

import keras_textgan as ktg
from keras_textgan.registry import MODEL_TYPES, PACKAGE, SAVED_CLASSES

REQUEST = {"seed": [5, -1, 5 + 2**32, 2**63 - 1], "temperature": [1.0] * 4}
PROMPTS = ["", "Nora", " unseen\t文 and", "A ghost"]
TEXTS = [*model_cases.get_corpus().texts[:4], "", "  unseen 文, café\tcrème "]


def test_cases_cover_every_public_model():
    public_values = {getattr(ktg.models, name) for name in ktg.models.__all__}
    models = {
        value
        for value in public_values
        if isinstance(value, type) and issubclass(value, keras.Model)
    }
    covered_classes = {cls for cls, _ in model_cases.MODEL_CASES.values()}
    assert covered_classes == {
        getattr(ktg.models, model_type.class_name) for model_type in MODEL_TYPES.values()
    }
    assert {cls.__name__ for cls in models - covered_classes} == {
        "AdversarialModel",
        "Autoencoder",
        "MultiOptimizerModel",
        "TokenGAN",
    }


def test_every_serializable_class_is_registered_lazily():
    lazy_names = {f"{PACKAGE}>{name}" for names in SAVED_CLASSES.values() for name in names}
    registered = keras.saving.get_custom_objects()
    assert {name for name in registered if name.startswith(PACKAGE)} == lazy_names
    assert all(isinstance(registered[name], type) for name in lazy_names)


def build_compiled_model(case, jit_compile=False):
    model = model_cases.build_model(case)
    model.compile(keras.optimizers.SGD(0.1, momentum=0.5, global_clipnorm=0.2), jit_compile)
    return model


def get_all_variables(model):
    return [
        *model.weights,
        *(variable for optimizer in model.optimizers.values() for variable in optimizer.variables),
    ]


@pytest.fixture(scope="module", params=model_cases.MODEL_CASES)
def training_run(request):
    """Trains a model for three steps with gradient clipping, the last on a partial batch."""
    model = build_compiled_model(request.param)
    states = [model_cases.copy_state(model)]
    record_state = keras.callbacks.LambdaCallback(
        on_train_batch_end=lambda batch, logs: states.append(model_cases.copy_state(model))
    )
    initial_values = model_cases.copy_values(model.trainable_weights)
    model_cases.fit_model(model, callbacks=[record_state])
    assert len(states) == 4
    assert not model_cases.are_arrays_equal(
        initial_values, model_cases.copy_values(model.trainable_weights)
    )
    return SimpleNamespace(case=request.param, model=model, states=states)


def assert_close(weights, expected):
    for actual_value, expected_value in zip(
        model_cases.copy_values(weights), expected, strict=False
    ):
        np.testing.assert_allclose(actual_value, expected_value, atol=2e-5)


@pytest.mark.slow
def test_two_replicas_match_a_single_replica(training_run, two_replicas):
    with two_replicas.scope():
        model = build_compiled_model(training_run.case)
    model_cases.fit_model(model)
    assert_close(model.weights, training_run.states[-1])
    for weight in model.weights:
        assert model_cases.are_arrays_equal(
            *([value] for value in two_replicas.experimental_local_results(weight.value))
        )


@pytest.mark.slow
def test_xla_gives_the_same_update(training_run):
    model = build_compiled_model(training_run.case, jit_compile=True)
    steps = getattr(model, "critic_steps", 1)
    model_cases.fit_model(model, steps=steps)
    assert_close(model.weights, training_run.states[steps])


def test_resumed_fit_equals_uninterrupted_fit(training_run, tmp_path):
    def fit_from_initial_state(*callbacks):
        for variable, value in zip(
            get_all_variables(training_run.model), training_run.states[0], strict=True
        ):
            variable.assign(value)
        checkpoint = ktg.callbacks.Checkpoint(tmp_path / "state.npz", seconds=0)
        model_cases.fit_model(training_run.model, callbacks=[checkpoint, *callbacks])

    steps = []
    with pytest.raises(ZeroDivisionError):
        fit_from_initial_state(
            keras.callbacks.LambdaCallback(on_train_batch_end=lambda batch, logs: 1 / 0)
        )
    fit_from_initial_state(
        keras.callbacks.LambdaCallback(on_train_batch_end=lambda batch, logs: steps.append(batch))
    )
    assert len(steps) == 2
    assert model_cases.are_arrays_equal(
        model_cases.copy_state(training_run.model), training_run.states[-1]
    )


def test_reloaded_model_and_export_match_the_original(training_run, tmp_path):
    model, export_path = training_run.model, tmp_path / "1"
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    assert model_cases.are_arrays_equal(
        model_cases.copy_state(loaded), model_cases.copy_state(model)
    )
    assert loaded.optimizer.get_config() == model.optimizer.get_config()

    model.export(export_path)
    requests, expected = {}, {}
    if model.generates_text:
        labels = np.resize(model.label_names, 4).tolist() if model.label_names else None
        texts = loaded.generate(4, REQUEST["seed"], 1.0, label=labels, prompt=PROMPTS)
        assert len(set(texts)) == 4
        assert all(map(str.startswith, texts, map(ktg.data.clean, PROMPTS), strict=True))
        requests["complete"] = REQUEST | {"label": labels, "prompt": PROMPTS}
        requests["serving_default"] = {
            key: [values and values[0]] for key, values in requests["complete"].items()
        }
        expected = {"complete": {"text": texts}, "serving_default": {"text": texts[:1]}}
    if model.get_classifier():
        classifier = loaded.get_classifier()
        # An untrained classifier may give every text one label, whatever its tokens.
        probabilities = np.ravel(tf.nn.softmax(classifier.predict(TEXTS, verbose=0)))
        requests["classify"] = {"text": TEXTS}
        expected["classify"] = {
            "label": loaded.classify(TEXTS),
            "probabilities": pytest.approx(probabilities.tolist(), abs=1e-6),
        }
    assert (
        serving.run_requests(
            {key: serving.build_request(export_path, key, requests[key]) for key in requests}
        )
        == expected
    )

    graph = serving.read_meta_graph(export_path).graph_def
    functions = list(graph.library.function)
    nodes = [*graph.node, *(node for function in functions for node in function.node_def)]
    ops = {node.op for node in nodes}
    assert ops <= set(dir(tf.raw_ops))
    assert not [op for op in ops if "PyFunc" in op or "Xla" in op]
    assert not [name for proto in nodes + functions for name in proto.attr if "xla" in name.lower()]


@pytest.mark.parametrize("case", ["latextgan", "cnn"])
def test_builtin_keras_callbacks_work(case, tmp_path):
    model = model_cases.build_model(case)
    model.compile(jit_compile=False)
    validation_data = model.dataset(model_cases.get_corpus_for_model(model))
    callbacks = [
        keras.callbacks.EarlyStopping(min_delta=1e9, patience=1),
        keras.callbacks.ModelCheckpoint(tmp_path / "best.keras", save_best_only=True),
        keras.callbacks.TensorBoard(tmp_path, write_graph=False),
    ]
    history = model_cases.fit_model(
        model, epochs=9, validation_data=validation_data, callbacks=callbacks
    )
    assert len(history["val_loss"]) == 2
    assert list(tmp_path.glob("validation/events.*"))
    assert int(ktg.models.load(tmp_path / "best.keras").step.numpy()) in (3, 6)
    before = model_cases.copy_values(model.trainable_weights)
    assert np.isfinite(
        list(model.evaluate(validation_data, verbose=0, return_dict=True).values())
    ).all()
    assert model_cases.are_arrays_equal(before, model_cases.copy_values(model.trainable_weights))


@pytest.mark.parametrize("case", ["autoencoder", "story", "csgan", "relgan", "llama"])
@pytest.mark.slow
def test_mixed_precision_update_is_close_to_float32(case):
    def compute_weight_change(policy):
        keras.config.set_dtype_policy(policy)
        model = model_cases.build_model(case)
        sgd = {name: keras.optimizers.SGD(0.1) for name in model.optimizers}
        if policy == "mixed_float16":
            # The default initial scale overflows, so the first steps would be skipped.
            sgd = {name: keras.optimizers.LossScaleOptimizer(sgd[name], 64.0) for name in sgd}
        model.compile(sgd, run_eagerly=True)
        before = model_cases.copy_values(model.trainable_weights)
        model_cases.fit_model(model, steps=1)
        after = model_cases.copy_values(model.trainable_weights)
        return np.concatenate([(new - old).ravel() for new, old in zip(after, before, strict=True)])

    try:
        expected, *mixed_changes = map(
            compute_weight_change, ["float32", "mixed_bfloat16", "mixed_float16"]
        )
    finally:
        keras.config.set_dtype_policy("float32")
    for actual in mixed_changes:
        assert 0 < np.linalg.norm(actual - expected) < 0.3 * np.linalg.norm(expected)
