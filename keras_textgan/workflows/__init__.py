"""The entry points of the commands and recipes. They validate files before TensorFlow loads."""

from keras_textgan.workflows.augmentation import augment, augment_file
from keras_textgan.workflows.evaluation import evaluate
from keras_textgan.workflows.ratings import score_ratings
from keras_textgan.workflows.serving import export, load
from keras_textgan.workflows.sheets import rating_sheets
from keras_textgan.workflows.training import train

__all__ = [
    "augment",
    "augment_file",
    "evaluate",
    "export",
    "load",
    "rating_sheets",
    "score_ratings",
    "train",
]
