"""A small instance of every model, and helpers that the tests share."""

import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import backbones
import numpy as np

from keras_textgan import data, models
from keras_textgan.data import grammar
from keras_textgan.models.config import select_effective_settings

TEXT_SETTINGS = {
    "vocabulary_size": 120,
    "embedding_size": 8,
    "units": 12,
    "batch_size": 16,
    "candidates": 64,
    "kept_share": 1.0,
    "privacy": False,
}
LATENT_SETTINGS = {
    "encoder_units": 6,
    "code_size": 4,
    "noise_size": 4,
    "width": 8,
    "critic_steps": 2,
}
LATENT_SETTINGS |= {"generator_blocks": 1, "critic_blocks": 1, "adversarial_batch_size": 16}

_NGRAM_CRITIC = {"encoder_units": None, "phrase_buckets": 512, "phrase_interval": 2}
_STORY = {"story_units": 6, "max_sentences": 5, "critic_steps": 1, "phrase_interval": 1}
_DESCRIPTOR = {"descriptor_embedding_size": 4, "widths": (1, 3), "filters": 4}
_CSGAN = _DESCRIPTOR | {"dropout": 0.1, "adversarial_batch_size": 16}
_RELAXED = {"variant": "no_rl", "conditional_discriminator": True}
_RELAXED |= {"discriminator_steps": 0, "classifier_steps": 0}
_GAN = {"descriptor_embedding_size": 4, "adversarial_batch_size": 16}
_CNN_GAN = _GAN | {"widths": (2,), "filters": 4}

MODEL_CASES = {
    "autoencoder": (models.LaTextGAN, LATENT_SETTINGS),
    "latextgan": (models.LaTextGAN, LATENT_SETTINGS | _NGRAM_CRITIC),
    "story": (models.StoryGAN, LATENT_SETTINGS | _NGRAM_CRITIC | _STORY | {"ordered_codes": True}),
    "conditional": (models.LaTextGAN, LATENT_SETTINGS),
    "lm": (models.LanguageModel, {"attention": True, "depth": 2}),
    "cnn": (models.TextClassifier, _DESCRIPTOR | {"tokenizer": "character"}),
    "csgan": (models.CSGAN, _CSGAN | {"stride": 4}),
    "no_rl": (models.CSGAN, _CSGAN | _RELAXED),
    "maligan": (models.MaliGAN, _CNN_GAN | {"tokenizer": "subword"}),
    "sentigan": (models.SentiGAN, _CNN_GAN | {"rollouts": 0}),
    "relgan": (models.RelGAN, _CNN_GAN | {"views": 2}),
    "scratchgan": (models.ScratchGAN, _GAN | {"descriptor_units": 6}),
    "seqgan_gpt2": (models.SeqGAN, _CNN_GAN | {"backbone": "gpt2", "rank": 2, "stride": 16}),
    "llama": (models.LanguageModel, {"backbone": "llama", "rank": 2}),
}
_ATTRIBUTE_COLUMNS = "Genre", "Lead"
_LABEL_COLUMNS = {
    "conditional": _ATTRIBUTE_COLUMNS,
    "cnn": "Genre",
    "csgan": "Genre",
    "no_rl": _ATTRIBUTE_COLUMNS,
    "sentigan": "Lead",
    "seqgan_gpt2": "Genre",
}
_BACKBONE_DIRECTORY = tempfile.TemporaryDirectory()


@cache
def get_corpus(labelled=False):
    """Returns 37 sentences: two batches of 16 and a partial batch. `labelled` may name columns."""
    columns = "Genre" if labelled is True else labelled or None
    return data.read(grammar.sentences(40)[: 37 * 5 : 5], "Sentence", columns)


@cache
def get_story_corpus():
    return data.read(grammar.plots(37), "Plot")


def get_corpus_for_model(model):
    """Returns the corpus that has the labels or documents that `model` needs."""
    if model.generates_stories:
        return get_story_corpus()
    if model.attributes:
        return get_corpus(_ATTRIBUTE_COLUMNS)
    return get_corpus("Lead" if "male" in model.label_names else bool(model.label_names))


def get_case_corpus(case):
    """Returns the training corpus of a key of `MODEL_CASES`."""
    return get_story_corpus() if case == "story" else get_corpus(_LABEL_COLUMNS.get(case, False))


@cache
def get_backbone_directory(name):
    """Returns the directory of a tiny "gpt2", "llama" or "bert" model."""
    directory = Path(_BACKBONE_DIRECTORY.name) / name
    if name == "bert":
        return backbones.save_embedder_preset(directory)
    return backbones.save_causal_lm_preset(directory, llama=name == "llama")


def get_settings(case, **changes):
    """Returns `changes`, merged with the settings of `case` that have an effect."""
    model_class, case_settings = MODEL_CASES[case]
    settings = TEXT_SETTINGS | case_settings
    if "backbone" in settings | changes:
        changes["backbone"] = get_backbone_directory((settings | changes)["backbone"])
    return select_effective_settings(model_class, "tiny", settings | changes) | changes


def build_model(case, texts=None, **changes):
    """Builds the untrained model of a key of `MODEL_CASES`."""
    model_class, case_settings = MODEL_CASES[case]
    if not {"tokenizer", "backbone", "start_from"} & {*case_settings, *changes}:
        changes["tokenizer"] = "word"
    model = model_class.from_preset(
        "tiny", texts or get_case_corpus(case), **get_settings(case, **changes)
    )
    return model.autoencoder if case == "autoencoder" else model


def get_set_flags(case, **changes):
    """Returns `get_settings` as `--set` arguments."""
    arguments = []
    for name, value in get_settings(case, **changes).items():
        arguments += ["--set", f"{name}={list(value) if isinstance(value, tuple) else value}"]
    return arguments


def fit_model(model, steps=None, **options):
    """Fits `model` on its corpus, and returns the history."""
    dataset = model.dataset(get_corpus_for_model(model), steps=steps)
    return model.fit(dataset, verbose=0, shuffle=False, **options).history


def copy_values(variables):
    """Returns a copy of the value of each variable."""
    return [np.array(variable.numpy()) for variable in variables]


def copy_state(model):
    """Returns copies of the model's weights and of its optimizers' variables."""
    optimizers = model.optimizers.values()
    return copy_values(
        [
            *model.weights,
            *(variable for optimizer in optimizers for variable in optimizer.variables),
        ]
    )


def are_arrays_equal(first, second):
    """Returns whether two sequences of arrays are equal."""
    return all(np.array_equal(a, b) for a, b in zip(first, second, strict=True))


def run_python(*arguments, **options):
    """Runs the interpreter in a subprocess, and captures its output."""
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, encoding="utf-8", check=False, **options)
