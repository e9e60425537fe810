"""Text GANs for Keras 3 and TensorFlow.

Subpackages are imported on first access, so that reading a file or printing the command-line help
does not import TensorFlow.
"""

import importlib
import os
from typing import Any

import wrapt

from keras_textgan.registry import register_lazy_classes

__version__ = "0.2.0"

__all__ = [
    "callbacks",
    "data",
    "decoding",
    "errors",
    "evaluation",
    "layers",
    "losses",
    "metrics",
    "models",
    "networks",
    "pretrained",
    "randomness",
    "runtime",
    "text",
    "workflows",
]

# TensorFlow disables oneDNN by default on some x86 processors on which it is faster.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
wrapt.register_post_import_hook(register_lazy_classes, "keras")


def __getattr__(name: str) -> Any:
    if name in __all__:
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
