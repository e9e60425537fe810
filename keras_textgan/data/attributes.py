"""Multi-attribute labels: the values of several label columns, joined into one class name."""

import itertools
import math
from collections.abc import Mapping, Sequence

from keras_textgan.errors import InputError

Attributes = Mapping[str, Sequence[str]]
"""The values of each attribute, by column name."""

_SEPARATOR = " | "
_MAX_COMBINATIONS = 10_000


def join_values(values: Sequence[str]) -> str:
    """Returns the label for one value of each attribute, or `""` if a value is missing."""
    return _SEPARATOR.join(values) if all(values) else ""


def list_combinations(attributes: Attributes) -> list[str]:
    """Returns every label that `attributes` can form, including those that no text has.

    Example:
        >>> list_combinations({"genre": ["crime", "horror"], "lead": ["male"]})
        ['crime | male', 'horror | male']
    """
    return list(map(join_values, itertools.product(*attributes.values())))


def collect_attributes(
    names: Sequence[str], columns: Sequence[Sequence[str]]
) -> dict[str, list[str]]:
    """Returns the sorted values of each label column, over the rows with no missing value."""
    complete_rows = [row for row in zip(*columns, strict=True) if all(row)]
    attributes = {
        name: sorted({row[index] for row in complete_rows}) for index, name in enumerate(names)
    }
    if len(attributes) < len(names):
        raise InputError(
            f"`label` (--label-column) must not name a column twice. Received: label={list(names)}"
        )
    for name, values in attributes.items():
        if len(values) < 2:
            raise InputError(f"Column {name!r} needs two or more classes. Received: {len(values)}")
    combination_count = math.prod(map(len, attributes.values()))
    if combination_count > _MAX_COMBINATIONS:
        raise InputError(
            f"The label columns must form at most {_MAX_COMBINATIONS:,} combinations. "
            f"Received: {combination_count:,}"
        )
    if len(set(list_combinations(attributes))) < combination_count:
        raise InputError(
            f"Two combinations of labels have the same name. Remove {_SEPARATOR!r} from the labels."
        )
    return attributes
