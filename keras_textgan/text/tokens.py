"""Special token ids, and operations on batches of token ids.

A sequence consists of its text tokens, then `END`, then any number of `PAD` tokens.
"""

import tensorflow as tf

SPECIAL_TOKENS = ("[PAD]", "[START]", "[END]", "[UNK]")
PAD, START, END, UNKNOWN = range(len(SPECIAL_TOKENS))


def count_tokens(token_ids: tf.Tensor) -> tf.Tensor:
    """Returns the number of non-padding tokens of each sequence, including `END`."""
    return tf.reduce_sum(tf.cast(token_ids != PAD, tf.int32), axis=1)


def shift_right(token_ids: tf.Tensor) -> tf.Tensor:
    """Returns the teacher-forcing inputs for the targets `token_ids`, starting with `START`."""
    return tf.pad(token_ids, [[0, 0], [1, 0]], constant_values=START)[:, :-1]


def pad_to_width(token_ids: tf.Tensor, width: int | tf.Tensor) -> tf.Tensor:
    """Right-pads `token_ids` to the shape `(batch_size, width)`."""
    return tf.pad(token_ids, [[0, 0], [0, width - tf.shape(token_ids)[1]]])


def concatenate_batches(first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
    """Pads two batches of token ids to the same width and concatenates them."""
    width = tf.maximum(tf.shape(first)[1], tf.shape(second)[1])
    return tf.concat([pad_to_width(first, width), pad_to_width(second, width)], axis=0)
