"""Batching: the resumable `tf.data` pipeline for in-memory examples, and token-budget batches."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

_MIN_BUCKET_WIDTH = 4
_BUCKET_COUNT = 16


class OpaqueBatch(dict):
    """A batch that Keras treats as a single value, and that `tf.distribute` still shards.

    To build a model, Keras averages the per-replica values of a plain `dict`. That fails with
    multiple workers and with unevenly sharded batches.
    """


def group_by_length(lengths: Sequence[int] | np.ndarray, tokens_per_batch: int) -> list[np.ndarray]:
    """Sorts examples by length and splits them into batches with a token budget.

    Args:
        lengths: sequence of ints. Number of tokens of each example.
        tokens_per_batch: int. Approximate number of non-padding tokens per batch.

    Returns:
        A list with one array of example indices per batch.

    Example:

    >>> [indices.tolist() for indices in group_by_length([9, 1, 2], 4)]
    [[1, 2], [0]]
    """
    order = np.argsort(lengths, kind="stable")
    cumulative_lengths = np.asarray(lengths)[order].cumsum()
    return np.split(order, np.flatnonzero(np.diff(cumulative_lengths // tokens_per_batch)) + 1)


def batches(
    fields: Mapping[str, Any],
    batch_size: int,
    *,
    seed: int = 0,
    position: tuple[int, int] | Callable[[], tuple[int, int]] = (0, 0),
    steps: int | None = None,
    by_length: bool = True,
) -> tf.data.Dataset:
    """Creates a dataset of shuffled batches that can resume at any step.

    The order is a function of `seed` and the step, so resuming needs no iterator checkpoint.

    Args:
        fields: dict of arrays or tensors whose first axis indexes the examples. The optional entry
            `"tokens"` must be a `tf.RaggedTensor`. It is padded to the upper bound of its length
            bucket, which limits the number of distinct shapes.
        batch_size: int. Global batch size. The last batch of an epoch may be smaller.
        seed: int. Shuffle seed.
        position: tuple `(origin_step, batches_done)`, or a callable that returns one whenever an
            iterator starts. `origin_step` is the model step at which training began, and seeds the
            shuffling. The first `batches_done` batches are skipped.
        steps: optional int. Number of batches. Defaults to one epoch.
        by_length: bool. Whether to batch examples of similar length, to reduce padding.

    Returns:
        A `tf.data.Dataset` of dicts with the keys of `fields`.

    Example:

    >>> [len(batch["features"]) for batch in batches({"features": np.zeros((5, 3))}, 2)]
    [2, 2, 1]
    """
    tensors = {
        name: values if name == "tokens" else tf.convert_to_tensor(values)
        for name, values in fields.items()
    }
    if has_tokens := "tokens" in tensors:
        lengths = tf.cast(tensors["tokens"].row_lengths(), tf.int32)
        bucket_width = max(_MIN_BUCKET_WIDTH, int(tf.reduce_max(lengths)) // _BUCKET_COUNT)
        bucket_ids = -(-lengths // bucket_width)
    example_count = next(iter(tensors.values())).shape[0]
    batch_size = min(batch_size, example_count)
    full_batch_count = example_count // batch_size
    steps_per_epoch = -(-example_count // batch_size)

    def shuffle_epoch(first_step: tf.Tensor) -> tf.data.Dataset:
        epoch_seed = tf.stack([np.int64(seed), first_step])
        example_seed, batch_seed = tf.unstack(tf.random.split(epoch_seed))
        order = tf.random.experimental.stateless_shuffle(tf.range(example_count), example_seed)
        boundary = full_batch_count * batch_size
        indices, remainder = order[:boundary], order[boundary:]
        if has_tokens and by_length:
            indices = tf.gather(indices, tf.argsort(tf.gather(bucket_ids, indices), stable=True))
        indices = tf.reshape(indices, (full_batch_count, batch_size))
        epoch = tf.data.Dataset.from_tensor_slices(
            tf.random.experimental.stateless_shuffle(indices, batch_seed)
        )
        if steps_per_epoch == full_batch_count:
            return epoch
        return epoch.concatenate(tf.data.Dataset.from_tensors(remainder))

    def repeat_epochs(_: tf.Tensor) -> tf.data.Dataset:
        if callable(position):
            start = tf.numpy_function(lambda: np.array(position(), np.int64), [], tf.int64)
        else:
            start = tf.constant(position, tf.int64)
        origin_step, batches_done = tf.unstack(start, 2)
        first_step = origin_step + batches_done // steps_per_epoch * steps_per_epoch
        epochs = tf.data.Dataset.counter(first_step, steps_per_epoch).flat_map(shuffle_epoch)
        return epochs.skip(batches_done % steps_per_epoch)

    def gather_batch(indices: tf.Tensor) -> dict[str, tf.Tensor]:
        batch = {name: tf.gather(values, indices) for name, values in tensors.items()}
        if has_tokens:
            width = tf.reduce_max(tf.gather(bucket_ids, indices)) * bucket_width
            batch["tokens"] = batch["tokens"].to_tensor(shape=tf.stack([tf.size(indices), width]))
            batch["tokens"].set_shape([None, None])
        return OpaqueBatch(batch)

    steps = steps or steps_per_epoch
    options = tf.data.Options()
    # The autotuner thread sleeps with exponential backoff, and the end of an epoch blocks on it.
    options.autotune.enabled = False
    options.experimental_distribute.auto_shard_policy = tf.data.experimental.AutoShardPolicy.DATA
    dataset = tf.data.Dataset.range(1).flat_map(repeat_epochs).take(steps).map(gather_batch)
    dataset = dataset.apply(tf.data.experimental.assert_cardinality(steps))
    return dataset.prefetch(2).with_options(options)
