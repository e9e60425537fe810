"""The sections of the report that describe a text generator, and its projector files."""

import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from tensorboard.plugins import projector

from keras_textgan import metrics
from keras_textgan.data import Corpus, clean
from keras_textgan.evaluation import Evaluator, Scores, curves
from keras_textgan.evaluation.report import plots
from keras_textgan.models.text_model import TextModel
from keras_textgan.storage import write_atomically, write_text

COPY_PLACEHOLDER = "(copy of a training text)"

_DISPLAYED_SAMPLE_COUNT = 20
_MAX_DISPLAYED_LABELS = 30
_MIN_SAMPLES_PER_LABEL = 3
_LATENT_VECTOR_COUNT = 500
_INTERPOLATION_COUNT = 3
_SAMPLING_SEED = 1
# In order of priority: a slow model reaches the time limit before the end.
_TEMPERATURES = 1.0, 0.7, 0.5, 0.85, 0.3
_MAX_CURVE_SECONDS = 5.0
_VECTORS_PATH = "projector/codes.tsv"
_METADATA_PATH = "projector/texts.tsv"


@dataclass
class GeneratorReport:
    """Computes the generator's sections of the report.

    Args:
        model: The trained generator.
        evaluator: `Evaluator` with the run's training and held-out texts.
        samples: `Corpus`. The samples that the summary scored.
        sampling_seconds: float. The time that generating them took.
        log_directory: `Path`. TensorBoard's directory, which receives the projector files.
    """

    model: TextModel
    evaluator: Evaluator
    samples: Corpus
    sampling_seconds: float
    log_directory: Path

    @cached_property
    def scores(self) -> tuple[Scores, Scores]:
        """The metrics of the model, and those of the held-out texts."""
        sample_scores = self.evaluator.score(self.samples.texts, self.samples.labels)
        return sample_scores | self.evaluator.model_scores(self.model), self.evaluator.real

    def build_sections(self) -> dict[str, Any]:
        """Return the template's values, and write the projector files of a latent model."""
        points = self._compute_quality_curve()
        corpora = {"generated": self.samples, "held out": self.evaluator.held_out}
        lengths = {
            source: [len(metrics.tokenize(text)) for text in corpus.texts]
            for source, corpus in corpora.items()
        }
        sections: dict[str, Any] = {
            "curve_plot": plots.render_quality_curve(points, self.evaluator.real),
            "curve_table": curves.format_table(points),
            "length_plot": plots.render_length_histograms(lengths),
            "samples": self._find_nearest_training_texts(),
        }
        if self.model.has_latents:
            sections["latent_space"] = self._build_latent_space_section()
            sections["interpolations"] = self._build_interpolations()
        if (classifier := self.model.get_classifier()) is not None:
            sections["feature_plot"] = self._render_features(classifier)
        return sections

    def _compute_quality_curve(self) -> list[Scores]:
        points = [{"temperature": self.model.temperature} | self.scores[0]]
        deadline = time.monotonic() + _MAX_CURVE_SECONDS
        seconds_per_point = self.sampling_seconds * self.evaluator.count / len(self.samples)
        for temperature in _TEMPERATURES:
            start_time = time.monotonic()
            if temperature == self.model.temperature or start_time + seconds_per_point >= deadline:
                continue
            points += self.evaluator.curve(
                self.model, [temperature], seed=_SAMPLING_SEED, quick=True
            )
            seconds_per_point = time.monotonic() - start_time
        return sorted(points, key=lambda point: point["temperature"])

    def _find_nearest_training_texts(self) -> dict[str, list[tuple[str, str, float]]]:
        """Return `(sample, nearest text, similarity)` rows for the most frequent labels."""
        texts_by_label = defaultdict(list)
        for index, text in enumerate(self.samples.texts):
            texts_by_label[self.samples.labels[index] if self.samples.labels else ""].append(text)
        labels = sorted(texts_by_label, key=lambda label: -len(texts_by_label[label]))
        labels = sorted(labels[:_MAX_DISPLAYED_LABELS])
        count = max(_MIN_SAMPLES_PER_LABEL, _DISPLAYED_SAMPLE_COUNT // len(labels))
        rows_by_label = {}
        for label in labels:
            texts = texts_by_label[label][:count]
            indices, similarities = self.evaluator.neighbours.nearest(texts)
            nearest_texts = self.evaluator.train.select(indices).texts
            rows_by_label[label] = list(
                zip(texts, nearest_texts, similarities.tolist(), strict=True)
            )
        return rows_by_label

    def _build_latent_space_section(self) -> dict[str, Any]:
        # Held-out texts come from few documents, whose clusters would look like missing modes.
        texts = self.evaluator.train.subsample(_LATENT_VECTOR_COUNT).texts
        real = self.model.encode(texts)
        generated = self.model.generate_codes(len(texts), seed=_SAMPLING_SEED)
        write_projector_files(
            self.log_directory,
            np.concatenate([real, generated]),
            texts + self._mask_copies(self.model.decode(generated)),
            ["real"] * len(texts) + ["generated"] * len(texts),
        )
        return {"plot": plots.render_latent_space(real, generated), "count": len(texts)}

    def _build_interpolations(self) -> list[tuple[str, list[str], str]]:
        count = 2 * _INTERPOLATION_COUNT
        texts = self.evaluator.held_out.texts + self.evaluator.train.subsample(count).texts
        return [
            (start, self._mask_copies(self.model.interpolate(start, end)), end)
            for start, end in zip(texts[:count:2], texts[1:count:2], strict=False)
        ]

    def _mask_copies(self, texts: list[str]) -> list[str]:
        """Apply the copy filter to decoded texts, which `generate` did not resample."""
        is_copy = self.model.find_copies(texts)
        return [COPY_PLACEHOLDER if is_copy[index] else text for index, text in enumerate(texts)]

    def _render_features(self, classifier: TextModel) -> str:
        count = self.evaluator.count
        features = {
            "training": classifier.features(self.evaluator.train.subsample(count).texts),
            "generated": classifier.features(self.samples.texts[:count]),
        }
        held_out_features = classifier.features(self.evaluator.held_out.texts)
        return plots.render_feature_statistics(held_out_features, features)


def write_projector_files(
    log_directory: Path, vectors: np.ndarray, texts: Sequence[str], sources: Sequence[str]
) -> None:
    """Write `vectors` for TensorBoard's projector, each with its text and source."""
    with write_atomically(log_directory / _VECTORS_PATH) as temporary_path:
        np.savetxt(temporary_path, vectors, "%.5g", "\t")
    # The format has no quoting, so `clean` replaces tabs and line breaks by spaces.
    rows = (
        f"{clean(text) or '(empty)'}\t{source}\n"
        for text, source in zip(texts, sources, strict=True)
    )
    write_text(log_directory / _METADATA_PATH, "text\tsource\n" + "".join(rows))
    config = projector.ProjectorConfig()
    config.embeddings.add(
        tensor_name="latent_vectors", tensor_path=_VECTORS_PATH, metadata_path=_METADATA_PATH
    )
    projector.visualize_embeddings(str(log_directory), config)
