"""The classifier that assigns labels to generated texts."""

from collections.abc import Callable, Sequence

import numpy as np
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge
from sklearn.utils import gen_batches
from sklearn.utils.class_weight import compute_sample_weight

from keras_textgan.data import Corpus
from keras_textgan.metrics import build_tfidf_vectorizer

type LabeledText = tuple[str, str]
"""A `(text, label)` pair."""

_L2_PENALTY = 2.0
# Embeddings of single words are far from those of the training texts, so they need more shrinkage.
_WORD_L2_PENALTY = 10.0
_KERNEL_BATCH_SIZE = 2000
_MIN_MARGIN_QUANTILE = 0.2


class PseudoLabeler:
    """Class-balanced ridge regression on sentence embeddings and TF-IDF features.

    Args:
        corpus: Labeled training texts. Memory is quadratic in their number.
        embed: Maps texts to embeddings of shape `(text_count, size)`. `size` may be 0.
    """

    def __init__(self, corpus: Corpus, embed: Callable[[Sequence[str]], np.ndarray]) -> None:
        self.label_names = corpus.label_names
        self._embed = embed
        self._sample_weights = compute_sample_weight("balanced", corpus.labels).astype(np.float32)
        one_hot_labels = np.array(corpus.labels)[:, None] == self.label_names
        self._targets = one_hot_labels - np.float32(1 / len(self.label_names))

        embeddings = embed(corpus.texts)
        self._mean = np.average(embeddings, 0, self._sample_weights) if embeddings.size else 0
        self._scale = np.sqrt(np.square(embeddings - self._mean).sum(1).mean() + 1e-9)
        self._embeddings = self._normalize(embeddings)
        self._vectorizer = build_tfidf_vectorizer(max_ngram_size=2)
        tfidf = self._vectorizer.fit_transform(corpus.texts).astype(np.float32)

        kernel = self._embeddings @ self._embeddings.T
        for batch in gen_batches(len(corpus), _KERNEL_BATCH_SIZE):
            kernel[batch] += (tfidf[batch] @ tfidf.T).toarray()
        ridge = KernelRidge(_L2_PENALTY, kernel="precomputed")
        dual_coefficients = ridge.fit(kernel, self._targets, self._sample_weights).dual_coef_
        self._embedding_weights = self._embeddings.T @ dual_coefficients
        self._tfidf_weights = tfidf.T @ dual_coefficients

    def predict(self, texts: Sequence[str]) -> list[str]:
        """Returns the highest-scoring label of each text."""
        return [self.label_names[index] for index in self._compute_scores(texts).argmax(1)]

    def label_confident_texts(self, texts: Sequence[str]) -> list[LabeledText]:
        """Labels `texts` and drops, per class, the 20% with the smallest top-two score margin."""
        scores = self._compute_scores(texts)
        label_ids, margins = scores.argmax(1), np.diff(np.sort(scores)[:, -2:])[:, 0]
        min_margins = {
            label_id: np.quantile(margins[label_ids == label_id], _MIN_MARGIN_QUANTILE)
            for label_id in set(label_ids)
        }
        return [
            (text, self.label_names[label_id])
            for text, label_id, margin in zip(texts, label_ids, margins, strict=True)
            if margin >= min_margins[label_id]
        ]

    def score_words(self, word_embeddings: np.ndarray) -> np.ndarray:
        """Returns standardized class scores of shape `(word_count, class_count)`."""
        ridge = Ridge(_WORD_L2_PENALTY, fit_intercept=False)
        ridge.fit(self._embeddings, self._targets, self._sample_weights)
        scores = ridge.predict(word_embeddings - word_embeddings.mean(0))
        return scores / (scores.std(0) + 1e-12)

    def _compute_scores(self, texts: Sequence[str]) -> np.ndarray:
        """Returns class scores of shape `(len(texts), class_count)`."""
        if not texts:
            return np.empty((0, len(self.label_names)))
        embedding_scores = self._normalize(self._embed(texts)) @ self._embedding_weights
        return embedding_scores + self._vectorizer.transform(texts) @ self._tfidf_weights

    def _normalize(self, embeddings: np.ndarray) -> np.ndarray:
        return ((embeddings - self._mean) / self._scale).astype(np.float32)
