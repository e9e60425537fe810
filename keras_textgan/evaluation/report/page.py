"""Rendering of the report's HTML template."""

from collections.abc import Mapping, Sequence
from typing import Any

import jinja2

from keras_textgan.data.records import describe_dropped
from keras_textgan.evaluation import Scores, formatting
from keras_textgan.evaluation.report import plots
from keras_textgan.evaluation.report.generator_report import GeneratorReport
from keras_textgan.metrics import NEAR_COPY


def render_page(
    run_name: str,
    model_name: str,
    settings: Mapping[str, Any],
    summary: Mapping[str, Any],
    histories: Mapping[str, Sequence[Scores]],
    generator_report: GeneratorReport | None,
    classifier_accuracy: str | None,
) -> str:
    """Return the HTML of a run's report. All text is escaped.

    Args:
        run_name: string. The name of the run directory.
        model_name: string. The name of the model's class.
        settings: dict. The content of `settings.json`.
        summary: dict. The content of `summary.json`.
        histories: dict from stage names to the logs of each validation interval. A stage with an
            empty history has no plot.
        generator_report: `GeneratorReport`, or `None` for a classifier.
        classifier_accuracy: optional string. The sentence that states the classifier's accuracy.
    """
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["thousands"] = "{:,}".format
    metric_columns = []
    if generator_report:
        # The two-sample metrics are only in the summary.
        model_scores, real_scores = generator_report.scores
        metric_columns = [summary["generated"] | model_scores, summary["real"] | real_scores]
    html = environment.get_template("page.html").render(
        run_name=run_name,
        model_name=model_name,
        settings=settings,
        summary=summary,
        dropped=describe_dropped(summary["dropped"]),
        classifier_accuracy=classifier_accuracy,
        metric_rows=formatting.format_metric_rows(metric_columns),
        history_plots={
            stage: plots.render_history(history) for stage, history in histories.items() if history
        },
        near_copy_threshold=NEAR_COPY,
        generator=generator_report,
        sections=generator_report.build_sections() if generator_report else {},
    )
    # A directory name that is not UTF-8 contains surrogates.
    return html.encode(errors="replace").decode()
