"""The Matplotlib helpers of all plots, and the quality-diversity plot."""

import logging
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from keras_textgan.data import clean
from keras_textgan.errors import InputError
from keras_textgan.evaluation import formatting
from keras_textgan.evaluation.formatting import Scores
from keras_textgan.storage import write_atomically

if TYPE_CHECKING:
    from matplotlib.figure import Figure

IMAGE_SUFFIXES = (".png", ".svg", ".pdf")

_MAX_FULLY_ANNOTATED_CURVES = 3
_MAX_LEGEND_CHARACTERS = 40
_DEFAULT_FONT = "DejaVu Sans"
_STYLE = {
    # A `$` in a user's text must not start math mode.
    "text.parse_math": False,
    # Store text as text and not as paths, so that the viewer's fonts render any script.
    "svg.fonttype": "none",
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "legend.frameon": False,
}

logger = logging.getLogger(__name__)


@contextmanager
def create_figure(width: float, height: float, **style: Any) -> Iterator[Figure]:
    """Create a figure with the package's style, without a GUI backend.

    Args:
        width: float. The width in inches.
        height: float. The height in inches.
        **style: Matplotlib `rcParams` to override.

    Yields:
        A `matplotlib.figure.Figure`. Save it inside the `with` block, where the style applies.
    """
    # Matplotlib is slow to import.
    import matplotlib.style
    from matplotlib.figure import Figure

    with matplotlib.style.context(["default", "tableau-colorblind10", _STYLE | style]):
        yield Figure((width, height), layout="tight")


def check_image_path(path: str | Path) -> None:
    """Raise `InputError` unless `path` can name a PNG, SVG or PDF file."""
    if Path(path).suffix.lower() not in IMAGE_SUFFIXES or Path(path).is_dir():
        raise InputError(
            f"A plot path must be a file name that ends in {', '.join(IMAGE_SUFFIXES)}. "
            f"Received: path={path}"
        )


def plot_curves(
    path: str | Path, curves: Mapping[str, Sequence[Scores]], real: Scores | Sequence[Scores]
) -> None:
    """Save a plot of BLEU-4 and of the copy rate against self-BLEU.

    Args:
        path: str or `Path` of a PNG, SVG or PDF file.
        curves: dict from a name to the result of `Evaluator.curve`. A set of samples is a curve
            with one point.
        real: dict. The metrics of the held-out texts, or a list of such dicts if the models have
            different held-out texts.
    """
    check_image_path(path)
    style = {"font.family": _find_font_families(curves)}
    with (
        create_figure(9.6, 4.4, **style) as figure,
        write_atomically(path) as temporary_path,
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing")
        add_curve_axes(figure, curves, [real] if isinstance(real, dict) else real)
        figure.savefig(temporary_path, dpi=150)


def add_curve_axes(
    figure: Figure,
    curves: Mapping[str, Sequence[Scores]],
    real: Sequence[Scores],
    real_name: str = "held-out real text",
) -> None:
    """Add the two axes of `plot_curves` to `figure`. `real_name` is the legend entry of `real`."""
    quality_axes, copy_axes = figure.subplots(1, 2, sharex=True, width_ratios=(3, 2))
    for axes, metric_name in ((quality_axes, "bleu_4"), (copy_axes, "copied")):
        for points in curves.values():
            axes.plot(*_get_coordinates(points, metric_name), "o-", markersize=4)
        axes.plot(*_get_coordinates(real, metric_name), "k*", markersize=11)
        axes.set_xlabel("self-BLEU, % (lower is more diverse)")
        axes.set_ylabel(formatting.get_title(metric_name))
        axes.grid(alpha=0.25)
    copy_axes.set_ylim(top=max(1, copy_axes.get_ylim()[1]))
    copy_axes.set_ylim(bottom=-0.03 * copy_axes.get_ylim()[1])
    # With many curves, annotating more than the first point would obscure the lines.
    annotated_count = None if len(curves) <= _MAX_FULLY_ANNOTATED_CURVES else 1
    for line, points in zip(quality_axes.lines, curves.values(), strict=False):
        style = {"color": line.get_color(), "fontsize": 7, "textcoords": "offset points"}
        for position, point in zip(line.get_xydata(), points[:annotated_count], strict=False):
            if "temperature" in point:
                quality_axes.annotate(f"{point['temperature']:g}", position, (4, -8), **style)
    quality_axes.set_title("Quality, annotated with the temperature")
    copy_axes.set_title("Copies of training texts")
    quality_axes.legend(quality_axes.lines, [*map(_format_legend_entry, curves), real_name])


def _get_coordinates(points: Sequence[Scores], metric_name: str) -> list[list[float]]:
    """Return the self-BLEU and the `metric_name` of each point, as percentages."""
    return [[100 * point[name] for point in points] for name in ("self_bleu", metric_name)]


def _format_legend_entry(name: str) -> str:
    name = clean(name)
    return name if len(name) <= _MAX_LEGEND_CHARACTERS else f"…{name[1 - _MAX_LEGEND_CHARACTERS :]}"


def _find_font_families(names: Iterable[str]) -> list[str]:
    """Return the default font, followed by installed fonts for the glyphs that it lacks."""
    from matplotlib import font_manager

    # The letter "a" selects the default font even if no name has a Latin letter.
    missing_code_points = set(map(ord, "a" + "".join(map(_format_legend_entry, names))))
    # The Last Resort font has a placeholder glyph for every code point.
    fonts = [font for font in font_manager.fontManager.ttflist if "Last Resort" not in font.name]
    families = []
    for font in sorted(fonts, key=lambda font: (font.name != _DEFAULT_FONT, font.name)):
        is_regular = font.weight == 400 and font.style == "normal"
        if missing_code_points and is_regular and Path(font.fname).exists():
            character_map = font_manager.get_font(font.fname).get_charmap()
            if covered_code_points := missing_code_points.intersection(character_map):
                families.append(font.name)
                missing_code_points -= covered_code_points
    if missing_code_points:
        logger.warning("No installed font has all glyphs of the legend. An .svg plot keeps them.")
    return families
