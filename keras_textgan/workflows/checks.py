"""Validation of the sampling arguments that several workflows share, without TensorFlow."""

import math

from keras_textgan.errors import InputError


def check_sampling_arguments(seed: int, *temperatures: float | None) -> None:
    """Raises `InputError` if `seed` or one of `temperatures` is out of range."""
    if not 0 <= seed < 2**62:
        raise InputError(f"`seed` must be in [0, 2**62). Received: seed={seed}")
    for temperature in temperatures:
        if temperature is not None and not 0 <= temperature < math.inf:
            raise InputError(
                f"`temperature` must be finite and at least 0. Received: temperature={temperature}"
            )
