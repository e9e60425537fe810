"""The experiments of the LaTextGAN paper: GANs on one shared autoencoder, and their baselines."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import keras

from experiments.study import Result, Study
from keras_textgan import metrics
from keras_textgan.data import Corpus, Splits
from keras_textgan.evaluation.evaluator import Evaluator
from keras_textgan.evaluation.likelihood import compute_paired_bleu
from keras_textgan.models import Autoencoder, LanguageModel, LaTextGAN
from keras_textgan.models.text_generator import TextGenerator
from keras_textgan.training.trainer import Trainer

_MAX_SENTENCE_WORDS = 30
_SAVED_SAMPLE_COUNT = 5
_RECONSTRUCTION_COUNT = 2000
_PLOTTED_LATENT_COUNT = 500
_FRECHET_LATENT_COUNT = 4000
_MAX_VALIDATION_TEXTS = 512
_VALIDATION_INTERVALS = 30


@dataclass
class LaTextGANExperiment:
    """Trains and scores the models of the paper. As published, each keeps its last weights.

    No text is redacted and no sample is filtered, so `copied` is the raw copy rate.

    Attributes:
        study: Stores the checkpoints and results.
        splits: Sentences with the `paper` cleaning. Only reconstruction uses the test split.
        settings: Overrides of the `paper` preset for every GAN.
        example_count: Number of training examples, over all epochs, per autoencoder or baseline.
        generator_updates: Number of generator updates per GAN.
    """

    study: Study
    splits: Splits
    settings: Mapping[str, Any]
    example_count: int
    generator_updates: int

    @cached_property
    def evaluator(self) -> Evaluator:
        return Evaluator(_drop_long_texts(self.splits.train), _drop_long_texts(self.splits.dev))

    def run_paper_gan(self, name: str, overrides: Mapping[str, Any], seed: int = 0) -> Result:
        """Trains the published model on the shared autoencoder, for any `max_length`."""

        def run_experiment() -> Result:
            model = self._build_gan("paper", {**overrides, **self.settings}, seed)
            model.autoencoder.set_weights(self._shared_autoencoder.get_weights())
            return self._train_and_score_gan(f"{name}-{seed}", model, decays=False)

        return self.study.run_cached(f"{name}-{seed}", run_experiment)

    def run_language_model(self, name: str, settings: Mapping[str, Any]) -> Result:
        """Trains the language model that is the baseline of the paper."""

        def run_experiment() -> Result:
            model = LanguageModel.from_preset("paper", self.splits.train, **settings)
            self._train_by_likelihood(name, model, decays=False)
            return self._score_samples(model)

        return self.study.run_cached(name, run_experiment)

    def run_base_gan(self, name: str, settings: Mapping[str, Any]) -> Result:
        """Trains both stages of the `base` preset."""

        def run_experiment() -> Result:
            model = self._build_gan("base", settings)
            self._train_by_likelihood(f"{name}-autoencoder", model.autoencoder, decays=True)
            return self._train_and_score_gan(name, model, decays=True)

        return self.study.run_cached(name, run_experiment)

    def run_base_autoencoder(self, name: str, settings: Mapping[str, Any]) -> Result:
        """Trains only the autoencoder of the `base` preset."""

        def run_experiment() -> Result:
            autoencoder = self._build_gan("base", settings).autoencoder
            self._train_by_likelihood(name, autoencoder, decays=True)
            return self._score_reconstruction(autoencoder)

        return self.study.run_cached(name, run_experiment)

    @cached_property
    def _shared_autoencoder(self) -> Autoencoder:
        autoencoder = self._build_gan("paper", self.settings).autoencoder
        self._train_by_likelihood("autoencoder", autoencoder, decays=False)
        return autoencoder

    def _build_gan(self, preset: str, settings: Mapping[str, Any], seed: int = 0) -> LaTextGAN:
        return LaTextGAN.from_preset(preset, self.splits.train, seed, privacy=False, **settings)

    def _build_trainer(self, model: TextGenerator) -> Trainer:
        validation = model.examples(self.splits.dev.subsample(_MAX_VALIDATION_TEXTS))
        return Trainer(model.examples(self.splits.train), validation, self.study.directory)

    def _train_by_likelihood(self, name: str, model: TextGenerator, decays: bool) -> None:
        steps = math.ceil(self.example_count / model.batch_size)
        self._build_trainer(model).fit_stage(name, model, steps, decays=decays)

    def _train_and_score_gan(self, name: str, model: LaTextGAN, decays: bool) -> Result:
        trainer = self._build_trainer(model)
        real_latents = model.encode(trainer.train.corpus.subsample(_FRECHET_LATENT_COUNT))

        def log_distance(epoch: int, logs: dict) -> None:
            generated_latents = model.generate_codes(len(real_latents))
            logs["frechet_distance"] = metrics.frechet_distance(real_latents, generated_latents)

        result = trainer.fit_stage(
            name,
            model,
            self.generator_updates * model.critic_steps,
            decays=decays,
            callbacks=[keras.callbacks.LambdaCallback(on_epoch_end=log_distance)],
            max_intervals=_VALIDATION_INTERVALS,
        )
        return {
            **self._score_samples(model),
            **self._score_reconstruction(model.autoencoder),
            "history": result.history,
            "real_latents": real_latents[:_PLOTTED_LATENT_COUNT].tolist(),
            "generated_latents": model.generate_codes(len(real_latents))[
                :_PLOTTED_LATENT_COUNT
            ].tolist(),
        }

    def _score_reconstruction(self, autoencoder: Autoencoder) -> Result:
        texts = _drop_long_texts(self.splits.test).subsample(_RECONSTRUCTION_COUNT).texts
        reconstructions = autoencoder.decode(autoencoder.encode(texts))
        return {"reconstruction_bleu": compute_paired_bleu(texts, reconstructions)}

    def _score_samples(self, model: TextGenerator) -> Result:
        texts = self.evaluator.sample(model).texts
        return {"scores": self.evaluator.score(texts), "texts": texts[:_SAVED_SAMPLE_COUNT]}


def _drop_long_texts(corpus: Corpus) -> Corpus:
    """Applies the sentence length limit of the paper."""
    return Corpus(
        [text for text in corpus.texts if len(metrics.tokenize(text)) <= _MAX_SENTENCE_WORDS]
    )
