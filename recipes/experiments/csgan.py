"""The experiments of the CS-GAN paper (Li et al., 2018) on one dataset and seed."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import keras
import numpy as np
from scipy.special import log_softmax

from experiments.study import Result, Study
from keras_textgan.callbacks.best_weights import BestWeights
from keras_textgan.data import Corpus, Splits
from keras_textgan.evaluation import Scores
from keras_textgan.evaluation.evaluator import DEFAULT_SAMPLE_COUNT
from keras_textgan.models import CSGAN, TextClassifier
from keras_textgan.models.config import select_effective_settings
from keras_textgan.models.text_model import TextModel
from keras_textgan.text.examples import Examples
from keras_textgan.training.run_directory import History
from keras_textgan.training.trainer import Trainer

_VALIDATION_INTERVALS = 8
# Validating a GAN generates one text per row, so it gets fewer rows than model selection.
_MAX_VALIDATION_ROWS = 256
_MAX_SELECTION_ROWS = 2500


@dataclass
class CSGANExperiment:
    """Trains the variants of CS-GAN and their baselines from one shared pretraining.

    Each classifier is the checkpoint with the highest accuracy on the dev split. Each result has
    its test `accuracy` in percent.

    Attributes:
        study: Stores the checkpoints and results.
        name: Identifies the dataset and seed in file names.
        splits: The labeled rows.
        seed: Seed of all models.
        settings: Overrides of the `paper` preset.
        steps: Number of training steps by stage name.
    """

    study: Study
    name: str
    splits: Splits
    seed: int
    settings: Mapping[str, Any]
    steps: Mapping[str, int]

    def run_cnn_baseline(self) -> Result:
        """Scores the pretrained classifier, from which the variants of CS-GAN start."""
        return self.study.run_cached(
            f"{self.name}-cnn", lambda: self._score_classifier(self.classifier)
        )

    def run_duplication_baseline(self) -> Result:
        """Trains the classifier for the adversarial steps, on real instead of generated rows."""

        def run_experiment() -> Result:
            model = self._load_pretrained("classifier")
            pretrained = model.classifier
            classifier = TextClassifier(
                pretrained.tokenizer,
                pretrained.network,
                pretrained.max_length,
                pretrained.label_names,
                model.learning_rate,
                batch_size=2 * model.batch_size,
                seed=self.seed + 1,
            )
            classifier.compile()
            self._fit_classifier("duplicated", classifier, self.steps["adversarial"])
            return self._score_classifier(classifier)

        return self.study.run_cached(f"{self.name}-duplicated", run_experiment)

    def run_augmentation_baseline(self, load_corpus: Callable[[], Corpus]) -> Result:
        """Trains a new classifier on an augmented corpus, for the total steps of a variant."""

        def run_experiment() -> Result:
            classifier = self._build_model().classifier
            steps = self.steps["classifier"] + self.steps["adversarial"]
            self._fit_classifier("augmented", classifier, steps, classifier.examples(load_corpus()))
            return self._score_classifier(classifier)

        return self.study.run_cached(f"{self.name}-augmented", run_experiment)

    def run_variant(self, variant: str, beta: float = 1.0) -> Result:
        """Trains a variant. The result adds `history`, and the final `texts` and `labels`."""
        name = f"{variant}-{beta:g}"

        def run_experiment() -> Result:
            stage_names = "language_model", "classifier", "discriminator"
            model = self._load_pretrained(*stage_names, variant=variant, beta=beta)
            best_weights, history = self._fit_stage(
                name, model, self.steps["adversarial"], model.classifier
            )
            real_labels = self.splits.train.subsample(DEFAULT_SAMPLE_COUNT).labels or []
            labels = np.resize(real_labels, DEFAULT_SAMPLE_COUNT).tolist()
            texts = model.generate(DEFAULT_SAMPLE_COUNT, seed=0, label=labels)
            best_weights.restore()
            return self._score_classifier(model.classifier) | {
                "history": history,
                "texts": texts,
                "labels": labels,
            }

        return self.study.run_cached(f"{self.name}-{name}", run_experiment)

    def compute_feature_distance(self, variant: str) -> float:
        """Returns the L2 distance between the mean features of generated and of test texts."""

        def run_experiment() -> Result:
            features = self.classifier.features(self.run_variant(variant)["texts"])
            difference = features.mean(0) - self.test_features.mean(0)
            return {"distance": float(np.linalg.norm(difference))}

        return self.study.run_cached(f"{self.name}-{variant}-features", run_experiment)["distance"]

    @cached_property
    def classifier(self) -> TextClassifier:
        """The classifier that is trained on real rows only."""
        return self._load_pretrained("classifier").classifier

    @cached_property
    def test_features(self) -> np.ndarray:
        """The features of the test texts under `classifier`."""
        return self.classifier.features(self.splits.test.texts)

    def _build_model(self, **overrides: Any) -> CSGAN:
        # The variants share `settings`, although only the full model has rollouts.
        settings = select_effective_settings(CSGAN, "paper", {**self.settings, **overrides})
        return CSGAN.from_preset("paper", self.splits.train, self.seed, **settings)

    @cached_property
    def _trainer(self) -> Trainer:
        model = self._build_model()
        validation = model.examples(self.splits.dev.subsample(_MAX_VALIDATION_ROWS))
        return Trainer(model.examples(self.splits.train), validation, self.study.directory)

    def _load_pretrained(self, *stage_names: str, **overrides: Any) -> CSGAN:
        """Builds a model and restores `stage_names`, training each stage on its first use."""
        model = self._build_model(**overrides)
        for name, stage in model.stages().items():
            if name == "classifier" and name in stage_names:
                self._fit_classifier(name, model.classifier, self.steps[name])
            elif name in stage_names:
                self._trainer.fit_stage(
                    f"{self.name}-{name}", stage, self.steps[name], max_intervals=2
                )
        return model

    def _fit_classifier(
        self, name: str, classifier: TextClassifier, steps: int, train: Examples | None = None
    ) -> None:
        best_weights, _ = self._fit_stage(name, classifier, steps, classifier, train)
        best_weights.restore()

    def _fit_stage(
        self,
        name: str,
        stage: TextModel,
        steps: int,
        classifier: TextClassifier,
        train: Examples | None = None,
    ) -> tuple[BestWeights, History]:
        """Trains `stage`, and tracks the checkpoint with the best dev accuracy of `classifier`."""
        name = f"{self.name}-{name}"
        trainer = self._trainer if train is None else replace(self._trainer, train=train)
        train_examples = classifier.examples(trainer.train.corpus.subsample(DEFAULT_SAMPLE_COUNT))
        dev_examples = classifier.examples(self.splits.dev.subsample(_MAX_SELECTION_ROWS))

        def log_real_metrics(epoch: int, logs: dict) -> None:
            logs |= _evaluate_classifier(classifier, train_examples, "real_")
            logs |= _evaluate_classifier(classifier, dev_examples, "val_real_")

        def get_score(logs: Scores) -> Scores:
            return {"score": logs["val_real_accuracy"]}

        best_weights = BestWeights(
            trainer.get_best_weights_path(name), stage.weights, get_score, name
        )
        best_weights.set_model(stage)
        callbacks = [keras.callbacks.LambdaCallback(on_epoch_end=log_real_metrics), best_weights]
        result = trainer.fit_stage(
            name, stage, steps, callbacks=callbacks, max_intervals=_VALIDATION_INTERVALS
        )
        return best_weights, result.history

    def _score_classifier(self, classifier: TextClassifier) -> Result:
        return {"accuracy": 100 * classifier.accuracy(self.splits.test)}


def _evaluate_classifier(classifier: TextClassifier, examples: Examples, prefix: str) -> Scores:
    logits = classifier._map_texts(classifier.call, examples)
    losses = -log_softmax(logits, 1)[np.arange(len(logits)), examples.labels]
    return {
        f"{prefix}loss": float(losses.mean()),
        f"{prefix}accuracy": float(np.mean(logits.argmax(1) == examples.labels)),
    }
