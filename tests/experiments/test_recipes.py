import csv
import json
import re
import runpy
import sys
from pathlib import Path

import csgan_experiments
import latextgan_experiments
import model_cases
import pytest
from experiments.comparison import assign_settings
from experiments.oracle import Oracle
from experiments.study import Study, evaluate_claim

from keras_textgan import workflows
from keras_textgan.errors import InputError
from keras_textgan.evaluation.formatting import get_title
from keras_textgan.metrics import compute_difference_interval
from keras_textgan.models import CSGAN, LanguageModel, LaTextGAN
from keras_textgan.models.config import resolve_config
from keras_textgan.models.text_model import TextModel
from keras_textgan.training.trainer import Trainer

RECIPES = Path(__file__).parents[2] / "recipes"


def run_recipe(monkeypatch, script, *args):
    monkeypatch.setattr(sys, "argv", [script, *map(str, args)])
    runpy.run_path(str(RECIPES / script), run_name="__main__")


@pytest.fixture
def run_twice(tmp_path, monkeypatch):
    """Runs a recipe and returns its trained stages. A second run must only rewrite the tables."""

    def run(script, *args):
        started_stages, trained_stages = [], []
        fit_stage, fit = Trainer.fit_stage, TextModel.fit

        def record_stage(self, name, *args, **kwargs):
            started_stages.append(name)
            return fit_stage(self, name, *args, **kwargs)

        def record_fit(*args, **kwargs):
            trained_stages.append(started_stages[-1])
            return fit(*args, **kwargs)

        monkeypatch.setattr(Trainer, "fit_stage", record_stage)
        monkeypatch.setattr(TextModel, "fit", record_fit)
        run_recipe(monkeypatch, script, "--out", tmp_path, *args)
        tables = {path: path.read_bytes() for path in tmp_path.glob("*.md")}
        monkeypatch.setattr(TextModel, "fit", None)
        run_recipe(monkeypatch, script, "--out", tmp_path, *args)
        assert tables == {path: path.read_bytes() for path in tmp_path.glob("*.md")}
        return trained_stages

    return run


def read_column(path, name):
    return [row[name] for row in csv.DictReader(path.read_text("utf-8-sig").splitlines())]


def list_stems(directory, suffix):
    return {path.stem for path in directory.glob(f"*{suffix}")}


@pytest.mark.slow
def test_latextgan_rerun_trains_its_shared_autoencoder_once(run_twice, tmp_path):
    rows = ["40-40", "words-10", "baseline"]
    trained_stages = run_twice("latextgan_experiments.py", "--scale", "smoke", "--rows", *rows)
    assert trained_stages == ["autoencoder", "40-40-0", "words-10-0", "baseline", "ordered"]
    assert read_column(tmp_path / "table-1.csv", "Model") == [*rows, "real"]
    assert list_stems(tmp_path, ".md") == {"claims", *(f"table-{n}" for n in (1, 3, 4, 5))}
    assert list_stems(tmp_path, ".png") == {"figure-2", "figure-3"}


@pytest.mark.slow
def test_csgan_rerun_trains_each_stage_once(run_twice, tmp_path, monkeypatch):
    monkeypatch.setattr(workflows, "augment_file", lambda source, out, **_: source.rename(out))
    # Figure 7 repeats the training of Table 3 on shorter texts, so it reuses those results here.
    run_cached = Study.run_cached
    monkeypatch.setattr(
        Study,
        "run_cached",
        lambda self, name, experiment: run_cached(self, re.sub("-(80|120)", "", name), experiment),
    )
    trained_stages = run_twice("csgan_experiments.py", "--scale", "smoke")
    assert len(set(trained_stages)) == len(trained_stages)
    assert len(read_column(tmp_path / "table-3.csv", "Accuracy")) == 6
    assert list_stems(tmp_path, ".png") == {f"figure-{n}" for n in (4, 5, 6, 7)}


