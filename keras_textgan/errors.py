"""User-facing exceptions. The CLI prints their message as one line, without a traceback."""

__all__ = ["InputError", "MemorizationError", "TextGANError", "TrainingError"]


class TextGANError(Exception):
    """The base class of all user-facing exceptions."""


class InputError(TextGANError, ValueError):
    """A file, column, label, argument or setting is invalid."""


class TrainingError(TextGANError, RuntimeError):
    """Training cannot continue, for example because a loss is not finite."""


class MemorizationError(TextGANError, RuntimeError):
    """A model with `privacy=True` exhausted its attempts to resample copied training texts."""
