"""Normalization of class names, and lookup of their ids."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence

from keras_textgan.data.cleaning import clean
from keras_textgan.data.columns import is_numeric
from keras_textgan.errors import InputError

_MAX_LISTED_LABELS = 200
_MAX_LISTED_GROUPS = 5
# Excludes "007.0", which is an identifier, and "1.000", which may have a thousands separator.
_INTEGRAL_FLOAT = re.compile(r"(-?(?:0|[1-9][0-9]*))[.,](?!000$)0+")


def merge_label_variants(labels: list[str]) -> tuple[list[str], list[str]]:
    """Merges labels that differ only in case, whitespace, Unicode form or a zero fraction.

    A class is named by its most frequent variant, and `1` is preferred to `1.0`.

    Returns:
        A tuple `(labels, notes)`. The notes list merged variants and suspicious classes.

    Example:
        >>> merge_label_variants(["1.0", "1", "007", "7"])[0]
        ['1', '1', '007', '7']
    """
    counts = Counter(labels)

    def get_priority(label: str) -> tuple[bool, int, str]:
        # A tie selects the lowercase variant, so that class names do not depend on the row order.
        return not _INTEGRAL_FLOAT.fullmatch(clean(label)), counts[label], clean(label)

    groups = defaultdict(list)
    for variant in sorted(counts, key=get_priority, reverse=True):
        groups[_normalize_label(variant)].append(variant)
    class_names = {variant: clean(group[0]) for group in groups.values() for variant in group}

    notes = [
        f"{class_names[group[0]]!r} and {class_names[groups[key[:-1]][0]]!r} are two classes."
        for key, group in groups.items()
        if key.endswith(".") and key[:-1] in groups
    ][:_MAX_LISTED_GROUPS]
    notes += _describe_non_numeric_labels(counts)
    merges = [
        f"{', '.join(map(repr, group))} as {class_names[group[0]]!r}"
        for key, group in groups.items()
        if key and len(group) > 1
    ]
    if merges:
        notes.append(f"Merged label variants: {_join_truncated(merges, '; ', _MAX_LISTED_GROUPS)}.")
    return [class_names[label] for label in labels], notes


def match_label_ids(labels: Sequence[str], label_names: Sequence[str]) -> dict[str, int]:
    """Maps each of `labels` that is a variant of a class name to its index in `label_names`."""
    exact_ids = {name: label_id for label_id, name in enumerate(label_names)}
    variant_ids = {_normalize_label(name): label_id for name, label_id in exact_ids.items()}
    label_ids = {
        label: exact_ids.get(str(label), variant_ids.get(_normalize_label(str(label))))
        for label in set(labels)
    }
    return {label: label_id for label, label_id in label_ids.items() if label_id is not None}


def get_label_ids(labels: Sequence[str], label_names: Sequence[str]) -> list[int]:
    """Returns the index in `label_names` of each label, or raises `InputError` if unknown."""
    label_ids = match_label_ids(labels, label_names)
    try:
        return [label_ids[label] for label in labels]
    except KeyError as error:
        raise InputError(f"Unknown label {error}. {describe_known_labels(label_names)}") from None


def describe_known_labels(label_names: Sequence[str]) -> str:
    """Returns a sentence that lists `label_names`, for an error message."""
    if not label_names:
        return "This model was trained without labels."
    return f"The known labels are: {_join_truncated(label_names, ', ', _MAX_LISTED_LABELS)}."


def _describe_non_numeric_labels(counts: Counter[str]) -> list[str]:
    """Returns a note on values such as `NaN` and `#DIV/0!` among mostly numeric labels."""
    outliers = [label for label in counts if label.strip() and not is_numeric(label)]
    numeric_count = sum(count for label, count in counts.items() if is_numeric(label))
    if not outliers or 3 * sum(counts[label] for label in outliers) > numeric_count:
        return []
    names = _join_truncated([repr(label[:30]) for label in outliers], ", ", _MAX_LISTED_GROUPS)
    return [f"Most labels are numbers, but these are classes too: {names}."]


def _normalize_label(label: str) -> str:
    label = unicodedata.normalize("NFKC", clean(label)).casefold()
    return match[1] if (match := _INTEGRAL_FLOAT.fullmatch(label)) else label


def _join_truncated(items: Sequence[str], separator: str, max_count: int) -> str:
    remainder = [f"and {len(items) - max_count:,} more"] if len(items) > max_count else []
    return separator.join([*items[:max_count], *remainder])
