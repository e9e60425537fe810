"""The structure and errors of an export. The conformance tests compare each model's outputs."""

import model_cases
import pytest
import tensorflow as tf
from serving import build_request, run_requests
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog

from keras_textgan.errors import InputError


@pytest.fixture(scope="module")
def model():
    return model_cases.build_model("csgan")


@pytest.fixture(scope="module")
def export_path(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("export") / "1"
    model.export(path)
    return path


@pytest.fixture(scope="module")
def saved_model(export_path):
    return tf.saved_model.load(str(export_path))


@pytest.fixture
def inputs(model):
    labels = model.label_names[:3]
    return {"seed": [5, -1, 2**63 - 1], "temperature": [1.0, 2.0, 0.0], "label": labels}


def test_text_is_independent_of_the_batch_and_the_process(export_path, inputs):
    batched_texts = run_requests({"all": build_request(export_path, "generate", inputs)})["all"][
        "text"
    ]
    single_inputs = {
        index: {key: values[index : index + 1] for key, values in inputs.items()}
        for index in (2, 1, 0)
    }
    responses = run_requests(
        {
            index: build_request(export_path, "generate", example)
            for index, example in single_inputs.items()
        }
    )
    assert [responses[index]["text"][0] for index in range(3)] == batched_texts


def test_invalid_example_fails_the_request(export_path, inputs):
    cases = [
        ("Unknown label", {"label": [*inputs["label"][1:], "opera"]}),
        ("temperature must be", {"temperature": [1.0, 1.0, float("nan")]}),
        ("temperature must be", {"temperature": [1.0, 1.0, -1.0]}),
        ("one entry a text", {"temperature": [1.0, 1.0]}),
        ("A prompt may have", {"prompt": ["", "", "a " * 99]}),
    ]
    valid_inputs = inputs | {"prompt": [""] * 3}
    responses = run_requests(
        {
            index: build_request(export_path, "complete", valid_inputs | invalid_inputs)
            for index, (_, invalid_inputs) in enumerate(cases)
        }
    )
    for index, (message, _) in enumerate(cases):
        assert message in responses[index]["error"]


def test_loader_rejects_xla_functions(tmp_path):
    requests = {}
    for jit_compile in (False, True):
        double = tf.function(lambda x: {"y": 2 * x}, jit_compile=jit_compile, autograph=False)
        export_path = tmp_path / str(jit_compile)
        signature = double.get_concrete_function(tf.TensorSpec([None]))
        tf.saved_model.save(tf.Module(), str(export_path), signature)
        requests[jit_compile] = build_request(export_path, "serving_default", {"x": [1.5]})
    responses = run_requests(requests)
    assert responses[False] == {"y": [3.0]}
    assert "XLA compilation disabled" in responses[True]["error"]


def test_each_signature_has_a_valid_warmup_request(export_path, saved_model):
    records = tf.data.TFRecordDataset(
        str(export_path / "assets.extra" / "tf_serving_warmup_requests")
    )
    requests = [PredictionLog.FromString(record.numpy()).predict_log.request for record in records]
    assert sorted(request.model_spec.signature_name for request in requests) == sorted(
        saved_model.signatures
    )
    for request in requests:
        tensors = {
            key: tf.constant(tf.make_ndarray(value)) for key, value in request.inputs.items()
        }
        outputs = saved_model.signatures[request.model_spec.signature_name](**tensors)
        assert {len(output) for output in outputs.values()} == {1}


def test_export_omits_discriminator_and_optimizer_variables(model, export_path, saved_model):
    expected = model.language_model.trainable_weights + model.classifier.trainable_weights
    captured = (
        saved_model.signatures["generate"].variables + saved_model.signatures["classify"].variables
    )
    stored = tf.train.list_variables(str(export_path / "variables" / "variables"))
    assert sorted(tuple(variable.shape) for variable in captured) == sorted(
        tuple(weight.shape) for weight in expected
    )
    assert len(stored) == len(expected) + 1


def test_existing_export_is_not_overwritten(model, export_path):
    with pytest.raises(InputError, match="exists"):
        model.export(export_path)


def test_other_format_raises(model, tmp_path):
    with pytest.raises(InputError, match="Only tf_saved_model"):
        model.export(tmp_path / "model.onnx", format="onnx")
