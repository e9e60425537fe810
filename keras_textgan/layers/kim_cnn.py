"""A convolutional text encoder that skips padding.

This module uses TensorFlow ops because `keras.ops` has no equivalent of the data-dependent shapes
and the sparse products that make it faster than `Conv1D` with global max pooling.
"""

from collections.abc import Callable, Sequence
from typing import Any

import keras
import tensorflow as tf

from keras_textgan.errors import InputError
from keras_textgan.layers.building import Shape, build_at_init, build_once
from keras_textgan.serialization import serializable
from keras_textgan.text.tokens import PAD


@serializable
class KimCNN(keras.layers.Layer):
    """Convolutional sentence encoder ([Kim, 2014](https://arxiv.org/abs/1408.5882)).

    Embeds the tokens, applies 1D convolutions of several widths, and returns
    `relu(max_over_time(convolution) + bias)` for each filter. One window starts at each
    non-padding token, with zero vectors past the end of the sequence, so padding affects neither
    the output nor the run time. The weights are created at construction.

    Args:
        vocabulary_size: int. Number of token ids.
        embedding_size: int. Size of the token embeddings.
        widths: sequence of ints. Convolution window sizes.
        filters: int, or sequence of ints with one entry per width. Number of filters per width.
        long_texts: bool. Whether to backpropagate through only the maximal windows, with sparse
            products. The gradient is the same. It is twice as fast at 55 tokens per sequence, and
            slower below 25.
        views: int. Number of independent embeddings per token, as in RelGAN. All views share the
            filters.
        spread: float. The embeddings are initialized uniformly in `[-spread, spread]`.
        **kwargs: Base layer keyword arguments, such as `name` and `dtype`.

    Call arguments:
        inputs: dense or ragged token ids of shape `(batch_size, sequence_length)`, right-padded
            with 0, or differentiable soft tokens of shape
            `(batch_size, sequence_length, vocabulary_size)`.

    Output shape:
        `(batch_size * views, total_filters)`. The views of an example are consecutive.

    Example:

    >>> KimCNN(vocabulary_size=50)(keras.ops.array([[7, 8, 9, 0]])).shape
    TensorShape([1, 1024])
    """

    def __init__(
        self,
        vocabulary_size: int,
        embedding_size: int = 64,
        widths: Sequence[int] = (2, 3, 4, 5),
        filters: int | Sequence[int] = 256,
        long_texts: bool = False,
        views: int = 1,
        spread: float = 0.05,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        filter_counts = [filters] * len(widths) if isinstance(filters, int) else list(filters)
        if len(filter_counts) != len(widths) or min([*widths, *filter_counts], default=0) < 1:
            raise InputError(
                "`widths` must be a non-empty sequence of positive integers, and `filters` must be "
                "a positive integer or have one such entry per width. "
                f"Received: widths={widths}, filters={filters}"
            )
        self.vocabulary_size = vocabulary_size
        self.embedding_size = embedding_size
        self.widths = list(widths)
        self.filters = filter_counts
        self.long_texts = long_texts
        self.views = views
        self.spread = spread
        self.feature_size = sum(filter_counts)
        build_at_init(self, (None, None))

    @build_once
    def build(self, input_shape: Shape) -> None:
        self.embeddings = self.add_weight(
            (self.vocabulary_size, self.views * self.embedding_size),
            keras.initializers.RandomUniform(-self.spread, self.spread),
            name="embeddings",
        )
        self.kernels = [
            self.add_weight(
                (width * self.embedding_size, count), "glorot_uniform", name=f"kernel_{index}"
            )
            for index, (width, count) in enumerate(zip(self.widths, self.filters, strict=True))
        ]
        self.bias = self.add_weight((self.feature_size,), "zeros", name="bias")

    def call(self, inputs: tf.Tensor | tf.RaggedTensor) -> tf.Tensor:
        if isinstance(inputs, tf.RaggedTensor):
            inputs = inputs.to_tensor(PAD)
        is_soft = inputs.shape.rank == 3
        token_ids = tf.argmax(inputs, -1, tf.int32) if is_soft else tf.cast(inputs, tf.int32)
        indices = tf.cast(tf.where(token_ids != PAD), tf.int32)
        if is_soft:
            vectors = tf.matmul(tf.gather_nd(inputs, indices), self.embeddings)
        else:
            vectors = tf.gather(self.embeddings, tf.gather_nd(token_ids, indices))
        vectors = tf.pad(vectors, [[1, 0], [0, 0]])

        # The index of each token in `vectors`. Padding maps to the zero vector at index 0.
        max_width = max(self.widths)
        mask = tf.cast(token_ids != PAD, tf.int32)
        vector_indices = mask * tf.reshape(tf.cumsum(tf.reshape(mask, [-1])), tf.shape(mask))
        vector_indices = tf.pad(vector_indices, [[0, 0], [0, max_width]])
        starts = indices[:, 0] * tf.shape(vector_indices)[1] + indices[:, 1]
        windows = tf.gather(tf.reshape(vector_indices, [-1]), starts[:, None] + tf.range(max_width))

        segment_ids, segment_count = indices[:, 0], tf.shape(token_ids)[0] * self.views
        if self.views > 1:
            view_ids = tf.range(self.views)
            vectors = tf.reshape(vectors, [-1, self.embedding_size])
            segment_ids = tf.reshape(segment_ids[:, None] * self.views + view_ids, [-1])
            windows = tf.reshape(windows[:, None] * self.views + view_ids[:, None], [-1, max_width])

        maxima = []
        for width, kernel in zip(self.widths, self.kernels, strict=True):
            patches = tf.reshape(tf.gather(vectors, windows[:, :width]), [-1, kernel.shape[0]])
            maxima.append(self._convolve_and_pool(patches, kernel, segment_ids, segment_count))
        return tf.nn.relu(tf.concat(maxima, -1) + self.bias)

    def _convolve_and_pool(
        self,
        patches: tf.Tensor,
        kernel: tf.Tensor,
        segment_ids: tf.Tensor,
        segment_count: tf.Tensor,
    ) -> tf.Tensor:
        """Returns the maximum of `patches @ kernel` over each segment."""
        # Half precision produces too many ties. XLA has no sparse matrix product, and TensorFlow
        # has no public function that detects XLA compilation.
        if (
            self.long_texts
            and patches.dtype == tf.float32
            and not tf.__internal__.get_enclosing_xla_context()
        ):
            return _pool_with_sparse_gradient(patches, kernel, segment_ids, segment_count)
        return tf.math.unsorted_segment_max(tf.matmul(patches, kernel), segment_ids, segment_count)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        batch_size = input_shape[0]
        return (None if batch_size is None else batch_size * self.views, self.feature_size)


def _pool_with_sparse_gradient(
    patches: tf.Tensor, kernel: tf.Tensor, segment_ids: tf.Tensor, segment_count: tf.Tensor
) -> tf.Tensor:
    """Returns the segment maxima of `patches @ kernel`. The gradient skips non-maximal patches."""
    filter_count = kernel.shape[1]

    @tf.custom_gradient
    def compute_maxima(patches: tf.Tensor, kernel: tf.Tensor) -> tuple[tf.Tensor, Callable]:
        activations = tf.matmul(patches, kernel)
        maxima = tf.math.unsorted_segment_max(activations, segment_ids, segment_count)

        def compute_gradients(upstream: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            # After dropout and the ReLU, most maxima have a zero gradient and can be skipped too.
            active_maxima = tf.where(upstream != 0, maxima, float("inf"))
            is_maximal = activations == tf.gather(active_maxima, segment_ids)
            flat_indices = tf.where(tf.reshape(is_maximal, [-1]))[:, 0]
            patch_ids, filter_ids = flat_indices // filter_count, flat_indices % filter_count
            output_ids = tf.gather(segment_ids, patch_ids) * filter_count
            output_ids += tf.cast(filter_ids, tf.int32)
            tie_counts = tf.math.unsorted_segment_sum(
                tf.ones_like(output_ids, tf.float32), output_ids, tf.size(maxima)
            )
            gradient = tf.SparseTensor(
                tf.stack([patch_ids, filter_ids], 1),
                tf.gather(tf.reshape(upstream, [-1]), output_ids)
                / tf.gather(tie_counts, output_ids),
                tf.shape(activations, tf.int64),
            )
            return (
                tf.sparse.sparse_dense_matmul(gradient, tf.transpose(kernel)),
                tf.transpose(tf.sparse.sparse_dense_matmul(gradient, patches, adjoint_a=True)),
            )

        return maxima, compute_gradients

    return compute_maxima(patches, tf.convert_to_tensor(kernel))
