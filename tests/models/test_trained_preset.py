import json

import pytest

import keras_textgan as ktg
from keras_textgan.models.config import restore_config
from keras_textgan.storage import TRAINED_PRESETS, find_model_file

DIRECTORY = TRAINED_PRESETS["movie-plots"]


def test_settings_equal_the_base_preset():
    saved = json.loads((DIRECTORY / "settings.json").read_text())
    expected = ktg.models.LaTextGAN.presets["base"].replace(privacy=False)
    assert restore_config(ktg.models.LaTextGAN, saved) == expected


def test_size_is_below_10_mb():
    assert sum(path.stat().st_size for path in DIRECTORY.iterdir()) < 10**7


@pytest.fixture(scope="module")
def model():
    return ktg.models.load("movie-plots")


def test_generated_sentences_are_diverse(model):
    texts = model.generate(100, seed=0)
    assert len(set(texts)) == 100
    assert sum(text[0].isupper() and text.endswith(".") for text in texts) > 90
    assert ktg.metrics.self_bleu(texts) < 0.12


def test_every_stage_is_compiled(model):
    assert all(stage.compiled for stage in model.stages().values())


@pytest.mark.parametrize("has_local_model", [False, True])
def test_local_run_of_the_same_name_takes_precedence(has_local_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "movie-plots").mkdir()
    if has_local_model:
        (tmp_path / "movie-plots" / "model.keras").touch()
    assert (
        find_model_file("movie-plots").resolve().is_relative_to(tmp_path.resolve())
        == has_local_model
    )
