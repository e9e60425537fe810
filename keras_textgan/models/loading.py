"""Loading of saved models, with specific errors for damaged files and unsupported formats."""

import json
import zipfile
import zlib
from pathlib import Path

import keras

from keras_textgan.errors import InputError
from keras_textgan.registry import PACKAGE
from keras_textgan.storage import check_format_version, find_model_file


def load(path: str | Path, compile: bool = True) -> keras.Model:
    """Loads a model in Keras's safe mode, so that no code from the file is executed.

    Args:
        path: str or `Path`. A `.keras` file, the directory of a finished run, or the name of a
            trained preset such as `"movie-plots"`.
        compile: bool. Whether to restore the optimizers, which only further training needs.

    Returns:
        The model.

    Raises:
        InputError: If the file is missing, damaged, of a newer format, or from an unfinished run.
    """
    path = find_model_file(path)
    try:
        with zipfile.ZipFile(path) as archive:
            serialized = json.loads(archive.read("config.json"))
            if archive.testzip():
                raise zipfile.BadZipFile
        format_version = serialized["config"].get("format_version")
    except zipfile.BadZipFile, zlib.error, AttributeError, KeyError, TypeError, ValueError:
        raise InputError(f"{path} is truncated, damaged or not a Keras model.") from None
    if not str(serialized.get("registered_name")).startswith(f"{PACKAGE}>"):
        raise InputError(f"{path} is not a model of {PACKAGE}.")
    check_format_version(format_version, str(path))
    model = keras.saving.load_model(path, compile=compile, safe_mode=True)
    if compile and not model.compiled:
        for stage in model.stages().values():
            stage.compile()
    return model
