from typing import Any

import keras
import tensorflow as tf
from keras import ops

from keras_textgan.layers.building import Shape
from keras_textgan.serialization import serializable

_EPSILON = 1e-7


@serializable
class FixedLength(keras.layers.Layer):
    """RMS normalization without a learned scale.

    Computes `x / sqrt(mean(x ** 2))` over the last axis, which projects each vector onto the
    sphere of radius `sqrt(features)`. As the last layer of an encoder, it prevents the latent
    vectors from growing relative to the injected noise. As the last layer of a generator, it
    keeps generated vectors on the same sphere as the real ones.

    Args:
        **kwargs: Base layer keyword arguments, such as `name` and `dtype`.

    Call arguments:
        inputs: float tensor of shape `(batch_size, ..., features)`.

    Output shape:
        Same as the input shape.

    Example:

    >>> inputs = keras.ops.array([[0.0, 0.0, 0.0, 5.0]])
    >>> FixedLength()(inputs).numpy().round(3).tolist()
    [[0.0, 0.0, 0.0, 2.0]]
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.supports_masking = True

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        return ops.rms_normalization(inputs, epsilon=_EPSILON)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape
