"""StoryGAN: LaTextGAN extended to sequences of sentences."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from keras_textgan import losses, randomness
from keras_textgan.data import Corpus
from keras_textgan.data.sentences import split_sentences
from keras_textgan.decoding import Policy, TiltedPolicy, sample, sampling
from keras_textgan.decoding.loop import get_shape_invariant
from keras_textgan.errors import InputError
from keras_textgan.models.autoencoder import Autoencoder
from keras_textgan.models.config import (
    MAX_LAYER_SIZE,
    TINY_DECODER_SETTINGS,
    StagePlan,
    declare_stage_plans,
    setting,
)
from keras_textgan.models.latextgan import (
    GENERATOR_STREAM,
    INFERENCE_STREAM,
    NGRAM_STREAM,
    LaTextGAN,
    LaTextGANConfig,
)
from keras_textgan.models.resampling import Generation
from keras_textgan.models.story_batches import build_story_fields, compute_recency, flatten_stories
from keras_textgan.models.text_generator import GenerationRequest
from keras_textgan.models.update import Batch, Objective, Tally, Update, tally
from keras_textgan.networks import Recall, StoryNetwork
from keras_textgan.serialization import serializable
from keras_textgan.text.examples import MAX_AUTO_LENGTH, Examples
from keras_textgan.text.tokens import END, PAD, count_tokens, pad_to_width, shift_right

_TYPICAL_SENTENCE_COUNT = 12
_CANDIDATE_COUNT = 16

_SECOND_SAMPLE_STREAM = "second draw"
_CANDIDATE_CHOICE_STREAM = "choice"
_STOP_STREAM = "stop"


@dataclass(frozen=True, kw_only=True)
class StoryGANConfig(LaTextGANConfig):
    """The settings of `StoryGAN`. A warm start from a `LaTextGAN` copies the inherited fields."""

    width: int = 128
    critic_steps: int = 2
    max_codes: int = 200_000
    adversarial_batch_size: int = 16
    adversarial_learning_rate: float = 2e-3
    story_units: int = setting(
        64, "The size of the GRUs over the earlier sentences.", (1, MAX_LAYER_SIZE)
    )
    max_sentences: int = setting(40, "The maximum number of sentences per story.", (1, 10_000))
    recall: bool = setting(True, "Bias the decoder towards the tokens of earlier sentences.")
    energy_weight: float = setting(10.0, "The weight of the energy score in the generator loss.")
    choosiness: float = setting(
        8.0, "The inverse temperature at which the critic samples one of 16 latent vectors."
    )
    plans: Mapping[str, StagePlan] = declare_stage_plans(
        autoencoder=StagePlan(0.8, 5, 400, 10_000), adversarial=StagePlan(0.2, 1, 2000, 10_000)
    )

    def _count_weights(self, vocabulary_size: int) -> int:
        count = 2 * self.story_units * (3 * self.story_units + self.width)
        return count + super()._count_weights(vocabulary_size)

    def _count_activations(self, vocabulary_size: int, length: int) -> int:
        size = _TYPICAL_SENTENCE_COUNT * (12 * self.story_units + vocabulary_size)
        count = self.adversarial_batch_size * size
        return count + super()._count_activations(vocabulary_size, length)


_PRESETS = {
    # A bag of tokens encodes the names and genre of a sentence, and whether it is an ending.
    "tiny": StoryGANConfig(
        **TINY_DECODER_SETTINGS,
        phrase_buckets=None,
        code_noise=0.8,
        batch_size=64,
        temperature=0.5,
        plans={
            "autoencoder": StagePlan(0.5, 4, 600, 20_000),
            "adversarial": StagePlan(0.5, 1, 5000, 5000),
        },
    ),
    "base": StoryGANConfig(),
}


class _StoryState(NamedTuple):
    """The state of each story after the sentences that have been generated.

    Attributes:
        generator: float tensor of shape `(batch_size, story_units)`. The generator's GRU state.
        critic: float tensor of the same shape. The critic's GRU state.
        recency: float tensor of shape `(batch_size, vocabulary_size)`. See `compute_recency`.
    """

    generator: tf.Tensor
    critic: tf.Tensor
    recency: tf.Tensor

    def gather(self, indices: tf.Tensor) -> _StoryState:
        return _StoryState(*(tf.gather(tensor, indices) for tensor in self))


@serializable
class StoryGAN(LaTextGAN):
    """A LaTextGAN for whole stories, as proposed in the last section of its paper.

    The generator maps noise and the earlier latent vectors to the next sentence's latent vector,
    and predicts when to stop. The critic scores each latent vector given the earlier ones. The
    earlier vectors always encode actual text: real sentences in training, and the generated
    sentences in `generate`.

    Args:
        autoencoder: `Autoencoder`. As in `LaTextGAN`.
        recall: optional `keras_textgan.networks.Recall`. Biases the decoder towards earlier tokens,
            because a latent vector is too small to encode names. It trains by maximum likelihood.
        energy_weight: float. The weight of the energy score in the generator loss. It is a proper
            scoring rule, and learns the order of sentences much faster than the critic.
        choosiness: float. `generate` samples one of 16 candidate latent vectors with probability
            proportional to `exp(choosiness * critic_score)`. `0` samples uniformly.
        max_sentences: int. The maximum number of sentences per story. Longer training stories
            are truncated.
        **kwargs: The arguments of `LaTextGAN`. `generator` and `critic` are `StoryNetwork`s.

    Example:

    >>> stories = ["Ann wakes. She eats.", "Bob runs. He rests."]
    >>> model = StoryGAN.from_preset("tiny", stories, tokenizer="word")
    >>> list(model.updates())
    ['critic', 'generator', 'recall']

    Reference:

    - Freeman, Shors and Sapalidis, 2021, *Unsupervised Text Generation Using Generative
      Adversarial Networks*.
    """

    config_class = StoryGANConfig
    presets = _PRESETS
    generates_stories = True

    writing_generator: StoryNetwork
    critic: StoryNetwork

    def __init__(
        self,
        autoencoder: Autoencoder,
        recall: Recall | None = None,
        energy_weight: float = 10.0,
        choosiness: float = 8.0,
        max_sentences: int = 40,
        **kwargs: Any,
    ) -> None:
        metric_names = ["stop_loss", "energy"]
        if recall is not None:
            metric_names.append("recall_loss")
        super().__init__(autoencoder, metric_names=metric_names, **kwargs)
        self.recall = recall
        self.energy_weight = energy_weight
        self.choosiness = choosiness
        self.max_sentences = max_sentences
        # The distance between latent distributions does not measure the order of sentences.
        self.selection_metric = "last_step"

    @classmethod
    def parts(cls, config: Any, autoencoder: Autoencoder, corpus: Corpus) -> dict[str, Any]:
        story_count = len(set(corpus.documents or range(len(corpus))))
        if corpus.labels or story_count == len(corpus):
            raise InputError(
                "StoryGAN requires unlabelled stories of several sentences each, one story per "
                f"line or cell. Received: {len(corpus):,} sentences in {story_count:,} stories, "
                f"with {len(corpus.label_names)} classes"
            )
        latent_size = autoencoder.latent_size
        generator = StoryNetwork(
            latent_size,
            config.story_units,
            input_size=config.noise_size,
            output_size=latent_size,
            width=config.width,
            blocks=config.generator_blocks,
            fixed_length=autoencoder.encoder.fixed_length,
            stops=True,
            name="generator",
        )
        critic = StoryNetwork(
            latent_size,
            config.story_units,
            input_size=latent_size,
            output_size=1,
            width=config.width,
            blocks=config.critic_blocks,
            name="critic",
        )
        feature_size = autoencoder.decoder.output_weights()[0].shape[1]
        return {
            "generator": generator,
            "critic": critic,
            "recall": Recall(feature_size, name="recall") if config.recall else None,
            **config.get_values("energy_weight", "choosiness", "max_sentences"),
        }

    def sentences(self, n: int, seed: int = 0, temperature: float | None = None) -> Corpus:
        """Generates stories and returns their first `n` sentences.

        Args:
            n: int. The number of sentences.
            seed: int. The random seed.
            temperature: optional float. Defaults to the model's `temperature`.

        Returns:
            A `Corpus` whose `documents` are the story index of each sentence.
        """
        stories: list[list[str]] = []
        batch_size = math.ceil(n / _TYPICAL_SENTENCE_COUNT)
        while sum(map(len, stories)) < n:
            seeds = seed + (np.arange(len(stories), len(stories) + batch_size) << 32)
            texts = self.generate(batch_size, seeds.tolist(), temperature)
            stories += [list(split_sentences(text)) or [text] for text in texts]
        documents = [index for index, story in enumerate(stories) for _ in story]
        return Corpus([text for story in stories for text in story][:n], documents=documents[:n])

    def generate_codes(self, n: int, seed: int = 0) -> np.ndarray:
        """Returns the latent vectors of `n` generated sentences, of shape `(n, latent_size)`."""
        return self.encode(self.sentences(n, seed))

    @property
    def max_prompt_tokens(self) -> int:
        return MAX_AUTO_LENGTH

    def prepare(self, batch: Batch) -> Batch:
        return flatten_stories(batch)

    def updates(self) -> dict[str, Update]:
        # The number of sentences varies between batches.
        updates = {
            name: update._replace(fixed_shapes=False) for name, update in super().updates().items()
        }
        if self.recall is not None:
            updates["recall"] = Update(self.recall, self._compute_recall_loss)
        return updates

    def default_optimizer(self, name: str) -> keras.Optimizer:
        if name == "recall":
            return keras.optimizers.Adam(0.02, beta_2=0.99)
        return super().default_optimizer(name)

    def _get_batch_fields(self, examples: Examples) -> dict[str, Any]:
        return build_story_fields(examples, self.encode, self.max_sentences, self.max_codes)

    def _compute_conditions(self, network: StoryNetwork, batch: Batch) -> tf.Tensor:
        return tf.gather_nd(network.states(batch["story_latents"]), batch["positions"])

    def _compute_generator_loss(self, batch: Batch, training: bool) -> Objective:
        states = self.generator.states(batch["story_latents"])
        states_before = tf.gather_nd(states, batch["positions"])
        states_after = tf.gather_nd(states[:, 1:], batch["positions"])
        samples = [
            self._generate_latents(self.generator, batch["seeds"], stream, states_before, training)
            for stream in (GENERATOR_STREAM, _SECOND_SAMPLE_STREAM)
        ]
        adversarial_loss, metrics = self._compute_adversarial_loss(samples[0], batch)
        stop_logits = self.generator.stop_logits(states_after)[:, 0]
        stop_loss = tally(tf.nn.sigmoid_cross_entropy_with_logits(batch["is_last"], stop_logits))
        energy = tally(losses.energy_score(batch["codes"], *samples))
        total = adversarial_loss.total + stop_loss.total + self.energy_weight * energy.total
        metrics |= {"stop_loss": stop_loss, "energy": energy}
        return Tally(total, adversarial_loss.count), metrics

    def _compute_recall_loss(self, batch: Batch, training: bool) -> Objective:
        assert self.recall is not None
        # This loss needs the full softmax, so it uses only one sentence per story.
        tokens, latents, seeds, positions = (
            tf.gather(batch[name], batch["sampled_indices"])
            for name in ("texts", "codes", "seeds", "positions")
        )
        tokens, vocabulary_size = tokens[:, 0], self.tokenizer.vocabulary_size()
        latents += self.autoencoder.code_noise * randomness.normal(seeds, latents.shape[1])
        recency = compute_recency(batch["story_tokens"], positions, vocabulary_size)
        biases, repeat_biases = self.recall(
            *self.decoder.output_weights(), recency, training=training
        )
        token_indices = tf.cast(tf.where(tokens != PAD), tf.int32)
        features = self.decoder.compute_features(shift_right(tokens), latents, training=False)
        logits = self.decoder.logits(tf.gather_nd(features, token_indices))
        is_repeat = compute_recency(tokens[..., None], token_indices, vocabulary_size) > 0
        logits += tf.where(is_repeat, repeat_biases, tf.gather(biases, token_indices[:, 0]))
        targets = tf.gather_nd(tokens, token_indices)
        loss = tally(-tf.gather(tf.nn.log_softmax(logits), targets, batch_dims=1))
        return loss, {"recall_loss": loss}

    def _generate_for_ngram_critic(self, batch: Batch) -> tf.Tensor:
        vocabulary_size = self.tokenizer.vocabulary_size()
        state = _StoryState(
            self._compute_conditions(self.writing_generator, batch),
            self._compute_conditions(self.critic, batch),
            compute_recency(batch["story_tokens"], batch["positions"], vocabulary_size),
        )
        seeds = randomness.fork(batch["seeds"], NGRAM_STREAM)
        temperature = tf.fill(tf.shape(seeds), float(self.temperature))
        tokens = self._sample_sentence(
            self.create_policy(), state, seeds, temperature, self.max_length
        )
        return pad_to_width(tokens, self.max_length)

    def _sample_sentence(
        self,
        policy: Policy,
        state: _StoryState,
        seeds: tf.Tensor,
        temperature: tf.Tensor,
        max_length: tf.Tensor | int,
    ) -> tf.Tensor:
        if self.recall is not None:
            biases, repeat_biases = self.recall(*self.decoder.output_weights(), state.recency)
            policy = TiltedPolicy(policy, biases, repeat_biases, temperature)
        latents = self._sample_next_latents(state, seeds)
        return sample(policy, latents, seeds, temperature, max_length)

    def _sample_next_latents(self, state: _StoryState, seeds: tf.Tensor) -> tf.Tensor:
        """Generates candidate latent vectors, and samples one per story by its critic score."""
        batch_size = tf.size(seeds)
        story_indices = tf.range(_CANDIDATE_COUNT * batch_size) // _CANDIDATE_COUNT
        candidate_seeds = randomness.fork(seeds[:, None], tf.range(_CANDIDATE_COUNT))
        candidates = self._generate_latents(
            self.writing_generator,
            tf.reshape(candidate_seeds, [-1]),
            INFERENCE_STREAM,
            tf.gather(state.generator, story_indices),
        )
        scores = self._score_latents(candidates, tf.gather(state.critic, story_indices))
        probabilities = tf.nn.softmax(self.choosiness * tf.reshape(scores, [-1, _CANDIDATE_COUNT]))
        uniforms = randomness.uniform(randomness.fork(seeds, _CANDIDATE_CHOICE_STREAM), 1)[:, 0]
        offsets = sampling.sample_index(probabilities, uniforms)
        return tf.gather(candidates, _CANDIDATE_COUNT * tf.range(batch_size) + offsets)

    def _generate_texts(self, request: GenerationRequest) -> Generation:
        """Generates one story per seed. A prompt is the first of at least two sentences."""
        batch_size, policy = tf.size(request.seeds), self.create_policy(request.truncation)

        def append_sentence(
            step: tf.Tensor, active_indices: tf.Tensor, state: _StoryState, stories: tf.Tensor
        ) -> tuple:
            seeds = randomness.fork(tf.gather(request.seeds, active_indices), step)
            temperature = tf.gather(request.temperature, active_indices)

            def generate_sentences(indices: tf.Tensor, seeds: tf.Tensor) -> Generation:
                tokens = self._sample_sentence(
                    policy,
                    state.gather(indices),
                    seeds,
                    tf.gather(temperature, indices),
                    request.max_length,
                )
                return Generation(self.tokenizer.detokenize(tokens), tokens)

            sentences = self._resample_copies(generate_sentences, seeds)
            extended = tf.gather(stories, active_indices) + " " + sentences.texts
            stories = tf.tensor_scatter_nd_update(stories, active_indices[:, None], extended)
            state = self._advance_state(state, sentences.tokens)
            stop_probabilities = tf.sigmoid(self.writing_generator.stop_logits(state.generator))
            uniforms = randomness.uniform(randomness.fork(seeds, _STOP_STREAM), 1)
            unfinished_indices = tf.where(uniforms >= stop_probabilities)[:, 0]
            return (
                step + 1,
                tf.gather(active_indices, unfinished_indices),
                state.gather(unfinished_indices),
                stories,
            )

        stories = tf.fill([batch_size], "") if request.prompts is None else request.prompts
        state = self._get_initial_state(batch_size, request.prompts)
        loop_variables = tf.constant(0), tf.range(batch_size), state, stories
        *_, stories = tf.while_loop(
            lambda step, indices, *_: (step < self.max_sentences) & (tf.size(indices) > 0),
            append_sentence,
            loop_variables,
            shape_invariants=tf.nest.map_structure(get_shape_invariant, loop_variables),
        )
        return Generation(tf.strings.strip(stories), tf.fill([batch_size, 1], END))

    def _get_initial_state(self, batch_size: tf.Tensor, prompts: tf.Tensor | None) -> _StoryState:
        zeros = tf.zeros([batch_size, self.critic.reader.units])
        state = _StoryState(zeros, zeros, tf.zeros([batch_size, self.tokenizer.vocabulary_size()]))
        if prompts is None:
            return state
        tokens = tf.ensure_shape(self.tokenizer.rows(prompts).to_tensor(), [None, None])
        has_prompt = count_tokens(tokens)[:, None] > 1
        prompted_state = self._advance_state(state, tokens)
        return tf.nest.map_structure(partial(tf.where, has_prompt), prompted_state, state)

    def _advance_state(self, state: _StoryState, tokens: tf.Tensor) -> _StoryState:
        """Returns the state after the sentence `tokens`."""
        latents = self.autoencoder._encode_tokens(tokens)
        vocabulary_size = self.tokenizer.vocabulary_size()
        segment_ids = tf.range(tf.shape(tokens)[0])[:, None] * vocabulary_size + tokens
        counts = tf.math.unsorted_segment_sum(
            tf.ones_like(segment_ids), segment_ids, tf.size(state.recency)
        )
        is_present = tf.reshape(counts, [-1, vocabulary_size]) > 0
        return _StoryState(
            self.writing_generator.reader.step(latents, [state.generator])[0],
            self.critic.reader.step(latents, [state.critic])[0],
            tf.where(is_present, 1.0, state.recency / (1 + state.recency)),
        )
