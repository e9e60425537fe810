import shutil
from pathlib import Path

import model_cases
import pytest

import keras_textgan
from keras_textgan.registry import MODEL_TYPES

NEW_MODULE = """
from keras_textgan.models.language_model import LanguageModel, LanguageModelConfig
from keras_textgan.serialization import serializable


@serializable
class NewModel(LanguageModel):
    presets = {"base": LanguageModelConfig(units=4, tokenizer="word", privacy=False)}
"""
NEW_LINE = '    "new": ModelType("new_model", "NewModel"),\n'
SCRIPT = """
import contextlib, sys
import keras_textgan as ktg
from keras_textgan.cli.main import main

with contextlib.suppress(SystemExit):
    main(["train", "--help"])
assert "tensorflow" not in sys.modules

import keras

stored = keras.saving.serialize_keras_object(
    ktg.models.LanguageModel.from_preset("tiny", ["a cat"], tokenizer="word", privacy=False)
)
assert "keras_textgan.models.new_model" not in sys.modules
stored |= {"class_name": "NewModel", "registered_name": "keras_textgan>NewModel"}
stored["module"] = "keras_textgan.models.new_model"
assert type(keras.saving.deserialize_keras_object(stored)) is ktg.models.NewModel

assert "NewModel" in ktg.models.__all__
model = ktg.registry.MODEL_TYPES["new"].load_class().from_preset("base", ["a cat"])
assert type(model) is ktg.models.NewModel
"""


def test_new_model_requires_only_a_module_and_a_registry_entry(tmp_path):
    package = shutil.copytree(Path(keras_textgan.__file__).parent, tmp_path / "keras_textgan")
    (package / "models" / "new_model.py").write_text(NEW_MODULE)
    registry, anchor = package / "registry.py", "MODEL_TYPES = {\n"
    registry.write_text(registry.read_text("utf-8").replace(anchor, anchor + NEW_LINE), "utf-8")
    result = model_cases.run_python("-c", SCRIPT, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert "new,latextgan" in result.stdout.replace(" ", "")


@pytest.mark.parametrize("model_type", MODEL_TYPES.values(), ids=MODEL_TYPES)
def test_model_type_agrees_with_its_class(model_type):
    model_class = model_type.load_class()
    assert model_class.needs_labels == model_type.needs_labels
    assert all(type(config) is model_class.config_class for config in model_class.presets.values())


def test_unknown_model_attribute_raises():
    with pytest.raises(AttributeError, match="LeakyGAN"):
        _ = keras_textgan.models.LeakyGAN
