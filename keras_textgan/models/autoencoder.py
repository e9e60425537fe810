"""The sentence autoencoder whose latent space LaTextGAN learns."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_textgan import randomness
from keras_textgan.decoding import Decoder
from keras_textgan.errors import InputError
from keras_textgan.layers import call_network
from keras_textgan.models.inputs import Texts
from keras_textgan.models.teacher_forcing import (
    average_token_losses,
    compute_teacher_forced_nll,
    get_token_metric_inputs,
)
from keras_textgan.models.text_generator import TextGenerator
from keras_textgan.models.text_model import build_clipped_adam, decode_strings
from keras_textgan.models.update import Batch, Objective, Update
from keras_textgan.serialization import serializable
from keras_textgan.text import Tokenizer
from keras_textgan.text.tokens import shift_right

_LATENT_STREAM = "code"
_DECODING_STREAM = "decoding"


@serializable
class Autoencoder(TextGenerator):
    """A sentence autoencoder: the first stage of LaTextGAN.

    The encoder maps a sentence to one latent vector, and the decoder reconstructs the sentence
    from it. The loss is the negative log-likelihood per token. `generate` decodes standard normal
    latent vectors, which shows the decoder's output without a GAN.

    Args:
        tokenizer: `keras_textgan.text.Tokenizer`. Maps strings to token ids.
        encoder: Keras layer or model that maps token ids to `(batch_size, latent_size)`.
        decoder: `keras_textgan.decoding.Decoder`, with a context of size `latent_size`.
        max_length: int. The maximum number of tokens per text, including the end token.
        code_noise: float. The standard deviation of the Gaussian noise on latent vectors in
            training. It makes the decoder robust to the error of generated latent vectors.
        word_dropout: float in `[0, 1]`. The probability of replacing a decoder input with the
            unknown token in training, which makes the decoder depend on the latent vector.
        candidates: optional int. The number of logits of the sampled softmax in training. `None`
            uses the full softmax.
        learning_rate: float. The learning rate of the default optimizer.
        temperature: float. The default sampling temperature of `generate`.

    Call arguments:
        tokens: int tensor of shape `(batch_size, sequence_length)`.

    Example:

    >>> from keras_textgan import networks, text
    >>> tokenizer = text.WordTokenizer.from_texts(["a cat", "a dog"])
    >>> size = tokenizer.vocabulary_size()
    >>> encoder = networks.BagEncoder(size, code_size=4)
    >>> decoder = networks.RecurrentDecoder(size, embedding_size=8, units=8, context_size=4)
    >>> Autoencoder(tokenizer, encoder, decoder, max_length=8).encode(["a cat"]).shape
    (1, 4)

    Reference:

    - Freeman, Shors and Sapalidis, 2021, *Unsupervised Text Generation Using Generative
      Adversarial Networks*.
    """

    stage_name = "autoencoder"
    has_latents = True

    def __init__(
        self,
        tokenizer: Tokenizer,
        encoder: keras.layers.Layer,
        decoder: Decoder,
        max_length: int,
        code_noise: float = 0.0,
        word_dropout: float = 0.0,
        candidates: int | None = None,
        learning_rate: float = 1e-3,
        temperature: float = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.tokenizer = tokenizer
        self.encoder = encoder
        self.decoder = decoder
        self.max_length = max_length
        self.code_noise = code_noise
        self.word_dropout = word_dropout
        self.candidates = candidates
        self.learning_rate = learning_rate
        self.temperature = temperature
        # The symbolic call also builds an encoder that has no weights yet.
        self.latent_size: int = (
            getattr(encoder, "code_size", None)
            or encoder(keras.Input([None], dtype="int32")).shape[-1]
        )

    @property
    def output_shape(self) -> tuple[int | None, ...]:
        return None, None, self.tokenizer.vocabulary_size()

    def call(self, tokens: tf.Tensor) -> tf.Tensor:
        """Returns next-token logits of shape `(batch_size, sequence_length, vocabulary_size)`."""
        return self.decoder.logits(self.decoder(shift_right(tokens), self.encoder(tokens)))

    def encode(self, texts: Texts | str) -> np.ndarray:
        """Returns the latent vectors of `texts`, of shape `(len(texts), latent_size)`."""
        return self._map_texts(self._encode_tokens, texts)

    def decode(self, codes: np.ndarray, temperature: float = 0.0, seed: int = 0) -> list[str]:
        """Decodes latent vectors to text.

        Args:
            codes: float array of shape `(count, latent_size)`.
            temperature: float. The sampling temperature. `0` is greedy decoding.
            seed: int. The random seed.

        Returns:
            A list of `count` strings.
        """
        codes, size = np.asarray(codes, np.float32), self.latent_size
        if codes.ndim != 2 or codes.shape[1] != size or not np.isfinite(codes).all():
            raise InputError(
                f"`codes` must be finite and have shape (count, {size}). "
                f"Received: codes.shape={codes.shape}"
            )
        temperature = self._resolve_temperature(temperature)
        seeds = randomness.fork(randomness.fork(seed, _DECODING_STREAM), tf.range(len(codes)))
        signature = tf.TensorSpec([None, size]), tf.TensorSpec([None], "int64"), tf.TensorSpec([])
        decode_batch = self._get_traced(self._decode_context, *signature)
        batch_size = self.decoder.get_max_batch_size(self.max_length)
        texts = []
        for start in range(0, len(codes), batch_size):
            indices = slice(start, start + batch_size)
            texts += decode_strings(decode_batch(codes[indices], seeds[indices], temperature))
        return texts

    def compute_context(self, seeds: tf.Tensor, labels: tf.Tensor | None) -> tf.Tensor:
        return self._sample_standard_normal(seeds)

    def updates(self) -> dict[str, Update]:
        return {"autoencoder": Update(self, self._compute_reconstruction_loss)}

    def default_optimizer(self, name: str) -> keras.Optimizer:
        return build_clipped_adam(self.learning_rate)

    def _encode_tokens(self, tokens: tf.Tensor) -> tf.Tensor:
        return call_network(self.encoder, tokens, training=False)

    def _sample_standard_normal(self, seeds: tf.Tensor) -> tf.Tensor:
        return randomness.normal(randomness.fork(seeds, _LATENT_STREAM), self.latent_size)

    def _compute_reconstruction_loss(self, batch: Batch, training: bool) -> Objective:
        seeds = batch["seeds"] if training else None
        latents = call_network(self.encoder, batch["tokens"], training, seeds)
        if training and self.code_noise:
            latents += self.code_noise * self._sample_standard_normal(seeds)
        nll = compute_teacher_forced_nll(
            self.decoder, batch, latents, training, self.word_dropout, self.candidates
        )
        loss = average_token_losses(nll, batch)
        return loss, {"loss": loss}

    def _get_metric_inputs(self, batch: Batch) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor | None]:
        return get_token_metric_inputs(batch, self._predict_batch(batch))
