"""Validation, storage and documentation of the model settings."""

import dataclasses
import json
import math
import runpy
from pathlib import Path

import model_cases
import numpy as np
import pytest

from keras_textgan import data
from keras_textgan.errors import InputError
from keras_textgan.models import (
    CSGAN,
    LanguageModel,
    LaTextGAN,
    RelGAN,
    ScratchGAN,
    SentiGAN,
    SeqGAN,
    StagePlan,
    StoryGAN,
    TextClassifier,
)
from keras_textgan.models.config import (
    build_fine_tuning_config,
    resolve_config,
    restore_config,
    select_effective_settings,
)
from keras_textgan.registry import MODEL_TYPES

MODEL_CLASSES = [model_type.load_class() for model_type in MODEL_TYPES.values()]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("units", True),
        ("units", 0),
        ("units", 8.5),
        ("units", "many"),
        ("units", None),
        ("units", 10**400),
        ("max_length", 10**9),
        ("dropout", 1.0),
        ("learning_rate", -1),
        ("learning_rate", math.nan),
        ("mle_weight", math.inf),
        ("tied", 1),
        ("cell", "rnn"),
        ("cell", ["gru"]),
        ("backbone", 7),
        ("widths", []),
        ("widths", [2, 0]),
        ("widths", "23"),
        ("plans", {"adversarial": [1, 2]}),
        ("plans", {"adversarial": [1, "2", 3, 4]}),
        ("plans", {"adversarial": [0, 2, 3, 4]}),
    ],
    ids=lambda value: str(value)[:20],
)
def test_invalid_value_is_rejected(name, value):
    with pytest.raises(InputError, match=rf"^`{name}` must be .+\. Received: {name}=.+$"):
        resolve_config(CSGAN, "tiny", {name: value})


def test_values_are_converted_to_the_field_types():
    settings = {"learning_rate": 1, "widths": [2, 3], "units": np.int64(8), "gate": np.float32(1)}
    values = resolve_config(CSGAN, "tiny", settings).get_values(*settings)
    assert list(map(type, values.values())) == [float, tuple, int, float]


def test_config_is_frozen():
    with pytest.raises(dataclasses.FrozenInstanceError):
        CSGAN.presets["base"].units = 8


@pytest.mark.parametrize(
    ("model_class", "settings", "reason"),
    [
        (TextClassifier, {"units": 8}, "TextClassifier has no setting `units`"),
        (LanguageModel, {"unit": 8}, "Did you mean `units`"),
        (LaTextGAN, {"backbone": "gpt2"}, "has no setting `backbone`"),
        (LanguageModel, {"rank": 4}, "requires a backbone"),
        (LanguageModel, {"units": 8, "backbone": "gpt2"}, "requires backbone=none"),
        (LanguageModel, {"kept_share": 0.5, "max_length": 9}, "requires max_length=none"),
        (LaTextGAN, {"phrase_interval": 3}, "requires phrase_buckets"),
        (CSGAN, {"rollouts": 3, "variant": "no_rl"}, "requires variant=full"),
        (CSGAN, {"gate": 0.5, "variant": "no_rl_no_gan"}, "other than no_rl_no_gan"),
        (CSGAN, {"beta": 0.5, "classifier_steps": 0}, "requires classifier_steps > 0"),
        (SeqGAN, {"stride": 3, "rollouts": 0}, "requires rollouts > 0"),
        (SeqGAN, {"generator_steps": 3, "discriminator_steps": 0}, "another network"),
        (SentiGAN, {"label_size": 4}, "requires separate_decoders=false"),
        (RelGAN, {"sharpening_steps": 5, "sharpness": 1}, "sharpness other than 1"),
        (ScratchGAN, {"learning_rate": 0.5}, "requires pretraining"),
        (ScratchGAN, {"dropout": 0.5}, "requires mle_weight > 0"),
    ],
)
def test_setting_without_effect_is_rejected(model_class, settings, reason):
    name, value = next(iter(settings.items()))
    with pytest.raises(InputError, match=rf"^.*{reason}.* Received: {name}={value!r}$"):
        resolve_config(model_class, "tiny", settings)


@pytest.mark.parametrize(
    ("settings", "reason"),
    [({"label_size": 4}, "a label column"), ({"cleaning": "paper"}, "raw texts")],
)
def test_setting_without_effect_on_the_corpus_is_rejected(settings, reason):
    with pytest.raises(InputError, match=f"requires {reason}"):
        LanguageModel.from_preset("tiny", model_cases.get_corpus(), privacy=False, **settings)


def test_tokenizer_setting_is_rejected_in_a_warm_start():
    settings = {"tokenizer": "word", "privacy": False}
    source = LanguageModel.from_preset("tiny", ["a cat"], **settings)
    with pytest.raises(InputError, match=r"`tokenizer` has no effect .* start_from"):
        LanguageModel.from_preset("tiny", ["a cat"], start_from=source, **settings)


def test_preset_value_is_accepted_even_without_effect():
    config = resolve_config(CSGAN, "base", {"variant": "no_rl", "rollouts": 2, "rank": None})
    assert config == CSGAN.presets["base"].replace(variant="no_rl")


