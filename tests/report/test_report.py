import html
import json
import re
import shutil

import model_cases
import numpy as np
import pytest
from scipy.spatial.distance import cdist

from keras_textgan import workflows
from keras_textgan.cli.main import main
from keras_textgan.evaluation.report import plots
from keras_textgan.evaluation.report.generator_report import write_projector_files

MARKUP = "<script>alert(1)</script>"
LABELS = "<img src=//x>", "猫 $x$"
ROWS = [(f"{MARKUP} a{index} b{index} c{index}", LABELS[index % 2]) for index in range(60)]


def train(directory):
    settings = model_cases.get_settings(
        "lm", tokenizer="word", vocabulary_size=300, attention=False
    )
    return workflows.train(
        ROWS, directory, "lm", label_column="2", preset="tiny", steps=2, **settings
    )


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    directory = tmp_path_factory.mktemp("run")
    return directory, train(directory)


@pytest.fixture
def page(run):
    return (run[0] / "report.html").read_text("utf-8")


def test_user_text_is_escaped(page):
    assert set(map(html.unescape, re.findall("<h3><bdi>([^<]*)</bdi>", page))) == set(LABELS)
    assert html.escape(MARKUP) in page
    assert "<script" not in page


def test_page_loads_no_external_resource(page):
    tags = "".join(re.findall("<[^>]*>", page))
    assert not re.search("<link|href=", tags)
    assert re.findall("src=(.{19})", tags) == ['"data:image/svg+xml'] * 3


def test_page_shows_summary_metrics(run, page):
    cells = re.search("<th>self-BLEU, %</th><td>(.*?)</td><td>(.*?)</td>", page).groups()
    expected = [f"{100 * run[1][source]['self_bleu']:.1f}" for source in ("generated", "real")]
    assert list(cells) == expected


def test_summary_has_the_first_samples(run):
    assert run[1]["samples"] == (run[0] / "samples.txt").read_text("utf-8").split("\n")[:5]


def test_page_opens_with_the_assessment_and_the_samples(run, page):
    opening = page[page.index("</h1>") : page.index("<p>Trained on")]
    opening = html.unescape(re.sub("<[^>]*>", "", opening))
    assert run[1]["assessment"]["text"].replace("`", "") in opening
    assert all(line.replace("\t", ": ") in opening for line in run[1]["samples"])


def test_command_prints_the_samples_and_the_assessment(run, monkeypatch, capsys):
    monkeypatch.setattr(workflows, "train", lambda *_, **__: run[1])
    main(["train", "rows.csv"])
    output = capsys.readouterr().out
    assert all(text in output for text in [*run[1]["samples"], run[1]["assessment"]["text"]])


def test_summary_without_an_assessment_is_printed_and_reported(run, tmp_path, monkeypatch, capsys):
    directory = shutil.copytree(run[0], tmp_path / "run")
    (directory / "report.html").unlink()
    summary = {key: run[1][key] for key in run[1].keys() - {"assessment", "samples"}}
    (directory / "summary.json").write_text(json.dumps(summary))
    assert train(directory) == summary
    assert "unselected" not in (directory / "report.html").read_text("utf-8")
    monkeypatch.setattr(workflows, "train", lambda *_, **__: summary)
    main(["train", "rows.csv"])
    assert "unselected" not in capsys.readouterr().out


def test_failed_report_is_retried_by_the_same_call(run, tmp_path, monkeypatch):
    directory = shutil.copytree(run[0], tmp_path / "run")
    (directory / "report.html").unlink()
    model = workflows.load(directory)
    monkeypatch.setattr("keras_textgan.workflows.training.load", lambda _: model)
    with monkeypatch.context() as patch:
        patch.setattr(plots, "render_history", lambda _: 1 / 0)
        assert train(directory) == run[1]
    assert not (directory / "report.html").exists()
    assert train(directory) == run[1]
    assert (directory / "report.html").exists()


def test_projection_separates_clusters():
    # Ten clusters on orthogonal axes overlap in any two principal components.
    clusters = np.arange(200) % 10
    vectors = np.eye(10)[clusters] + np.random.default_rng(0).normal(0, 0.1, (200, 10))
    points = plots.project_to_plane(vectors)
    neighbors = cdist(points, points).argsort(axis=1)[:, 1:6]
    assert (clusters[neighbors] == clusters[:, None]).mean() > 0.98


@pytest.mark.parametrize("vectors", [np.ones((30, 4)), np.eye(2), np.arange(3.0)[:, None]])
def test_projection_of_degenerate_vectors_is_finite(vectors):
    points = plots.project_to_plane(vectors)
    assert points.shape == (len(vectors), 2)
    assert np.isfinite(points).all()


def test_projector_metadata_has_one_line_per_vector(tmp_path):
    write_projector_files(tmp_path, np.eye(2), ["a\tb\nc\u2028d", ""], ["real", "generated"])
    lines = (tmp_path / "projector" / "texts.tsv").read_text("utf-8").splitlines()
    assert lines == ["text\tsource", "a b c d\treal", "(empty)\tgenerated"]
