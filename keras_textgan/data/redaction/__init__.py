"""Replacement of personal data in a corpus by random surrogates."""

from keras_textgan.data.redaction.pipeline import Redactor, redact_corpus

__all__ = ["Redactor", "redact_corpus"]
