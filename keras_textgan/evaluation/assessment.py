"""Classifies the metrics of generated text, and states the result with its evidence."""

import math
from typing import Literal, NamedTuple

from keras_textgan.evaluation.formatting import Scores

MAX_NGRAM_DETECTION_COUNT = 500
"""The maximum number of texts per set in the n-gram test, which limits its time."""

_CHANCE_ACCURACY = 0.5
# With fewer held-out texts, only mode collapse and copies are assessed.
_MIN_HELD_OUT_COUNT = 20
# With fewer held-out texts, the assessment states that it is approximate.
_RELIABLE_HELD_OUT_COUNT = 200
# Mode collapse: self-BLEU covers this fraction of the distance from the real value to 1, or the
# fraction of distinct texts is below this multiple of the real one.
_COLLAPSE_SELF_BLEU_FRACTION = 0.5
_COLLAPSE_DISTINCT_RATIO = 0.2
# Copying: the copy rate exceeds that of real text by this much.
_MIN_EXCESS_COPY_RATE = 0.2
# Noise: the logarithm of the bigram lift is below this fraction of the real one.
_NOISE_LOG_LIFT_FRACTION = 0.6
# Below this lift, the training texts reveal too little about word order to detect noise.
_MIN_REAL_LIFT = 1.5
# A difference in accuracy or self-BLEU must be at least this large.
_MIN_DIFFERENCE = 0.05
# Cross-validated predictions are correlated, so 2 binomial standard errors are too few.
_STANDARD_ERROR_COUNT = 3
_MAX_DETECTION_THRESHOLD = 0.95

_PRETRAINED_ADVICE = "fine-tune a pretrained English model (`--model lm --preset pretrained`)"


class Assessment(NamedTuple):
    """A summary of the metrics of generated text.

    Attributes:
        category: str. The first that applies of `"collapsed"`, `"copied"`, `"noise"`,
            `"distinguishable"` and `"close"`, or `"inconclusive"`.
        text: str. Two or three sentences: the finding with its evidence, and what to try next.
    """

    category: Literal["collapsed", "copied", "noise", "distinguishable", "close", "inconclusive"]
    text: str


def assess_scores(
    scores: Scores, real_scores: Scores, held_out_count: int, duplicate_rate: float
) -> Assessment:
    """Classify the metrics of samples by comparing them with those of real text.

    Args:
        scores: dict. The metrics of the samples.
        real_scores: dict. The metrics of the held-out texts.
        held_out_count: int. The number of held-out texts behind `real_scores`.
        duplicate_rate: float. The fraction of held-out texts that were excluded because they are
            also training texts. A perfect generator copies at this rate.
    """
    assessment = _check_collapse(scores, real_scores, held_out_count, duplicate_rate)
    assessment = assessment or _check_copies(scores, real_scores, duplicate_rate)
    if assessment is None and held_out_count < _MIN_HELD_OUT_COUNT:
        return Assessment(
            "inconclusive",
            f"The quality of the text is unknown: a comparison needs {_MIN_HELD_OUT_COUNT} "
            f"held-out texts, and this one has {held_out_count}. Read the samples, or run "
            "`textgan evaluate` with a larger test file.",
        )
    assessment = (
        assessment
        or _check_noise(scores, real_scores)
        or _check_detection(scores, real_scores, held_out_count)
    )
    if held_out_count >= _RELIABLE_HELD_OUT_COUNT:
        return assessment
    caveat = f"The held-out count is only {held_out_count}, so the comparison is approximate."
    return assessment._replace(text=f"{assessment.text} {caveat}")


def _check_collapse(
    scores: Scores, real_scores: Scores, held_out_count: int, duplicate_rate: float
) -> Assessment | None:
    self_bleu, real_self_bleu = scores["self_bleu"], real_scores["self_bleu"]
    max_increase = max(_MIN_DIFFERENCE, _COLLAPSE_SELF_BLEU_FRACTION * (1 - real_self_bleu))
    min_distinct = _COLLAPSE_DISTINCT_RATIO * real_scores["distinct"] * (1 - duplicate_rate)
    # The self-BLEU of a few texts is too variable to compare.
    is_similar = held_out_count >= _MIN_HELD_OUT_COUNT and self_bleu > real_self_bleu + max_increase
    if not is_similar and scores["distinct"] >= min_distinct:
        return None
    return Assessment(
        "collapsed",
        f"The generator has collapsed: {scores['distinct']:.1%} of its samples are distinct, and "
        f"their self-BLEU is {self_bleu:.0%} (real text: {real_scores['distinct']:.1%} and "
        f"{real_self_bleu:.0%}). Try a higher `--temperature`, or train for longer on more text.",
    )


