"""The display titles and number formats of the metrics."""

from collections.abc import Sequence

Scores = dict[str, float]

# The titles of the metrics that are fractions, which are displayed as percentages.
_PERCENTAGE_TITLES = {
    "detection_accuracy": "detection accuracy",
    "ngram_detection_accuracy": "n-gram detection accuracy",
    **{f"bleu_{n}": f"BLEU-{n}" for n in range(1, 6)},
    "self_bleu": "self-BLEU",
    **{f"distinct_{n}": f"distinct {n}-grams" for n in range(1, 5)},
    "distinct": "distinct texts",
    "copied": "copied",
    "near_copied": "near-copied",
    "label_accuracy": "label accuracy",
    "classifier_accuracy": "model classifier accuracy",
    "reconstruction_bleu": "reconstruction BLEU-4",
}
# The title and the number of decimals of the other metrics.
_NUMBER_FORMATS = {
    "temperature": ("temperature", 2),
    "mauve": ("MAUVE", 3),
    "bigram_lift": ("bigram lift", 2),
    "length": ("mean length", 1),
    "length_deviation": ("length standard deviation", 1),
    "perplexity": ("perplexity", 1),
    "frechet_distance": ("Fréchet distance", 3),
    "oracle_nll": ("oracle NLL per word", 3),
    "nll": ("held-out NLL per token", 3),
    "nll_per_word": ("held-out NLL per word", 3),
    "nll_per_character": ("held-out NLL per character", 3),
    "reconstruction_nll": ("reconstruction NLL per token", 3),
}


def get_title(metric_name: str) -> str:
    """Return the display title of a metric, with its unit."""
    if metric_name in _PERCENTAGE_TITLES:
        return f"{_PERCENTAGE_TITLES[metric_name]}, %"
    return _NUMBER_FORMATS[metric_name][0]


def format_value(scores: Scores, metric_name: str) -> str:
    """Return the formatted `scores[metric_name]`, or a dash if the metric is missing."""
    if metric_name not in scores:
        return "–"
    if metric_name in _PERCENTAGE_TITLES:
        return f"{100 * scores[metric_name]:.1f}"
    return f"{scores[metric_name]:,.{_NUMBER_FORMATS[metric_name][1]}f}"


def format_metric_rows(columns: Sequence[Scores]) -> list[list[str]]:
    """Return one row per metric that any column has: its title, then its value in each column."""
    return [
        [get_title(name), *(format_value(column, name) for column in columns)]
        for name in (*_PERCENTAGE_TITLES, *_NUMBER_FORMATS)
        if any(name in column for column in columns)
    ]
