"""The autoregressive decoding loop, shared by sampling, greedy decoding, rollouts and exports."""

import tensorflow as tf

from keras_textgan import randomness
from keras_textgan.decoding.decoder import State
from keras_textgan.decoding.policy import Policy
from keras_textgan.text.tokens import END, START

# oneDNN compiles and caches kernels per shape, so the shrinking batch is padded to a multiple.
_BATCH_SIZE_MULTIPLE = 8

# Random stream key. Seeded results depend on its value.
_SAMPLING_KEY = "tokens"


def decode(
    policy: Policy,
    state: State,
    last_tokens: tf.Tensor,
    seeds: tf.Tensor,
    temperature: tf.Tensor | float,
    room: tf.Tensor | int,
) -> tf.Tensor:
    """Continues each sequence from a decoder state until it generates `END` or reaches its limit.

    Finished sequences are removed from the batch. The result for an example does not depend on the
    other examples.

    Args:
        policy: `Policy`. The decoder and its sampling distribution.
        state: list of tensors. The decoder state before `last_tokens`.
        last_tokens: int tensor of shape `(batch_size,)`. The first input ids.
        seeds: int64 tensor of shape `(batch_size,)`.
        temperature: float, or float tensor of shape `(batch_size,)`. 0 selects greedy decoding.
        room: int, or int tensor of shape `(batch_size,)`. Maximum number of new tokens. Must be at
            least 1.

    Returns:
        The generated token ids, as a right-padded int32 tensor of shape `(batch_size, length)`.

    Example:

    >>> from keras_textgan.networks import RecurrentDecoder
    >>> decoder = RecurrentDecoder(vocabulary_size=20, embedding_size=4, units=8)
    >>> state, seeds = decoder.initial_state(2), tf.constant([0, 1], "int64")
    >>> decode(Policy(decoder), state, tf.constant([7, 8]), seeds, 1.0, room=1).shape
    TensorShape([2, 1])
    """
    batch_size = tf.shape(seeds)[0]
    temperature = tf.broadcast_to(tf.cast(temperature, tf.float32), [batch_size])
    max_new_tokens = tf.broadcast_to(room, [batch_size])
    width = tf.maximum(tf.reduce_max(max_new_tokens), 1)
    uniforms = randomness.uniform(
        randomness.fork(seeds, _SAMPLING_KEY), policy.uniforms_per_token * width
    )
    uniforms = tf.reshape(uniforms, [-1, policy.uniforms_per_token])

    def decode_step(
        step: tf.Tensor,
        active_count: tf.Tensor,
        batch_indices: tf.Tensor,
        input_ids: tf.Tensor,
        state: State,
        flat_outputs: tf.Tensor,
    ) -> tuple:
        # Only the first `active_count` examples are unfinished. The others are batch padding.
        features, state = policy.decoder.step(input_ids, state)
        probabilities = policy.probabilities(
            features, input_ids, tf.gather(temperature, batch_indices)
        )
        outputs = tf.reshape(flat_outputs, [batch_size, width])
        generated_ids = tf.gather(outputs, batch_indices)[:, :step]
        flat_indices = batch_indices * width + step
        next_ids = policy.draw(
            probabilities, tf.gather(uniforms, flat_indices), batch_indices, generated_ids
        )
        flat_outputs = tf.tensor_scatter_nd_update(
            flat_outputs, flat_indices[:active_count, None], next_ids[:active_count]
        )

        is_active = (next_ids != END) & (tf.gather(max_new_tokens, batch_indices) > step + 1)
        active_indices = tf.where(is_active[:active_count])[:, 0]
        active_count = tf.size(active_indices)
        padding = tf.minimum(
            -active_count % _BATCH_SIZE_MULTIPLE, tf.size(batch_indices) - active_count
        )
        active_indices = tf.pad(active_indices, [[0, padding]])
        batch_indices, next_ids, state = tf.nest.map_structure(
            lambda tensor: tf.gather(tensor, active_indices), (batch_indices, next_ids, state)
        )
        return step + 1, active_count, batch_indices, next_ids, state, flat_outputs

    loop_variables = (
        tf.constant(0),
        batch_size,
        tf.range(batch_size),
        last_tokens,
        state,
        tf.zeros([batch_size * width], "int32"),
    )
    step_count, *_, flat_outputs = tf.while_loop(
        lambda step, active_count, *_: active_count > 0,
        decode_step,
        loop_variables,
        shape_invariants=tf.nest.map_structure(get_shape_invariant, loop_variables),
    )
    return tf.reshape(flat_outputs, [batch_size, width])[:, : tf.maximum(step_count, 1)]


def get_shape_invariant(tensor: tf.Tensor) -> tf.TensorShape:
    """Returns a loop shape invariant that fixes only the feature axis.

    The batch shrinks and key-value caches grow between iterations.
    """
    rank = tensor.shape.rank
    return tf.TensorShape([None] * (rank - 1) + [tensor.shape[-1]] if rank > 1 else [None] * rank)


def sample(
    policy: Policy,
    context: tf.Tensor | None,
    seeds: tf.Tensor,
    temperature: tf.Tensor | float,
    max_length: int,
) -> tf.Tensor:
    """Generates one sequence per seed, starting from `START`.

    Args:
        policy: `Policy`. The decoder and its sampling distribution.
        context: float tensor of shape `(batch_size, context_size)`, or `None`.
        seeds: int64 tensor of shape `(batch_size,)`.
        temperature: float, or float tensor of shape `(batch_size,)`. 0 selects greedy decoding.
        max_length: int. Maximum number of tokens, including `END`.

    Returns:
        The generated token ids, as a right-padded int32 tensor of shape `(batch_size, length)`.

    Example:

    >>> from keras_textgan.networks import RecurrentDecoder
    >>> policy = Policy(RecurrentDecoder(vocabulary_size=20, embedding_size=4, units=8))
    >>> sample(policy, None, tf.constant([0, 1, 2], "int64"), 1.0, max_length=2).shape
    TensorShape([3, 2])
    """
    state = policy.decoder.initial_state(tf.shape(seeds)[0], context)
    return decode(policy, state, tf.fill(tf.shape(seeds), START), seeds, temperature, max_length)
