"""LaTextGAN: a WGAN-GP in the latent space of a sentence autoencoder."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import keras
import numpy as np
import tensorflow as tf

from keras_textgan import losses, randomness
from keras_textgan.data import Corpus
from keras_textgan.data.attributes import Attributes
from keras_textgan.decoding import Policy, RejectingPolicy, sample
from keras_textgan.errors import InputError
from keras_textgan.layers import call_network
from keras_textgan.models.autoencoder import Autoencoder
from keras_textgan.models.base import AdversarialModel
from keras_textgan.models.config import (
    LATEXTGAN_PAPER_SETTINGS,
    MAX_BATCH_SIZE,
    MAX_COUNT,
    MAX_LAYER_COUNT,
    MAX_LAYER_SIZE,
    TINY_DECODER_SETTINGS,
    Condition,
    DecoderConfig,
    StagePlan,
    declare_stage_plans,
    setting,
)
from keras_textgan.models.inputs import Texts
from keras_textgan.models.labels import get_label_arguments, get_value_names
from keras_textgan.models.ngram_critic import (
    build_ngram_fields,
    build_ngram_optimizer,
    build_ngram_update,
)
from keras_textgan.models.text_generator import MAX_TEMPERATURE, TextGenerator
from keras_textgan.models.text_model import TextModel
from keras_textgan.models.update import Batch, Objective, Update, apply_sample_weight, tally
from keras_textgan.networks import (
    BagEncoder,
    PhraseCritic,
    RecurrentDecoder,
    ResidualNetwork,
    SentenceEncoder,
)
from keras_textgan.pretrained import CausalLM
from keras_textgan.serialization import serializable
from keras_textgan.text import Tokenizer
from keras_textgan.text.examples import Examples
from keras_textgan.text.tokens import pad_to_width

# After this many generator updates, the EMA window is a third of the subsequent updates.
_EMA_GROWTH_START = 3000
# Rejection sampling allocates its random numbers for `max_length` tokens of 512 texts up front.
_REJECTION_UNIFORMS_PER_POSITION = 512 * 32

_CRITIC_STREAM = "critic"
GENERATOR_STREAM = "generator"
INFERENCE_STREAM = "writing"
NGRAM_STREAM = "phrases"
_INTERPOLATION_STREAM = "mix"
_LATENT_SAMPLE_STREAM = "codes"

_WITH_NGRAM_CRITIC = Condition("phrase_buckets", lambda config, _: config.phrase_buckets)


@dataclass(frozen=True, kw_only=True)
class LaTextGANConfig(DecoderConfig):
    """The settings of the autoencoder and the WGAN-GP of `LaTextGAN`."""

    vocabulary_size: int = 12_000
    units: int = 384
    batch_size: int = 128
    learning_rate: float = 5e-3
    encoder_units: int | None = setting(
        None,
        "The size of each direction of a GRU encoder. With none, a bag-of-tokens encoder.",
        (1, MAX_LAYER_SIZE),
    )
    code_size: int | None = setting(
        32,
        "The size of the latent vectors. With none, they are the GRU encoder's final states.",
        (1, MAX_LAYER_SIZE),
    )
    ordered_codes: bool = setting(
        False, "Encode the token order in a bag of tokens, with rotary position embeddings."
    )
    context_as_state: bool = setting(
        False, "Use the latent vector as the decoder's initial state, not as an input per step."
    )
    code_noise: float = setting(
        0.6, "The standard deviation of the noise on latent vectors in training.", (0, 100)
    )
    noise_size: int = setting(32, "The size of the generator's input noise.", (1, MAX_LAYER_SIZE))
    width: int = setting(64, "The hidden size of the generator and critic.", (1, MAX_LAYER_SIZE))
    generator_blocks: int = setting(
        2, "The number of residual blocks in the generator.", (0, MAX_LAYER_COUNT)
    )
    critic_blocks: int = setting(
        2, "The number of residual blocks in the critic.", (0, MAX_LAYER_COUNT)
    )
    phrase_buckets: int | None = setting(
        2**21,
        "The number of hash buckets of the n-gram critic. With none, the critic is disabled.",
        (1, MAX_COUNT),
    )
    phrase_interval: int = setting(
        25, "The number of steps per n-gram critic update.", (1, MAX_COUNT), [_WITH_NGRAM_CRITIC]
    )
    critic_steps: int = setting(
        5, "The number of critic updates per generator update.", (1, MAX_COUNT)
    )
    penalty_weight: float = setting(10.0, "The weight of the gradient penalty.")
    averaging: float = setting(
        0.99,
        "The momentum of the exponential moving average (EMA) of the generator. 0 disables it.",
        (0, 1),
    )
    max_codes: int = setting(
        30_000, "The maximum number of sentences in the adversarial stage.", (1, MAX_COUNT)
    )
    adversarial_batch_size: int = setting(
        128, "The batch size of the adversarial stage.", (1, MAX_BATCH_SIZE)
    )
    adversarial_learning_rate: float = setting(
        5e-4, "The learning rate of the generator and critic.", (0, 100)
    )
    temperature: float | None = setting(
        None,
        "The default sampling temperature. With none, it is computed from the number of texts.",
        (0, MAX_TEMPERATURE),
    )
    plans: Mapping[str, StagePlan] = declare_stage_plans(
        autoencoder=StagePlan(0.9, 5, 400, 10_000), adversarial=StagePlan(0.1, 100, 3000, 15_000)
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        received = f"Received: code_size={self.code_size}, encoder_units={self.encoder_units}"
        if not (self.code_size or self.encoder_units):
            raise InputError(f"One of `code_size` and `encoder_units` must be set. {received}")
        if self.ordered_codes and (self.encoder_units or self._latent_size % 2):
            raise InputError(
                f"`ordered_codes` requires an even `code_size` and encoder_units=none. {received}"
            )
        if self.context_as_state and self._latent_size != self.units:
            raise InputError(
                "`context_as_state` requires latent vectors of size `units`. "
                f"{received}, units={self.units}"
            )

    @property
    def _latent_size(self) -> int:
        return self.code_size or 2 * (self.encoder_units or 0)

    def _count_weights(self, vocabulary_size: int) -> int:
        units = self.encoder_units or 0
        count = 6 * units * (units + self.embedding_size) + (self.phrase_buckets or 0)
        count += self._latent_size * (vocabulary_size + 3 * self.units + 2 * self.width)
        count += 2 * self.width**2 * (self.generator_blocks + self.critic_blocks)
        return count + self.noise_size * self.width + super()._count_weights(vocabulary_size)

    def _count_activations(self, vocabulary_size: int, length: int) -> int:
        count = self.batch_size * length * (self._latent_size + 12 * (self.encoder_units or 0))
        layer_count = 2 + 2 * self.generator_blocks + 6 * self.critic_blocks
        size = self.noise_size + self.width * layer_count
        size += (vocabulary_size + 8 * self.units) * bool(self.phrase_buckets)
        count += self.adversarial_batch_size * size
        if self.phrase_buckets:
            count += _REJECTION_UNIFORMS_PER_POSITION * (self.max_length or 0)
        return count + super()._count_activations(vocabulary_size, length)


_PRESETS = {
    "tiny": LaTextGANConfig(
        **TINY_DECODER_SETTINGS,
        encoder_units=32,
        code_size=16,
        noise_size=16,
        phrase_buckets=None,
        code_noise=0.5,
        word_dropout=0.1,
        batch_size=64,
        temperature=0.5,
        plans={
            "autoencoder": StagePlan(0.85, 12, 600, 20_000),
            "adversarial": StagePlan(0.15, 200, 2000, 40_000),
        },
    ),
    "base": LaTextGANConfig(),
    "paper": LaTextGANConfig(
        **LATEXTGAN_PAPER_SETTINGS,
        batch_size=64,
        encoder_units=512,
        units=1024,
        code_size=None,
        context_as_state=True,
        code_noise=0.0,
        noise_size=1024,
        width=1024,
        generator_blocks=40,
        critic_blocks=40,
        phrase_buckets=None,
        critic_steps=10,
        averaging=0.0,
        max_codes=200_000,
        adversarial_batch_size=64,
        adversarial_learning_rate=1e-4,
        temperature=0.0,
        plans={
            "autoencoder": StagePlan(0.5, 2, 1, 10**6, decays=False),
            "adversarial": StagePlan(0.5, 22, 1, 70_000, decays=False),
        },
    ),
}


@serializable
class LaTextGAN(TextGenerator, AdversarialModel):
    """A Wasserstein GAN with gradient penalty (WGAN-GP) over an autoencoder's latent vectors.

    Fit `autoencoder` first: `dataset` then encodes the texts once. Each step updates the critic,
    and every `critic_steps`-th step also updates the generator. The logged `loss` is the estimate
    of the Wasserstein distance, because the generator loss has an arbitrary offset.

    Args:
        autoencoder: `Autoencoder`. Encodes real texts and decodes generated latent vectors. This
            model does not train it.
        generator: Keras layer or model that maps noise to `(batch_size, latent_size)`. The noise
            size is its input size, or `latent_size` if it is not yet built.
        critic: Keras layer or model that maps latent vectors to `(batch_size, 1)`.
        phrase_critic: optional `keras_textgan.networks.PhraseCritic`. A second critic, on the
            n-grams of generated text, which rejects tokens during sampling. Not in the paper.
        phrase_interval: int. The number of steps per update of `phrase_critic`.
        critic_steps: int. The number of critic updates per generator update.
        penalty_weight: float. The weight of the gradient penalty.
        averaging: float in `[0, 1]`. The momentum of the exponential moving average (EMA) of the
            generator weights, which `generate` uses. It increases after 3,000 updates. `0`
            disables the EMA.
        max_codes: int. The maximum number of sentences that `dataset` encodes.
        learning_rate: float. The learning rate of the default generator and critic optimizers.
        temperature: float. The default sampling temperature of `generate`, and that of the
            samples on which `phrase_critic` trains.
        label_names: list of str. The class names. If given, the one-hot label is appended to the
            inputs of the generator and the critic.
        label_counts: list of int. The number of training texts per class.
        attributes: optional dict of the values of each attribute, if a label combines several.

    Call arguments:
        noise: float tensor of shape `(batch_size, noise_size)`, with any one-hot label appended.

    Example:

    >>> model = LaTextGAN.from_preset("tiny", ["A cat sat.", "A dog ran."], tokenizer="word")
    >>> list(model.stages())
    ['autoencoder', 'adversarial']
    >>> model.generate_codes(3).shape
    (3, 16)

    Reference:

    - Freeman, Shors and Sapalidis, 2021, *Unsupervised Text Generation Using Generative
      Adversarial Networks*.
    """

    config_class = LaTextGANConfig
    presets: ClassVar[Mapping[str, LaTextGANConfig]] = _PRESETS
    has_latents = True
    # A step on latent vectors is so short that returning to Python would dominate its cost.
    max_steps_per_execution = 10

    def __init__(
        self,
        autoencoder: Autoencoder,
        generator: keras.layers.Layer,
        critic: keras.layers.Layer,
        phrase_critic: PhraseCritic | None = None,
        phrase_interval: int = 25,
        critic_steps: int = 5,
        penalty_weight: float = 10.0,
        averaging: float = 0.99,
        max_codes: int = 200_000,
        learning_rate: float = 1e-4,
        temperature: float = 0.0,
        label_names: Sequence[str] = (),
        label_counts: Sequence[int] = (),
        attributes: Attributes | None = None,
        **kwargs: Any,
    ) -> None:
        metric_names = ["wasserstein", "penalty", "critic_loss", "generator_loss"]
        if phrase_critic is not None:
            metric_names.append("phrase_gap")
        super().__init__(metric_names=metric_names + kwargs.pop("metric_names", []), **kwargs)
        if min(critic_steps, phrase_interval) < 1:
            raise InputError(
                "`critic_steps` and `phrase_interval` must be at least 1. "
                f"Received: critic_steps={critic_steps}, phrase_interval={phrase_interval}"
            )
        self.autoencoder = autoencoder
        self.tokenizer = autoencoder.tokenizer
        self.decoder = autoencoder.decoder
        self.max_length = autoencoder.max_length
        self.generator = generator
        self.critic = critic
        self.phrase_critic = phrase_critic
        self.phrase_interval = phrase_interval
        self.critic_steps = critic_steps
        self.penalty_weight = penalty_weight
        self.averaging = averaging
        self.max_codes = max_codes
        self.learning_rate = learning_rate
        self.temperature = temperature
        self.label_names = list(label_names)
        self.label_counts = list(label_counts) or [1] * len(label_names)
        self.attributes = dict(attributes or {})
        # The distance between latent distributions does not measure agreement with the labels.
        self.selection_metric = "last_step" if label_names else "latent_distance"

        condition_size = len(get_value_names(self.label_names, self.attributes))
        self.noise_size = _infer_noise_size(generator, condition_size) or autoencoder.latent_size
        _build_if_needed(generator, self.noise_size + condition_size)
        _build_if_needed(critic, autoencoder.latent_size + condition_size)
        # The generator that inference uses. The attribute name is a path in saved files.
        self.writing_generator = generator
        if averaging:
            config = generator.get_config() | {"name": "ema_generator"}
            self.writing_generator = generator.from_config(config)
            _build_if_needed(self.writing_generator, self.noise_size + condition_size)
            self.writing_generator.trainable = False
            self.writing_generator.set_weights(generator.get_weights())

    @classmethod
    def from_corpus(cls, config: Any, *args: Any, **kwargs: Any) -> Self:
        model = super().from_corpus(config, *args, **kwargs)
        model.model_config = model.model_config.replace(temperature=model.temperature)
        return model

    @classmethod
    def from_model_config(
        cls,
        config: Any,
        tokenizer: Tokenizer,
        corpus: Corpus,
        seed: int,
        backbone: CausalLM | None = None,
    ) -> Self:
        if config.temperature is None:
            config = config.replace(temperature=_choose_temperature(len(corpus)))
        autoencoder = _build_autoencoder(config, tokenizer, seed)
        bucket_count = config.phrase_buckets
        return cls(
            autoencoder,
            **cls.parts(config, autoencoder, corpus),
            phrase_critic=PhraseCritic(bucket_count, name="ngram_critic") if bucket_count else None,
            learning_rate=config.adversarial_learning_rate,
            batch_size=config.adversarial_batch_size,
            seed=seed,
            name=cls.__name__.lower(),
            **config.get_values("phrase_interval", "critic_steps", "penalty_weight"),
            **config.get_values("averaging", "max_codes", "temperature"),
        )

    @classmethod
    def parts(cls, config: Any, autoencoder: Autoencoder, corpus: Corpus) -> dict[str, Any]:
        """Returns the constructor arguments that a subclass replaces, such as the networks."""
        label_arguments = get_label_arguments(corpus)
        condition_size = len(get_value_names(label_arguments["label_names"], corpus.attributes))
        generator = ResidualNetwork(
            config.noise_size,
            autoencoder.latent_size,
            config.width,
            config.generator_blocks,
            fixed_length=autoencoder.encoder.fixed_length,
            condition_size=condition_size,
            name="generator",
        )
        critic = ResidualNetwork(
            autoencoder.latent_size,
            1,
            config.width,
            config.critic_blocks,
            condition_size=condition_size,
            name="critic",
        )
        return label_arguments | {"generator": generator, "critic": critic}

    @property
    def output_shape(self) -> tuple[int | None, ...]:
        return None, self.autoencoder.latent_size

    def call(self, noise: tf.Tensor) -> tf.Tensor:
        """Returns generated latent vectors of shape `(batch_size, latent_size)`."""
        return self.writing_generator(noise)

    def generate_codes(self, n: int, seed: int = 0) -> np.ndarray:
        """Returns `n` generated latent vectors, of shape `(n, latent_size)`."""
        seeds = randomness.fork(randomness.fork(seed, _LATENT_SAMPLE_STREAM), tf.range(n))
        return self.compute_context(seeds, self._get_labels({"seeds": seeds})).numpy()

    def encode(self, texts: Texts | str) -> np.ndarray:
        """Returns the latent vectors of `texts`, of shape `(len(texts), latent_size)`."""
        return self.autoencoder.encode(texts)

    def decode(self, codes: np.ndarray, temperature: float = 0.0, seed: int = 0) -> list[str]:
        """Decodes latent vectors to text. See `Autoencoder.decode`."""
        return self.autoencoder.decode(codes, temperature, seed)

    def interpolate(self, start: str, end: str, steps: int = 7) -> list[str]:
        """Decodes evenly spaced points between the latent vectors of two texts.

        Args:
            start: str. The text at the first point.
            end: str. The text at the last point.
            steps: int. The number of points, including both ends.

        Returns:
            A list of `steps` strings.
        """
        if steps < 2:
            raise InputError(f"`steps` must be at least 2. Received: steps={steps}")
        first, last = self.encode([start, end])
        latents = np.linspace(first, last, steps, dtype=np.float32)
        encoder = self.autoencoder.encoder
        if getattr(encoder, "fixed_length", False):
            latents = encoder.normalize(latents)
        return self.decode(latents)

    def stages(self) -> dict[str, TextModel]:
        return {"autoencoder": self.autoencoder, "adversarial": self}

    def get_selected_weights(self) -> list[keras.Variable]:
        # Latent vectors do not depend on the n-gram critic, so it keeps its last weights.
        table = None if self.phrase_critic is None else self.phrase_critic.table
        return [weight for weight in self.weights if weight is not table]

    def updates(self) -> dict[str, Update]:
        updates = {
            "critic": Update(
                self.critic, self._compute_critic_loss, self.critic_steps, fixed_shapes=True
            ),
            "generator": Update(
                self.generator,
                self._compute_generator_loss,
                after=self._update_ema if self.averaging else None,
                fixed_shapes=True,
            ),
        }
        if self.phrase_critic is not None:
            updates["phrases"] = build_ngram_update(
                self.phrase_critic,
                self._generate_for_ngram_critic,
                gate=lambda _: (self.step + 1) % self.phrase_interval == 0,
            )
        return updates

    def default_optimizer(self, name: str) -> keras.Optimizer:
        if name == "phrases":
            return build_ngram_optimizer()
        return keras.optimizers.Adam(self.learning_rate, beta_1=0.5, beta_2=0.9)

    def compute_context(self, seeds: tf.Tensor, labels: tf.Tensor | None) -> tf.Tensor:
        batch = {"seeds": seeds, "labels": labels}
        conditions = self._compute_conditions(self.writing_generator, batch)
        return self._generate_latents(self.writing_generator, seeds, INFERENCE_STREAM, conditions)

    def create_policy(self, truncation: tuple[tf.Tensor, ...] = ()) -> Policy:
        if self.phrase_critic is None:
            return super().create_policy(truncation)
        return RejectingPolicy(self.decoder, self.phrase_critic.score_next, truncation)

    def _get_transferable_networks(self) -> dict[str, keras.layers.Layer | None]:
        return {"autoencoder": self.autoencoder, "phrase_critic": self.phrase_critic}

    def _get_batch_fields(self, examples: Examples) -> dict[str, Any]:
        text_count = len(examples.corpus)
        indices = np.linspace(0, text_count - 1, min(text_count, self.max_codes)).astype(np.int64)
        subset = examples._replace(tokens=tf.gather(examples.tokens, indices))
        fields = {"codes": self.encode(subset)}
        if examples.labels is not None:
            fields["labels"] = examples.labels[indices]
        if self.phrase_critic is not None:
            fields |= build_ngram_fields(examples.tokens, len(indices))
        return fields

    def _compute_conditions(self, network: Any, batch: Batch) -> tf.Tensor:
        """Returns the `(batch_size, condition_size)` features to append to `network`'s input."""
        if self.label_names:
            return self._encode_labels(batch["labels"])
        return tf.zeros([tf.size(batch["seeds"]), 0])

    def _generate_latents(
        self,
        generator: keras.layers.Layer,
        seeds: tf.Tensor,
        stream: str,
        conditions: tf.Tensor,
        training: bool = False,
    ) -> tf.Tensor:
        noise = randomness.normal(randomness.fork(seeds, stream), self.noise_size)
        return call_network(generator, tf.concat([noise, conditions], 1), training)

    def _score_latents(
        self, latents: tf.Tensor, conditions: tf.Tensor, training: bool = False
    ) -> tf.Tensor:
        return call_network(self.critic, tf.concat([latents, conditions], 1), training)

    def _generate_for_critic(self, batch: Batch) -> tf.Tensor:
        conditions = self._compute_conditions(self.generator, batch)
        return self._generate_latents(self.generator, batch["seeds"], _CRITIC_STREAM, conditions)

    def _score_real_and_generated(
        self, real: tf.Tensor, generated: tf.Tensor, conditions: tf.Tensor, training: bool
    ) -> tf.Tensor:
        """Returns `(2 * batch_size,)` critic scores from one call, those of `real` first."""
        inputs = [tf.concat([latents, conditions], 1) for latents in (real, generated)]
        return call_network(self.critic, tf.concat(inputs, 0), training)[:, 0]

    def _compute_critic_loss(self, batch: Batch, training: bool) -> Objective:
        real, generated = batch["codes"], self._generate_for_critic(batch)
        conditions = self._compute_conditions(self.critic, batch)
        scores = self._score_real_and_generated(real, generated, conditions, training)
        wasserstein_loss = losses.wasserstein_critic_loss(*tf.split(scores, 2))
        penalty = losses.gradient_penalty(
            lambda latents: self._score_latents(latents, conditions, training),
            real,
            generated,
            randomness.uniform(randomness.fork(batch["seeds"], _INTERPOLATION_STREAM), 1),
        )
        loss = tally(apply_sample_weight(wasserstein_loss + self.penalty_weight * penalty, batch))
        distance = tally(-wasserstein_loss)
        return loss, {
            "wasserstein": distance,
            "penalty": tally(penalty),
            "critic_loss": loss,
            "loss": distance,
        }

    def _compute_generator_loss(self, batch: Batch, training: bool) -> Objective:
        conditions = self._compute_conditions(self.generator, batch)
        generated = self._generate_latents(
            self.generator, batch["seeds"], GENERATOR_STREAM, conditions, training
        )
        return self._compute_adversarial_loss(generated, batch)

    def _compute_adversarial_loss(self, generated: tf.Tensor, batch: Batch) -> Objective:
        scores = self._score_latents(generated, self._compute_conditions(self.critic, batch))
        loss = tally(apply_sample_weight(losses.wasserstein_generator_loss(scores), batch))
        return loss, {"generator_loss": loss}

    def _generate_for_ngram_critic(self, batch: Batch) -> tf.Tensor:
        """Returns one generated sentence per example, of shape `(batch_size, max_length)`."""
        seeds = randomness.fork(batch["seeds"], NGRAM_STREAM)
        context = self.compute_context(seeds, batch.get("labels"))
        tokens = sample(self.create_policy(), context, seeds, self.temperature, self.max_length)
        return pad_to_width(tokens, self.max_length)

    def _update_ema(self) -> None:
        # The momentum starts low, so that the random initial weights decay quickly.
        update_count = tf.cast(self.step // self.critic_steps, tf.float32)
        rate = 1 - tf.minimum(self.averaging, update_count / (update_count + 10))
        # The weights oscillate around the equilibrium, more slowly as the learning rate decays.
        rate = tf.minimum(rate, 3 / tf.maximum(update_count - _EMA_GROWTH_START, 3))
        averages = self.writing_generator.weights
        for average, weight in zip(averages, self.generator.weights, strict=True):
            average.assign_add(rate * (weight - average))

    def _predict_batch(self, batch: Batch) -> tf.Tensor:
        return self.autoencoder._encode_tokens(batch["tokens"])

    def _get_metric_inputs(self, batch: Batch) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor | None]:
        """Treats the mean-centered critic as a classifier of generated (0) and real (1) vectors."""
        real, generated = batch["codes"], self._generate_for_critic(batch)
        conditions = self._compute_conditions(self.critic, batch)
        scores = self._score_real_and_generated(real, generated, conditions, training=False)
        scores -= tf.reduce_mean(scores)
        return tf.repeat([1, 0], tf.shape(real)[0]), tf.stack([-scores, scores], 1), None


