"""Collective operations across the replicas of a step and the workers of a cluster."""

from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf


def get_replica_count() -> int:
    """Returns the number of replicas of the current strategy, over all workers."""
    return tf.distribute.get_strategy().num_replicas_in_sync


def get_replica_id() -> tf.Tensor:
    """Returns the index of the current replica."""
    return tf.distribute.get_replica_context().replica_id_in_sync_group


def sum_over_replicas(values: Any) -> Any:
    """Returns the all-reduce sum of a nested structure of tensors."""
    if get_replica_count() == 1:
        return values
    return tf.distribute.get_replica_context().all_reduce("sum", values)


def get_global_indices(batch_size: tf.Tensor) -> tf.Tensor:
    """Returns the indices of this replica's `batch_size` examples within the global batch."""
    if get_replica_count() == 1:
        return tf.range(batch_size)
    batch_sizes = sum_over_replicas(tf.one_hot(get_replica_id(), get_replica_count(), batch_size))
    return tf.range(batch_size) + tf.reduce_sum(batch_sizes[: get_replica_id()])


def run_if(condition: tf.Tensor, function: Callable[[Any], None], argument: Any) -> None:
    """Runs `function(argument)` on all replicas if `condition` is true.

    `condition` must have the same value on all replicas. An optimizer synchronizes the replicas,
    which is not possible inside a `tf.cond` in replica context. The `tf.cond` therefore runs in
    cross-replica context, and its branch starts the replicas.
    """
    if get_replica_count() == 1:
        tf.cond(condition, lambda: function(argument), lambda: None)
        return

    def run_branch(strategy: tf.distribute.Strategy, condition: Any, argument: Any) -> None:
        def run_replicas() -> None:
            strategy.extended.call_for_each_replica(function, args=(argument,))

        tf.cond(strategy.experimental_local_results(condition)[0], run_replicas, lambda: None)

    tf.distribute.get_replica_context().merge_call(run_branch, args=(condition, argument))


def is_multi_worker(model: keras.Model) -> bool:
    """Returns whether `model` trains in several processes."""
    strategy = model.distribute_strategy
    if not isinstance(strategy, tf.distribute.MultiWorkerMirroredStrategy):
        return False
    return bool(strategy.cluster_resolver.cluster_spec())


def is_chief(model: keras.Model) -> bool:
    """Returns whether this process is the chief worker, which writes the files of `model`."""
    return model.distribute_strategy.extended.should_checkpoint


def broadcast_from_chief(model: keras.Model, value: float) -> float:
    """Returns the chief's `value`. Blocks until every worker has called this function."""
    if not is_multi_worker(model):
        return value
    strategy = model.distribute_strategy
    local_value = tf.constant([value, 1] if is_chief(model) else [0, 0], tf.float64)
    per_replica = strategy.experimental_distribute_values_from_function(lambda _: local_value)
    total, count = strategy.reduce("sum", per_replica, axis=None).numpy()
    return float(total / count)
