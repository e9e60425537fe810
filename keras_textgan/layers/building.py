"""Helpers for layers that create their weights at construction.

The constructor arguments of a network determine all of its weight shapes. Models need the weights
before the first call: to build optimizers, to copy pretrained values, and because the decoding
loop uses `Decoder.step`, which bypasses `Layer.__call__`.

The order in which `build` creates initializers, weights and sublayers determines the seeded
initial values and the checkpoint layout.
"""

import functools
from collections.abc import Callable
from typing import Any

import keras

type Shape = tuple[int | None, ...]


def build_at_init(layer: keras.layers.Layer, input_shape: Shape) -> None:
    """Builds `layer` at the end of its constructor."""
    layer.build(input_shape)
    # `build` locks the layer, but the constructor of a subclass may still add sublayers.
    layer._tracker.unlock()


def build_once[LayerT: keras.layers.Layer](
    build: Callable[[LayerT, Shape], None],
) -> Callable[[LayerT, Shape], None]:
    """Decorates a `build` method so that an enclosing layer can call it again without effect."""

    @functools.wraps(build)
    def build_if_needed(self: LayerT, input_shape: Shape) -> None:
        if not self.built:
            build(self, input_shape)

    return build_if_needed


def build_dense(input_size: int, units: int, **kwargs: Any) -> keras.layers.Dense:
    """Returns a built `Dense` layer. `kwargs` are passed to its constructor."""
    layer = keras.layers.Dense(units, **kwargs)
    layer.build((None, input_size))
    return layer
