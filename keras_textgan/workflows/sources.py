"""What is to be judged, with the real text that it may fairly stand beside."""

import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from keras_textgan.data import Corpus, clean
from keras_textgan.errors import InputError
from keras_textgan.evaluation import Evaluator
from keras_textgan.evaluation.sample_files import read_samples
from keras_textgan.storage import MODEL_FILE, TRAINED_PRESETS, find_model_file
from keras_textgan.training import run_directory
from keras_textgan.training.origin import Origin
from keras_textgan.workflows.references import RealText, Sides, with_known_labels
from keras_textgan.workflows.serving import load

logger = logging.getLogger(__name__)


@dataclass
class Subject:
    """A model or a set of samples.

    Attributes:
        name: What results call it.
        content: A model's file until that is loaded, a model, or a `Corpus` of samples.
        origin: Its run, if it has one.
        sides: Its training text, and real text to stand beside it.
        may_have_seen: Nothing shows that it did not learn from that real text.
    """

    name: str
    content: Any
    origin: Origin | None = None
    sides: Sides = Sides(Corpus([]), Corpus([]))  # noqa: RUF009
    may_have_seen: bool = False

    def samples(self, evaluator: Evaluator, n: int, seed: int, temperature: float | None) -> Corpus:
        if isinstance(self.content, Corpus):
            return self.content.subsample(n)
        return evaluator.sample(self.content, n, seed, temperature)


def find_subjects(sources: Any, real: RealText) -> list[Subject]:
    """Read and check everything that can be without TensorFlow."""
    subjects = [_subject(name, source) for name, source in _named(sources).items()]
    first_run = next((each.origin for each in subjects if each.origin), None)
    labelled = all(isinstance(each.content, Corpus) and each.content.labels for each in subjects)
    for subject in subjects:
        # The others share the first run's real text, so that their figures can be compared.
        run = subject.origin or first_run
        subject.sides = real.sides_of(run) if run else real.sides(labelled)
        subject.may_have_seen = not (subject.origin or (real.training and subject.sides.is_test))
        if subject.may_have_seen:
            logger.warning(
                f"It is not known what {subject.name} was trained on, so all real text counts as "
                "its training text. With a separate test file as reference, add --training FILE."
            )
        if isinstance(subject.content, Corpus):
            subject.content = _like(subject.content, subject.sides.train, subject.name)
    return subjects


def load_subjects(subjects: Sequence[Subject], n: int, **options: Any) -> list[Evaluator]:
    """Open the models. Return an evaluator for each subject, all with the same count."""
    for subject in subjects:
        if isinstance(subject.content, Path):
            subject.content = load(subject.content)
        if not (isinstance(subject.content, Corpus) or hasattr(subject.content, "generate")):
            raise InputError(f"{subject.name} holds a classifier, which writes no text.")
    evaluators: dict[int, Evaluator] = {}
    for subject in subjects:
        if id(subject.sides) not in evaluators:
            models = [each.content for each in subjects if each.sides is subject.sides]
            held_out = _within_limits(subject.sides.held_out, models)
            evaluator = Evaluator(subject.sides.train, held_out, n, **options)
            if evaluator.overlap:
                logger.warning(f"Left out {evaluator.overlap:,} real texts that training has too.")
            evaluators[id(subject.sides)] = evaluator
    sizes = [len(each.content) for each in subjects if isinstance(each.content, Corpus)]
    count = min(sizes + [each.count for each in evaluators.values()])
    for evaluator in evaluators.values():
        evaluator.count = count
    return [evaluators[id(subject.sides)] for subject in subjects]


def _named(sources: Any) -> Mapping[str, Any]:
    if isinstance(sources, list | tuple):
        paths = [str(each) for each in sources if isinstance(each, str | os.PathLike)]
        if len(set(paths)) < len(sources):
            raise InputError("List each path once. Give models and texts in a dict, by name.")
        sources = dict(zip(paths, sources, strict=True))
    elif not isinstance(sources, Mapping):
        sources = {str(sources) if isinstance(sources, str | os.PathLike) else "model": sources}
    if not sources:
        raise InputError("There is nothing to judge. Give a run folder or a file of samples.")
    return sources


def _subject(name: str, source: Any) -> Subject:
    if hasattr(source, "generate") or isinstance(source, Corpus):
        return Subject(name, source)
    is_model = isinstance(source, str | os.PathLike) and (
        source in TRAINED_PRESETS or Path(source).is_dir() or Path(source).suffix == ".keras"
    )
    if not is_model:
        return Subject(name, read_samples(source))
    file = find_model_file(source)
    in_run = file.name == MODEL_FILE and file.with_name(run_directory.SETTINGS_FILE).exists()
    return Subject(name, file, Origin(file.parent) if in_run else None)


def _like(samples: Corpus, train: Corpus, name: str) -> Corpus:
    """Clean the samples as the real text was, and spell their labels as it does."""
    samples = replace(samples, texts=[clean(text, train.cleaning) for text in samples.texts])
    if len(known := with_known_labels(samples, train)) < len(samples):
        raise InputError(
            f"{len(samples) - len(known):,} labels in {name} are not among the real text's: "
            f"{', '.join(train.label_names[:20])}. Check --label-column."
        )
    return known


def _within_limits(held_out: Corpus, models: Sequence[Any]) -> Corpus:
    """Long texts get a lower BLEU, so they would flatter a model that writes only short ones."""
    for model in models:
        if hasattr(model, "examples") and (held_out.labels or not model.label_names) and held_out:
            held_out = model.examples(held_out).corpus
    return held_out
