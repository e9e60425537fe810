from typing import Any

import keras
import tensorflow as tf

from keras_textgan.layers import FixedLength, ResidualBlock
from keras_textgan.layers.building import Shape, build_at_init, build_dense, build_once
from keras_textgan.serialization import serializable


@serializable
class ResidualNetwork(keras.layers.Layer):
    """A dense input projection followed by a stack of `ResidualBlock` layers.

    This is the generator and the critic of LaTextGAN
    ([Donahue and Rumshisky, 2018](https://arxiv.org/abs/1810.06640)).

    Args:
        input_size: int. Size of the noise vector for a generator, or of the latent vector for a
            critic.
        output_size: int. Size of the latent vector for a generator, or 1 for a critic. If it
            differs from `width`, a dense output projection is added.
        width: int. Feature size of the residual blocks.
        blocks: int. Number of residual blocks.
        fixed_length: bool. Whether to normalize the output with `FixedLength`.
        condition_size: int. Size of the conditioning vector that is concatenated to the input,
            such as a one-hot label.
        **kwargs: Base layer keyword arguments, such as `name` and `dtype`.

    Call arguments:
        inputs: float tensor of shape `(batch_size, input_size + condition_size)`.
        training: bool. Has no effect.

    Output shape:
        `(batch_size, output_size)`, in float32.

    Example:

    >>> critic = ResidualNetwork(input_size=8, output_size=1, width=16, blocks=2)
    >>> critic(tf.ones((4, 8))).shape
    TensorShape([4, 1])
    """

    def __init__(
        self,
        input_size: int,
        output_size: int,
        width: int,
        blocks: int,
        fixed_length: bool = False,
        condition_size: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.input_size = input_size
        self.output_size = output_size
        self.width = width
        self.block_count = blocks
        self.fixed_length = fixed_length
        self.condition_size = condition_size
        build_at_init(self, (None, input_size + condition_size))

    @build_once
    def build(self, input_shape: Shape) -> None:
        dtype = self.dtype_policy
        layers = [
            ResidualBlock(dtype=dtype, name=f"block_{index}") for index in range(self.block_count)
        ]
        if self.output_size != self.width:
            layers.append(
                keras.layers.Dense(self.output_size, dtype=dtype, name="output_projection")
            )
        if self.fixed_length:
            layers.append(FixedLength(dtype="float32", name="normalization"))
        for layer in layers:
            layer.build((None, self.width))
        input_projection = build_dense(
            self.input_size + self.condition_size, self.width, dtype=dtype, name="input_projection"
        )
        self.stack = [input_projection, *layers]

    def call(self, inputs: tf.Tensor, training: bool | None = None) -> tf.Tensor:
        for layer in self.stack:
            inputs = layer(inputs)
        return tf.cast(inputs, tf.float32)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (*input_shape[:-1], self.output_size)
