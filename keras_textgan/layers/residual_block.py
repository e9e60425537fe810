from typing import Any

import keras
import tensorflow as tf
from keras import ops

from keras_textgan.layers.building import Shape
from keras_textgan.serialization import serializable


def _apply_relu(values: tf.Tensor) -> tf.Tensor:
    # The second derivative of `ops.relu` is a tensor of zeros, which a gradient penalty would
    # backpropagate through every layer. The second derivative of this form is `None`.
    return values * ops.cast(values > 0, values.dtype)


@serializable
class ResidualBlock(keras.layers.Layer):
    """Pre-activation residual block with two dense layers.

    Computes `x + scale * dense(relu(dense(relu(x))))`. One block is one layer of the generator or
    the critic of LaTextGAN ([Donahue and Rumshisky, 2018](https://arxiv.org/abs/1810.06640)).

    Args:
        scale: float. Multiplier of the residual branch. A value below 1 lets a deep stack train
            without normalization layers.
        **kwargs: Base layer keyword arguments, such as `name` and `dtype`.

    Call arguments:
        inputs: float tensor of shape `(batch_size, ..., features)`.

    Output shape:
        Same as the input shape.

    Example:

    >>> ResidualBlock()(keras.ops.zeros((2, 8))).shape
    TensorShape([2, 8])
    """

    def __init__(self, scale: float = 0.3, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.scale = scale
        self.supports_masking = True

    def build(self, input_shape: Shape) -> None:
        self.inner = keras.layers.Dense(input_shape[-1], dtype=self.dtype_policy, name="inner")
        self.outer = keras.layers.Dense(input_shape[-1], dtype=self.dtype_policy, name="outer")
        self.inner.build(input_shape)
        self.outer.build(input_shape)

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        return inputs + self.scale * self.outer(_apply_relu(self.inner(_apply_relu(inputs))))

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape
