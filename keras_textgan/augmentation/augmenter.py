"""The augmentation pipeline: train, generate, filter and validate per fold, then select rows."""

import logging
import math
import shutil
from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from keras_textgan import metrics
from keras_textgan.augmentation.backbones import Backbones
from keras_textgan.augmentation.filtering import (
    DetailFilter,
    RowSelector,
    TextFilter,
    strip_formula_prefix,
)
from keras_textgan.augmentation.generation import (
    CandidateGenerator,
    KeywordSampler,
    train_generator,
)
from keras_textgan.augmentation.pseudo_labeling import LabeledText, PseudoLabeler
from keras_textgan.augmentation.quotas import allocate_quotas, undersample_largest_classes
from keras_textgan.augmentation.state import load_or_compute
from keras_textgan.augmentation.validation import PSEUDO_LABELER, ClassifierComparison, Fold
from keras_textgan.data import Corpus
from keras_textgan.data.records import describe_dropped
from keras_textgan.errors import TrainingError

# The default row count is derived from a word count, so that run time is similar for all tables.
_DEFAULT_WORD_COUNT = 50_000
_MAX_DEFAULT_RATIO = 50
_MAX_TRAINING_ROWS = 3000
_CANDIDATES_PER_ROW = 1.4
_MAX_GENERATION_ATTEMPTS = 3
# Replaces a training text that is empty without its formula prefix.
_EMPTY_TEXT_PLACEHOLDER = "#"

logger = logging.getLogger(__name__)


class Augmenter:
    """Generates synthetic rows for a labeled corpus and validates them.

    Args:
        corpus: The real rows.
        redacted_texts: The texts of `corpus` after redaction. The generator and the pseudo-labeler
            are trained on these only. Pass `corpus.texts` for a public corpus.
        backbones: The pretrained models.
        row_count: Number of rows to add, or `None` for the default. If it is given or `balance`
            is set, generation is retried for classes that are below their quota.
        balance: Whether to equalize the class sizes.
        adversarial: Whether to run CS-GAN's adversarial stages. `None` runs them for the LSTM only.
        seed: Seed of training and generation.
    """

    def __init__(
        self,
        corpus: Corpus,
        redacted_texts: Sequence[str],
        backbones: Backbones,
        *,
        row_count: int | None,
        balance: bool,
        adversarial: bool | None,
        seed: int,
    ) -> None:
        self.corpus = corpus
        self.backbones = backbones
        self.row_count = row_count or _compute_default_row_count(corpus, balance)
        self.max_attempts = _MAX_GENERATION_ATTEMPTS if row_count or balance else 1
        self.balance = balance
        self.adversarial = backbones.language_model is None if adversarial is None else adversarial
        self.seed = seed
        self._redacted_texts = dict(zip(corpus.texts, redacted_texts, strict=True))
        self._detail_filter = DetailFilter(corpus.texts, redacted_texts)

    def augment(
        self, folds: Sequence[Fold], state_directory: Path
    ) -> tuple[list[LabeledText], dict[str, Any]]:
        """Returns the synthetic rows and the summary.

        Args:
            folds: One generator is trained per fold.
            state_directory: Stores checkpoints and candidates. Existing ones are reused.

        Raises:
            TrainingError: If no candidate is selected.
        """
        comparison = ClassifierComparison()
        candidates: list[str] = []
        dropped: Counter[str] = Counter()
        for index, fold in enumerate(folds):
            logger.info(
                f"Training generator {index + 1} of {len(folds)} on {len(fold.train):,} rows."
            )
            selector = self._build_selector(fold.train, math.ceil(self.row_count / len(folds)))
            directory = state_directory / f"fold-{index}"
            generate = partial(
                self._generate_candidates, fold.train, selector, self.seed + index, directory
            )
            generated = load_or_compute(directory.with_suffix(".json"), generate)
            shutil.rmtree(directory, ignore_errors=True)
            candidates += generated["texts"]
            dropped.update(generated["dropped"])

            comparison.add_fold(fold, selector.select_rows(generated["texts"]).rows)
            if self.backbones.embedder:
                predictions = selector.labeler.predict(fold.held_out.texts)
                comparison.predictions[PSEUDO_LABELER] += predictions

        # Validation is complete, so the final selection can be fitted to all real rows.
        selection = self._build_selector(self.corpus, self.row_count).select_rows(candidates)
        candidate_count = len(candidates) + dropped.total()
        dropped = selection.dropped + dropped
        if not selection.rows:
            raise TrainingError(
                f"No rows were added: all {candidate_count:,} candidates were dropped "
                f"({describe_dropped(dropped)}). Classes with too few usable candidates: "
                f"{', '.join(map(repr, selection.deficits))}. "
                "More real rows, or another `generator` (--generator), may help."
            )
        class_sizes = Counter([*(self.corpus.labels or []), *(row[1] for row in selection.rows)])
        if self.balance:
            _log_class_balance(class_sizes, selection.deficits, len(self.corpus))
        return selection.rows, {
            "asked_rows": self.row_count,
            "class_sizes": dict(class_sizes),
            "candidates": candidate_count,
            "dropped": dict(dropped),
            "generator": self.backbones.generator_name,
            "judge": self.backbones.judge_name,
            "adversarial": self.adversarial,
            "folds": len(folds),
            "verdict": comparison.summarize("macro_f1" if self.balance else "accuracy"),
        }

    def _get_training_rows(self, corpus: Corpus) -> Corpus:
        """Returns the redacted subsample of `corpus` that models are fitted to."""
        sample = undersample_largest_classes(corpus, _MAX_TRAINING_ROWS, self.seed)
        return Corpus([self._redacted_texts[text] for text in sample.texts], sample.labels)

    def _build_selector(self, corpus: Corpus, row_count: int) -> RowSelector:
        training_texts = [strip_formula_prefix(self._redacted_texts[text]) for text in corpus.texts]
        class_sizes = Counter(corpus.labels)
        return RowSelector(
            TextFilter(corpus.texts, training_texts),
            PseudoLabeler(self._get_training_rows(corpus), self.backbones.embed),
            allocate_quotas(class_sizes, row_count, self.balance),
            class_sizes if self.balance else None,
        )

    def _generate_candidates(
        self, corpus: Corpus, selector: RowSelector, seed: int, directory: Path
    ) -> dict[str, Any]:
        """Trains a generator on `corpus`, and samples up to `max_attempts` times for the quotas."""
        rows = self._get_training_rows(corpus)
        texts = [strip_formula_prefix(text) or _EMPTY_TEXT_PLACEHOLDER for text in rows.texts]
        backbone = self.backbones.language_model
        model = train_generator(
            Corpus(texts, rows.labels), backbone, self.adversarial, seed, directory
        )
        keyword_sampler = None
        if self.backbones.word_ranks:
            word_scores = selector.labeler.score_words(self.backbones.word_embeddings)
            keyword_sampler = KeywordSampler(
                self.backbones.word_ranks, word_scores, model.tokenizer
            )

        generator = CandidateGenerator(model, keyword_sampler, self._detail_filter, seed, directory)
        for _ in range(self.max_attempts):
            deficits = selector.select_rows(generator.texts).deficits
            if not deficits:
                break
            counts = {name: math.ceil(_CANDIDATES_PER_ROW * deficits[name]) for name in deficits}
            generator.generate(list(Counter(counts).elements()))
        return {"texts": generator.texts, "dropped": generator.dropped}


