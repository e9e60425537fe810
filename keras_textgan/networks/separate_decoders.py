from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from keras_textgan.decoding.decoder import Decoder, State
from keras_textgan.layers.building import build_at_init
from keras_textgan.serialization import ConstructorConfigMixin, serializable


@serializable
class SeparateDecoders(ConstructorConfigMixin, Decoder):
    """One decoder per class, without shared weights, as in SentiGAN (Wang and Wan, 2018).

    The last `len(decoders)` features of the context are a one-hot label, which selects the decoder
    that produces the logits. Every decoder runs on every example, so the cost is proportional to
    the number of classes.

    Args:
        decoders: sequence of built `Decoder` instances with the same architecture. Each receives
            the context without the label.
        **kwargs: Base layer keyword arguments, such as `name` and `dtype`.

    Call arguments:
        See `Decoder.call`. `context` is required.

    Output shape:
        `(batch_size, sequence_length, len(decoders) * (feature_size + 1))`, in float32.

    Example:

    >>> from keras_textgan.networks import RecurrentDecoder
    >>> decoder = SeparateDecoders([RecurrentDecoder(20, 4, units=8) for _ in range(2)])
    >>> features = decoder(tf.constant([[1, 7, 8]]), tf.one_hot([1], 2))
    >>> decoder.logits(features).shape
    TensorShape([1, 3, 20])
    """

    def __init__(self, decoders: Sequence[Decoder], **kwargs: Any) -> None:
        super().__init__(autocast=False, **kwargs)
        self.decoders = list(decoders)
        build_at_init(self, (None, None))

    def initial_state(self, batch_size: tf.Tensor, context: tf.Tensor | None = None) -> State:
        context, labels = self._split_context(context)
        states = [decoder.initial_state(batch_size, context) for decoder in self.decoders]
        return [*tf.nest.flatten(states), labels]

    def step(self, tokens: tf.Tensor, state: State) -> tuple[tf.Tensor, State]:
        *decoder_states, labels = state
        state_length = len(decoder_states) // len(self.decoders)
        results = [
            decoder.step(tokens, decoder_states[index * state_length :][:state_length])
            for index, decoder in enumerate(self.decoders)
        ]
        features, next_states = zip(*results, strict=True)
        return _select_features(features, labels), [*tf.nest.flatten(next_states), labels]

    def call(
        self,
        tokens: tf.Tensor,
        context: tf.Tensor | None = None,
        seeds: tf.Tensor | None = None,
        training: bool | None = None,
    ) -> tf.Tensor:
        context, labels = self._split_context(context)
        features = [
            decoder(tokens, context, seeds=seeds, training=training) for decoder in self.decoders
        ]
        return _select_features(features, labels[:, None])

    def output_weights(self) -> tuple[tf.Tensor, tf.Tensor]:
        weights = [decoder.output_weights() for decoder in self.decoders]
        columns = [column for kernel, bias in weights for column in (kernel, bias[:, None])]
        return tf.concat(columns, 1), tf.zeros_like(weights[0][1])

    def _split_context(self, context: Any) -> tuple[tf.Tensor, tf.Tensor]:
        return context[:, : -len(self.decoders)], context[:, -len(self.decoders) :]


def _select_features(features: Sequence[tf.Tensor], labels: tf.Tensor) -> tf.Tensor:
    """Concatenates `[features, 1]` for each decoder, multiplied by its entry of `labels`."""
    blocks = [tf.concat([block, tf.ones_like(block[..., :1])], -1) for block in features]
    return tf.concat(
        [block * labels[..., index : index + 1] for index, block in enumerate(blocks)], -1
    )
