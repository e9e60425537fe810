"""Sampling policies, which map the features of a decoder to the next token."""

import copy
from collections.abc import Callable
from typing import Self

import numpy as np
import tensorflow as tf

from keras_textgan.decoding import sampling
from keras_textgan.decoding.decoder import Decoder, map_unpadded_tokens
from keras_textgan.losses import softmax_nll
from keras_textgan.text.tokens import END, PAD, START, UNKNOWN, shift_right

MIN_TEMPERATURE = 1e-6
"""Lower temperatures are clipped to this value, at which sampling is effectively greedy."""

_MASKED_LOGIT = -1e12  # Dominates any logit, even at `MIN_TEMPERATURE`.
_MAX_LOGIT_BIAS = 40.0  # `exp(40)` and `exp(-40)` are well inside the float32 range.
_REJECTION_CANDIDATE_COUNT = 8
_REPETITION_FACTOR = 0.02  # Language models tend to repeat a rare token once it has occurred.


class Policy:
    """The next-token distribution of a decoder, for sampling and for policy gradients.

    The distribution is `softmax(logits / temperature)`, with `PAD`, `START` and `UNKNOWN` masked at
    every position, and `END` masked at the first. The bias, the masks and the temperature are
    folded into one matrix product, so the logits are materialized only once.

    A policy reads the output weights of the decoder at construction. Create it inside the step
    function, and inside the gradient tape, that uses it. To change the sampling, override `draw`.

    Args:
        decoder: `Decoder`.
        uniform_first: bool. Whether the first token is uniformly distributed, as in CS-GAN.
        truncation: tuple `(top_k, top_p)` of scalars, or `()` for none. Does not affect `nll`.

    Attributes:
        uniforms_per_token: int. Number of uniform samples that `draw` receives per example.
        training: bool. The mode of the decoder in teacher-forced passes. See `with_training`.

    Example:

    >>> from keras_textgan.networks import RecurrentDecoder
    >>> policy = Policy(RecurrentDecoder(vocabulary_size=20, embedding_size=4, units=8))
    >>> policy.nll(tf.constant([[7, 8, END, PAD]]), context=None, temperature=1.0).shape
    TensorShape([1, 4])
    """

    uniforms_per_token = 2
    training = False

    def __init__(
        self,
        decoder: Decoder,
        uniform_first: bool = False,
        truncation: tuple[tf.Tensor, ...] = (),
    ) -> None:
        self.decoder = decoder
        self.uniform_first = uniform_first
        self.truncation = truncation
        kernel, bias = decoder.output_weights()
        self.vocabulary_size = size = kernel.shape[0]
        padding = -size % sampling.BLOCK_SIZE
        self.padded_vocabulary_size = size + padding
        self._logit_mask = np.zeros(self.padded_vocabulary_size, np.float32)
        self._logit_mask[[PAD, START, UNKNOWN]] = self._logit_mask[size:] = _MASKED_LOGIT
        first_token_mask = _MASKED_LOGIT * (np.arange(size) == END).astype(np.float32)
        kernel = tf.concat([kernel, bias[:, None], first_token_mask[:, None]], 1)
        self._kernel = tf.pad(kernel, [[0, padding], [0, 0]])
        self._masked_kernel = tf.transpose(tf.concat([self._kernel, self._logit_mask[:, None]], 1))

    def with_training(self, training: bool) -> Self:
        """Returns a copy whose teacher-forced passes run the decoder with this `training` value."""
        policy = copy.copy(self)
        policy.training = training
        return policy

    def _augment_features(
        self, features: tf.Tensor, input_ids: tf.Tensor, temperature: tf.Tensor
    ) -> tf.Tensor:
        """Scales `features`, and appends the coefficients of the bias and the first-token mask."""
        is_first = tf.cast(input_ids == START, tf.float32)[..., None]
        scale = tf.ones_like(is_first) / tf.maximum(temperature, MIN_TEMPERATURE)[..., None]
        if self.uniform_first:
            scale *= 1 - is_first
        return tf.concat([features * scale, scale, is_first], -1)

    def probabilities(
        self, features: tf.Tensor, input_ids: tf.Tensor, temperature: tf.Tensor
    ) -> tf.Tensor:
        """Computes the distribution of the next token.

        Args:
            features: float tensor of shape `(batch_size, feature_size)`. The decoder output.
            input_ids: int tensor of shape `(batch_size,)`. The decoder input for `features`.
            temperature: float tensor of shape `()` or `(batch_size,)`.

        Returns:
            A tensor of shape `(batch_size, padded_vocabulary_size)`, with 0 for the ids beyond the
            vocabulary. It is not renormalized after truncation.
        """
        inputs = self._augment_features(features, input_ids, temperature)
        inputs = tf.concat([inputs, tf.ones_like(inputs[..., :1])], -1)
        probabilities = tf.nn.softmax(tf.matmul(inputs, self._masked_kernel))
        if self.truncation:
            return sampling.truncate_distribution(probabilities, *self.truncation)
        return probabilities

    def draw(
        self,
        probabilities: tf.Tensor,
        uniforms: tf.Tensor,
        batch_indices: tf.Tensor,
        generated_ids: tf.Tensor,
    ) -> tf.Tensor:
        """Samples the next token of each unfinished example.

        Args:
            probabilities: float tensor of shape `(count, padded_vocabulary_size)`.
            uniforms: float tensor of shape `(count, uniforms_per_token)`, in `(0, 1)`.
            batch_indices: int tensor of shape `(count,)`. The index of each example in the
                original batch.
            generated_ids: int tensor of shape `(count, step)`. The tokens generated so far.

        Returns:
            An int32 tensor of shape `(count,)`.
        """
        return sampling.sample_tokens(probabilities, uniforms[:, :1], uniforms[:, 1:])[:, 0]

    def nll(self, tokens: tf.Tensor, context: tf.Tensor | None, temperature: float) -> tf.Tensor:
        """Computes the negative log-likelihood of each token under this policy.

        Args:
            tokens: int tensor of shape `(batch_size, sequence_length)`.
            context: float tensor of shape `(batch_size, context_size)`, or `None`.
            temperature: float.

        Returns:
            A float32 tensor with the shape of `tokens`, with 0 for padding.
        """
        input_ids = shift_right(tokens)
        features = self.decoder.compute_features(input_ids, context, self.training)
        inputs = self._augment_features(features, input_ids, tf.constant(temperature, tf.float32))
        logit_mask = tf.constant(self._logit_mask)
        return map_unpadded_tokens(
            lambda inputs, targets: softmax_nll(inputs, self._kernel, logit_mask, targets),
            inputs,
            tokens,
        )


