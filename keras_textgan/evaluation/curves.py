"""Quality-diversity curves: the metrics of a model over a sweep of sampling temperatures.

A lower temperature increases the BLEU of any model, so models are compared at equal self-BLEU.
"""

from collections.abc import Sequence
from itertools import pairwise

from keras_textgan.evaluation import formatting
from keras_textgan.evaluation.formatting import Scores

TEMPERATURES = (0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0, 1.1)
"""The default temperatures of a curve."""

_TABLE_METRICS = (
    "temperature",
    "bleu_4",
    "oracle_nll",
    "self_bleu",
    "copied",
    "label_accuracy",
    "perplexity",
    "detection_accuracy",
    "mauve",
)


def at_self_bleu(curve: Sequence[Scores], self_bleu: float) -> Scores | None:
    """Interpolate the metrics of a curve at a given self-BLEU.

    The interpolation is linear between adjacent temperatures. If the curve crosses `self_bleu`
    several times, the crossing with the highest BLEU-4 is returned.

    Args:
        curve: list of dicts. The result of `Evaluator.curve`.
        self_bleu: float in `[0, 1]`.

    Returns:
        A dict of metrics, or `None` if `self_bleu` is outside the range of the curve.

    Example:
        >>> low = {"temperature": 0.5, "bleu_4": 0.75, "self_bleu": 0.5}
        >>> high = {"temperature": 1.0, "bleu_4": 0.25, "self_bleu": 0.25}
        >>> at_self_bleu([low, high], 0.375)
        {'temperature': 0.75, 'bleu_4': 0.5, 'self_bleu': 0.375}

    Reference:
        - [Caccia et al., 2020](https://arxiv.org/abs/1811.02549)
    """
    crossings = [dict(point) for point in curve if point["self_bleu"] == self_bleu]
    for low, high in pairwise(sorted(curve, key=lambda point: point["temperature"])):
        low_offset, high_offset = low["self_bleu"] - self_bleu, high["self_bleu"] - self_bleu
        if low_offset * high_offset < 0:
            weight = low_offset / (low_offset - high_offset)
            names = [name for name in low if name in high]
            crossings.append(
                {name: low[name] + weight * (high[name] - low[name]) for name in names}
            )
    return max(crossings, key=lambda point: point["bleu_4"], default=None)


def format_table(points: Sequence[Scores]) -> list[list[str]]:
    """Return a header row, followed by one row with the main metrics of each point."""
    names = list(_TABLE_METRICS)
    # Mode collapse improves the oracle NLL, so the held-out NLL is shown with it.
    if any("oracle_nll" in point for point in points):
        names.append("nll")
    names = [name for name in names if any(name in point for point in points)]
    rows = [[formatting.format_value(point, name) for name in names] for point in points]
    return [list(map(formatting.get_title, names)), *rows]
