"""Tokenizers and `tf.data` pipelines."""

from keras_textgan.text.batches import batches
from keras_textgan.text.tokenizers import (
    TOKENIZERS,
    CharacterTokenizer,
    SubwordTokenizer,
    Tokenizer,
    WordTokenizer,
)
from keras_textgan.text.tokens import END, PAD, START, UNKNOWN

__all__ = [
    "END",
    "PAD",
    "START",
    "TOKENIZERS",
    "UNKNOWN",
    "CharacterTokenizer",
    "SubwordTokenizer",
    "Tokenizer",
    "WordTokenizer",
    "batches",
]
