"""The plots of the report. Each `render_*` function returns an SVG image as a data URL."""

import base64
import io
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from threadpoolctl import threadpool_limits

from keras_textgan.evaluation import Scores
from keras_textgan.evaluation.plots import add_curve_axes, create_figure

_FIGURE_WIDTH = 9.6
_MAX_HISTORY_COLUMNS = 4
_MAX_HISTOGRAM_BINS = 60
_COLORS = {"generated": "C0", "held out": "C1", "training": "C3"}
_UNPLOTTED_METRICS = "step", "steps_per_second", "sample_score"
_MAX_PERPLEXITY = 15
# The first 250 iterations are early exaggeration. The default of 1,000 takes several seconds.
_TSNE_ITERATIONS = 300


def render_quality_curve(points: Sequence[Scores], real_scores: Scores) -> str:
    """Plot BLEU-4 and the copy rate against self-BLEU, with one point per temperature."""
    with create_figure(_FIGURE_WIDTH, 3.6) as figure:
        add_curve_axes(figure, {"generated": points}, [real_scores])
        return _encode_figure(figure)


def render_length_histograms(lengths_by_source: Mapping[str, Sequence[int]]) -> str:
    max_length = max(max(lengths) for lengths in lengths_by_source.values())
    bin_width = max_length // _MAX_HISTOGRAM_BINS + 1
    edges = np.arange(0, max_length + bin_width + 1, bin_width) - 0.5
    with create_figure(_FIGURE_WIDTH, 2.2) as figure:
        axes = figure.subplots()
        for source, lengths in lengths_by_source.items():
            percentages = 100 * np.histogram(lengths, edges)[0] / len(lengths)
            axes.stairs(percentages, edges, label=source, color=_COLORS[source], linewidth=1.5)
        axes.set(xlabel="words and punctuation marks", ylabel="texts, %")
        axes.legend()
        return _encode_figure(figure)


def render_history(history: Sequence[Scores]) -> str:
    """Plot each metric of a stage by step, from the logs of its validation intervals."""
    curves: dict[str, dict[str, list]] = defaultdict(lambda: defaultdict(list))
    for logs in history:
        for name, value in logs.items():
            metric = name.removeprefix("val_")
            if metric not in _UNPLOTTED_METRICS:
                split = "training" if metric == name else "held out"
                curves[metric][split].append((logs["step"], value))
    row_count = math.ceil(len(curves) / _MAX_HISTORY_COLUMNS)
    column_count = min(_MAX_HISTORY_COLUMNS, max(2, len(curves)))
    with create_figure(_FIGURE_WIDTH, 1.9 * row_count) as figure:
        # Automatic layout measures every label, which would double the rendering time.
        figure.set_layout_engine("none")
        margin = 0.14 / row_count
        bounds = {"left": 0.06, "right": 0.99, "bottom": margin, "top": 1 - margin}
        grid = figure.add_gridspec(
            row_count, column_count, wspace=0.09 * column_count, hspace=0.45, **bounds
        )
        for index, metric in enumerate(sorted(curves, key=lambda name: name != "loss")):
            axes = figure.add_subplot(grid[index], title=metric)
            for split, points in curves[metric].items():
                axes.plot(*zip(*points, strict=True), ".-", color=_COLORS[split])
            axes.xaxis.set_major_locator(MaxNLocator(4, integer=True, min_n_ticks=1))
            axes.yaxis.set_major_locator(MaxNLocator(3))
        return _encode_figure(figure)


def render_latent_space(real: np.ndarray, generated: np.ndarray) -> str:
    """Plot real and generated latent vectors in one t-SNE projection."""
    points = project_to_plane(np.concatenate([real, generated]))
    with create_figure(_FIGURE_WIDTH, 5.4) as figure:
        plot_latent_vectors(figure.subplots(), points[: len(real)], points[len(real) :], "t-SNE")
        return _encode_figure(figure)


def project_to_plane(vectors: np.ndarray) -> np.ndarray:
    """Return the t-SNE embedding, of shape `(count, 2)`, of at least two `vectors`."""
    # scikit-learn is slow to import, and only latent models need this.
    from sklearn.manifold import TSNE

    # PCA initialization divides by zero if the generator has collapsed to one vector.
    tsne = TSNE(
        perplexity=min(_MAX_PERPLEXITY, len(vectors) / 3),
        max_iter=_TSNE_ITERATIONS,
        init="random",
        angle=1.0,
        random_state=0,
    )
    # OpenMP threads spin while they wait, which is many times slower on a busy machine.
    with threadpool_limits(1):
        return tsne.fit_transform(vectors)


def plot_latent_vectors(
    axes: Axes, real: np.ndarray, generated: np.ndarray, axis_name: str
) -> None:
    """Plot projected latent vectors of shape `(count, 2)`, as in Figure 2 of LaTextGAN."""
    for points, label, color in ((real, "real", "C1"), (generated, "generated", "C0")):
        axes.plot(*points.T, "o", ms=3.5, mew=0, alpha=0.6, color=color, label=label)
    axes.set(xticks=[], yticks=[], xlabel=f"{axis_name} 1", ylabel=f"{axis_name} 2")
    axes.legend(markerscale=2)


def render_feature_statistics(held_out: np.ndarray, others: Mapping[str, np.ndarray]) -> str:
    with create_figure(_FIGURE_WIDTH, 4.4) as figure:
        plot_feature_statistics(figure, held_out, others, _COLORS)
        return _encode_figure(figure)


def plot_feature_statistics(
    figure: Figure,
    held_out: np.ndarray,
    others: Mapping[str, np.ndarray],
    colors: Mapping[str, str] | None = None,
) -> None:
    """Plot feature means and covariances against those of held-out text (CS-GAN, Figure 5).

    The paper plots covariances with the first feature. That one may be constant, so this uses the
    feature with the highest variance.

    Args:
        figure: The figure to add two subplots to.
        held_out: array of shape `(text_count, feature_count)`. Features of the held-out texts.
        others: dict from legend labels to the features of other texts.
        colors: optional dict from these labels to Matplotlib colors.
    """
    pivot = held_out.var(axis=0).argmax()

    def compute_statistics(features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        means = features.mean(axis=0)
        centered = features - means
        return means, centered.T @ centered[:, pivot] / max(1, len(features) - 1)

    titles = "Mean of each feature", f"Covariance with feature {pivot + 1}"
    for index, axes in enumerate(figure.subplots(1, 2)):
        reference = compute_statistics(held_out)[index]
        for label, features in others.items():
            style = {"ms": 3, "mew": 0, "alpha": 0.6, "color": (colors or {}).get(label)}
            axes.plot(reference, compute_statistics(features)[index], "o", label=label, **style)
        axes.locator_params(nbins=5)
        axes.axline((reference[0], reference[0]), slope=1, color="black", linewidth=0.6)
        axes.set(title=titles[index], xlabel="held-out text", ylabel="other text")
    figure.axes[0].legend(markerscale=2)


def _encode_figure(figure: Figure) -> str:
    buffer = io.BytesIO()
    no_metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
    figure.savefig(buffer, format="svg", metadata=no_metadata)
    return f"data:image/svg+xml;base64,{base64.b64encode(buffer.getvalue()).decode()}"
