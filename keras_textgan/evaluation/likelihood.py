"""The likelihood and the reconstruction metrics of a model on held-out text."""

from dataclasses import replace
from typing import Any

import numpy as np
import tensorflow as tf

from keras_textgan import metrics, randomness
from keras_textgan.data import Corpus
from keras_textgan.decoding.policy import MIN_TEMPERATURE
from keras_textgan.evaluation.formatting import Scores
from keras_textgan.models.teacher_forcing import compute_teacher_forced_nll
from keras_textgan.models.text_generator import TextGenerator
from keras_textgan.text.examples import Examples

# Limits the memory of the logits, which have shape `(token_count, vocabulary_size)`.
_MAX_TOKENS_PER_BATCH = 4096


def tokenize_unredacted(model: Any, corpus: Corpus) -> Examples:
    """Return `model.examples(corpus)` without the redaction of a model that has `privacy`."""
    return model.examples(replace(corpus, redacted=True))


def compute_held_out_scores(model: Any, held_out: Corpus, smoothing: bool) -> Scores:
    """Compute the NLL of a language model, or the reconstruction metrics of a latent model.

    A GAN over latent vectors has no likelihood. Its decoder's NLL is conditioned on each text's
    own latent vector, so it has another name and is not comparable with a language model's NLL.

    Args:
        model: A `TextGenerator`.
        held_out: `Corpus`. Texts longer than `model.max_length` are skipped.
        smoothing: bool. Whether the reconstruction BLEU uses NLTK's smoothing method 1.

    Returns:
        A dict of floats, which is empty if `model` needs labels and `held_out` has none.
    """
    if model.label_names and held_out.labels is None:
        return {}
    examples = tokenize_unredacted(model, held_out)
    texts, token_count = examples.corpus.texts, int(tf.size(examples.tokens))
    if model.has_latents:
        latents = model.encode(examples)
        return {
            "reconstruction_bleu": compute_paired_bleu(texts, model.decode(latents), smoothing)[-1],
            "reconstruction_nll": compute_total_nll(model, examples, latents) / token_count,
        }
    seeds = randomness.fork(model.seed, tf.range(len(texts)))
    nll = compute_total_nll(model, examples, model.compute_context(seeds, examples.labels))
    return {"nll": nll / token_count, "nll_per_character": nll / sum(map(len, texts))}


def compute_paired_bleu(
    texts: list[str], reconstructions: list[str], smoothing: bool = False
) -> list[float]:
    """Return the mean BLEU-1 to BLEU-4 of each reconstruction against its own original text."""
    scores = [
        metrics.Bleu([text]).score([reconstruction], smoothing)
        for text, reconstruction in zip(texts, reconstructions, strict=True)
    ]
    return np.mean(scores, 0).tolist()


def compute_total_nll(
    model: TextGenerator, examples: Examples, context: tf.Tensor | None, temperature: float = 1.0
) -> float:
    """Compute the sum of the decoder's teacher-forced NLL over all tokens.

    Args:
        model: A `TextGenerator`.
        examples: The result of `model.examples`.
        context: Float tensor of shape `(example_count, context_size)`, or `None`.
        temperature: float. The divisor of the logits.

    Returns:
        The total NLL in nats.
    """

    def compute_batch_nll(tokens: tf.Tensor, divisor: tf.Tensor, context: Any = None) -> tf.Tensor:
        batch = {"tokens": tokens}
        return tf.reduce_sum(
            compute_teacher_forced_nll(model.decoder, batch, context, False, temperature=divisor)
        )

    contexts = [] if context is None else [tf.cast(context, tf.float32)]
    nll_function = model._get_traced(
        compute_batch_nll,
        tf.TensorSpec([None, None], "int32"),
        tf.TensorSpec([]),
        *(tf.TensorSpec([None, tensor.shape[1]]) for tensor in contexts),
    )
    temperature = max(temperature, MIN_TEMPERATURE)
    batch_size = max(1, _MAX_TOKENS_PER_BATCH // model.max_length)
    total_nll = 0.0
    for start in range(0, len(examples.corpus), batch_size):
        tokens, *batch_contexts = (
            tensor[start : start + batch_size] for tensor in (examples.tokens, *contexts)
        )
        total_nll += float(nll_function(tokens.to_tensor(), temperature, *batch_contexts))
    return total_nll
