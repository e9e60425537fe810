"""The decoder interface, the decoding loop, sampling policies and gradient estimators."""

from keras_textgan.decoding.decoder import Decoder
from keras_textgan.decoding.estimators import (
    Estimator,
    GumbelSoftmax,
    ImportanceWeights,
    Penalty,
    Reinforce,
    Relaxation,
    TokenRewards,
)
from keras_textgan.decoding.loop import decode, sample
from keras_textgan.decoding.policy import (
    Policy,
    PromptedPolicy,
    RejectingPolicy,
    SuggestingPolicy,
    TiltedPolicy,
)
from keras_textgan.decoding.rollouts import Samples, rollout_rewards

__all__ = [
    "Decoder",
    "Estimator",
    "GumbelSoftmax",
    "ImportanceWeights",
    "Penalty",
    "Policy",
    "PromptedPolicy",
    "Reinforce",
    "RejectingPolicy",
    "Relaxation",
    "Samples",
    "SuggestingPolicy",
    "TiltedPolicy",
    "TokenRewards",
    "decode",
    "rollout_rewards",
    "sample",
]