def _build_autoencoder(config: Any, tokenizer: Tokenizer, seed: int) -> Autoencoder:
    vocabulary_size = tokenizer.vocabulary_size()
    encoder: SentenceEncoder | BagEncoder
    if config.encoder_units:
        encoder = SentenceEncoder(
            vocabulary_size,
            config.embedding_size,
            config.encoder_units,
            config.code_size,
            name="encoder",
        )
    else:
        encoder = BagEncoder(
            vocabulary_size, config.code_size, config.ordered_codes, name="encoder"
        )
    decoder = RecurrentDecoder(
        vocabulary_size,
        context_size=encoder.code_size,
        turns_context=config.ordered_codes,
        name="decoder",
        **config.get_values("embedding_size", "units", "cell"),
        **config.get_values("context_as_state", "tied", "dropout"),
    )
    return Autoencoder(
        tokenizer,
        encoder,
        decoder,
        seed=seed,
        name="autoencoder",
        **config.get_values("max_length", "code_noise", "word_dropout", "candidates"),
        **config.get_values("learning_rate", "batch_size", "temperature"),
    )


def _infer_noise_size(generator: keras.layers.Layer, condition_size: int) -> int | None:
    """Returns the noise size that `generator` expects, or `None` if it does not specify one."""
    if input_size := getattr(generator, "input_size", None):
        return input_size
    input_shape = getattr(generator, "input_shape", None)
    return input_shape and input_shape[-1] - condition_size


def _build_if_needed(network: keras.layers.Layer, input_size: int) -> None:
    if not network.built:
        network(keras.Input([input_size]))


def _choose_temperature(text_count: int) -> float:
    """Returns a higher temperature for a smaller corpus, which has fewer distinct n-grams."""
    return round(float(np.interp(np.log10(text_count), (3, 5.7), (0.71, 0.52))), 2)
