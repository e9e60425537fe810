"""Every setting that a model accepts changes the model that `from_corpus` builds."""

import random
import typing
from functools import cache

import keras
import model_cases
import numpy as np
import pytest
import tensorflow as tf

from keras_textgan import data
from keras_textgan.models import StagePlan
from keras_textgan.models.base import MultiOptimizerModel
from keras_textgan.models.config import resolve_config, select_effective_settings
from keras_textgan.pretrained import CausalLM
from keras_textgan.registry import MODEL_TYPES

TEXTS = ["A cat.", "The dog.", "Ann runs.", "Bob sees the dog."]
# Small sizes, and values that meet the conditions of all other settings except `rank`.
BASE_SETTINGS = {
    "privacy": False,
    "tokenizer": "word",
    "kept_share": 0.5,
    "least_max_length": 1,
    "embedding_size": 4,
    "units": 4,
    "candidates": 4,
    "separate_decoders": False,
    "encoder_units": None,
    "code_size": 4,
    "width": 4,
    "generator_blocks": 0,
    "critic_blocks": 0,
    "phrase_buckets": 64,
    "story_units": 4,
    "descriptor_embedding_size": 4,
    "descriptor_units": 4,
    "widths": (2,),
    "filters": 2,
    "mle_weight": 0.5,
    "rollouts": 1,
}
TOKENIZATION_SETTINGS = {"privacy", "cleaning", "tokenizer", "vocabulary_size", "backbone"}
TOKENIZATION_SETTINGS |= {"max_length", "kept_share", "least_max_length"}
CHANGED_VALUES = {
    "tokenizer": "character",
    "vocabulary_size": 6,
    "word_dropout": 0.9,
    "max_length": 50,
    "kept_share": 1.0,
    "least_max_length": 100,
}
# For these, the test also checks that a loss reads the attribute that holds the value.
LOSS_SETTINGS = {
    "lm": ["dropout", "word_dropout", "candidates"],
    "latextgan": ["word_dropout", "candidates", "code_noise", "penalty_weight"],
    "story": ["energy_weight"],
    "csgan": ["beta", "mle_weight", "uniform_first", "temperature"],
    "seqgan": ["rollouts", "baseline"],
    "relgan": ["sharpness"],
    "scratchgan": ["discount", "dropout"],
}


@pytest.fixture(autouse=True)
def skip_optimizers_and_metrics(monkeypatch):
    """Replaces optimizers by their learning rates and metrics by their names, for speed."""
    monkeypatch.setattr(keras.metrics, "Mean", lambda name: name)
    for name in ("Adam", "Adagrad"):
        monkeypatch.setattr(keras.optimizers, name, lambda learning_rate, **_: learning_rate)
    monkeypatch.setattr(MultiOptimizerModel, "compile", lambda self: None)


@cache
def read_corpus(model_name, cleaning):
    if MODEL_TYPES[model_name].allows_labels:
        return data.read(list(zip(TEXTS, "xyxy", strict=True)), label=True, cleaning=cleaning)
    return data.read([" ".join(TEXTS[:2]), " ".join(TEXTS[2:])], cleaning=cleaning)


@cache
def load_backbone():
    return CausalLM(model_cases.get_backbone_directory("gpt2"))


def resolve_base_config(model_name, **changes):
    model_class = MODEL_TYPES[model_name].load_class()
    settings = select_effective_settings(model_class, "tiny", BASE_SETTINGS | changes)
    return resolve_config(model_class, "tiny", settings | changes)


def build_from_corpus(model_name, **changes):
    config = resolve_base_config(model_name, **changes)
    corpus, backbone = read_corpus(model_name, config.cleaning), config.backbone and load_backbone()
    return MODEL_TYPES[model_name].load_class().from_corpus(config, corpus, pretrained=backbone)


build_base_model = cache(build_from_corpus)


def build_model(model_name, **changes):
    """Builds a model, with the base model's tokenizer unless `changes` affect tokenization."""
    if changes.keys() & TOKENIZATION_SETTINGS:
        return build_from_corpus(model_name, **changes)
    base = build_base_model(model_name)
    config = resolve_base_config(model_name, **changes).replace(max_length=base.max_length)
    random.seed(0)
    model = base.from_model_config(config, base.tokenizer, read_corpus(model_name, "default"), 0)
    model.model_config = config
    return model


