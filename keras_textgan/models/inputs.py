"""Conversion of the texts that `fit`, `evaluate` and `predict` receive into batches."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import batched
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from keras_textgan.data import Corpus, read_records
from keras_textgan.data.labels import get_label_ids
from keras_textgan.data.records import describe_dropped
from keras_textgan.errors import InputError
from keras_textgan.models.update import Batch
from keras_textgan.text.batches import OpaqueBatch
from keras_textgan.text.examples import Examples

type Texts = Corpus | Examples | Sequence[str] | Sequence[tuple[str, str]]

# A stream is redacted and tokenized in chunks of this many batches.
_BATCHES_PER_CHUNK = 64


def contains_text(inputs: Any) -> bool:
    """Returns whether `inputs` is raw text or a file path, as opposed to numeric batches."""
    if isinstance(inputs, Corpus | Examples | str | bytes | Path):
        return True
    if isinstance(inputs, tf.data.Dataset):
        return any(spec.dtype == tf.string for spec in tf.nest.flatten(inputs.element_spec))
    if tf.is_tensor(inputs):
        return inputs.dtype == tf.string
    if isinstance(inputs, Mapping):
        return any(map(contains_text, inputs.values()))
    if isinstance(inputs, list | tuple):
        return not inputs or contains_text(inputs[0])
    return hasattr(inputs, "__array__") and np.asarray(inputs).dtype.kind in "OSUT"


def list_items(texts: Any) -> list[Any]:
    """Returns a string, a collection, a table or a finite dataset as a list of strings or pairs.

    Raises:
        InputError: If a table has a row without text, since the result must have one item per row.
    """
    if isinstance(texts, tf.data.Dataset):
        texts = list((texts.unbatch() if _is_batched(texts) else texts).as_numpy_iterator())
    elif tf.is_tensor(texts):
        texts = np.ravel(texts.numpy())
    if not (isinstance(texts, Mapping) or hasattr(texts, "columns")):
        items = [texts] if isinstance(texts, str) else list(map(_decode_bytes, texts))
        if all(isinstance(item, str) for item in items):
            return items
        if all(isinstance(item, tuple) for item in items):
            return [tuple(map(_decode_bytes, item)) for item in items]
        texts = items
    records = read_records(texts)
    if records.dropped:
        raise InputError(
            f"Each row must have a text. Received: {describe_dropped(records.dropped)}"
        )
    return (
        list(zip(records.texts, records.labels, strict=True)) if records.labels else records.texts
    )


def _decode_bytes(value: Any) -> Any:
    return value.decode() if isinstance(value, bytes) else value


def _is_batched(dataset: tf.data.Dataset) -> bool:
    return all(spec.shape.rank for spec in tf.nest.flatten(dataset.element_spec))


def resolve_label_names(labels: Iterable[Any], label_names: Sequence[str]) -> list[str]:
    """Returns `labels` as strings, where an integer is an index into `label_names`.

    If a label name is itself a number, integers are names, since an index would be ambiguous.

    >>> resolve_label_names([1, "ham"], ["ham", "spam"]), resolve_label_names([1], ["1", "2"])
    (['spam', 'ham'], ['1'])
    """
    has_numeric_names = any(name.lstrip("-").isdecimal() for name in label_names)
    names_by_index = {} if has_numeric_names else {str(i): n for i, n in enumerate(label_names)}
    return [names_by_index.get(label, label) for label in map(str, labels)]


def add_class_weights(
    dataset: tf.data.Dataset, class_weight: Mapping[Any, float], label_names: Sequence[str]
) -> tf.data.Dataset:
    """Adds `"sample_weight"` to each batch. A class that `class_weight` omits has weight 1."""
    weights = np.ones(len(label_names), np.float32)
    label_ids = get_label_ids(resolve_label_names(class_weight, label_names), label_names)
    weights[label_ids] = list(class_weight.values())
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise InputError(
            f"Class weights must be finite and non-negative. Received: class_weight={class_weight}"
        )
    return dataset.map(
        lambda batch: OpaqueBatch(batch, sample_weight=tf.gather(weights, batch["labels"]))
    )


def batch_in_order(fields: Batch, batch_size: int, width: int | None = None) -> tf.data.Dataset:
    """Batches `fields` in order. Pads tokens to `width`, or to the longest in the batch."""
    dataset = tf.data.Dataset.range(next(iter(fields.values())).shape[0]).batch(batch_size)
    return dataset.map(lambda indices: _gather_batch(fields, indices, width))


def stream_batches(
    dataset: tf.data.Dataset,
    get_fields: Callable[[list], Batch],
    batch_size: int | None,
    default_batch_size: int,
) -> tf.data.Dataset:
    """Converts a dataset of strings into batches, in order and in bounded memory.

    Args:
        dataset: Yields strings, `(text, label)` pairs or dicts, batched or not. May be infinite.
        get_fields: Maps a list of elements to the batch entries of their examples.
        batch_size: int or `None`. Defaults to the batch size of `dataset`, if it is batched.
        default_batch_size: int. Used if `batch_size` is `None` and `dataset` is unbatched.
    """
    if _is_batched(dataset):
        for batch in dataset.take(1):
            batch_size = batch_size or len(tf.nest.flatten(batch)[0])
        dataset = dataset.unbatch()
    size = batch_size or default_batch_size

    def generate_batches(batches_per_chunk: int) -> Iterator[Batch]:
        for chunk in batched(dataset.as_numpy_iterator(), size * batches_per_chunk, strict=False):
            fields = get_fields(list(chunk))
            for indices in batched(range(next(iter(fields.values())).shape[0]), size, strict=False):
                yield _gather_batch(fields, tf.constant(indices))

    if (first_batch := next(generate_batches(1), None)) is None:
        raise InputError("A dataset must have at least one text. Received: an empty dataset")
    # The last axis of a float entry is a feature axis. Other axes vary with the texts.
    signature = {
        name: tf.TensorSpec(
            [None] * (rank - 1) + [values.shape[-1]]
            if (rank := values.shape.rank) > 1 and values.dtype.is_floating
            else [None] * rank,
            values.dtype,
        )
        for name, values in first_batch.items()
    }
    batches = tf.data.Dataset.from_generator(
        lambda: generate_batches(_BATCHES_PER_CHUNK), output_signature=signature
    )
    return batches.map(OpaqueBatch)


def _gather_batch(fields: Batch, indices: tf.Tensor, width: int | None = None) -> Batch:
    batch = OpaqueBatch({name: tf.gather(values, indices) for name, values in fields.items()})
    if "tokens" in batch:
        batch["tokens"] = batch["tokens"].to_tensor(shape=[None, width])
    return batch
