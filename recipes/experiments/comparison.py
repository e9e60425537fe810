"""Quality-diversity curves of several models that are trained for equal time on one corpus."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Any

import keras

from experiments.oracle import Oracle
from experiments.study import Result, Study, logger
from keras_textgan import metrics, workflows
from keras_textgan.data import Corpus
from keras_textgan.errors import InputError, TrainingError
from keras_textgan.evaluation import Scores
from keras_textgan.evaluation.likelihood import compute_total_nll
from keras_textgan.models.config import select_effective_settings
from keras_textgan.registry import MODEL_TYPES
from keras_textgan.storage import MODEL_FILE

_MAX_SAMPLE_COUNT = 10_000
_NLL_TEXT_COUNT = 1000


def assign_settings(
    model_names: Sequence[str], settings: Mapping[str, Any]
) -> dict[str, dict[str, Any]]:
    """Returns, for each model, those `settings` that have an effect on it.

    Raises:
        InputError: If a setting has no effect on any of the models.
    """
    settings_by_model = {
        name: select_effective_settings(
            MODEL_TYPES[name].load_class(), "base", settings, has_labels=False
        )
        for name in model_names
    }
    if unused_names := sorted(set(settings).difference(*settings_by_model.values())):
        raise InputError(
            f"Each --set must have an effect on one of {', '.join(model_names)}. "
            f"Received: {', '.join(unused_names)}"
        )
    return settings_by_model


@dataclass
class ModelComparison:
    """The protocol of Texygen (Zhu et al., 2018): smoothed BLEU-4 against all test texts.

    Attributes:
        study: Stores a run directory and the results of each model.
        train: The training texts. As many texts are generated, up to 10,000.
        test: Held-out real texts.
        oracle: The source of the texts, if they are synthetic. Its NLL then replaces BLEU.
    """

    study: Study
    train: Corpus
    test: Corpus
    oracle: Oracle | None = None

    @cached_property
    def real_scores(self) -> Scores:
        """The metrics of the training texts, as the reference point of the curves."""
        return self._score_texts(self.train.subsample(_MAX_SAMPLE_COUNT).texts) | {"copied": 0.0}

    def compute_curve(
        self, name: str, options: Mapping[str, Any], temperatures: Sequence[float]
    ) -> list[Scores]:
        """Trains the model `name` with `options`, and scores it at each of `temperatures`."""
        self.study.run_cached(name, partial(self._train_model, name, options))
        # Unlike `workflows.load`, Keras also loads the best model of a run that collapsed.
        path = self.study.directory / name / MODEL_FILE
        load_model = cache(partial(keras.saving.load_model, path, compile=False))
        return [
            self.study.run_cached(
                f"{name}-at-{temperature:g}", partial(self._score_model, load_model, temperature)
            )
            for temperature in sorted(temperatures)
        ]

    def _train_model(self, name: str, options: Mapping[str, Any]) -> Result:
        directory = self.study.directory / name
        try:
            summary = workflows.train(self.train, directory, name, report=False, **options)
        except TrainingError as error:
            if not (directory / MODEL_FILE).exists():
                raise
            logger.warning(f"{error} Scoring the best checkpoint of {name} before that.")
            return {"stages": {}, "note": str(error)}
        return {"stages": summary["stages"], "note": ""}

    def _score_model(self, load_model: Callable[[], Any], temperature: float) -> Scores:
        model, count = load_model(), min(_MAX_SAMPLE_COUNT, len(self.train))
        with model.allow_copies():
            scores = self._score_texts(model.generate(count, seed=0, temperature=temperature))
        if self.oracle and not model.has_latents:
            examples = model.examples(self.test.subsample(_NLL_TEXT_COUNT))
            total_nll = compute_total_nll(model, examples, None, temperature)
            scores["nll_per_word"] = total_nll / (len(examples.corpus) * self.oracle.length)
        return {"temperature": temperature} | scores

    def _score_texts(self, texts: list[str]) -> Scores:
        scores = {"self_bleu": metrics.self_bleu(texts), "copied": self._copies.rate(texts)}
        if self.oracle:
            return scores | {"oracle_nll": self.oracle.compute_nll(texts[:_NLL_TEXT_COUNT])}
        return scores | {"bleu_4": self._bleu.score(texts, smoothing=True)[-1]}

    @cached_property
    def _copies(self) -> metrics.Copies:
        return metrics.Copies(self.train.texts)

    @cached_property
    def _bleu(self) -> metrics.Bleu:
        return metrics.Bleu(self.test.texts)
