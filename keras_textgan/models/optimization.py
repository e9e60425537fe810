"""Gradient steps that give the same result on any number of replicas, and their optimizers."""

from collections.abc import Callable

import keras
import tensorflow as tf

from keras_textgan.distribute import get_replica_count, get_replica_id, sum_over_replicas
from keras_textgan.models.update import Batch, Objective, Tally, Update

# Above this parameter count, fusing the optimizer's ops saves more time than XLA takes to compile.
_MIN_PARAMETERS_TO_FUSE = 200_000


def unwrap_optimizer(optimizer: keras.Optimizer) -> keras.Optimizer:
    """Returns the inner optimizer of a `LossScaleOptimizer`, or `optimizer` itself."""
    return getattr(optimizer, "inner_optimizer", optimizer)


def compute_regularized_loss(update: Update, batch: Batch, training: bool) -> Objective:
    """Returns `update.loss` plus `update.network.losses`, which the logged loss also includes."""
    loss, metrics = update.loss(batch, training)
    if not (penalties := update.network.losses):
        return loss, metrics
    penalty = tf.add_n([tf.reduce_sum(tf.cast(value, tf.float32)) for value in penalties])
    regularized = Tally(loss.total + penalty * loss.count, loss.count)
    return regularized, {
        name: regularized if metric is loss else metric for name, metric in metrics.items()
    }


def build_gradient_step(
    update: Update, optimizer: keras.Optimizer, jit_compile: bool | str
) -> Callable[[Batch], dict[str, Tally]]:
    """Returns a function that applies `update` for one batch and returns its metrics.

    Args:
        update: The network and its loss.
        optimizer: An optimizer that is built for the network's trainable weights.
        jit_compile: bool, or `"auto"` to compile only the parts that XLA makes faster.
    """
    weights = update.network.trainable_weights

    def compute_gradients(batch: Batch) -> tuple[list[tf.Tensor], tf.Tensor, dict[str, Tally]]:
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch([weight.value for weight in weights])
            loss, metrics = compute_regularized_loss(update, batch, training=True)
            scaled_loss = optimizer.scale_loss(tf.math.divide_no_nan(loss.total, loss.count))
        gradients = tape.gradient(scaled_loss, weights, unconnected_gradients="zero")
        return [tf.convert_to_tensor(gradient) for gradient in gradients], loss.count, metrics

    def apply_gradients(gradients: list[tf.Tensor]) -> None:
        optimizer.apply(gradients, weights)
        if update.after:
            update.after()

    def run_step(batch: Batch) -> dict[str, Tally]:
        gradients, count, metrics = compute_gradients(batch)
        if get_replica_count() > 1:
            gradients = _scale_replica_gradients(gradients, count, optimizer)
        apply_gradients(gradients)
        return metrics

    compiles_loss = update.fixed_shapes if jit_compile == "auto" else bool(jit_compile)
    # A compiled function can neither exchange gradients between replicas nor scale the loss.
    can_compile_optimizer = get_replica_count() == 1 and unwrap_optimizer(optimizer) is optimizer
    is_large = update.network.count_params() >= _MIN_PARAMETERS_TO_FUSE
    if compiles_loss and can_compile_optimizer:
        return _compile_with_xla(run_step)
    if compiles_loss:
        compute_gradients = _compile_with_xla(compute_gradients)
    elif jit_compile and can_compile_optimizer and is_large:
        apply_gradients = _compile_with_xla(apply_gradients)
    return run_step


def _compile_with_xla(function: Callable) -> Callable:
    return tf.function(function, jit_compile=True, autograph=False, reduce_retracing=True)


def _scale_replica_gradients(
    gradients: list[tf.Tensor], count: tf.Tensor, optimizer: keras.Optimizer
) -> list[tf.Tensor]:
    """Scales a replica's gradients so that their sum over replicas is the global gradient."""
    fraction = tf.math.divide_no_nan(count, sum_over_replicas(count))
    gradients = [gradient * fraction for gradient in gradients]
    inner_optimizer = unwrap_optimizer(optimizer)
    if not (
        inner_optimizer.clipnorm or inner_optimizer.global_clipnorm or inner_optimizer.clipvalue
    ):
        return gradients
    # Keras clips before it sums, so replica 0 passes the sum and the other replicas pass zeros.
    is_first_replica = tf.cast(get_replica_id() == 0, tf.float32)
    return [gradient * is_first_replica for gradient in sum_over_replicas(gradients)]


class ProportionalLearningRates(keras.callbacks.Callback):
    """Propagates a change of `model.optimizer.learning_rate` to the model's other optimizers.

    Keras callbacks such as `LearningRateScheduler` update only one optimizer. If a callback sets
    another optimizer's rate directly, that rate is kept and defines the new ratio. Optimizers with
    a `LearningRateSchedule` are left unchanged. This callback must be the last in the list.
    """

    def on_train_begin(self, logs: dict | None = None) -> None:
        first_rate, *other_rates = (
            unwrap_optimizer(optimizer).learning_rate
            for optimizer in self.model.optimizers.values()
        )
        self._variables = [
            first_rate,
            *(rate for rate in other_rates if isinstance(rate, keras.Variable)),
        ]
        self._reference_rates = self._last_rates = self._read_rates()

    def on_train_batch_begin(self, batch: int, logs: dict | None = None) -> None:
        # Reading every rate would add several percent to a step on latent vectors.
        if self._variables[0].numpy() != self._last_rates[0]:
            self._synchronize_rates()

    def on_epoch_end(self, epoch: int, logs: dict | None = None) -> None:
        self._synchronize_rates()

    def _read_rates(self) -> list[float]:
        return [float(variable.numpy()) for variable in self._variables]

    def _synchronize_rates(self) -> None:
        rates = self._read_rates()
        if rates[1:] != self._last_rates[1:] or not self._reference_rates[0]:
            self._reference_rates = rates
        elif rates[0] != self._last_rates[0]:
            factor = rates[0] / self._reference_rates[0]
            for variable, rate in zip(self._variables[1:], self._reference_rates[1:], strict=True):
                variable.assign(factor * rate)
            rates = self._read_rates()
        self._last_rates = rates
