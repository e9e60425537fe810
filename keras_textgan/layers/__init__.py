"""Serializable layers for use in any Keras model."""

from keras_textgan.layers.attention_pooling import AttentionPooling
from keras_textgan.layers.conditional_rnn import ConditionalGRU, ConditionalLSTM
from keras_textgan.layers.fixed_length import FixedLength
from keras_textgan.layers.invocation import call_network
from keras_textgan.layers.kim_cnn import KimCNN
from keras_textgan.layers.relational_memory import RelationalMemory
from keras_textgan.layers.residual_block import ResidualBlock

__all__ = [
    "AttentionPooling",
    "ConditionalGRU",
    "ConditionalLSTM",
    "FixedLength",
    "KimCNN",
    "RelationalMemory",
    "ResidualBlock",
    "call_network",
]
