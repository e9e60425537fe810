"""The Fréchet distance between two sets of feature vectors."""

import numpy as np
from numpy.typing import ArrayLike

from keras_textgan.errors import InputError


def frechet_distance(features_a: ArrayLike, features_b: ArrayLike) -> float:
    """Compute the squared Fréchet distance between Gaussians fitted to two sets of vectors.

    This is the formula of the Fréchet inception distance (FID):
    `|mean_a - mean_b|^2 + trace(cov_a + cov_b - 2 (cov_a cov_b)^(1/2))`.

    Args:
        features_a: Float array of shape `(count_a, feature_dim)`, such as sentence embeddings.
        features_b: Float array of shape `(count_b, feature_dim)`.

    Returns:
        A non-negative float, which is 0 for equal sets.

    Example:
        >>> round(frechet_distance([[0], [2]], [[3], [5]]), 6)
        9.0

    Reference:
        - [Heusel et al., 2017](https://arxiv.org/abs/1706.08500)
    """
    a, b = np.asarray(features_a, np.float64), np.asarray(features_b, np.float64)
    if not (a.ndim == b.ndim == 2 and a.size and b.size and a.shape[1] == b.shape[1]):
        raise InputError(
            "`features_a` and `features_b` must be non-empty matrices with the same last "
            f"dimension. Received: features_a.shape={a.shape}, features_b.shape={b.shape}"
        )
    factor_a, factor_b = _factorize_covariance(a), _factorize_covariance(b)
    # The nuclear norm equals the trace of the matrix square root, and is real-valued even for
    # singular covariances.
    cross_trace = np.linalg.norm(factor_a @ factor_b.T, "nuc")
    mean_distance = np.sum((a.mean(axis=0) - b.mean(axis=0)) ** 2)
    distance = mean_distance + np.sum(factor_a**2) + np.sum(factor_b**2) - 2 * cross_trace
    # Rounding errors can make the distance between equal sets negative.
    return max(float(distance), 0.0)


def _factorize_covariance(features: np.ndarray) -> np.ndarray:
    """Return a matrix `R` such that `R.T @ R` is the sample covariance of `features`."""
    centered = features - features.mean(axis=0)
    return np.linalg.qr(centered, mode="r") / np.sqrt(max(1, len(features) - 1))
