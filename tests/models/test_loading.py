"""Building a model from a preset, saving it, and the errors of loading it."""

import json
import zipfile

import model_cases
import pytest

from keras_textgan import models
from keras_textgan.errors import InputError


@pytest.fixture(scope="module")
def model():
    return model_cases.build_model("lm")


@pytest.fixture
def model_path(model, tmp_path):
    model.save(tmp_path / "model.keras")
    return tmp_path / "model.keras"


@pytest.mark.parametrize(
    "settings", [{"colour": 1}, {"units": 0}, {"dropout": 1.0}, {"cell": "rnn"}, {"tied": 3}]
)
def test_invalid_setting_raises(settings):
    ((name, value),) = settings.items()
    with pytest.raises(InputError, match=f"Received: {name}={value!r}"):
        model_cases.build_model("lm", **settings)


def test_seed_determines_the_initial_weights():
    first, repeated, other = (
        model_cases.build_model("lm", seed=seed).get_weights() for seed in (1, 1, 2)
    )
    assert model_cases.are_arrays_equal(first, repeated)
    assert not model_cases.are_arrays_equal(first, other)


def test_newer_format_raises(model_path):
    newer_path = model_path.with_name("newer.keras")
    with zipfile.ZipFile(model_path) as source, zipfile.ZipFile(newer_path, "w") as target:
        config = json.loads(source.read("config.json"))
        config["config"]["format_version"] += 1
        target.writestr("config.json", json.dumps(config))
    with pytest.raises(InputError, match="Upgrade"):
        models.load(newer_path)


def test_truncated_file_raises(model_path):
    model_path.write_bytes(model_path.read_bytes()[:-500])
    with pytest.raises(InputError, match="truncated"):
        models.load(model_path.parent)


def test_failed_save_keeps_the_previous_file(model, model_path, monkeypatch):
    previous_content = model_path.read_bytes()

    def raise_disk_full(*_, **__):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(zipfile.ZipFile, "open", raise_disk_full)
    with pytest.raises(OSError, match="No space"):
        model.save(model_path)
    assert [path.read_bytes() for path in model_path.parent.iterdir()] == [previous_content]