class RejectingPolicy(Policy):
    """Sampling-importance-resampling of each token with a critic.

    Samples 8 candidates from the decoder, and selects one with probability proportional to
    `exp(score)`. A constant critic has no effect, and neither does any critic at temperature 0.

    Args:
        decoder: `Decoder`.
        critic: callable, such as `PhraseCritic.score_next`. Maps the generated ids, of shape
            `(count, step)`, and the candidates, of shape `(count, 8)`, to one score per candidate.
        truncation: tuple `(top_k, top_p)` of scalars, or `()` for none.
    """

    uniforms_per_token = _REJECTION_CANDIDATE_COUNT + 2

    def __init__(
        self,
        decoder: Decoder,
        critic: Callable[[tf.Tensor, tf.Tensor], tf.Tensor],
        truncation: tuple[tf.Tensor, ...] = (),
    ) -> None:
        super().__init__(decoder, truncation=truncation)
        self.critic = critic

    def draw(
        self,
        probabilities: tf.Tensor,
        uniforms: tf.Tensor,
        batch_indices: tf.Tensor,
        generated_ids: tf.Tensor,
    ) -> tf.Tensor:
        # Systematic sampling of the blocks yields more distinct candidates than i.i.d. sampling.
        strata = np.arange(_REJECTION_CANDIDATE_COUNT, dtype=np.float32)
        block_uniforms = (strata + uniforms[:, :1]) / _REJECTION_CANDIDATE_COUNT
        candidates = sampling.sample_tokens(probabilities, block_uniforms, uniforms[:, 2:])
        weights = tf.nn.softmax(self.critic(generated_ids, candidates))
        return tf.gather(candidates, sampling.sample_index(weights, uniforms[:, 1]), batch_dims=1)


class SuggestingPolicy(Policy):
    """Increases the probability of per-example keyword tokens until they are generated.

    After a keyword has been generated, its probability is multiplied by 0.02 instead.

    Args:
        decoder: `Decoder`.
        tokens: int tensor of shape `(batch_size, keyword_count)`. Token ids, distinct within an
            example.
        factors: float tensor with the shape of `tokens`. Multipliers of their probabilities.
    """

    def __init__(self, decoder: Decoder, tokens: tf.Tensor, factors: tf.Tensor) -> None:
        super().__init__(decoder)
        self.tokens = tokens
        self.factors = factors

    def draw(
        self,
        probabilities: tf.Tensor,
        uniforms: tf.Tensor,
        batch_indices: tf.Tensor,
        generated_ids: tf.Tensor,
    ) -> tf.Tensor:
        keyword_ids = tf.gather(self.tokens, batch_indices)
        is_generated = tf.reduce_any(keyword_ids[:, :, None] == generated_ids[:, None], 2)
        factors = tf.where(is_generated, _REPETITION_FACTOR, tf.gather(self.factors, batch_indices))
        size = self.padded_vocabulary_size
        flat_indices = tf.range(tf.size(batch_indices))[:, None] * size + keyword_ids
        weights = tf.reshape(probabilities, [-1])
        weights = tf.tensor_scatter_nd_update(
            weights, flat_indices[..., None], tf.gather(weights, flat_indices) * factors
        )
        return super().draw(tf.reshape(weights, [-1, size]), uniforms, batch_indices, generated_ids)


