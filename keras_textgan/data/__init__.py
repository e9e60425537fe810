"""Reading files and Python objects into a `Corpus`, and writing augmented copies of them.

This package does not import TensorFlow.
"""

from keras_textgan.data.cleaning import clean
from keras_textgan.data.corpus import Corpus, Splits
from keras_textgan.data.extension import Extension
from keras_textgan.data.reading import read
from keras_textgan.data.records import Records, read_records

__all__ = ["Corpus", "Extension", "Records", "Splits", "clean", "read", "read_records"]
