"""Calls a user-supplied network with the arguments and the token format that it supports."""

import inspect
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial

import keras
import tensorflow as tf

from keras_textgan import randomness
from keras_textgan.layers.kim_cnn import KimCNN
from keras_textgan.text.tokens import PAD


def call_network(
    network: keras.layers.Layer,
    inputs: tf.Tensor,
    training: bool | None,
    seeds: tf.Tensor | None = None,
    extra_inputs: Sequence[tf.Tensor | None] = (),
) -> tf.Tensor:
    """Calls any Keras layer or model as a network of a text GAN.

    `training` reaches every nested layer, such as `Dropout` and `BatchNormalization`. `seeds` is
    passed only if `network.call` has a parameter of that name. In such a network, the built-in
    networks apply dropout if and only if they receive seeds, so that training is reproducible.

    A network that was written for token ids also accepts soft tokens. It receives their argmax,
    and each `keras.layers.Embedding` or `KimCNN` that it applies to those unmodified ids computes
    `soft_tokens @ embeddings` instead of a lookup. The output is therefore differentiable with
    respect to the soft tokens.

    Args:
        network: `keras.layers.Layer` or `keras.Model` with one output.
        inputs: tensor. For a network on text, either token ids of shape
            `(batch_size, sequence_length)` or soft tokens of shape
            `(batch_size, sequence_length, vocabulary_size)`.
        training: bool. Whether to run `network` in training mode.
        seeds: optional int64 tensor of shape `(batch_size,)`. Seeds for `randomness.dropout`.
        extra_inputs: sequence of tensors. Positional arguments that follow `inputs`.

    Returns:
        The output of `network`, cast to float32.

    Example:

    >>> network = keras.Sequential(
    ...     [keras.layers.Embedding(10, 4), keras.layers.GlobalAveragePooling1D()]
    ... )
    >>> soft_tokens = tf.one_hot([[5, 6, 2]], 10)
    >>> call_network(network, soft_tokens, training=False).shape
    TensorShape([1, 4])
    """
    inputs = tf.convert_to_tensor(inputs)
    # `Layer.__call__` accepts `training` even if `call` does not, and propagates it to sublayers.
    kwargs = {"training": training}
    with ExitStack() as scopes:
        if "seeds" in inspect.signature(network.call).parameters:
            kwargs["seeds"] = seeds
            scopes.enter_context(randomness.require_explicit_seeds())
        if inputs.shape.rank == 3 and inputs.dtype.is_floating:
            inputs = scopes.enter_context(_substitute_soft_tokens(network, inputs))
        return tf.cast(network(inputs, *extra_inputs, **kwargs), tf.float32)


@contextmanager
def _substitute_soft_tokens(
    network: keras.layers.Layer, soft_tokens: tf.Tensor
) -> Iterator[tf.Tensor]:
    """Yields the input for `network`, and redirects its token lookups to `soft_tokens`.

    Keras has no forward hooks, and a subclassed layer has no graph to rewrite, so the `call`
    method of each lookup layer is overridden for the duration of the scope.
    """
    layers = network._flatten_layers()
    embeddings = [
        layer
        for layer in layers
        if isinstance(layer, keras.layers.Embedding) and layer.input_dim >= soft_tokens.shape[-1]
    ]
    encoders = [layer for layer in layers if isinstance(layer, KimCNN)]
    # `KimCNN` accepts soft tokens, unless the input layer of an enclosing model rejects them.
    has_model = any(isinstance(layer, keras.Model) for layer in layers)
    if not (embeddings or (encoders and has_model)):
        yield soft_tokens
        return

    token_ids = tf.argmax(soft_tokens, -1, tf.int32)
    for layer in embeddings:
        layer.__dict__["call"] = partial(_embed_soft_tokens, layer, soft_tokens, token_ids)
    for layer in encoders:
        layer.__dict__["call"] = partial(_encode_soft_tokens, layer, soft_tokens)
    try:
        yield token_ids
    finally:
        for layer in (*embeddings, *encoders):
            layer.__dict__.pop("call", None)


def _embed_soft_tokens(
    layer: keras.layers.Embedding, soft_tokens: tf.Tensor, token_ids: tf.Tensor, inputs: tf.Tensor
) -> tf.Tensor:
    vectors = type(layer).call(layer, inputs)
    if inputs.shape.rank != 2:
        return vectors

    def compute_soft_vectors() -> tf.Tensor:
        table = tf.cast(layer.embeddings[: soft_tokens.shape[-1]], soft_tokens.dtype)
        soft_vectors = tf.cast(tf.matmul(soft_tokens, table), vectors.dtype)
        # Padding must have the same embedding in real and generated sequences.
        return tf.where((token_ids != PAD)[..., None], soft_vectors, vectors)

    # The layer may embed other ids, such as positions.
    is_token_lookup = tf.reduce_all(tf.cast(inputs, tf.int32) == token_ids)
    return tf.cond(is_token_lookup, compute_soft_vectors, lambda: vectors)


def _encode_soft_tokens(layer: KimCNN, soft_tokens: tf.Tensor, _: tf.Tensor) -> tf.Tensor:
    return type(layer).call(layer, tf.cast(soft_tokens, layer.compute_dtype))
