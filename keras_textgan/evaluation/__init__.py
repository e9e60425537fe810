"""Compares generated text with real held-out text. Only a model's metrics import TensorFlow."""

from keras_textgan.evaluation.assessment import Assessment
from keras_textgan.evaluation.curves import TEMPERATURES, at_self_bleu
from keras_textgan.evaluation.evaluator import Evaluator, load_detection_encoder
from keras_textgan.evaluation.formatting import Scores
from keras_textgan.evaluation.plots import plot_curves

__all__ = [
    "TEMPERATURES",
    "Assessment",
    "Evaluator",
    "Scores",
    "at_self_bleu",
    "load_detection_encoder",
    "plot_curves",
]
