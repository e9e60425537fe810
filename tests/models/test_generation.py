"""The arguments of `generate`, and the text cleaning that every model applies to its inputs."""

import re

import model_cases
import pytest

from keras_textgan import models
from keras_textgan.errors import InputError


@pytest.fixture(scope="module")
def model():
    return model_cases.build_model("csgan")


@pytest.fixture(scope="module")
def texts(model):
    return model.generate(600, seed=7)


def test_texts_of_one_call_are_distinct(texts):
    assert len(set(texts)) > 550


def test_first_texts_are_independent_of_the_count(model, texts):
    assert model.generate(3, seed=7) == model.generate(n=3, seed=7) == texts[:3]
    assert model.generate(0) == []


def test_example_seed_reproduces_one_text(model, texts):
    assert model.generate(1, seed=[7 + 599 * 2**32]) == texts[-1:]


def test_different_seeds_give_different_texts(model, texts):
    assert not set(model.generate(20, seed=8)) & set(texts)
    assert model.generate(3) != model.generate(3)


@pytest.mark.parametrize("truncation", [{"top_k": 1}, {"top_p": 1e-6}, {"top_p": 1e-46}])
def test_truncation_to_one_token_is_greedy(model, truncation):
    assert model.generate(4, seed=1, **truncation) == model.generate(4, seed=1, temperature=0)


def test_top_p_of_one_disables_truncation(model):
    greedy_texts = model.generate(4, seed=1, temperature=0)
    assert model.generate(4, seed=1, top_p=1.0) == model.generate(4, seed=1) != greedy_texts


def test_new_argument_values_do_not_retrace(model, monkeypatch):
    model.generate(1)
    monkeypatch.setattr(model, "create_policy", None)
    options = {"temperature": 0.3, "label": model.label_names[1], "max_length": 5}
    assert len(model.generate(7, seed=2, **options)) == 7


def test_label_ignores_case_and_outer_spaces(model):
    name = model.label_names[0]
    assert model.generate(3, 0, label=f" {name.upper()}") == model.generate(3, 0, label=name)


def test_unknown_label_raises(model):
    with pytest.raises(InputError, match=f"Unknown label 'opera'.*{', '.join(model.label_names)}"):
        model.generate(label="opera")
    with pytest.raises(InputError, match="without labels"):
        model_cases.build_model("lm").generate(label=model.label_names[0])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"n": -1}, "`n` must be a non-negative integer. Received: n=-1"),
        ({"temperature": -1}, "Received: temperature=-1"),
        ({"temperature": float("nan")}, "Received: temperature=nan"),
        ({"top_k": 0}, "Received: top_k=0"),
        ({"top_p": 0}, "Received: top_p=0"),
        ({"max_length": 0}, "Received: max_length=0"),
        ({"seed": 2**64}, f"Received: seed={2**64}"),
        ({"seed": 0.5}, "Received: seed=0.5"),
        ({"seed": [1, 2]}, "`seed` must be one value or a list of n=1"),
        ({"prompt": "a " * 99}, "tokens at most. Received: 99"),
        ({"prompt": "a a a", "max_length": 3}, "A prompt may have 2 tokens"),
        ({"prompt": 3}, "Received: prompt=3"),
        ({"n": 1, "prompt": ["a", "b"]}, "`prompt` must be one value or a list of n=1"),
    ],
)
def test_invalid_argument_raises(model, arguments, message):
    with pytest.raises(InputError, match=re.escape(message)):
        model.generate(**arguments)


def test_prompt_is_continued_like_generated_text(model):
    texts = model.generate(9, seed=list(range(9)))
    text = max(texts, key=len)
    prompts = [" ".join(text.split()[:2]), "Nora", "Zoë\n文"]
    same, other, unknown = model.generate(3, [texts.index(text)] * 3, prompt=prompts)
    assert same == text != other
    assert other.startswith("Nora") and other != "Nora"
    assert unknown.startswith("Zoë 文")


def test_inputs_are_cleaned_like_the_training_texts(tmp_path):
    settings = model_cases.TEXT_SETTINGS | model_cases.LATENT_SETTINGS | {"cleaning": "paper"}
    models.LaTextGAN.from_preset("tiny", ["A ghost, Zoë."], **settings).save(tmp_path / "a.keras")
    texts = ["A\u00a0GHOST (1), Zoë", "a ghost, zoe", "a"]
    raw, cleaned, other = models.load(tmp_path / "a.keras").encode(texts)
    assert abs(raw - cleaned).max() < 1e-6 < abs(raw - other).max()


def test_dataset_accepts_a_subset_of_the_classes(model):
    (batch,) = model.dataset([("A ghost.", model.label_names[2])])
    assert batch["labels"].numpy().tolist() == [2]