@pytest.mark.parametrize("scale_name", ["smoke", "cpu", "paper"])
def test_paper_reruns_have_valid_settings_and_no_privacy(scale_name):
    settings = latextgan_experiments.SCALES[scale_name].settings
    configs = [
        resolve_config(LaTextGAN, "paper", overrides | settings.get("gan", {}))
        for overrides, _ in latextgan_experiments.TABLE_1.values()
    ]
    configs.append(resolve_config(LanguageModel, "paper", settings.get("baseline", {})))
    configs.append(resolve_config(CSGAN, "paper", csgan_experiments.SCALES[scale_name].settings))
    assert not any(config.privacy for config in configs)
    resolve_config(LaTextGAN, "base", settings.get("base-preset", {}))
    resolve_config(
        LaTextGAN, "base", latextgan_experiments.ORDERED_SETTINGS | settings.get("ordered", {})
    )


@pytest.mark.slow
def test_comparison_scores_each_model_and_the_language_model(run_twice, tmp_path, monkeypatch):
    sample = Oracle.sample
    monkeypatch.setattr(Oracle, "sample", lambda self, count, seed: sample(self, 40, seed))
    args = "oracle --models scratchgan --minutes 0.001 --temperatures 0.5 1 --set units=8"
    assert run_twice("compare_models.py", *args.split()) == ["language_model", "adversarial"]
    table = tmp_path / "curves.csv"
    assert read_column(table, "model") == [*["lm"] * 2, *["scratchgan"] * 2, "training text"]
    *untrained, real = map(float, read_column(table, get_title("oracle_nll")))
    assert 5 < real < 6.5 < 9 < min(untrained)
    assert (tmp_path / "curves.png").exists()
    assert json.loads((tmp_path / "lm" / "settings.json").read_text())["privacy"] is False


def test_comparison_passes_a_setting_to_the_models_that_have_it():
    assigned = assign_settings(["lm", "seqgan"], {"units": 8, "rollouts": 2})
    assert assigned == {"lm": {"units": 8}, "seqgan": {"units": 8, "rollouts": 2}}


def test_comparison_rejects_a_setting_that_no_model_has():
    with pytest.raises(InputError, match="Received: rollouts"):
        assign_settings(["lm", "relgan"], {"units": 8, "rollouts": 2})


def test_packed_preset_is_quantized_and_keeps_its_copy_filter(tmp_path, monkeypatch):
    model, run, packed = (
        model_cases.build_model("lm", privacy=True),
        tmp_path / "run",
        tmp_path / "packed",
    )
    run.mkdir()
    model.save(run / "model.keras")
    (run / "settings.json").write_text("{}")
    run_recipe(monkeypatch, "pack_preset.py", run, packed)

    assert (packed / "model.keras").stat().st_size < (run / "model.keras").stat().st_size / 2
    loaded = workflows.load(packed)
    for weight, expected in zip(loaded.get_weights(), model.get_weights(), strict=True):
        assert weight == pytest.approx(expected, abs=float(expected.std()) / 32)
    texts = model_cases.get_corpus().texts
    assert loaded.find_copies(texts).sum() == model.find_copies(texts).sum() > 0


def test_table_cells_are_escaped(tmp_path):
    Study(tmp_path).write_table("t", ["a", "b", "c"], [["=1 | <b>", -1.26, None]])
    assert (tmp_path / "t.csv").read_text("utf-8-sig").splitlines()[1] == "'=1 | <b>,-1.3,"
    assert (tmp_path / "t.md").read_text().splitlines()[2] == r"| =1 \| \<b\> | -1.3 |  |"


def test_claim_about_a_single_run_uses_the_variance_of_the_other_model():
    # The standard deviation is 1, and the t quantile is 4.303 with 2 degrees of freedom.
    margin = 4.303 * (1 + 1 / 3) ** 0.5
    _, *interval, conclusion = evaluate_claim("a > b", compute_difference_interval([1, 2, 3], [7]))
    assert interval == pytest.approx([-5, -5 - margin, -5 + margin], abs=1e-3)
    assert conclusion == "does not hold"
