"""The base class of GANs whose discriminator scores token sequences."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import keras
import tensorflow as tf

from keras_textgan import losses, randomness
from keras_textgan.data import Corpus
from keras_textgan.decoding import Estimator, GumbelSoftmax, Samples, TokenRewards, sample
from keras_textgan.distribute import sum_over_replicas
from keras_textgan.errors import InputError
from keras_textgan.layers import call_network
from keras_textgan.models.base import AdversarialModel
from keras_textgan.models.config import (
    MAX_BATCH_SIZE,
    MAX_COUNT,
    TINY_DECODER_SETTINGS,
    Condition,
    StagePlan,
    declare_stage_plans,
    setting,
)
from keras_textgan.models.language_model import LanguageModel, LanguageModelConfig
from keras_textgan.models.teacher_forcing import average_token_losses
from keras_textgan.models.text_classifier import DescriptorConfig, build_descriptor
from keras_textgan.models.text_generator import TextGenerator
from keras_textgan.models.text_model import TextModel, build_clipped_adam
from keras_textgan.models.update import Batch, Objective, Tally, Update, apply_sample_weight, tally
from keras_textgan.networks import Descriptor
from keras_textgan.pretrained import CausalLM
from keras_textgan.serialization import serializable
from keras_textgan.text import Tokenizer
from keras_textgan.text.tokens import PAD, concatenate_batches

_SAMPLE_STREAM = "generated"
_DROPOUT_STREAMS = "real side", "generated side"

_WITH_DISCRIMINATOR_UPDATES = Condition(
    "discriminator_steps > 0", lambda config, _: config.discriminator_steps
)
_WITH_OTHER_UPDATES = Condition(
    "updates of another network", lambda config, _: config._trains_other_networks
)


@dataclass(frozen=True, kw_only=True)
class TokenGANConfig(LanguageModelConfig):
    """The settings that all token GANs share."""

    temperature: float = 1.0
    gate: float = setting(
        1.1,
        "The discriminator trains only while its accuracy is below this threshold. "
        "A value above 1 disables the gate.",
        requires=[_WITH_DISCRIMINATOR_UPDATES],
    )
    mle_weight: float = setting(0.0, "The weight of the real texts' NLL in the generator loss.")
    generator_steps: int = setting(
        1, "The relative frequency of generator updates.", (1, MAX_COUNT), [_WITH_OTHER_UPDATES]
    )
    discriminator_steps: int = setting(1, "The relative frequency of discriminator updates.")
    descriptor_learning_rate: float = setting(
        1e-3,
        "The learning rate of the discriminator, and of classifier pretraining.",
        (0, 100),
        [Condition("a network that uses it", lambda config, _: config._trains_descriptor)],
    )
    adversarial_batch_size: int = setting(
        64, "The batch size of the adversarial stage.", (1, MAX_BATCH_SIZE)
    )
    adversarial_learning_rate: float = setting(
        2e-4, "The generator's learning rate in the adversarial stage.", (0, 100)
    )
    plans: Mapping[str, StagePlan] = declare_stage_plans(
        language_model=StagePlan(0.5, 12, 400, 30_000),
        discriminator=StagePlan(0.1, 1, 100, 1000),
        adversarial=StagePlan(0.4, 5, 200, 2000),
    )

    @property
    def _trains_other_networks(self) -> bool:
        return self.discriminator_steps > 0

    @property
    def _trains_descriptor(self) -> bool:
        return self.discriminator_steps > 0

    def _count_activations(self, vocabulary_size: int, length: int) -> int:
        count = self.adversarial_batch_size * length * (vocabulary_size + 8 * self.units)
        return count + super()._count_activations(vocabulary_size, length)


@dataclass(frozen=True, kw_only=True)
class HighwayGANConfig(TokenGANConfig, DescriptorConfig):
    """The settings of a token GAN whose discriminator is a Kim CNN with a highway layer."""

    def _count_weights(self, vocabulary_size: int) -> int:
        return (self.filters * len(self.widths)) ** 2 + super()._count_weights(vocabulary_size)


@dataclass(frozen=True, kw_only=True)
class BaselineConfig(TokenGANConfig):
    """The settings of a policy gradient estimator."""

    baseline: bool = setting(True, "Subtract the batch's mean reward, to reduce the variance.")


@dataclass(frozen=True, kw_only=True)
class RolloutConfig(BaselineConfig):
    """The settings of REINFORCE with Monte Carlo rollouts."""

    rollouts: int = setting(
        1,
        "The number of rollouts per prefix. With 0, each token gets the reward of its text.",
        (0, 4096),
    )
    stride: int | None = setting(
        None,
        "The number of tokens between rolled-out prefixes. With none, at most 16 prefixes.",
        (1, MAX_COUNT),
        [Condition("rollouts > 0", lambda config, _: config.rollouts)],
    )


def build_presets[Config: TokenGANConfig](base: Config) -> dict[str, Config]:
    """Returns the `tiny` and `base` presets of a standard token GAN."""
    return {
        "tiny": base.replace(**TINY_DECODER_SETTINGS, descriptor_embedding_size=16),
        "base": base,
    }


@serializable
class TokenGAN(TextGenerator, AdversarialModel):
    """A GAN that trains a language model with the scores of a discriminator on its samples.

    Fit each model of `stages()` in order; this model is the last. Each step generates one text per
    real text, with the same label. The logged `loss` is `mle_weight * nll - reward`, which unlike
    the policy gradient's surrogate loss is comparable between steps.

    A subclass overrides `reward` or `discrimination` to change a loss, and `parts` to support
    `from_preset`. An argument that is `None` takes its value from the class's `base` preset.

    Args:
        language_model: `LanguageModel`. The generator.
        discriminator: Keras layer or model that maps token ids to logits of shape
            `(batch_size, 1)`. With `(batch_size, class_count)`, the logit of each text's label is
            used. With `(batch_size, sequence_length, 1)`, the mean over the tokens is used.
            `None` omits the discriminator.
        estimator: The gradient estimator, such as `keras_textgan.decoding.Reinforce`. With `None`,
            the generator trains by maximum likelihood only.
        gate: optional float. The discriminator trains only while its accuracy is below this.
        mle_weight: optional float. The weight of the real texts' NLL in the generator loss.
        generator_steps: int. The relative frequency of generator updates.
        discriminator_steps: int. The relative frequency of discriminator updates.
        uniform_first: bool. Whether to sample the first token uniformly, as in the CS-GAN paper.
        learning_rate: optional float. The learning rate of the generator's default optimizer.
        discriminator_learning_rate: optional float. The learning rate of the discriminator's
            default optimizer. If it is not higher than `learning_rate`, the generator exploits
            the discriminator's errors.
        temperature: optional float. The sampling temperature in training, and the default of
            `generate`.

    Call arguments:
        tokens: int tensor of shape `(batch_size, sequence_length)`.

    Example:

    >>> from keras_textgan.decoding import Reinforce
    >>> generator = LanguageModel.from_preset("tiny", ["a cat", "a dog"], tokenizer="word")
    >>> discriminator = keras.Sequential(
    ...     [
    ...         keras.layers.Embedding(generator.tokenizer.vocabulary_size(), 8),
    ...         keras.layers.GlobalMaxPooling1D(),
    ...         keras.layers.Dense(1),
    ...     ]
    ... )
    >>> model = TokenGAN(generator, discriminator, Reinforce(rollouts=0))
    >>> model.compile()
    >>> list(model.optimizers)
    ['generator', 'discriminator']
    """

    config_class: ClassVar[type[TokenGANConfig]] = TokenGANConfig
    presets: ClassVar[Mapping[str, TokenGANConfig]] = {
        "tiny": TokenGANConfig(**TINY_DECODER_SETTINGS),
        "base": TokenGANConfig(),
    }
    # If all real texts of a batch had the same length, the discriminator could classify by length.
    groups_by_length = False

    def __init__(
        self,
        language_model: LanguageModel,
        discriminator: keras.layers.Layer | None,
        estimator: Estimator | None,
        gate: float | None = None,
        mle_weight: float | None = None,
        generator_steps: int = 1,
        discriminator_steps: int = 1,
        uniform_first: bool = False,
        learning_rate: float | None = None,
        discriminator_learning_rate: float | None = None,
        temperature: float | None = None,
        **kwargs: Any,
    ) -> None:
        if discriminator is None:
            discriminator_steps = 0
        metric_names = []
        if generator_steps:
            metric_names += ["nll"] if estimator is None else ["nll", "reward", "entropy"]
        if discriminator_steps:
            metric_names += ["discriminator_loss", "discriminator_accuracy", "gate_open"]
        metric_names += kwargs.pop("metric_names", [])
        if min(generator_steps, discriminator_steps) < 0 or not metric_names:
            raise InputError(
                "`generator_steps` and `discriminator_steps` must be non-negative, and one must "
                f"be positive. Received: generator_steps={generator_steps}, "
                f"discriminator_steps={discriminator_steps}"
            )
        super().__init__(metric_names=metric_names, **kwargs)
        self.language_model = language_model
        self.tokenizer = language_model.tokenizer
        self.decoder = language_model.decoder
        self.max_length = language_model.max_length
        self.label_names = list(language_model.label_names)
        self.label_counts = list(language_model.label_counts)
        self.attributes = dict(language_model.attributes)
        self.discriminator = discriminator
        self.estimator = estimator
        self.generator_steps = generator_steps
        self.discriminator_steps = discriminator_steps
        self.uniform_first = uniform_first
        self.selection_metric = "sample_quality" if generator_steps else None

        def resolve_default(value: float | None, setting_name: str) -> float:
            return getattr(self.presets["base"], setting_name) if value is None else value

        self.gate = resolve_default(gate, "gate")
        self.mle_weight = resolve_default(mle_weight, "mle_weight")
        self.learning_rate = resolve_default(learning_rate, "adversarial_learning_rate")
        self.discriminator_learning_rate = resolve_default(
            discriminator_learning_rate, "descriptor_learning_rate"
        )
        self.temperature = resolve_default(temperature, "temperature")
        if discriminator is not None and not discriminator.built:
            discriminator(keras.Input([None], dtype="int32"))

    @classmethod
    def from_model_config(
        cls,
        config: Any,
        tokenizer: Tokenizer,
        corpus: Corpus,
        seed: int,
        backbone: CausalLM | None = None,
    ) -> Self:
        generator = LanguageModel.from_model_config(config, tokenizer, corpus, seed, backbone)
        return cls(
            generator,
            **cls.parts(config, generator, corpus),
            learning_rate=config.adversarial_learning_rate,
            discriminator_learning_rate=config.descriptor_learning_rate,
            batch_size=generator.decoder.limit_train_batch_size(
                config.adversarial_batch_size, generator.max_length
            ),
            seed=seed,
            name=cls.__name__.lower(),
            **config.get_values("gate", "mle_weight", "temperature"),
            **config.get_values("generator_steps", "discriminator_steps"),
        )

    @classmethod
    def parts(cls, config: Any, generator: LanguageModel, corpus: Corpus) -> dict[str, Any]:
        """Builds the components that distinguish a subclass, for `from_preset`.

        Args:
            config: An instance of `config_class`.
            generator: `LanguageModel`. The generator, which is already built.
            corpus: `Corpus`. The training texts.

        Returns:
            A dict of constructor arguments: `discriminator`, `estimator` and any others.
        """
        raise NotImplementedError(f"{cls.__name__} must implement `parts` to use a preset.")

    @property
    def output_shape(self) -> tuple[int | None, ...] | None:
        return getattr(self.discriminator, "output_shape", None)

    def call(self, tokens: tf.Tensor) -> tf.Tensor:
        """Returns the discriminator's logits."""
        assert self.discriminator is not None
        return self.discriminator(tokens)

    def stages(self) -> dict[str, TextModel]:
        stages: dict[str, TextModel] = {"language_model": self.language_model}
        if self.discriminator_steps:
            stages["discriminator"] = self.discriminator_pretraining()
        return stages | {"adversarial": self}

    def discriminator_pretraining(self) -> Self:
        """Returns a new compiled model that shares these networks and trains the discriminator."""
        disabled_updates: dict[str, Any] = {
            f"{name}_steps": 0 for name in self.updates() if name != "discriminator"
        }
        with self.distribute_strategy.scope():
            stage = type(self)(
                **self.arguments() | disabled_updates,
                batch_size=self.batch_size,
                seed=self.seed + 1,
                dtype=self.dtype_policy,
                name="discriminator_pretraining",
            )
        stage.compile()
        return stage

    def scores(
        self, texts: tf.Tensor, labels: tf.Tensor | None, seeds: tf.Tensor | None = None
    ) -> tf.Tensor:
        """Returns the logit of each text being real, of shape `(batch_size,)`.

        Args:
            texts: Token ids of shape `(batch_size, sequence_length)`, or soft tokens of shape
                `(batch_size, sequence_length, vocabulary_size)`.
            labels: optional int tensor of shape `(batch_size,)`.
            seeds: optional int64 tensor of shape `(batch_size,)`. If given, the discriminator
                runs in training mode, with these dropout seeds.
        """
        logits = self._call_discriminator(texts, seeds)
        if logits.shape.rank == 3:
            return average_over_tokens(logits[..., 0], texts)
        return logits[:, 0] if logits.shape[1] == 1 else tf.gather(logits, labels, batch_dims=1)

    def side_scores(self, batch: Batch, dropout: bool) -> list[tf.Tensor]:
        """Returns `scores` for the real and generated batches. `dropout` selects training mode."""
        return tf.split(self.scores(*self._concatenate_real_and_generated(batch, dropout)), 2)

    def reward(self, texts: tf.Tensor, labels: tf.Tensor | None) -> tf.Tensor:
        """Returns rewards in `[0, 1]` of shape `(batch_size,)`. The default is `P(real)`."""
        return tf.sigmoid(self.scores(texts, labels))

    def discrimination(self, batch: Batch, training: bool) -> tf.Tensor:
        """Returns the discriminator loss per real and generated pair, of shape `(batch_size,)`."""
        return losses.discriminator_loss(*self.side_scores(batch, training))

    def compute_context(self, seeds: tf.Tensor, labels: tf.Tensor | None) -> tf.Tensor | None:
        return self.language_model.compute_context(seeds, labels)

    def prepare(self, batch: Batch) -> Batch:
        _, context, seeds, temperature, max_length = self._get_samples(batch)
        return {"generated": sample(self.create_policy(), context, seeds, temperature, max_length)}

    def updates(self) -> dict[str, Update]:
        # The generator is updated first, so that its gradient is on-policy.
        return {
            "generator": Update(
                self.language_model,
                self._compute_generator_loss,
                self.generator_steps,
                inputs=self._compute_reward_signal,
            ),
            "discriminator": Update(
                self.discriminator,
                self._compute_discriminator_loss,
                self.discriminator_steps,
                gate=self._is_gate_open,
            ),
        }

    def default_optimizer(self, name: str) -> keras.Optimizer:
        return build_clipped_adam(
            self.discriminator_learning_rate if name == "discriminator" else self.learning_rate
        )

    def _call_discriminator(self, texts: tf.Tensor, seeds: tf.Tensor | None = None) -> tf.Tensor:
        """Runs the discriminator, in training mode if and only if there are dropout `seeds`."""
        return call_network(self.discriminator, texts, training=seeds is not None, seeds=seeds)

    def _concatenate_real_and_generated(
        self, batch: Batch, training: bool
    ) -> tuple[tf.Tensor, tf.Tensor | None, tf.Tensor | None]:
        """Returns the token ids, labels and dropout seeds of the real, then the generated texts."""
        seeds = [randomness.fork(batch["seeds"], stream) for stream in _DROPOUT_STREAMS]
        return (
            concatenate_batches(batch["tokens"], batch["generated"]),
            tf.tile(batch["labels"], [2]) if "labels" in batch else None,
            tf.concat(seeds, 0) if training else None,
        )

    def _get_samples(self, batch: Batch) -> Samples:
        seeds = randomness.fork(batch["seeds"], _SAMPLE_STREAM)
        context = self.compute_context(seeds, batch.get("labels"))
        return Samples(batch.get("generated"), context, seeds, self.temperature, self.max_length)

    def _create_scorer(self, batch: Batch) -> Callable[[tf.Tensor, tf.Tensor], tf.Tensor]:
        """Returns the estimator's reward function of texts and their indices in `batch`."""
        labels = batch.get("labels")
        is_per_token = isinstance(self.estimator, TokenRewards)
        compute_rewards = self._compute_token_rewards if is_per_token else self.reward
        return lambda texts, indices: compute_rewards(
            texts, None if labels is None else tf.gather(labels, indices)
        )

    def _compute_token_rewards(self, texts: tf.Tensor, labels: tf.Tensor | None) -> tf.Tensor:
        """Returns rewards in `[-1, 1]` that broadcast to `(batch_size, sequence_length)`."""
        return 2 * self.reward(texts, labels)[:, None] - 1

    def _compute_reward_signal(self, batch: Batch, training: bool) -> Batch:
        if self.estimator is None:
            return {}
        rewards = self.reward(batch["generated"], batch.get("labels"))
        if not training:
            # No metric depends on the signal, and rollouts are most of the cost of a step.
            return {"rewards": rewards, "signal": rewards[:, None]}
        samples, scorer = self._get_samples(batch), self._create_scorer(batch)
        signal = self.estimator.signal(self.create_policy(), samples, scorer, rewards)
        return {"rewards": rewards, "signal": signal}

    def _compute_reward_loss(self, batch: Batch, training: bool) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the loss of each generated text, and the NLL of each of its tokens."""
        assert self.estimator is not None
        if isinstance(self.estimator, GumbelSoftmax):
            # This estimator only relaxes the tokens. The loss is the non-saturating GAN loss.
            soft_tokens, nll = self._relax_samples(batch, training)
            return -tf.math.log(self.reward(soft_tokens, batch.get("labels")) + 1e-6), nll
        policy, samples = self.create_policy().with_training(training), self._get_samples(batch)
        return self.estimator.loss(policy, samples, self._create_scorer(batch), batch["signal"])

    def _relax_samples(self, batch: Batch, training: bool) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the generated texts as Gumbel-softmax soft tokens, and the NLL of each token."""
        assert isinstance(self.estimator, GumbelSoftmax)
        policy = self.create_policy().with_training(training)
        return self.estimator.relax(policy, self._get_samples(batch), self.step.value)

    def _compute_generator_loss(self, batch: Batch, training: bool) -> Objective:
        real_nll = self.language_model.token_nll(batch, training)
        nll = average_token_losses(real_nll, batch)
        if self.estimator is None:
            return nll, {"loss": nll, "nll": nll}
        loss, generated_nll = self._compute_reward_loss(batch, training)
        if self.mle_weight:
            loss += self.mle_weight * tf.reduce_sum(real_nll, 1)
        reward = tally(batch["rewards"])
        mean_nll = nll.total / tf.maximum(nll.count, 1)
        return tally(apply_sample_weight(loss, batch)), {
            "loss": Tally(self.mle_weight * mean_nll * reward.count - reward.total, reward.count),
            "nll": nll,
            "reward": reward,
            "entropy": tally(generated_nll, batch["generated"] != PAD),
        }

    def _compute_discriminator_loss(self, batch: Batch, training: bool) -> Objective:
        loss = tally(apply_sample_weight(self.discrimination(batch, training), batch))
        return loss, {"discriminator_loss": loss} | ({} if self.generator_steps else {"loss": loss})

    def _compute_discriminator_accuracy(self, batch: Batch) -> Tally:
        real_scores, generated_scores = self.side_scores(batch, dropout=False)
        return tally(tf.concat([real_scores > 0, generated_scores <= 0], 0))

    def _is_gate_open(self, batch: Batch) -> tf.Tensor:
        accuracy = self._compute_discriminator_accuracy(batch)
        correct_count, count = tf.unstack(sum_over_replicas(tf.stack(accuracy)))
        is_open = correct_count / count < self.gate
        self.record({"discriminator_accuracy": accuracy, "gate_open": tally(is_open)})
        return is_open

    def _get_metric_inputs(self, batch: Batch) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor | None]:
        return self.language_model._get_metric_inputs(batch)


def build_highway_discriminator(
    config: HighwayGANConfig, tokenizer: Tokenizer, output_count: int = 1, views: int = 1
) -> Descriptor:
    """Returns SeqGAN's discriminator: a Kim CNN with a highway layer."""
    return build_descriptor(
        config, tokenizer, output_count, highway=True, views=views, name="discriminator"
    )


def average_over_tokens(values: tf.Tensor, texts: tf.Tensor) -> tf.Tensor:
    """Returns the mean of `(batch_size, sequence_length)` values over each text's tokens."""
    token_ids = tf.argmax(texts, -1) if texts.shape.rank == 3 else texts
    mask = tf.cast(token_ids != PAD, tf.float32)
    return tf.reduce_sum(values * mask, 1) / tf.reduce_sum(mask, 1)