def choose_other_value(config, name):
    value, annotation = getattr(config, name), config.get_settings()[name].annotation
    if name in CHANGED_VALUES:
        return CHANGED_VALUES[name]
    if name == "backbone":
        return str(model_cases.get_backbone_directory("gpt2"))
    if name == "plans":
        return dict.fromkeys(value, StagePlan(1, 1, 1, 1))
    if typing.get_origin(annotation) is typing.Literal:
        return next(choice for choice in typing.get_args(annotation) if choice != value)
    match value:
        case bool():
            return not value
        case float():
            return value / 2 or 0.25
        case tuple():
            return (*value, 3)
    return (value or 0) + 2


def strip_inactive_keys(value):
    """Removes generated names, and the training arguments of models that are never a stage."""
    if isinstance(value, dict):
        excluded = {"name", "shared_object_id", "batch_size", "learning_rate"}
        excluded.add("discriminator_learning_rate")
        return {key: strip_inactive_keys(value[key]) for key in value.keys() - excluded}
    return list(map(strip_inactive_keys, value)) if isinstance(value, list | tuple) else value


def describe_model(model):
    """Returns everything that determines how `model` trains and generates."""
    stages = {
        stage_name: {
            "plan": model.model_config.plans[stage_name],
            "batch_size": stage.batch_size,
            "learning_rates": [
                stage.default_optimizer(name)
                for name, update in stage.updates().items()
                if update.times
            ],
        }
        for stage_name, stage in model.stages().items()
    }
    weights = [weight.tobytes() for weight in model.get_weights()]
    return stages, strip_inactive_keys(model.get_config()), weights


def compute_losses(model_name, **changes):
    """Returns the training loss of each update of the first and last stage, on one batch."""
    model, losses = build_model(model_name, **changes), []
    examples = model.examples(read_corpus(model_name, "default"))
    first_stage = next(iter(model.stages().values()))
    for stage in dict.fromkeys([first_stage, model]):
        stage.step.assign(1)  # Annealing has no effect at step 0.
        batch = {
            key: (values.to_tensor() if isinstance(values, tf.RaggedTensor) else values)[:2]
            for key, values in stage._get_batch_fields(examples).items()
        }
        batch = tf.nest.map_structure(tf.convert_to_tensor, batch)
        batch |= {"seeds": tf.range(2, dtype="int64"), "step_seed": tf.constant(0, "int64")}
        batch |= stage.prepare(batch)
        for name, update in stage.updates().items():
            if name not in ("phrases", "recall"):
                inputs = update.inputs(batch, True) if update.inputs else {}
                losses.append(float(update.loss(batch | inputs, True)[0].total))
    return losses


@pytest.mark.parametrize("model_name", MODEL_TYPES)
def test_every_accepted_setting_changes_the_model(model_name):
    model_class = MODEL_TYPES[model_name].load_class()
    config = resolve_base_config(model_name)
    base_description = describe_model(build_base_model(model_name))
    assert describe_model(build_model(model_name)) == base_description

    rejected_names, ineffective_names = [], []
    for name in config.get_settings():
        context = {"backbone": choose_other_value(config, "backbone")} if name == "rank" else {}
        changes = context | {name: choose_other_value(config, name)}
        if name not in select_effective_settings(model_class, "tiny", BASE_SETTINGS | changes):
            rejected_names.append(name)
            continue
        before = describe_model(build_model(model_name, **context)) if context else base_description
        if describe_model(build_model(model_name, **changes)) == before:
            ineffective_names.append(name)
    assert ineffective_names == []
    assert rejected_names == (["batch_size", "learning_rate"] if model_name == "scratchgan" else [])


def test_losses_are_deterministic():
    assert compute_losses("csgan") == compute_losses("csgan")


@pytest.mark.parametrize(("model_name", "names"), LOSS_SETTINGS.items(), ids=LOSS_SETTINGS)
def test_loss_settings_change_a_training_loss(model_name, names):
    config, base_losses = resolve_base_config(model_name), compute_losses(model_name)
    assert np.isfinite(base_losses).all()
    for name in names:
        changes = {name: choose_other_value(config, name)}
        assert compute_losses(model_name, **changes) != base_losses, name
