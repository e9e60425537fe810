"""The teacher-forced likelihood that the autoencoder and the language model maximize."""

import tensorflow as tf

from keras_textgan import losses, randomness
from keras_textgan.decoding import Decoder
from keras_textgan.decoding.decoder import map_unpadded_tokens
from keras_textgan.models.update import Batch, Tally, apply_sample_weight, tally
from keras_textgan.text.tokens import PAD, START, UNKNOWN, shift_right

_WORD_DROPOUT_STREAM = "words"
_SAMPLED_SOFTMAX_STREAM = "candidates"


def compute_teacher_forced_nll(
    decoder: Decoder,
    batch: Batch,
    context: tf.Tensor | None,
    training: bool,
    word_dropout: float = 0.0,
    candidates: int | None = None,
    temperature: tf.Tensor | None = None,
) -> tf.Tensor:
    """Returns the negative log-likelihood (NLL) of each token, given the tokens before it.

    Dropout and the sampled softmax apply only in training, so validation metrics are exact.

    Args:
        decoder: `Decoder`. The network that predicts the tokens.
        batch: dict with `"tokens"`, and in training also `"seeds"` and `"step_seed"`.
        context: optional float tensor of shape `(batch_size, context_size)`.
        training: bool. Whether to run the decoder in training mode.
        word_dropout: float. The probability of replacing an input with the unknown token.
        candidates: optional int. The number of logits of the sampled softmax.
        temperature: optional scalar tensor that divides the logits.

    Returns:
        A float tensor of shape `(batch_size, sequence_length)`, with 0 at padding.
    """
    tokens, seeds = batch["tokens"], batch["seeds"] if training else None
    input_ids = shift_right(tokens)
    if training and word_dropout:
        dropout_seeds = randomness.fork(seeds, _WORD_DROPOUT_STREAM)
        uniforms = randomness.uniform(dropout_seeds, tf.shape(input_ids)[1])
        input_ids = tf.where((uniforms < word_dropout) & (input_ids != START), UNKNOWN, input_ids)
    features = decoder.compute_features(input_ids, context, training, seeds)
    kernel, bias = decoder.output_weights()
    if temperature is not None:
        kernel, bias = kernel / temperature, bias / temperature

    def compute_nll(features: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
        if not (training and candidates):
            return losses.softmax_nll(features, kernel, bias, targets)
        seed = randomness.fork(batch["step_seed"], _SAMPLED_SOFTMAX_STREAM)
        return losses.sampled_softmax_nll(features, kernel, bias, targets, candidates, seed)

    return map_unpadded_tokens(compute_nll, features, tokens)


def average_token_losses(token_losses: tf.Tensor, batch: Batch) -> Tally:
    """Returns the sample-weighted mean of `token_losses` over the batch's non-padding tokens."""
    return tally(apply_sample_weight(token_losses, batch), batch["tokens"] != PAD)


def get_token_metric_inputs(
    batch: Batch, logits: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Returns the targets, next-token `logits` and padding mask for `compile(metrics=...)`."""
    return batch["tokens"], logits, tf.cast(batch["tokens"] != PAD, tf.float32)
