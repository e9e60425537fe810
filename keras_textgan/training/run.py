"""A training run: all stages of a model, with model selection, a summary and a report."""

import logging
import math
import time
from functools import cached_property
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

import keras
import numpy as np

from keras_textgan.callbacks import CollapseGuard, TextSamples
from keras_textgan.callbacks.best_weights import BestWeights
from keras_textgan.data import Corpus
from keras_textgan.distribute import is_chief
from keras_textgan.errors import InputError, MemorizationError
from keras_textgan.evaluation.evaluator import DEFAULT_SAMPLE_COUNT
from keras_textgan.models.config import StagePlan
from keras_textgan.models.text_model import TextModel
from keras_textgan.storage import MODEL_FILE, SUMMARY_FILE, write_text
from keras_textgan.training import run_directory
from keras_textgan.training.model_selection import CrossFittedAccuracy, ModelSelector
from keras_textgan.training.trainer import Trainer

# Planned step counts are a multiple of this, so that `steps_per_execution` divides them.
_STEP_MULTIPLE = 10
# A time budget reserves these amounts for the summary and the report.
_SUMMARY_SECONDS = 20
_REPORT_SECONDS = 6
_REPORT_TEXTS_PER_SECOND = 35_000
# Model selection samples with seed 0, so scores with that seed would be biased upwards.
_SUMMARY_SEED = 1
_SUMMARY_SAMPLE_COUNT = 5
# Indexing a larger training set would add seconds to the summary.
_MAX_NEAR_COPY_REFERENCES = 20_000
_ADVERSARIAL_STAGE = "adversarial"
_LANGUAGE_MODEL_STAGE = "language_model"

logger = logging.getLogger(__name__)


