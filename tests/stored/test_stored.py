"""Models and run directories of every format version load completely and give the same outputs."""

import json
import shutil

import model_cases
import pytest
from stored.write import FIXTURE_ROOT, RUN_SETTINGS, describe_model

import keras_textgan as ktg
from keras_textgan.storage import FORMAT_VERSION
from keras_textgan.training.origin import Origin

VERSIONS = range(1, FORMAT_VERSION + 1)
MODELS = [
    pytest.param(directory / f"{case}.keras", expected, id=f"{directory.name}-{case}")
    for directory in (FIXTURE_ROOT / f"format-{version}" for version in VERSIONS)
    for case, expected in json.loads((directory / "expected.json").read_text()).items()
]


@pytest.mark.parametrize(("path", "expected"), MODELS)
def test_model_keeps_its_state_and_outputs(path, expected):
    assert describe_model(ktg.models.load(path)) == expected


@pytest.mark.parametrize("version", VERSIONS)
def test_run_keeps_its_summary_split_and_samples(version, tmp_path):
    run = shutil.copytree(FIXTURE_ROOT / f"format-{version}" / "run", tmp_path / "run")
    corpus, summary = model_cases.get_corpus(), json.loads((run / "summary.json").read_text())
    # The command is the one that made the run, which has the default `privacy` of its release.
    settings = {name: value for name, value in RUN_SETTINGS.items() if name != "privacy"}
    assert ktg.workflows.train(corpus, run, **settings) == summary
    assert len(Origin(run).reproduce_split(corpus)[0]) == summary["training_texts"]
    samples = (run / "samples.txt").read_text("utf-8").splitlines()
    assert ktg.workflows.load(run).generate(5, seed=1) == samples[:5]
