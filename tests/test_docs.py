"""The manual's examples run as written."""

import csv
import re
import runpy
from pathlib import Path

import pytest
import tensorflow as tf

import keras_textgan as ktg
from keras_textgan.data import grammar

DOCS = Path(__file__).parents[1] / "docs"


@pytest.mark.parametrize(
    "page", ["models", "conditioning", "monitoring", "evaluation", "distribution", "composing"]
)
@pytest.mark.slow
def test_page_examples_train_a_model(page, tmp_path, monkeypatch, two_replicas):
    monkeypatch.setattr(tf.distribute, "MirroredStrategy", lambda: two_replicas)
    monkeypatch.chdir(tmp_path)
    with Path("plots.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("Plot", "Genre"), *map(dict.values, grammar.plots(20))])
    corpus = ktg.data.read("plots.csv")
    train, dev, _ = corpus.split()
    namespace = {"tf": tf, "ktg": ktg, "corpus": corpus, "train": train, "dev": dev}
    for example in re.findall(
        r"```python\n(.*?)```", (DOCS / f"{page}.md").read_text("utf-8"), re.S
    ):
        exec(example, namespace)
    assert namespace["model"].step.numpy() > 0


def test_api_reference_is_current():
    expected = runpy.run_path(str(DOCS / "build_api.py"))["build_page"]()
    assert expected == (DOCS / "api.md").read_text("utf-8"), "Run `make docs`."


def test_internal_links_resolve():
    for page in [DOCS.parent / "README.md", *DOCS.glob("*.md")]:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            if anchor:
                titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
                anchors = [
                    re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles
                ]
                assert anchor in anchors, (page.name, path, anchor)
