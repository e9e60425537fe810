"""The labels of a conditional model: their names, one-hot encoding and prior probabilities."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from keras_textgan.data import Corpus
from keras_textgan.data.attributes import Attributes, list_combinations
from keras_textgan.data.columns import normalize_name
from keras_textgan.data.labels import get_label_ids
from keras_textgan.errors import InputError


def get_label_arguments(corpus: Corpus) -> dict[str, Any]:
    """Returns the constructor arguments `label_names`, `label_counts` and `attributes`."""
    names = list_combinations(corpus.attributes) if corpus.attributes else corpus.label_names
    counts = Counter(corpus.labels or ())
    return {
        "label_names": names,
        "label_counts": [counts[name] for name in names],
        "attributes": corpus.attributes,
    }


def get_value_names(label_names: Sequence[str], attributes: Attributes) -> list[str]:
    """Returns the name of each column of `encode_labels`."""
    return [value for values in attributes.values() for value in values] or list(label_names)


def encode_labels(
    labels: tf.Tensor, label_names: Sequence[str], attributes: Attributes
) -> tf.Tensor:
    """Returns label ids as one one-hot vector per attribute, concatenated on the last axis."""
    one_hot_vectors = []
    for size in reversed([len(values) for values in attributes.values()] or [len(label_names)]):
        one_hot_vectors.append(tf.one_hot(labels % size, size))
        labels //= size
    return tf.concat(one_hot_vectors[::-1], -1)


def get_label_probabilities(
    counts: Sequence[int], attributes: Attributes, attribute_values: Mapping[str, str]
) -> np.ndarray:
    """Returns the training frequency of each label, conditioned on `attribute_values`."""
    axes = {normalize_name(name): axis for axis, name in enumerate(attributes)}
    values_by_axis = list(attributes.values())
    is_allowed = np.ones([len(values) for values in values_by_axis] or len(counts), bool)
    for name, value in attribute_values.items():
        if (axis := axes.get(normalize_name(name))) is None:
            known_names = ", ".join(attributes) or "none (at most one label column)"
            raise InputError(f"Unknown attribute {name!r}. Known attributes: {known_names}.")
        (value_id,) = get_label_ids([value], values_by_axis[axis])
        is_allowed &= np.indices(is_allowed.shape)[axis] == value_id
    weights = is_allowed.ravel() * np.array(counts, float)
    # A combination of values may be absent from the training data.
    weights = weights if weights.any() else is_allowed.ravel()
    return (weights / weights.sum()).astype(np.float32)
