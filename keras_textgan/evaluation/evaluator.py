"""Computes the metrics of generated text and of real held-out text."""

import logging
import random
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from keras_textgan import metrics
from keras_textgan.data import Corpus
from keras_textgan.errors import InputError, MemorizationError
from keras_textgan.evaluation.assessment import MAX_NGRAM_DETECTION_COUNT, Assessment, assess_scores
from keras_textgan.evaluation.curves import TEMPERATURES
from keras_textgan.evaluation.formatting import Scores

DEFAULT_SAMPLE_COUNT = 1000
DEFAULT_REFERENCE_COUNT = 200_000
"""The number of BLEU references in the LaTextGAN paper."""
DETECTION_ENCODER = "hf://google-bert/bert-base-cased"
"""No model may train against this encoder, or its metrics would overrate that model."""

# Layer 8 of 12 detects generated text about as well as the last layer, and is faster.
_DETECTION_DEPTH = 2 / 3
_MAX_BLEU_ORDER = 5
_MAX_DISTINCT_ORDER = 4
_MAX_EMBEDDED_REFERENCES = 2000

logger = logging.getLogger(__name__)


class Evaluator:
    """Scores generated texts, and equally many real held-out texts, against the training texts.

    Synthetic texts (`Corpus.synthetic`) are never references or held-out texts, but a sample that
    copies a synthetic training text counts as a copy.

    Args:
        train: `Corpus` or list of str. The generator's training texts: the references of BLEU,
            the copy metrics, the label classifier and the Fréchet distance.
        held_out: `Corpus` or list of str. Real texts that the generator was not trained on.
            Texts that also occur in `train` are excluded.
        n: int. The maximum number of generated texts, and of held-out texts.
        references: int. The maximum number of BLEU references. BLEU increases with it.
        smoothing: bool. Whether BLEU uses NLTK's smoothing method 1. Self-BLEU always does.
        perplexity: Optional `pretrained.Perplexity`, which adds the metric `"perplexity"`.
        embedder: Optional `pretrained.Embedder`, which adds the metric `"frechet_distance"`.
        detection_encoder: Optional `pretrained.Embedder`, such as that of
            `load_detection_encoder`, which adds `"detection_accuracy"` and `"mauve"` and implies
            `two_sample`. The generator must not have been trained against it.
        two_sample: bool. Whether `score` includes the metrics of `compute_two_sample_scores`.
        baseline: Optional `Corpus`. The real texts that replace the samples in the two-sample
            tests of `real`. Defaults to the training texts. If `held_out` was filtered, such as
            by length, pass training texts that were filtered in the same way.
        strict: bool. If false, the training texts replace missing held-out texts or references
            instead of raising an error.

    Attributes:
        count: int. The number of texts that are compared: `n`, or the held-out count if lower.
        overlap: int. The number of texts of `held_out` that occur in `train`.

    Example:
        >>> evaluator = Evaluator(["a dog runs", "a cat sits"], ["a dog sits"])
        >>> evaluator.score(["a dog runs"])["copied"], evaluator.real["copied"]
        (1.0, 0.0)
    """

    def __init__(
        self,
        train: Corpus | Sequence[str],
        held_out: Corpus | Sequence[str],
        n: int = DEFAULT_SAMPLE_COUNT,
        *,
        references: int = DEFAULT_REFERENCE_COUNT,
        smoothing: bool = False,
        perplexity: Any = None,
        embedder: Any = None,
        detection_encoder: Any = None,
        two_sample: bool = False,
        baseline: Corpus | None = None,
        strict: bool = True,
    ) -> None:
        self.train = _convert_to_corpus(train, "train")
        self._all_held_out = _convert_to_corpus(held_out, "held_out")
        real_train = self.train.drop_synthetic()
        self._reference_corpus = real_train if real_train or strict else self.train
        if min(len(self._reference_corpus), n, references) < 1:
            raise InputError(
                "`train` must contain a real text, and `n` and `references` must be at least 1. "
                f"Received: {len(real_train)} real texts, n={n}, references={references}"
            )
        self.references = min(references, len(self._reference_corpus))
        self.smoothing = smoothing
        self._perplexity = perplexity
        self._embedder = embedder
        self._detection_encoder = detection_encoder
        self._two_sample = two_sample or detection_encoder is not None
        self._baseline = self._reference_corpus if baseline is None else baseline
        self._copies = metrics.Copies(self.train.texts)
        real_held_out = self._all_held_out.drop_synthetic()
        unseen_indices = np.flatnonzero(~self._copies.found(real_held_out.texts)).tolist()
        self.overlap = len(real_held_out) - len(unseen_indices)
        if strict and not unseen_indices:
            raise InputError(
                "The held-out texts must include a real text that is not a training text. "
                f"Received: {self.overlap:,} training texts and "
                f"{len(self._all_held_out) - len(real_held_out):,} synthetic texts"
            )
        self._unseen_count = len(unseen_indices)
        self._unseen = real_held_out.select(unseen_indices) or self._reference_corpus
        self.count = min(n, len(self._unseen))

    @property
    def held_out(self) -> Corpus:
        """The `count` real texts that the samples are compared with."""
        return self._unseen.subsample(self.count)

    @cached_property
    def real(self) -> Scores:
        """The metrics of `held_out`, which a perfect generator would match."""
        scores = self._score_against_training(self.held_out.texts, self.held_out.labels)
        return scores | self.real_two_sample_scores if self._two_sample else scores

    @cached_property
    def real_two_sample_scores(self) -> Scores:
        """The expected result of `compute_two_sample_scores` for a perfect generator.

        The held-out texts cannot be tested against themselves, so the tests compare them with
        equally many texts of `baseline`.
        """
        baseline = self._baseline.subsample(self.count)
        scores = self._run_two_sample_tests(baseline.texts, baseline.documents)
        return scores | {"bigram_lift": self._bleu.compute_bigram_lift(self.held_out.texts)}

    @cached_property
    def neighbours(self) -> metrics.Neighbours:
        """The nearest neighbor index of `train.texts`."""
        return metrics.Neighbours(self.train.texts)

    def evaluate(self, model: Any, seed: int = 0, temperature: float | None = None) -> Scores:
        """Compute the metrics of a model's samples, and of the model on the held-out texts.

        Args:
            model: A generator, as in `sample`.
            seed: int. The sampling seed.
            temperature: float. Defaults to the model's temperature.

        Returns:
            A dict with the results of `score` and `model_scores`.
        """
        samples = self.sample(model, seed=seed, temperature=temperature)
        scores = self.score(samples.texts, samples.labels, documents=samples.documents)
        return scores | self.model_scores(model)

    def curve(
        self,
        model: Any,
        temperatures: Iterable[float] = TEMPERATURES,
        seed: int = 0,
        **score_options: bool,
    ) -> list[Scores]:
        """Compute the metrics of a model's samples at each temperature.

        A temperature at which the model raises `MemorizationError` is skipped with a warning.

        Args:
            model: A generator, as in `sample`.
            temperatures: Iterable of float.
            seed: int. The sampling seed.
            **score_options: Keyword arguments of `score`.

        Returns:
            A list of dicts with the metrics and `"temperature"`, sorted by temperature.
        """
        points = []
        for temperature in sorted(temperatures):
            try:
                samples = self.sample(model, seed=seed, temperature=temperature)
            except MemorizationError:
                logger.warning(
                    f"The curve omits temperature={temperature:g}, at which the model only "
                    "copies training texts."
                )
                continue
            scores = self.score(
                samples.texts, samples.labels, documents=samples.documents, **score_options
            )
            points.append({"temperature": temperature} | scores)
        return points

    def sample(
        self, model: Any, n: int | None = None, seed: int = 0, temperature: float | None = None
    ) -> Corpus:
        """Generate texts to score.

        A model with `label_names` is conditioned on labels from the real training distribution.
        A story model returns the sentences of its stories, because the real texts are sentences.

        Args:
            model: Any object with a method `generate(n, seed=, temperature=)`.
            n: int. The number of texts. Defaults to `count`.
            seed: int. The sampling seed.
            temperature: float. Defaults to the model's temperature.

        Returns:
            A `Corpus` of the texts, with the labels that they were conditioned on.
        """
        n = n or self.count
        options: dict[str, Any] = {} if temperature is None else {"temperature": temperature}
        # `model` need not be a `TextModel`, so its attributes are optional.
        if getattr(model, "generates_stories", False):
            return model.sentences(n, seed, **options)
        if self._reference_corpus.labels and getattr(model, "label_names", None):
            options["label"] = random.Random(seed).choices(self._reference_corpus.labels, k=n)
        return Corpus(list(model.generate(n, seed=seed, **options)), options.get("label"))

    def score(
        self,
        texts: Sequence[str],
        labels: Sequence[str] | None = None,
        *,
        documents: Sequence[int] | None = None,
        quick: bool = False,
        saw_held_out: bool = False,
    ) -> Scores:
        """Compute the metrics of texts.

        Args:
            texts: list of str, at least `count`. Self-BLEU, distinct-n and the pretrained metrics
                use only the first `count`, so that they are comparable with `real`.
            labels: Optional list of str. The label that each text was conditioned on.
            documents: Optional list of int, as in `compute_two_sample_scores`.
            quick: bool. Whether to compute only BLEU-4, self-BLEU, the fractions of distinct and
                of copied texts, and the label accuracy.
            saw_held_out: bool. Whether the generator may have been trained on the held-out texts,
                in which case their copies count too.

        Returns:
            A dict of floats by metric name. Fractions are in `[0, 1]`.
        """
        if len(texts) < self.count:
            raise InputError(
                f"`texts` must have at least as many texts as the held-out set ({self.count:,}). "
                f"Pass more texts, or a lower `n`. Received: len(texts)={len(texts)}"
            )
        scores = self._score_against_training(texts, labels, quick, saw_held_out)
        if self._two_sample and not quick:
            scores |= self.compute_two_sample_scores(texts, documents)
        return scores

    def compute_two_sample_scores(
        self, texts: Sequence[str], documents: Sequence[int] | None = None
    ) -> Scores:
        """Compute the metrics that show whether texts can be distinguished from held-out texts.

        Args:
            texts: list of str. The tests use the first `count`, and the n-gram test at most 500.
            documents: Optional list of int. The document id of each text, such as its story.

        Returns:
            A dict with `"bigram_lift"` and `"ngram_detection_accuracy"`, and with a
            `detection_encoder` also `"detection_accuracy"` and `"mauve"`. With fewer than two
            texts or held-out texts, it has only the first.
        """
        scores = self._run_two_sample_tests(
            texts[: self.count], documents and documents[: self.count]
        )
        return scores | {"bigram_lift": self._bleu.compute_bigram_lift(texts)}

    def assess(self, scores: Scores, real_scores: Scores | None = None) -> Assessment:
        """Summarize the metrics of samples in a few sentences.

        Args:
            scores: dict. The result of `score`. Without the two-sample metrics, only mode
                collapse and copies are detected, and other samples are `"inconclusive"`.
            real_scores: dict with the same keys. Defaults to `real`.

        Returns:
            An `Assessment`.

        Example:
            >>> evaluator = Evaluator(["a dog runs", "a cat sits"], ["a dog sits", "a cat runs"])
            >>> evaluator.assess(evaluator.score(["a dog runs", "a cat sits"])).category
            'copied'
        """
        duplicate_rate = self.overlap / max(1, self.overlap + self._unseen_count)
        held_out_count = min(self.count, self._unseen_count)
        return assess_scores(scores, real_scores or self.real, held_out_count, duplicate_rate)

    def _run_two_sample_tests(
        self, texts: Sequence[str], documents: Sequence[int] | None
    ) -> Scores:
        if min(len(texts), self.count, self._unseen_count) < 2:
            return {}
        held_out, limit = self.held_out, MAX_NGRAM_DETECTION_COUNT
        scores = {
            "ngram_detection_accuracy": metrics.compute_ngram_detection_accuracy(
                texts[:limit],
                held_out.texts[:limit],
                documents and documents[:limit],
                held_out.documents and held_out.documents[:limit],
            )
        }
        if self._detection_encoder is not None:
            features = self._detection_encoder.embed(texts), self._held_out_features
            scores["detection_accuracy"] = metrics.compute_detection_accuracy(
                *features, documents, held_out.documents
            )
            scores["mauve"] = metrics.compute_mauve(*features)
        return scores

    def _score_against_training(
        self,
        texts: Sequence[str],
        labels: Sequence[str] | None,
        quick: bool = False,
        saw_held_out: bool = False,
    ) -> Scores:
        counted_texts = texts[: self.count]
        bleu_scores, is_copy = self._bleu.score(texts, self.smoothing), self._copies.found(texts)
        if saw_held_out:
            is_copy |= metrics.Copies(self._all_held_out.texts).found(texts)
        scores = {
            "bleu_4": bleu_scores[3],
            "self_bleu": metrics.self_bleu(counted_texts),
            "distinct": len(set(texts)) / len(texts),
            "copied": float(is_copy.mean()),
        }
        if labels and self.train.labels:
            scores["label_accuracy"] = self._label_classifier.accuracy(texts, labels)
        if quick:
            return scores

        is_near_copy = is_copy | self.neighbours.near_copies(texts)
        if saw_held_out:
            is_near_copy |= metrics.Neighbours(self._all_held_out.texts).near_copies(texts)
        lengths = [len(metrics.tokenize(text)) for text in texts]
        distinct_orders = range(1, _MAX_DISTINCT_ORDER + 1)
        return {
            **{f"bleu_{n}": value for n, value in enumerate(bleu_scores, 1)},
            **scores,
            "near_copied": float(is_near_copy.mean()),
            **{f"distinct_{n}": metrics.distinct(counted_texts, n) for n in distinct_orders},
            "length": float(np.mean(lengths)),
            "length_deviation": float(np.std(lengths)),
            **self._compute_pretrained_scores(counted_texts),
        }

    def model_scores(self, model: Any) -> Scores:
        """Compute a model's likelihood, or its reconstruction metrics, on the held-out texts.

        Args:
            model: A generator, as in `sample`.

        Returns:
            A dict of floats by metric name, which is empty unless `model` is a `TextGenerator`.
        """
        if not getattr(model, "generates_text", False):
            return {}
        # This import loads TensorFlow.
        from keras_textgan.evaluation.likelihood import compute_held_out_scores

        return compute_held_out_scores(model, self.held_out, self.smoothing)

    def _compute_pretrained_scores(self, texts: Sequence[str]) -> Scores:
        scores = {}
        if self._perplexity and any(map(str.strip, texts)):
            scores["perplexity"] = self._perplexity.score(texts)
        if self._embedder:
            scores["frechet_distance"] = metrics.frechet_distance(
                self._reference_embeddings, self._embedder.embed(texts)
            )
        return scores

    @cached_property
    def _bleu(self) -> metrics.Bleu:
        references = self._reference_corpus.subsample(self.references)
        return metrics.Bleu(references.texts, _MAX_BLEU_ORDER)

    @cached_property
    def _label_classifier(self) -> metrics.LabelJudge:
        return metrics.LabelJudge(self._reference_corpus.texts, self._reference_corpus.labels or [])

    @cached_property
    def _held_out_features(self) -> np.ndarray:
        return self._detection_encoder.embed(self.held_out.texts)

    @cached_property
    def _reference_embeddings(self) -> np.ndarray:
        references = self._reference_corpus.subsample(_MAX_EMBEDDED_REFERENCES)
        return self._embedder.embed(references.texts)


def load_detection_encoder(name: str = DETECTION_ENCODER) -> Any:
    """Load the encoder of the detection accuracy and of MAUVE, which is downloaded on first use.

    Args:
        name: str. A BERT model, as in `pretrained.Embedder`.

    Returns:
        A `pretrained.Embedder` that pools the layer at two thirds of the model's depth.
    """
    # This import loads TensorFlow.
    from keras_textgan.pretrained import Embedder

    return Embedder(name, depths=(_DETECTION_DEPTH,))


def _convert_to_corpus(texts: Corpus | Sequence[str], argument_name: str) -> Corpus:
    if isinstance(texts, str):
        raise InputError(
            f"`{argument_name}` must be a `Corpus` or a list of texts. Use `data.read` for a file. "
            f"Received: {argument_name}={texts[:60]!r}"
        )
    return texts if isinstance(texts, Corpus) else Corpus(list(texts))