class _PolicyWrapper(Policy):
    """Base class of policies that wrap another policy and modify its `draw`."""

    def __init__(self, policy: Policy) -> None:
        vars(self).update(vars(policy))
        self.uniforms_per_token = policy.uniforms_per_token
        self.wrapped_policy = policy


class PromptedPolicy(_PolicyWrapper):
    """Forces each sequence to start with a prompt.

    The decoder, and the critic of a `RejectingPolicy`, condition on the prompt as on generated ids.

    Args:
        policy: `Policy`. Samples the tokens after the prompt.
        prompts: int tensor of shape `(batch_size, prompt_length)`, right-padded with 0.

    Example:

    >>> from keras_textgan.decoding import sample
    >>> from keras_textgan.networks import RecurrentDecoder
    >>> policy = PromptedPolicy(Policy(RecurrentDecoder(20, 4, units=8)), tf.constant([[7, 8]]))
    >>> sample(policy, None, tf.constant([0], "int64"), 1.0, max_length=3)[0, :2].numpy().tolist()
    [7, 8]
    """

    def __init__(self, policy: Policy, prompts: tf.Tensor) -> None:
        super().__init__(policy)
        self.prompts = tf.pad(prompts, [[0, 0], [0, 1]])

    def draw(
        self,
        probabilities: tf.Tensor,
        uniforms: tf.Tensor,
        batch_indices: tf.Tensor,
        generated_ids: tf.Tensor,
    ) -> tf.Tensor:
        step = tf.minimum(tf.shape(generated_ids)[1], tf.shape(self.prompts)[1] - 1)
        prompt_ids = tf.gather(self.prompts[:, step], batch_indices)
        sampled_ids = self.wrapped_policy.draw(
            probabilities, uniforms, batch_indices, generated_ids
        )
        return tf.where(prompt_ids != PAD, prompt_ids, sampled_ids)


class TiltedPolicy(_PolicyWrapper):
    """Adds per-example logit biases to another policy. They do not affect greedy decoding.

    Args:
        policy: `Policy`. Samples from the biased distribution.
        scores: float tensor of shape `(batch_size, vocabulary_size)`. The logit biases.
        once_written: float tensor of shape `(vocabulary_size,)`. The bias that replaces `scores`
            for a token that the example has already generated.
        temperature: float tensor of shape `(batch_size,)`. The temperature of the decoding loop.
    """

    def __init__(
        self, policy: Policy, scores: tf.Tensor, once_written: tf.Tensor, temperature: tf.Tensor
    ) -> None:
        super().__init__(policy)
        self.temperature = temperature[:, None]
        scores = tf.pad(scores, [[0, 0], [0, self.padded_vocabulary_size - self.vocabulary_size]])
        self.factors = _convert_biases_to_factors(scores, self.temperature)
        self.repetition_biases = once_written

    def draw(
        self,
        probabilities: tf.Tensor,
        uniforms: tf.Tensor,
        batch_indices: tf.Tensor,
        generated_ids: tf.Tensor,
    ) -> tf.Tensor:
        size = self.padded_vocabulary_size
        flat_indices = tf.range(tf.size(batch_indices))[:, None] * size + generated_ids
        repetition_factors = _convert_biases_to_factors(
            tf.gather(self.repetition_biases, generated_ids),
            tf.gather(self.temperature, batch_indices),
        )
        factors = tf.tensor_scatter_nd_update(
            tf.reshape(tf.gather(self.factors, batch_indices), [-1]),
            flat_indices[..., None],
            repetition_factors,
        )
        weights = probabilities * tf.reshape(factors, [-1, size])
        return self.wrapped_policy.draw(weights, uniforms, batch_indices, generated_ids)


def _convert_biases_to_factors(biases: tf.Tensor, temperature: tf.Tensor) -> tf.Tensor:
    scaled_biases = biases / (temperature + MIN_TEMPERATURE)
    return tf.exp(tf.clip_by_value(scaled_biases, -_MAX_LOGIT_BIAS, _MAX_LOGIT_BIAS))
