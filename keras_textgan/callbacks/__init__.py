"""Callbacks for `fit`: evaluation, TensorBoard logging, resumable checkpoints and guards."""

from keras_textgan.callbacks.checkpoint import Checkpoint
from keras_textgan.callbacks.guards import CollapseGuard, NaNGuard
from keras_textgan.callbacks.monitoring import (
    Evaluation,
    TensorBoardScalars,
    TextSamples,
    Throughput,
)

__all__ = [
    "Checkpoint",
    "CollapseGuard",
    "Evaluation",
    "NaNGuard",
    "TensorBoardScalars",
    "TextSamples",
    "Throughput",
]
