"""The report of a run: one HTML page that needs no network and no scripts."""

from keras_textgan.evaluation.report.generator_report import GeneratorReport
from keras_textgan.evaluation.report.page import render_page

__all__ = ["GeneratorReport", "render_page"]
