"""The table of model types, and lazy registration of the serializable classes with Keras.

This module does not import TensorFlow, so the command line can list the models quickly.
"""

import importlib
from dataclasses import KW_ONLY, dataclass
from types import ModuleType
from typing import Any

PACKAGE = "keras_textgan"


@dataclass(frozen=True)
class ModelType:
    """The registry entry for one value of `--model`.

    Attributes:
        module_name: str. The module of `keras_textgan.models` that defines the class.
        class_name: str. The name of the model class.
        needs_labels: bool. Whether training requires a label column.
        allows_labels: bool. Whether training accepts a label column.
        sentences: optional bool. The `sentences` argument of `data.read`.
    """

    module_name: str
    class_name: str
    _: KW_ONLY
    needs_labels: bool = False
    allows_labels: bool = True
    sentences: bool | None = None

    def load_class(self) -> Any:
        """Imports and returns the model class."""
        module = importlib.import_module(f"{PACKAGE}.models.{self.module_name}")
        return getattr(module, self.class_name)


# An entry here provides `--model NAME`, `keras_textgan.models.CLASS` and `load_model` support.
MODEL_TYPES = {
    "latextgan": ModelType("latextgan", "LaTextGAN", sentences=True),
    "story": ModelType("story", "StoryGAN", allows_labels=False),
    "lm": ModelType("language_model", "LanguageModel"),
    "csgan": ModelType("csgan", "CSGAN", needs_labels=True),
    "cnn": ModelType("text_classifier", "TextClassifier", needs_labels=True),
    "seqgan": ModelType("seqgan", "SeqGAN"),
    "maligan": ModelType("maligan", "MaliGAN"),
    "sentigan": ModelType("sentigan", "SentiGAN"),
    "relgan": ModelType("relgan", "RelGAN"),
    "scratchgan": ModelType("scratchgan", "ScratchGAN"),
}

# The classes that a `.keras` file may contain, by subpackage.
SAVED_CLASSES = {
    "text": ["CharacterTokenizer", "SubwordTokenizer", "WordTokenizer"],
    "layers": [
        "AttentionPooling",
        "ConditionalGRU",
        "ConditionalLSTM",
        "FixedLength",
        "KimCNN",
        "RelationalMemory",
        "ResidualBlock",
    ],
    "decoding": [
        "GumbelSoftmax",
        "ImportanceWeights",
        "Penalty",
        "Reinforce",
        "Relaxation",
        "TokenRewards",
    ],
    "networks": [
        "BagEncoder",
        "Descriptor",
        "PhraseCritic",
        "Recall",
        "RecurrentDecoder",
        "ResidualNetwork",
        "SentenceEncoder",
        "SeparateDecoders",
        "StoryNetwork",
        "TokenCritic",
        "TransformerDecoder",
    ],
    "models": [
        "Autoencoder",
        "TokenGAN",
        *(model_type.class_name for model_type in MODEL_TYPES.values()),
    ],
}


@dataclass(frozen=True)
class _LazyClass:
    """A placeholder in Keras's object registry. Importing the real class replaces it."""

    subpackage: str
    name: str

    def from_config(self, config: dict[str, Any]) -> Any:
        module = importlib.import_module(f"{PACKAGE}.{self.subpackage}")
        return getattr(module, self.name).from_config(config)


def register_lazy_classes(keras: ModuleType) -> None:
    """Registers placeholders, so that Keras can load `SAVED_CLASSES` before they are imported."""
    registered = keras.saving.get_custom_objects()
    for subpackage, names in SAVED_CLASSES.items():
        for name in names:
            registered.setdefault(f"{PACKAGE}>{name}", _LazyClass(subpackage, name))
