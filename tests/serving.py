"""Helpers that run requests on an export in TensorFlow's C++ SavedModel loader."""

import json
from pathlib import Path

import model_cases
import tensorflow as tf
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

LIBRARY = Path(tf.sysconfig.get_lib()) / "libtensorflow_cc.so.2"


def read_meta_graph(export_path):
    return SavedModel.FromString((export_path / "saved_model.pb").read_bytes()).meta_graphs[0]


def build_request(export_path, signature, inputs):
    tensors = read_meta_graph(export_path).signature_def[signature]
    feeds = {tensor.name: [tensor.dtype, inputs[key]] for key, tensor in tensors.inputs.items()}
    fetches = {key: tensor.name for key, tensor in tensors.outputs.items()}
    return {"export": str(export_path), "feeds": feeds, "fetches": fetches}


def run_requests(requests):
    """Returns the responses by key, from one subprocess that cannot import installed packages."""
    script = Path(__file__).with_name("cpp_loader.py")
    process = model_cases.run_python(
        "-I", "-S", script, LIBRARY, input=json.dumps(list(requests.values()))
    )
    assert process.returncode == 0, process.stderr
    return dict(zip(requests, json.loads(process.stdout), strict=True))
