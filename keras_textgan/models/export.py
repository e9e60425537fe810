"""SavedModels for TF Serving: core ops, no XLA, and only the weights that the signatures use."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

import keras
import tensorflow as tf
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog

from keras_textgan.errors import InputError
from keras_textgan.storage import write_atomically

_DEFAULT_SIGNATURE = "serving_default"
_WARMUP_FILE = "assets.extra/tf_serving_warmup_requests"


class Endpoint(NamedTuple):
    """One signature of a SavedModel.

    Attributes:
        function: Maps a dict of tensors of shape `(batch_size,)` to a dict of outputs.
        example: A valid request. It defines the input names and dtypes, and is the warmup request.
        tables: The lookup tables that `function` uses.
    """

    function: Callable[[dict[str, tf.Tensor]], dict[str, tf.Tensor]]
    example: dict[str, tf.Tensor]
    tables: tuple[tf.lookup.StaticHashTable, ...] = ()


def normalize_whitespace(texts: tf.Tensor) -> tf.Tensor:
    """Collapses whitespace and control characters to single spaces, as `data.clean` does."""
    return tf.strings.strip(tf.strings.regex_replace(texts, r"[\pZ\p{Cc}]+", " "))


def write_saved_model(endpoints: Mapping[str, Endpoint], path: Path, keep: bool) -> None:
    """Writes a SavedModel with warmup requests atomically. Non-chief workers pass `keep=False`."""
    if keep and path.exists() and (path.is_file() or any(path.iterdir())):
        raise InputError(f"{path} exists, and a server may be using it. Export to a new directory.")
    archive = keras.export.ExportArchive()
    for table in {table for endpoint in endpoints.values() for table in endpoint.tables}:
        archive.track(table)
    # Keras also exports the first endpoint as the default signature.
    for name, (function, example, _) in endpoints.items():
        signature = [tf.TensorSpec([None], value.dtype, key) for key, value in example.items()]
        archive.add_endpoint(
            name, _accept_positional(function, example), signature, autograph=False
        )
    with write_atomically(path, keep) as temporary_path:
        archive.write_out(str(temporary_path), verbose=False)
        (temporary_path / _WARMUP_FILE).parent.mkdir()
        signatures = {_DEFAULT_SIGNATURE: next(iter(endpoints.values())), **endpoints}
        with tf.io.TFRecordWriter(str(temporary_path / _WARMUP_FILE)) as writer:
            for name, endpoint in signatures.items():
                writer.write(_serialize_request(name, endpoint.example))


def _accept_positional(function: Callable, names: Iterable[str]) -> Callable:
    return lambda *values: function(dict(zip(names, values, strict=True)))


def _serialize_request(signature: str, inputs: Mapping[str, tf.Tensor]) -> bytes:
    tensors = {name: tf.make_tensor_proto(value) for name, value in inputs.items()}
    request = {"model_spec": {"signature_name": signature}, "inputs": tensors}
    return PredictionLog(predict_log={"request": request}).SerializeToString()
