"""`keras.Model` subclasses. Each is one training stage, run with `compile` and `fit`."""

from typing import TYPE_CHECKING, Any

from keras_textgan.models.autoencoder import Autoencoder
from keras_textgan.models.base import AdversarialModel, MultiOptimizerModel
from keras_textgan.models.config import ModelConfig, StagePlan
from keras_textgan.models.loading import load
from keras_textgan.models.token_gan import TokenGAN
from keras_textgan.models.update import Tally, Update, tally
from keras_textgan.registry import MODEL_TYPES

# At run time, these come from the registry. A model that is not listed here has the type `Any`.
if TYPE_CHECKING:
    from keras_textgan.models.csgan import CSGAN as CSGAN
    from keras_textgan.models.language_model import LanguageModel as LanguageModel
    from keras_textgan.models.latextgan import LaTextGAN as LaTextGAN
    from keras_textgan.models.story import StoryGAN as StoryGAN
    from keras_textgan.models.text_classifier import TextClassifier as TextClassifier

_MODEL_TYPES_BY_CLASS_NAME = {
    model_type.class_name: model_type for model_type in MODEL_TYPES.values()
}

__all__ = [
    "AdversarialModel",
    "Autoencoder",
    "ModelConfig",
    "MultiOptimizerModel",
    "StagePlan",
    "Tally",
    "TokenGAN",
    "Update",
    "load",
    "tally",
]
__all__ += list(_MODEL_TYPES_BY_CLASS_NAME)


def __getattr__(name: str) -> Any:
    if name in _MODEL_TYPES_BY_CLASS_NAME:
        return _MODEL_TYPES_BY_CLASS_NAME[name].load_class()
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
