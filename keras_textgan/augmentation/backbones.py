"""Selection and loading of the pretrained generator and sentence embedder for a table."""

import logging
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from keras_textgan import metrics
from keras_textgan.models import LanguageModel
from keras_textgan.pretrained import CausalLM, Embedder, embedder
from keras_textgan.pretrained.loading import NotDownloadedError

LSTM, TFIDF = "lstm", "tfidf"

# About 0.9 of the letters of English text are in single-token words, and about 0.5 of French text.
_MIN_KNOWN_FRACTION = 0.7
# These detect technical English, which has few single-token words. "is" and "was" are omitted
# because they are also Dutch.
_ENGLISH_STOP_WORDS = {"the", "and", "with", "that", "this", "from", "you", "what", "not", "when"}
_MIN_STOP_WORD_FRACTION = 0.03
# This is high because one Latin brand name has as many letters as a short Chinese sentence.
_MIN_ASCII_FRACTION = 0.85
# Earlier transformer blocks encode more syntax, such as the question type.
_EMBEDDING_DEPTHS = (0.75, 1.0)

logger = logging.getLogger(__name__)


class Backbones:
    """The pretrained models of one augmentation, loaded once for all folds.

    Args:
        texts: The real texts. Their language selects the default models.
        generator: `"lstm"`, the name of a pretrained language model, or `None` for the default.
        judge: `"tfidf"`, the name of a pretrained embedder for the pseudo-labeler, or `None` for
            the default.

    Attributes:
        language_model: The pretrained generator, or `None` if an LSTM is trained from scratch.
        embedder: The sentence embedder, or `None` if the pseudo-labeler uses TF-IDF only.
        word_ranks: Frequency rank of each word that can be suggested as a keyword.
    """

    def __init__(self, texts: Sequence[str], generator: str | None, judge: str | None) -> None:
        self.generator_name = generator or str(LanguageModel.presets["pretrained"].backbone)
        try:
            self.language_model, is_english = _load_language_model(
                texts, self.generator_name, is_default=not generator
            )
            if generator == LSTM:
                judge = judge or TFIDF
            self.judge_name = judge or (embedder.ENGLISH if is_english else embedder.MULTILINGUAL)
            self.embedder = None if judge == TFIDF else Embedder(self.judge_name, _EMBEDDING_DEPTHS)
        except NotDownloadedError as error:
            raise NotDownloadedError(
                f"{str(error).rstrip('.')}. "
                f'`generator="{LSTM}"` (--generator {LSTM}) needs no download.'
            ) from error
        self._embedding_cache: dict[str, np.ndarray] = {}
        self.word_ranks: dict[str, int] = {}
        if self.language_model is None:
            self.generator_name = LSTM
        elif self.embedder and is_english:
            # A token that is in both vocabularies is a complete word rather than a prefix.
            words, ranks = self.embedder.words(), self.language_model.word_ranks()
            self.word_ranks = {word: rank for word, rank in ranks.items() if word in words}
            if self.word_ranks:
                self.language_model = self.language_model.restrict_vocabulary(self.word_ranks)

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        """Returns cached embeddings of shape `(len(texts), size)`; `size` is 0 for `"tfidf"`."""
        if self.embedder is None:
            return np.zeros((len(texts), 0), np.float32)
        uncached = [text for text in dict.fromkeys(texts) if text not in self._embedding_cache]
        self._embedding_cache.update(zip(uncached, self.embedder.embed(uncached), strict=True))
        return np.array([self._embedding_cache[text] for text in texts])

    @cached_property
    def word_embeddings(self) -> np.ndarray:
        """Embeddings of the words in `word_ranks`, of shape `(word_count, size)`."""
        assert self.embedder is not None
        return self.embedder.embed(list(self.word_ranks), prefixed=False)


def _load_language_model(
    texts: Sequence[str], name: str, is_default: bool
) -> tuple[CausalLM | None, bool]:
    """Returns the pretrained generator (`None` for an LSTM) and whether `texts` are English."""
    if name == LSTM:
        return None, False
    letters = [character for text in texts for character in text if character.isalpha()]
    is_latin = sum(map(str.isascii, letters)) > _MIN_ASCII_FRACTION * len(letters)
    if is_latin or not is_default:
        language_model = CausalLM(name)
        is_english = is_latin and _is_english(texts, language_model)
        if is_english or not is_default:
            return language_model, is_english
    logger.warning(
        "The default pretrained generator supports only English, and the texts were not detected "
        "as English. Training an LSTM from scratch instead."
    )
    return None, False


def _is_english(texts: Sequence[str], language_model: CausalLM) -> bool:
    words = [word for text in texts for word in metrics.tokenize(text) if word.isalpha()]
    return (
        sum(word in _ENGLISH_STOP_WORDS for word in words) >= _MIN_STOP_WORD_FRACTION * len(words)
        or language_model.compute_known_fraction(texts) >= _MIN_KNOWN_FRACTION
    )