def _log_class_balance(class_sizes: Counter[str], deficits: Counter[str], real_count: int) -> None:
    """Warns about classes that are smaller than the largest, or that limit the common size."""
    max_size = max(class_sizes.values())
    undersized_classes = {name: size for name, size in class_sizes.items() if size < max_size}
    if undersized_classes:
        sizes = ", ".join(f"{name!r} ({size:,})" for name, size in undersized_classes.items())
        causes = []
        if deficit_classes := [repr(name) for name in undersized_classes if deficits[name]]:
            causes.append(
                f"Too few candidates passed the filters for {', '.join(deficit_classes)}."
            )
        if any(size + deficits[name] < max_size for name, size in undersized_classes.items()):
            ratio = math.ceil(100 * (max_size * len(class_sizes) - real_count) / real_count) / 100
            causes.append(f"Equal sizes need a `ratio` (--ratio) of at least {ratio:g}.")
        logger.warning(
            f"These classes did not reach the {max_size:,} rows of the largest class: {sizes}. "
            + " ".join(causes)
        )
    elif deficits:
        logger.warning(
            f"Every class has {max_size:,} rows, fewer than planned, because too few candidates "
            f"passed the filters for {deficits.most_common(1)[0][0]!r}."
        )


def _compute_default_row_count(corpus: Corpus, balance: bool) -> int:
    mean_length = np.mean([len(metrics.tokenize(text)) for text in corpus.texts])
    row_count = min(_MAX_DEFAULT_RATIO * len(corpus), math.ceil(_DEFAULT_WORD_COUNT / mean_length))
    if not balance:
        return row_count
    class_sizes = Counter(corpus.labels).values()
    deficit = max(class_sizes) * len(class_sizes) - len(corpus)
    return max(row_count, min(deficit, len(corpus) // 3))
