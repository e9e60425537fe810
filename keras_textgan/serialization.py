"""Registration and configs of the classes that a `.keras` file stores."""

import inspect
from typing import Any, Self

import keras

from keras_textgan.errors import TextGANError
from keras_textgan.registry import PACKAGE

# Every layer and model imports this module, so the check runs before any of them is defined.
if keras.backend.backend() != "tensorflow":
    raise TextGANError(
        f"{PACKAGE} requires the TensorFlow backend of Keras. Set the environment variable "
        f"KERAS_BACKEND=tensorflow. Received: backend={keras.backend.backend()!r}"
    )

serializable = keras.saving.register_keras_serializable(PACKAGE)


class ConstructorConfigMixin:
    """Derives `get_config` from the attributes that are named after constructor parameters.

    Keras's automatic config supports literal values only, while an argument here may be a layer.
    """

    def arguments(self) -> dict[str, Any]:
        """Returns the named constructor arguments of every class that uses this mixin."""
        constructors = [
            vars(cls)["__init__"]
            for cls in type(self).__mro__
            if issubclass(cls, ConstructorConfigMixin) and "__init__" in vars(cls)
        ]
        return {
            parameter.name: getattr(self, parameter.name)
            for constructor in constructors
            for parameter in list(inspect.signature(constructor).parameters.values())[1:]
            if parameter.kind != parameter.VAR_KEYWORD
        }

    def get_config(self) -> dict[str, Any]:
        base_config: dict[str, Any] = getattr(super(), "get_config", dict)()
        serialize = keras.saving.serialize_keras_object
        return base_config | {name: serialize(value) for name, value in self.arguments().items()}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        deserialize = keras.saving.deserialize_keras_object
        return cls(**{name: deserialize(value) for name, value in config.items()})
