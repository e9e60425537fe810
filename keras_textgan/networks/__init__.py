"""Encoders, decoders, generators and discriminators. Training logic is in `models`."""

from keras_textgan.networks.discriminators import Descriptor, PhraseCritic, TokenCritic
from keras_textgan.networks.encoders import BagEncoder, SentenceEncoder
from keras_textgan.networks.recurrent_decoder import RecurrentDecoder
from keras_textgan.networks.residual_network import ResidualNetwork
from keras_textgan.networks.separate_decoders import SeparateDecoders
from keras_textgan.networks.story import Recall, StoryNetwork
from keras_textgan.networks.transformer_decoder import TransformerDecoder

__all__ = [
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
]