def test_classifier_has_no_pretrained_preset():
    with pytest.raises(InputError, match="Received: preset='pretrained'"):
        resolve_config(TextClassifier, "pretrained", {})


@pytest.mark.parametrize("name", ["learning_rate", "descriptor_learning_rate"])
def test_either_name_sets_the_classifier_learning_rate(name):
    assert model_cases.build_model("cnn", **{name: 0.25}).optimizer.learning_rate.numpy() == 0.25


def test_conflicting_synonyms_are_rejected():
    with pytest.raises(InputError, match="two names"):
        resolve_config(TextClassifier, "tiny", {"learning_rate": 1, "descriptor_learning_rate": 2})


def test_plans_override_only_the_named_stages():
    config = resolve_config(LaTextGAN, "base", {"plans": {"adversarial": [1, 2, 3, 4]}})
    expected = {**LaTextGAN.presets["base"].plans, "adversarial": StagePlan(1, 2, 3, 4)}
    assert config.plans == expected


def test_plan_of_an_unknown_stage_is_rejected():
    with pytest.raises(InputError, match="Received: classifier"):
        resolve_config(LaTextGAN, "base", {"plans": {"classifier": [1, 2, 3, 4]}})


@pytest.mark.parametrize(
    ("case", "settings"),
    [
        ("lm", {"units": 65_536}),
        ("lm", {"units": 4096, "depth": 1024}),
        ("latextgan", {"width": 65_536, "critic_blocks": 64}),
        ("cnn", {"filters": 65_536, "descriptor_embedding_size": 65_536}),
        ("csgan", {"batch_size": 65_536, "embedding_size": 65_536}),
    ],
)
def test_sizes_that_exceed_the_memory_limit_are_rejected(case, settings, monkeypatch):
    system_values = {"SC_PAGE_SIZE": 4096, "SC_PHYS_PAGES": 2**24}  # 64 GiB.
    monkeypatch.setattr("os.sysconf", system_values.get)
    name, value = next(iter(settings.items()))
    with pytest.raises(InputError, match=rf"memory limit .* Received: .*{name}={value}"):
        model_cases.build_model(case, **settings)


@pytest.mark.parametrize("model_class", MODEL_CLASSES)
def test_every_preset_round_trips_through_json(model_class):
    for config in model_class.presets.values():
        assert restore_config(model_class, json.loads(json.dumps(config.to_dict()))) == config


@pytest.mark.parametrize("model_class", MODEL_CLASSES)
def test_only_paper_presets_disable_privacy(model_class):
    for name, config in model_class.presets.items():
        assert config.privacy == (name != "paper")


def test_format_1_classifier_settings_are_read():
    stored_config = CSGAN.presets["paper"].replace(descriptor_learning_rate=0.5).to_dict()
    del stored_config["privacy"]
    config = restore_config(TextClassifier, stored_config)
    assert (config.privacy, config.learning_rate, config.widths) == (False, 0.5, (3, 4, 5, 6))
    assert list(config.plans) == ["classifier"]


def test_fine_tuning_keeps_sizes_and_reduces_the_learning_rate():
    stored_config = LaTextGAN.presets["base"].replace(units=8, width=9, privacy=False).to_dict()
    config = build_fine_tuning_config(LaTextGAN, "base", LaTextGAN, stored_config)
    assert (config.units, config.width, config.privacy) == (8, 9, True)
    assert config.learning_rate == pytest.approx(0.3 * 5e-3)


def test_story_model_inherits_only_the_sentence_settings():
    stored_config = LaTextGAN.presets["base"].replace(units=8, width=9).to_dict()
    config = build_fine_tuning_config(StoryGAN, "base", LaTextGAN, stored_config)
    assert (config.units, config.width) == (8, StoryGAN.presets["base"].width)


def test_fine_tuning_another_model_type_is_rejected():
    with pytest.raises(InputError, match="cannot start from a trained LanguageModel"):
        build_fine_tuning_config(CSGAN, "base", LanguageModel, {})


def test_select_effective_settings_drops_unknown_and_ineffective_settings():
    settings = {"variant": "no_rl", "rollouts": 3, "code_size": 4, "units": 8}
    assert select_effective_settings(CSGAN, "tiny", settings) == {"variant": "no_rl", "units": 8}


def test_model_config_holds_the_computed_values():
    corpus = data.Corpus(["a b c", "a b"])
    model = LaTextGAN.from_preset("tiny", corpus, tokenizer="word", temperature=None, privacy=False)
    assert (model.model_config.max_length, model.model_config.temperature) == (4, 0.71)


def test_settings_table_is_current():
    script = runpy.run_path(str(Path(__file__).parents[2] / "docs" / "build_settings.py"))
    assert script["build_page"]() == script["PAGE"].read_text("utf-8"), "Run `make docs`."


def test_vocabulary_size_is_a_limit_for_the_character_tokenizer():
    model = LanguageModel.from_preset("tiny", ["abc"], tokenizer="character", vocabulary_size=8)
    assert model.tokenizer.vocabulary_size() == 8
    with pytest.raises(InputError, match="at least 8"):
        LanguageModel.from_preset("tiny", ["abc"], tokenizer="character", vocabulary_size=7)
