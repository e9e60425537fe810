from typing import Any

import keras
import tensorflow as tf
from keras import ops

from keras_textgan.layers.building import Shape
from keras_textgan.serialization import serializable

_MAX_SCORE = 20.0


@serializable
class AttentionPooling(keras.layers.Layer):
    """Attention-weighted average over the time axis, as in textgenrnn.

    Computes `sum_t softmax(x @ query)_t * x_t` with a learned `query` vector. The scores are
    soft-clipped to `(-20, 20)`, so the average is a ratio of two cumulative sums. The causal form
    therefore takes linear time, and a decoder can keep the sums as its state.

    Args:
        causal: bool. If `True`, the output at each timestep is the average over the timesteps up
            to and including it.
        **kwargs: Base layer keyword arguments, such as `name` and `dtype`.

    Call arguments:
        inputs: float tensor of shape `(batch_size, timesteps, features)`.
        mask: optional bool tensor of shape `(batch_size, timesteps)`. Masked timesteps get zero
            weight.

    Output shape:
        `(batch_size, timesteps, features)` if `causal=True`, otherwise `(batch_size, features)`.

    Example:

    >>> AttentionPooling()(keras.ops.ones((2, 5, 8))).shape
    TensorShape([2, 8])
    """

    def __init__(self, causal: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.causal = causal
        self.supports_masking = True

    def build(self, input_shape: Shape) -> None:
        self.query = self.add_weight((input_shape[-1],), "zeros", name="query", autocast=False)

    def call(self, inputs: tf.Tensor, mask: tf.Tensor | None = None) -> tf.Tensor:
        terms = self._compute_weighted_terms(inputs)
        if mask is not None:
            terms *= ops.cast(mask, terms.dtype)[..., None]
        return self._normalize_sums(ops.cumsum(terms, 1) if self.causal else ops.sum(terms, 1))

    def initial_state(self, batch_size: tf.Tensor) -> list[tf.Tensor]:
        """Returns the state for the first call to `step`."""
        return [ops.zeros((batch_size, self.query.shape[0] + 1), "float32")]

    def step(self, inputs: tf.Tensor, state: list[tf.Tensor]) -> tuple[tf.Tensor, list[tf.Tensor]]:
        """Runs one timestep of the causal form.

        Args:
            inputs: float tensor of shape `(batch_size, features)`.
            state: list of tensors, from `initial_state` or the previous step.

        Returns:
            A tuple `(outputs, next_state)`, where `outputs` has the shape of `inputs`.
        """
        sums = state[0] + self._compute_weighted_terms(inputs)
        return self._normalize_sums(sums), [sums]

    def _compute_weighted_terms(self, inputs: tf.Tensor) -> tf.Tensor:
        """Returns the numerator terms, with the denominator term as the last feature."""
        inputs = ops.cast(inputs, "float32")
        scores = ops.sum(inputs * self.query, -1, keepdims=True)
        weights = ops.exp(_MAX_SCORE * ops.tanh(scores / _MAX_SCORE))
        return ops.concatenate([inputs * weights, weights], -1)

    def _normalize_sums(self, sums: tf.Tensor) -> tf.Tensor:
        return ops.cast(ops.divide_no_nan(sums[..., :-1], sums[..., -1:]), self.compute_dtype)

    def compute_mask(self, inputs: tf.Tensor, previous_mask: tf.Tensor | None) -> tf.Tensor | None:
        return previous_mask if self.causal else None

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape if self.causal else (input_shape[0], input_shape[-1])
