"""Initialization of a new model from the tokenizer and weights of a trained one."""

import math

import keras
import numpy as np

from keras_textgan.data import Corpus
from keras_textgan.errors import InputError
from keras_textgan.text import UNKNOWN, Tokenizer

_COVERAGE_SAMPLE_SIZE = 5000
_MAX_UNKNOWN_FRACTION = 0.1


def check_vocabulary_coverage(tokenizer: Tokenizer, corpus: Corpus) -> Tokenizer:
    """Returns `tokenizer`, or raises `InputError` if too many tokens of `corpus` are unknown."""
    stride = math.ceil(len(corpus) / _COVERAGE_SAMPLE_SIZE)
    token_ids = tokenizer.tokenize(corpus.texts[::stride]).flat_values.numpy()
    if (unknown_fraction := np.mean(token_ids == UNKNOWN)) > _MAX_UNKNOWN_FRACTION:
        raise InputError(
            f"The trained model's vocabulary lacks {unknown_fraction:.0%} of these texts' tokens, "
            f"and the limit is {_MAX_UNKNOWN_FRACTION:.0%}. Train a new model instead."
        )
    return tokenizer


def copy_weights(source: keras.Model, target: keras.Model) -> None:
    """Copies all weights, or the transferable networks if the model types or labels differ."""
    has_same_type = type(source) is type(target)
    if has_same_type and list(source.label_names) == list(target.label_names):
        _copy_network(source, target)
        return
    source_networks = source._get_transferable_networks()
    pairs = [
        (source_networks[name], network)
        for name, network in target._get_transferable_networks().items()
        if network is not None and source_networks.get(name) is not None
    ]
    if not (pairs or has_same_type):
        raise InputError(
            f"`start_from` must be a {type(target).__name__}. Received: a {type(source).__name__}"
        )
    if not pairs:
        expected, received = (", ".join(model.label_names) or "none" for model in (source, target))
        raise InputError(
            f"The labels must match those of `start_from`: {expected}. Received: {received}"
        )
    for pair in pairs:
        _copy_network(*pair)


def _copy_network(source: keras.layers.Layer, target: keras.layers.Layer) -> None:
    if [weight.shape for weight in source.weights] != [weight.shape for weight in target.weights]:
        raise InputError(
            "The settings must produce the same weight shapes as in the trained model, which "
            f"has {source.count_params():,} parameters. "
            f"Received: {target.count_params():,} parameters"
        )
    target.set_weights(source.get_weights())
