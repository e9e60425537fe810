"""The synthetic benchmark of SeqGAN (Yu et al., 2017): text from a random LSTM."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import expit, log_softmax

_BATCH_SIZE = 1000
_PADDING_ID = -1


class Oracle:
    """An LSTM with standard normal weights, which gives the true likelihood of any text.

    Its words are `w0`, `w1` and so on. The defaults are those of the paper.

    Args:
        vocabulary_size: int. Number of words.
        units: int. Size of the embeddings and of the state.
        length: int. Number of words per sampled text.
        seed: int. Seed of the weights. The entropy of the task varies with it.

    Example:
        >>> oracle = Oracle(vocabulary_size=50, length=5)
        >>> oracle.compute_nll(oracle.sample(200)) < oracle.compute_nll(["w1 w2 w3 w4 w5"])
        True
    """

    def __init__(
        self, vocabulary_size: int = 5000, units: int = 32, length: int = 20, seed: int = 0
    ) -> None:
        rng = np.random.default_rng(seed)
        self._embeddings = rng.standard_normal((vocabulary_size, units), np.float32)
        self._gate_kernel = rng.standard_normal((2 * units, 4 * units), np.float32)
        self._gate_bias = rng.standard_normal(4 * units, np.float32)
        self._output_kernel = rng.standard_normal((units, vocabulary_size), np.float32)
        self._output_bias = rng.standard_normal(vocabulary_size, np.float32)
        self.length = length

    def sample(self, count: int, seed: int = 0) -> list[str]:
        """Returns `count` texts of `length` words."""
        rng = np.random.default_rng([seed, 1])

        def sample_ids(log_probabilities: np.ndarray, batch: slice, step: int) -> np.ndarray:
            cdf = np.exp(log_probabilities).cumsum(1)
            return (cdf < rng.random((len(cdf), 1)) * cdf[:, -1:]).sum(1)

        word_ids, _ = self._decode(count, self.length, sample_ids)
        return [" ".join(f"w{word_id}" for word_id in sequence) for sequence in word_ids]

    def compute_nll(self, texts: Sequence[str]) -> float:
        """Returns the mean negative log-likelihood per word. It does not penalize mode collapse."""
        sequences = [[int(word[1:]) for word in text.split()] for text in texts]
        length = max(map(len, sequences))
        word_ids = np.array([ids + [_PADDING_ID] * (length - len(ids)) for ids in sequences])
        _, nll = self._decode(len(texts), length, lambda _, batch, step: word_ids[batch, step])
        return float(nll[word_ids != _PADDING_ID].mean())

    def _decode(
        self, count: int, length: int, select_ids: Callable[[np.ndarray, slice, int], np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Returns the ids from `select_ids` and their NLL, each of shape `(count, length)`."""
        word_ids, nll = np.zeros((count, length), int), np.zeros((count, length))
        for start in range(0, count, _BATCH_SIZE):
            batch = slice(start, start + _BATCH_SIZE)
            ids = np.zeros(len(word_ids[batch]), int)
            hidden = cell = np.zeros_like(self._embeddings[ids])
            for step in range(length):
                inputs = np.hstack([self._embeddings[ids], hidden])
                gates = inputs @ self._gate_kernel + self._gate_bias
                input_gate, forget_gate, output_gate, candidate = np.split(gates, 4, 1)
                cell = expit(forget_gate) * cell + expit(input_gate) * np.tanh(candidate)
                hidden = expit(output_gate) * np.tanh(cell)
                log_probabilities = log_softmax(hidden @ self._output_kernel + self._output_bias, 1)
                word_ids[batch, step] = ids = select_ids(log_probabilities, batch, step)
                nll[batch, step] = -log_probabilities[np.arange(len(ids)), ids]
        return word_ids, nll
