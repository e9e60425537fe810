"""The base classes that turn a list of updates into a Keras training step."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from types import SimpleNamespace
from typing import Any

import keras
import tensorflow as tf

from keras_textgan import randomness, text
from keras_textgan.distribute import get_global_indices, is_multi_worker, run_if
from keras_textgan.errors import InputError
from keras_textgan.models.optimization import (
    ProportionalLearningRates,
    build_gradient_step,
    compute_regularized_loss,
)
from keras_textgan.models.update import Batch, Tally, Update

_TRAINING_STREAM = "training"
_EVALUATION_STREAM = "evaluation"


class MultiOptimizerModel(keras.Model):
    """A model whose training step runs a list of `Update`s, each with its own optimizer.

    A subclass implements `updates()`. This class handles gradient tapes, optimizers, update
    ratios, gates, regularization losses, replicas and metrics.

    A batch is a dict of tensors. Before a loss function receives it, the model adds `"seeds"`, an
    int64 tensor of shape `(batch_size,)`, and the scalar `"step_seed"`. Both are inputs for the
    functions of `keras_textgan.randomness`. With `fit(class_weight=...)`, the batch also has
    `"sample_weight"`, which a loss applies with `apply_sample_weight`.

    Args:
        metric_names: list of str. The metrics that the loss functions return in addition to
            `"loss"`.
        seed: int. Together with the saved step count, determines all randomness in training.
        batch_size: int. The default global batch size, summed over replicas.
    """

    def __init__(
        self, metric_names: Sequence[str] = (), seed: int = 0, batch_size: int = 64, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.seed = seed
        self.batch_size = batch_size
        self.step = self.add_weight((), "zeros", "int64", trainable=False, name="step")
        # Makes the seeds of validation batches distinct. It is not a Keras weight, and not saved.
        self._evaluation_step = tf.Variable(0, trainable=False, dtype="int64")
        self._means = [keras.metrics.Mean(name) for name in metric_names]
        # Keras cannot untrack a metric, so those of `compile` are held outside its tracking.
        self._compiled = SimpleNamespace(metrics=[])
        self._origin_step: int | None = None
        self.built = True

    def updates(self) -> dict[str, Update]:
        """Returns the updates by name, in the order in which a training step runs them."""
        raise NotImplementedError

    def prepare(self, batch: Batch) -> Batch:
        """Returns extra batch entries that several updates share and that need no gradient."""
        return {}

    def default_optimizer(self, name: str) -> keras.Optimizer:
        """Returns the optimizer of the update `name`, if `compile` does not specify one."""
        return keras.optimizers.Adam(1e-4, beta_1=0.5, beta_2=0.9)

    def compile(
        self,
        optimizer: keras.Optimizer | str | Mapping[str, keras.Optimizer | str] | None = None,
        jit_compile: bool | str = "auto",
        steps_per_execution: int = 1,
        run_eagerly: bool = False,
        metrics: Sequence[Any] | None = None,
    ) -> None:
        """Configures the model for training. The losses are defined by `updates()`.

        Args:
            optimizer: An optimizer, its name, or a dict of either by update name. A single
                optimizer is cloned for each update. `model.optimizer` is the optimizer of the first
                update. If a callback changes its learning rate, the other learning rates are
                scaled by the same factor.
            jit_compile: bool or `"auto"`. Whether XLA compiles the gradient steps. `"auto"`
                compiles those that are known to run faster. Sampling has dynamic shapes and is
                never compiled.
            steps_per_execution: int. As in `keras.Model.compile`.
            run_eagerly: bool. As in `keras.Model.compile`.
            metrics: list of Keras metrics, metric names or functions. They receive integer
                targets and logits: labels for a classifier, next tokens for a language model.
        """
        self._xla = False if run_eagerly else jit_compile
        with self.distribute_strategy.scope():
            self.optimizers = self._build_optimizers(optimizer)
            self._compiled.metrics = list(map(_get_metric, keras.tree.flatten(metrics or [])))
            super().compile(
                optimizer=next(iter(self.optimizers.values())),
                jit_compile=False,
                steps_per_execution=steps_per_execution,
                run_eagerly=run_eagerly,
                auto_scale_loss=False,
            )

    def _build_optimizers(self, specification: Any) -> dict[str, keras.Optimizer]:
        updates = self._get_active_updates()
        if specification is not None and not isinstance(specification, Mapping):
            template = keras.optimizers.get(specification)
            specification = {name: template.from_config(template.get_config()) for name in updates}
            specification[next(iter(updates))] = template
        if unknown_names := set(specification or ()) - set(updates):
            raise InputError(
                f"The keys of `optimizer` must be update names: {', '.join(updates)}. "
                f"Received: {sorted(unknown_names)}"
            )
        optimizers = {}
        for name, update in updates.items():
            optimizer = keras.optimizers.get(
                (specification or {}).get(name) or self.default_optimizer(name)
            )
            weights = update.network.trainable_weights
            if optimizer.use_ema and len(weights) != len(self.trainable_weights):
                # At the end of `fit`, Keras would assign the averages to other networks' weights.
                raise InputError(
                    "`use_ema` requires a model with one trainable network. Received: use_ema=True"
                )
            scales_loss = isinstance(optimizer, keras.optimizers.LossScaleOptimizer)
            if self.dtype_policy.name == "mixed_float16" and not scales_loss:
                optimizer = keras.optimizers.LossScaleOptimizer(optimizer)
            if not optimizer.built:
                optimizer.build(weights)
            optimizers[name] = optimizer
        return optimizers

    def _get_active_updates(self) -> dict[str, Update]:
        return {name: update for name, update in self.updates().items() if update.times}

    def get_compile_config(self) -> dict[str, Any]:
        if not self.compiled:
            return {}
        return {
            "optimizer": {
                name: keras.optimizers.serialize(optimizer)
                for name, optimizer in self.optimizers.items()
            },
            "jit_compile": self._xla,
            "steps_per_execution": self.steps_per_execution,
            "metrics": list(map(keras.metrics.serialize, self._compiled.metrics)),
        }

    def compile_from_config(self, config: dict[str, Any]) -> None:
        self.compile(**keras.saving.deserialize_keras_object(config))

    @property
    def metrics(self) -> list[keras.Metric]:
        return [*super().metrics, *self._compiled.metrics]

    def reset_metrics(self) -> None:
        super().reset_metrics()
        self._evaluation_step.assign(0)

    def record(self, tallies: Mapping[str, Tally]) -> None:
        """Accumulates each `Tally` into the mean metric of the same name."""
        means = {metric.name: metric for metric in super().metrics}
        for name, (total, count) in tallies.items():
            means[name].update_state(total / tf.maximum(count, 1e-9), count)

    def fit(
        self,
        x: Any = None,
        y: Any = None,
        batch_size: int | None = None,
        epochs: int = 1,
        verbose: int | str = "auto",
        callbacks: Any = None,
        *args: Any,
        **kwargs: Any,
    ) -> keras.callbacks.History:
        """Trains the model on a dataset of batches. The arguments are those of `keras.Model.fit`.

        A callback with a `resume(model)` context manager, such as `callbacks.Checkpoint`, is
        entered for the duration of the call. It yields the step at which the interrupted `fit`
        started, so that the datasets of `batches` continue in the same order.
        """
        callbacks = keras.tree.flatten(callbacks or [])
        if self.compiled and len(self.optimizers) > 1:
            callbacks.append(ProportionalLearningRates())
        with ExitStack() as stack:
            stack.callback(setattr, self, "_origin_step", None)
            for callback in callbacks:
                if hasattr(callback, "resume"):
                    self._origin_step = stack.enter_context(callback.resume(self))
            return super().fit(x, y, batch_size, epochs, verbose, callbacks, *args, **kwargs)

    def evaluate(self, *args: Any, **kwargs: Any) -> Any:
        """Returns the metrics of one epoch. The arguments are those of `keras.Model.evaluate`."""
        # Validation data starts at its first batch, even inside a resumed `fit`.
        origin_step, self._origin_step = self._origin_step, None
        try:
            return super().evaluate(*args, **kwargs)
        finally:
            self._origin_step = origin_step

    def batches(
        self, fields: Mapping[str, Any], batch_size: int | None = None, **options: Any
    ) -> tf.data.Dataset:
        """Returns a dataset whose order is determined by the model's seed and step count.

        Args:
            fields: dict of arrays or tensors that have the same first dimension.
            batch_size: int. Defaults to the model's `batch_size`.
            **options: Passed to `keras_textgan.text.batches`.

        Returns:
            A `tf.data.Dataset` of dicts with the keys of `fields`.
        """

        def get_position() -> tuple[int, int]:
            step = int(self.step.numpy())
            origin_step = step if self._origin_step is None else self._origin_step
            return origin_step, step - origin_step

        batch_size = batch_size or self.batch_size
        return text.batches(fields, batch_size, seed=self.seed, position=get_position, **options)

    def train_step(self, data: Batch) -> dict[str, tf.Tensor]:
        batch = self._prepare_batch(data, _TRAINING_STREAM, self.step.value)
        self._update_compiled_metrics(batch)
        updates = self._get_active_updates()
        period = max(update.times for update in updates.values())
        for name, update in updates.items():
            step = build_gradient_step(update, self.optimizers[name], self._xla)
            run_update = partial(self._run_update, update, step, True)
            if update.gate:
                run_update = partial(_run_if_gate_open, update.gate, run_update)
            if update.times == period:
                run_update(batch)
            else:
                run_if(self.step % period >= period - update.times, run_update, batch)
        # The dataset reads `step` when it produces its first batch, so increment it afterwards.
        with tf.control_dependencies([batch["seeds"]]):
            self.step.assign_add(1)
        return self._get_logs()

    def test_step(self, data: Batch) -> dict[str, tf.Tensor]:
        batch = self._prepare_batch(data, _EVALUATION_STREAM, self._evaluation_step)
        self._update_compiled_metrics(batch)
        for update in self._get_active_updates().values():
            if update.gate:
                update.gate(batch)
            self._run_update(update, partial(_compute_test_metrics, update), False, batch)
        self._evaluation_step.assign_add(1)
        return self._get_logs()

    def _prepare_batch(self, data: Batch, stream: str, step: tf.Variable) -> Batch:
        data, *targets = keras.utils.unpack_x_y_sample_weight(data)
        if not isinstance(data, Mapping) or any(target is not None for target in targets):
            raise InputError(
                "A batch must be a dict of tensors with no separate targets, as "
                "`model.dataset(...)` and `model.batches(...)` produce. "
                f"Received: x of type {type(data).__name__}"
            )
        step_seed = randomness.fork(randomness.fork(self.seed, stream), step)
        indices = get_global_indices(tf.shape(next(iter(data.values())))[0])
        batch = {**data, "step_seed": step_seed, "seeds": randomness.fork(step_seed, indices)}
        return batch | self.prepare(batch)

    def _run_update(self, update: Update, step: Callable, training: bool, batch: Batch) -> None:
        self.record(step(batch | update.inputs(batch, training) if update.inputs else batch))

    def _get_metric_inputs(self, batch: Batch) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor | None]:
        """Returns `y_true`, `y_pred` and `sample_weight` for the metrics of `compile`."""
        raise InputError(
            f"{type(self).__name__} has no predictions for `compile(metrics=...)`. Return metrics "
            "from its loss functions and list them in `metric_names`."
        )

    def _update_compiled_metrics(self, batch: Batch) -> None:
        if self._compiled.metrics:
            y_true, y_pred, sample_weight = self._get_metric_inputs(batch)
            for metric in self._compiled.metrics:
                metric.update_state(y_true, y_pred, sample_weight=sample_weight)

    def _get_logs(self) -> dict[str, tf.Tensor]:
        logs = self.get_metrics_result()
        # With several workers, Keras averages the logs of a step along their first axis.
        return {name: logs[name][None] for name in logs} if is_multi_worker(self) else logs


class AdversarialModel(MultiOptimizerModel):
    """The base class of GANs: networks that are updated in alternation on opposing losses.

    A subclass creates its networks and implements `updates()`. The base class handles gradient
    tapes, optimizers, update ratios, gates, regularization losses, replicas and metrics.

    Args:
        metric_names: list of str. The metrics that the loss functions return in addition to
            `"loss"`.
        seed: int. Together with the saved step count, determines all randomness in training.
        batch_size: int. The default global batch size, summed over replicas.

    Example:

    >>> from keras_textgan.models.update import tally
    >>> class DiracGAN(AdversarialModel):
    ...     def __init__(self):
    ...         super().__init__()
    ...         self.generator, self.critic = (
    ...             keras.Sequential([keras.Input([1]), keras.layers.Dense(1)]) for _ in range(2)
    ...         )
    ...
    ...     def updates(self):
    ...         def compute_gap(batch):
    ...             generated = self.generator(randomness.normal(batch["seeds"], 1))
    ...             return self.critic(batch["x"]) - self.critic(generated)
    ...
    ...         return {
    ...             "critic": Update(self.critic, lambda b, _: (tally(-compute_gap(b)), {})),
    ...             "generator": Update(self.generator, lambda b, _: (tally(compute_gap(b)), {})),
    ...         }
    >>> model = DiracGAN()
    >>> model.compile()
    >>> list(model.optimizers)
    ['critic', 'generator']
    """


def _run_if_gate_open(gate: Callable, run_update: Callable, batch: Batch) -> None:
    run_if(gate(batch), run_update, batch)


def _compute_test_metrics(update: Update, batch: Batch) -> dict[str, Tally]:
    return compute_regularized_loss(update, batch, training=False)[1]


def _get_metric(identifier: Any) -> keras.Metric:
    if identifier in ("accuracy", "acc"):
        return keras.metrics.SparseCategoricalAccuracy(name=identifier)
    metric = keras.metrics.get(identifier)
    if isinstance(metric, keras.Metric):
        return metric
    return keras.metrics.MeanMetricWrapper(metric, name=metric.__name__)
