"""Pretrained language models and sentence embedders, from keras-hub or the Hugging Face Hub."""

from keras_textgan.pretrained.causal_lm import CausalLM
from keras_textgan.pretrained.embedder import Embedder
from keras_textgan.pretrained.perplexity import Perplexity

__all__ = ["CausalLM", "Embedder", "Perplexity"]