def _check_copies(scores: Scores, real_scores: Scores, duplicate_rate: float) -> Assessment | None:
    name = "near_copied" if "near_copied" in scores else "copied"
    real_rate = duplicate_rate + (1 - duplicate_rate) * real_scores[name]
    # Without held-out texts, `real_scores` describes the training texts, which are all copies.
    if real_scores["copied"]:
        real_rate = 0
    if scores[name] < real_rate + _MIN_EXCESS_COPY_RATE:
        return None
    relation = "equal or nearly equal" if name == "near_copied" else "equal"
    baseline = "" if real_scores["copied"] else f" (real text: {real_rate:.0%})"
    return Assessment(
        "copied",
        f"Much of the text is copied: {scores[name]:.0%} of the samples {relation} a training "
        f"text{baseline}. Train on more text or for fewer `--steps`, or try a higher "
        "`--temperature`.",
    )


def _check_noise(scores: Scores, real_scores: Scores) -> Assessment | None:
    if "bigram_lift" not in scores:
        return None
    lift, real_lift = scores["bigram_lift"], real_scores["bigram_lift"]
    if real_lift < _MIN_REAL_LIFT or lift >= real_lift**_NOISE_LOG_LIFT_FRACTION:
        return None
    return Assessment(
        "noise",
        f"The text is noise: its word pairs occur in the training texts only {lift:.1f} times as "
        f"often as those of its shuffled words (real text: {real_lift:.1f} times). Train for "
        f"longer on more text, or {_PRETRAINED_ADVICE}.",
    )


def _check_detection(scores: Scores, real_scores: Scores, held_out_count: int) -> Assessment:
    """Report the first classifier that detects the samples, or else the strongest one."""
    counts = {
        "detection_accuracy": held_out_count,
        "ngram_detection_accuracy": min(held_out_count, MAX_NGRAM_DETECTION_COUNT),
    }
    thresholds = {
        name: _compute_detection_threshold(real_scores[name], count)
        for name, count in counts.items()
        if name in scores and name in real_scores
    }
    if not thresholds:
        return Assessment(
            "inconclusive",
            "The text is neither collapsed nor copied, but no detection accuracy was computed. "
            "Run `textgan evaluate`, or pass `two_sample=True` to `Evaluator`.",
        )
    detecting_names = [name for name in thresholds if scores[name] > thresholds[name]]
    name = (detecting_names or list(thresholds))[0]
    uses_encoder = name == "detection_accuracy"
    evidence = (
        f"{'a classifier on pretrained features' if uses_encoder else 'an n-gram classifier'} "
        f"separates it from held-out text with {scores[name]:.0%} accuracy "
        f"(training text: {real_scores[name]:.0%}, chance: {_CHANCE_ACCURACY:.0%})"
    )
    if detecting_names:
        return Assessment(
            "distinguishable",
            f"The text is distinguishable from real text: {evidence}. Compare temperatures with "
            f"`textgan evaluate --curve`, train for longer, or {_PRETRAINED_ADVICE}.",
        )
    if thresholds[name] > _MAX_DETECTION_THRESHOLD:
        return Assessment(
            "inconclusive",
            f"The quality of the text is unknown, because the training texts also differ from the "
            f"held-out texts: {evidence}. Evaluate on held-out text from the same source.",
        )
    advice = (
        "The classifier does not check facts or coherence, so read the samples too."
        if uses_encoder
        else "This classifier misses most errors of grammar, so read the samples, and run "
        "`textgan evaluate` with its pretrained encoder."
    )
    return Assessment("close", f"The text is close to real text in this test: {evidence}. {advice}")


def _compute_detection_threshold(real_accuracy: float, count: int) -> float:
    """Return the accuracy above which `count` samples differ from `count` held-out texts."""
    standard_error = math.sqrt(_CHANCE_ACCURACY * (1 - _CHANCE_ACCURACY) / (2 * count))
    margin = max(_MIN_DIFFERENCE, _STANDARD_ERROR_COUNT * standard_error)
    return max(_CHANCE_ACCURACY, real_accuracy) + margin
