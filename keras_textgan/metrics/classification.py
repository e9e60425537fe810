"""Linear text classifiers on TF-IDF features.

scikit-learn is imported inside the functions: the import is slow, and only labeled data needs it.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from keras_textgan.errors import InputError
from keras_textgan.metrics.tokens import tokenize

if TYPE_CHECKING:
    from sklearn.base import ClassifierMixin
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import Pipeline

_INVERSE_REGULARIZATION = 10


def build_tfidf_vectorizer(max_ngram_size: int = 2) -> TfidfVectorizer:
    """Build a TF-IDF vectorizer with sublinear term frequencies on the tokens of `tokenize`.

    Args:
        max_ngram_size: int. The features are the n-grams of 1 to `max_ngram_size` tokens.

    Returns:
        An unfitted `sklearn.feature_extraction.text.TfidfVectorizer`.

    Example:
        >>> build_tfidf_vectorizer().fit(["Good film"]).get_feature_names_out().tolist()
        ['film', 'good', 'good film']
    """
    from sklearn.feature_extraction.text import TfidfVectorizer

    return TfidfVectorizer(
        tokenizer=tokenize,
        token_pattern=None,
        lowercase=False,
        ngram_range=(1, max_ngram_size),
        sublinear_tf=True,
    )


def fit_tfidf_classifier(
    texts: Sequence[str],
    labels: Sequence[str],
    estimator: ClassifierMixin | None = None,
    max_ngram_size: int = 2,
) -> Pipeline:
    """Fit a classifier on the features of `build_tfidf_vectorizer`.

    Args:
        texts: list of str. The training texts.
        labels: list of str. One label per text, with at least two distinct values.
        estimator: An unfitted scikit-learn classifier. Defaults to logistic regression with
            an inverse regularization strength of 10.
        max_ngram_size: int. The features are the n-grams of 1 to `max_ngram_size` tokens.

    Returns:
        A fitted `sklearn.pipeline.Pipeline`, whose `predict` takes a list of texts.

    Example:
        >>> classifier = fit_tfidf_classifier(["a fine film", "a dull film"], ["good", "bad"])
        >>> classifier.predict(["dull"]).tolist()
        ['bad']
    """
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline

    _check_equal_lengths(texts, labels)
    label_names = sorted(set(labels))
    if len(label_names) < 2:
        raise InputError(
            f"`labels` must have at least 2 distinct values. Received: set(labels)={label_names}"
        )
    if not any(map(tokenize, texts)):
        raise InputError(f"`texts` must contain a token. Received: {len(texts)} empty texts")
    if estimator is None:
        # Equal class weights are equivalent to `C`, an argument that scikit-learn is renaming.
        class_weight = dict.fromkeys(label_names, _INVERSE_REGULARIZATION)
        estimator = LogisticRegression(class_weight=class_weight, max_iter=300)
    return make_pipeline(build_tfidf_vectorizer(max_ngram_size), estimator).fit(texts, labels)


class LabelJudge:
    """Measures whether generated texts match the labels that they were conditioned on.

    The classifier is a linear support vector machine on unigram TF-IDF features, independent of
    the generator. Its accuracy on held-out real texts is the baseline for generated texts.

    Args:
        texts: list of str. The real texts to fit on.
        labels: list of str. One label per text, with at least two distinct values.

    Example:
        >>> classifier = LabelJudge(["a fine film", "a dull film"], ["good", "bad"])
        >>> classifier.accuracy(["fine", "dull"], ["good", "good"])
        0.5
    """

    def __init__(self, texts: Sequence[str], labels: Sequence[str]) -> None:
        from sklearn.svm import LinearSVC

        estimator = LinearSVC(C=0.5, dual=True, tol=0.1, random_state=0)
        self._classifier = fit_tfidf_classifier(texts, labels, estimator, max_ngram_size=1)

    def accuracy(self, texts: Sequence[str], labels: Sequence[str]) -> float:
        """Compute the fraction of `texts` whose predicted label equals the given one.

        Args:
            texts: list of str. The texts to classify.
            labels: list of str. The expected label of each text.

        Returns:
            A float in `[0, 1]`, which is 0 if `texts` is empty.
        """
        from sklearn.metrics import accuracy_score

        _check_equal_lengths(texts, labels)
        if len(texts) == 0:
            return 0.0
        return float(accuracy_score(labels, self._classifier.predict(texts)))


def _check_equal_lengths(texts: Sequence[str], labels: Sequence[str]) -> None:
    if len(texts) != len(labels):
        raise InputError(
            "`texts` and `labels` must have the same length. "
            f"Received: len(texts)={len(texts)}, len(labels)={len(labels)}"
        )
