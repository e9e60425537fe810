"""The scores that select each stage's weights, and an accuracy estimate free of selection bias."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import keras
import numpy as np

from keras_textgan import metrics
from keras_textgan.data import Corpus
from keras_textgan.evaluation import Evaluator, Scores
from keras_textgan.evaluation.evaluator import DEFAULT_SAMPLE_COUNT
from keras_textgan.models.text_model import TextModel

_MAX_REFERENCE_COUNT = 50_000
_LATENT_SAMPLE_COUNT = 2 * DEFAULT_SAMPLE_COUNT
# Keeps a ratio of BLEU scores defined when both are 0.
_BLEU_OFFSET = 0.01
_FOLD_COUNT = 5


class ModelSelector:
    """Scores the stages of a run on held-out texts.

    Args:
        train: `Corpus`. The training texts.
        held_out: `Corpus`. The validation texts.
    """

    def __init__(self, train: Corpus, held_out: Corpus) -> None:
        self.train = train
        self.held_out = held_out

    @cached_property
    def evaluator(self) -> Evaluator:
        # Without smoothing, BLEU-4 would be 0 in every early interval.
        return Evaluator(
            self.train, self.held_out, references=_MAX_REFERENCE_COUNT, smoothing=True, strict=False
        )

    @cached_property
    def real_scores(self) -> Scores:
        """The metrics of the held-out texts."""
        return self.score_texts(self.evaluator.held_out)

    def score_texts(self, corpus: Corpus) -> Scores:
        return self.evaluator.score(corpus.texts, corpus.labels, quick=True)

    def create_score_fn(self, stage: TextModel) -> Callable[[Scores], Scores]:
        """Returns the `score_fn` of `BestWeights` for `stage.selection_metric`."""
        match stage.selection_metric:
            case "val_loss":
                return lambda logs: {"score": -logs["val_loss"]}
            case "val_accuracy":
                return lambda logs: {"score": logs["val_accuracy"]}
            case "last_step":
                return lambda logs: {"score": float(stage.step.numpy())}
            case "latent_distance":
                return partial(_score_latent_vectors, stage, stage.encode(self.held_out))
            case "sample_quality":
                return partial(self._score_samples, stage)
        raise ValueError(f"Unknown `selection_metric`. Received: {stage.selection_metric!r}")

    def _score_samples(self, stage: TextModel, logs: Scores) -> Scores:
        """Scores `label accuracy * sqrt(quality * diversity) * novelty`, relative to real text."""
        with stage.allow_copies():
            scores = self.score_texts(self.evaluator.sample(stage, DEFAULT_SAMPLE_COUNT))
        quality = _compute_capped_ratio(scores["bleu_4"], self.real_scores["bleu_4"])
        diversity = _compute_capped_ratio(self.real_scores["self_bleu"], scores["self_bleu"])
        novelty = scores["distinct"] * (1 - scores["copied"])
        label_accuracy = scores.get("label_accuracy", 1)
        return scores | {"score": label_accuracy * (quality * diversity) ** 0.5 * novelty}


def _score_latent_vectors(stage: TextModel, real_vectors: np.ndarray, logs: Scores) -> Scores:
    distance = metrics.frechet_distance(real_vectors, stage.generate_codes(_LATENT_SAMPLE_COUNT))
    return {"frechet_distance": distance, "score": -distance}


def _compute_capped_ratio(numerator: float, denominator: float) -> float:
    return min(1, (numerator + _BLEU_OFFSET) / (denominator + _BLEU_OFFSET))


class CrossFittedAccuracy(keras.callbacks.Callback):
    """Estimates the accuracy of a classifier whose checkpoint was selected on the same texts.

    The best of several accuracies on one set of texts is biased upwards. This callback records
    which texts each checkpoint classifies correctly, so that `cross_fit` can score each text with
    a checkpoint that was selected without it.

    Args:
        held_out: `Corpus`. The labeled validation texts.
    """

    def __init__(self, held_out: Corpus) -> None:
        super().__init__()
        self.held_out = held_out
        self.state: dict[str, list[list[int]]] = {"is_correct": []}

    def on_epoch_end(self, epoch: int, logs: dict | None = None) -> None:
        self.state["is_correct"].append(self._compute_correctness(self.model).astype(int).tolist())

    def estimate(self, classifier: TextModel) -> dict[str, Any]:
        """Returns the summary entries for the final `classifier`: accuracy, count and interval."""
        is_correct = cross_fit(self._compute_correctness(classifier), self.state["is_correct"])
        accuracy, *bounds = metrics.compute_accuracy_interval(
            int(is_correct.sum()), len(is_correct)
        )
        return {
            "classifier_accuracy": accuracy,
            "classifier_accuracy_count": len(is_correct),
            "classifier_accuracy_interval": bounds,
        }

    def _compute_correctness(self, classifier: TextModel) -> np.ndarray:
        return np.array(classifier.classify(self.held_out)) == self.held_out.labels


def cross_fit(final: np.ndarray, candidates: list[list[int]]) -> np.ndarray:
    """Returns whether each example is classified correctly when its fold is not used for selection.

    For each of five folds, the other folds select the most accurate candidate. If they select the
    same one as all examples do, the fold had no influence and keeps the results of the final
    classifier. Otherwise it gets the results of the candidate that they select.

    Args:
        final: boolean array of shape `(example_count,)`. The results of the final classifier,
            which is the most accurate candidate or was trained further from it.
        candidates: The results of each checkpoint, of shape `(checkpoint_count, example_count)`.
            Empty if no checkpoint was selected by accuracy.

    Example:
        >>> cross_fit(np.array([True, False]), [[1, 0], [0, 1]]).tolist()
        [False, False]
    """
    is_correct = final.copy()
    if not candidates:
        return is_correct
    results = np.array(candidates, bool)
    selected_index = results.sum(axis=1).argmax()
    for fold in range(_FOLD_COUNT):
        in_fold = np.arange(len(final)) % _FOLD_COUNT == fold
        index = results[:, ~in_fold].sum(axis=1).argmax()
        if index != selected_index:
            is_correct[in_fold] = results[index, in_fold]
    return is_correct