class TrainingRun:
    """Trains the stages of a model in a run directory.

    Args:
        model: The model. `train_stages` requires one from `from_preset` or `from_corpus`.
        train: `Corpus`. The training texts, already redacted if the model has `privacy`.
        held_out: `Corpus`. The validation texts, from the same redaction.
        directory: `Path`. The locked run directory.
    """

    def __init__(self, model: TextModel, train: Corpus, held_out: Corpus, directory: Path) -> None:
        self.model = model
        self.directory = directory
        examples = model.examples(train)
        if missing_labels := sorted(set(train.label_names) - set(examples.corpus.label_names)):
            raise InputError(
                f"Every text of class {missing_labels[0]!r} is longer than `max_length`. Increase "
                f"it (--set max_length=N). Received: max_length={model.max_length}"
            )
        real_train = examples.corpus.drop_synthetic()
        if not real_train:
            raise InputError("Validation requires real rows, but all rows are marked synthetic.")
        validation = self._drop_long_texts(held_out)
        self.training_count, self.held_out_count = len(examples.corpus), len(validation)
        self.dropped = train.dropped | {
            "too long": examples.dropped_count + len(held_out) - len(validation)
        }
        if not validation:
            logger.warning("The validation split is empty, so metrics use the training texts.")
            validation = real_train
        self.trainer = Trainer(examples, model.examples(validation), directory)
        self.selector = ModelSelector(examples.corpus, validation)
        self.accuracy = CrossFittedAccuracy(validation)

    def _drop_long_texts(self, held_out: Corpus) -> Corpus:
        """Apply `max_length`. Unlike `model.examples`, this allows an empty result."""
        if not held_out:
            return held_out
        lengths = self.model.tokenizer.rows(held_out.texts).row_lengths().numpy()
        return held_out.select(np.flatnonzero(lengths <= self.model.max_length).tolist())

    def train_stages(
        self, steps: int | None = None, deadline: float | None = None, report: bool = False
    ) -> dict[str, Any]:
        """Train the remaining steps of each stage, save the model, and return the summary.

        Args:
            steps: optional int. Steps per stage. Defaults to the plans in the model's config.
            deadline: optional float. The `time.monotonic()` by which the run should end.
            report: bool. Whether to reserve time for `write_report` before the `deadline`.
        """
        logger.info(f"Training on {self.training_count:,} texts; {self.held_out_count:,} held out.")
        stages, plans = self.model.stages(), self.model.model_config.plans
        remaining_seconds = None if deadline is None else self._get_time_budget(deadline, report)
        records: dict[str, dict[str, Any]] = {}
        for name, stage in stages.items():
            seconds = None
            if remaining_seconds is not None:
                total_fraction = sum(
                    plans[other].time_fraction for other in stages if other not in records
                )
                seconds = max(remaining_seconds * plans[name].time_fraction / total_fraction, 1e-3)
            records[name] = self._train_stage(name, stage, plans[name], steps, seconds)
            if remaining_seconds is not None:
                remaining_seconds -= records[name]["seconds"]
        self.model.save(self.directory / MODEL_FILE)
        return self._write_summary(records)

    def _get_time_budget(self, deadline: float, report: bool) -> float:
        seconds = deadline - time.monotonic()
        reserved_seconds = min(_SUMMARY_SECONDS, seconds / 10)
        if report:
            report_seconds = _REPORT_SECONDS + self.training_count / _REPORT_TEXTS_PER_SECOND
            reserved_seconds += min(report_seconds, seconds / 3)
        return seconds - reserved_seconds

    def _train_stage(
        self, name: str, stage: TextModel, plan: StagePlan, steps: int | None, seconds: float | None
    ) -> dict[str, Any]:
        if steps is None:
            planned_steps = plan.compute_steps(
                self.training_count / stage.batch_size, seconds is not None
            )
            steps = math.ceil(planned_steps / _STEP_MULTIPLE) * _STEP_MULTIPLE
        stateful_callbacks: dict[str, keras.callbacks.Callback] = {}
        if name == _ADVERSARIAL_STAGE:
            stateful_callbacks["collapse"] = CollapseGuard()
        if stage.selection_metric == "val_accuracy":
            stateful_callbacks["accuracy"] = self.accuracy
        callbacks = list(stateful_callbacks.values())
        if best_weights := self._create_best_weights(name, stage):
            callbacks.append(best_weights)
        if name in (_LANGUAGE_MODEL_STAGE, _ADVERSARIAL_STAGE) and is_chief(stage):
            callbacks.append(TextSamples(run_directory.get_log_directory(self.directory, name)))
        result = self.trainer.fit_stage(
            name,
            stage,
            steps,
            seconds=seconds,
            decays=plan.decays,
            callbacks=callbacks,
            stateful_callbacks=stateful_callbacks,
        )
        if result.steps < min(steps, plan.min_steps) / 4:
            logger.warning(
                f"The {name} stage ran only {result.steps} steps and is undertrained. "
                "Increase `minutes` (--minutes)."
            )
        record = {"steps": result.steps, "seconds": round(result.seconds, 1)}
        return record | ({"best": best_weights.restore()} if best_weights else {})

    def _create_best_weights(self, name: str, stage: TextModel) -> BestWeights | None:
        if stage.selection_metric is None:
            return None
        # An interrupted run keeps its latest generator, which may be that of an early stage.
        saves_model = stage is self.model or stage.generates_text
        callback = BestWeights(
            self.trainer.get_best_weights_path(name),
            stage.get_selected_weights(),
            self.selector.create_score_fn(stage),
            name,
            self.directory / MODEL_FILE if saves_model else None,
        )
        callback.set_model(stage)
        if stage.selects_initial_weights and callback.best is None:
            callback.save_if_best(_LANGUAGE_MODEL_STAGE, {})
        return callback

    def _write_summary(self, records: dict[str, dict[str, Any]]) -> dict[str, Any]:
        summary = {
            "training_texts": self.training_count,
            "held_out_texts": self.held_out_count,
            "dropped": {reason: count for reason, count in self.dropped.items() if count},
            "stages": records,
            "model_from": [*records.values()][-1]["best"]["stage"],
        }
        if self.model.generates_text:
            try:
                samples, _ = self._timed_samples
            except MemorizationError as error:
                summary["memorization_error"] = str(error)
            else:
                lines = _format_samples(samples)
                summary |= self._assess_samples(samples)
                summary["samples"] = lines[:_SUMMARY_SAMPLE_COUNT]
                if is_chief(self.model):
                    write_text(self.directory / run_directory.SAMPLES_FILE, "\n".join(lines) + "\n")
        if (classifier := self.model.get_classifier()) is not None:
            summary |= self.accuracy.estimate(classifier)
        if is_chief(self.model):
            run_directory.write_json(self.directory / SUMMARY_FILE, summary)
        return summary

    def _assess_samples(self, samples: Corpus) -> dict[str, Any]:
        """Return the summary's metrics and their assessment, which use no pretrained model."""
        evaluator = self.selector.evaluator
        scores = self.selector.score_texts(samples)
        scores |= evaluator.compute_two_sample_scores(samples.texts, samples.documents)
        real_scores = self.selector.real_scores | evaluator.real_two_sample_scores
        if len(evaluator.train) <= _MAX_NEAR_COPY_REFERENCES:
            for corpus_scores, corpus in ((scores, samples), (real_scores, evaluator.held_out)):
                corpus_scores["near_copied"] = float(
                    evaluator.neighbours.near_copies(corpus.texts).mean()
                )
        assessment = evaluator.assess(scores, real_scores)
        return {"generated": scores, "real": real_scores, "assessment": assessment._asdict()}

    @cached_property
    def _timed_samples(self) -> tuple[Corpus, float]:
        """The samples of the final model, and the seconds that sampling took."""
        evaluator, start_time = self.selector.evaluator, time.monotonic()
        samples = evaluator.sample(self.model, DEFAULT_SAMPLE_COUNT, seed=_SUMMARY_SEED)
        return samples, time.monotonic() - start_time

    def write_report(self, summary: dict[str, Any]) -> None:
        """Write report.html. A failure is only logged, because the model is already saved."""
        try:
            from keras_textgan.evaluation import report

            log_directory, generator_report = self.directory / run_directory.LOG_DIRECTORY, None
            if self.model.generates_text:
                generator_report = report.GeneratorReport(
                    self.model, self.selector.evaluator, *self._timed_samples, log_directory
                )
            html = report.render_page(
                self.directory.resolve().name,
                type(self.model).__name__,
                run_directory.read_settings(self.directory),
                summary,
                {
                    name: run_directory.read_history(self.directory, name)
                    for name in summary["stages"]
                },
                generator_report,
                run_directory.describe_classifier_accuracy(summary),
            )
            write_text(self.directory / run_directory.REPORT_FILE, html)
        except Exception as error:
            logger.warning(
                f"The model is saved, but its report failed ({type(error).__name__}: {error}). "
                "Repeat the command to retry the report."
            )


def _format_samples(samples: Corpus) -> list[str]:
    """Return the lines of samples.txt: one per text, after its label, or per story."""
    if samples.labels:
        return list(map("{}\t{}".format, samples.labels, samples.texts, strict=True))
    sentences = zip(samples.documents or range(len(samples)), samples.texts, strict=True)
    documents = groupby(sentences, itemgetter(0))
    return [" ".join(text for _, text in document) for _, document in documents]
