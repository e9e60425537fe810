"""Training of a label-conditional generator, and sampling of candidate texts from it."""

import math
from collections import Counter
from collections.abc import Container, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import keras
import numpy as np
from tqdm import tqdm

from keras_textgan import metrics
from keras_textgan.augmentation.filtering import DetailFilter
from keras_textgan.augmentation.state import load_or_compute
from keras_textgan.data import Corpus
from keras_textgan.data.labels import get_label_ids
from keras_textgan.models import CSGAN, LanguageModel
from keras_textgan.models.config import StagePlan
from keras_textgan.models.text_generator import TextGenerator
from keras_textgan.models.text_model import build_clipped_adam
from keras_textgan.pretrained import CausalLM
from keras_textgan.text import Tokenizer
from keras_textgan.text.examples import Examples
from keras_textgan.training.trainer import Trainer

type TokenBiases = tuple[np.ndarray, np.ndarray]
"""Token ids and the factors of their probabilities, each of shape `(batch_size, keyword_count)`."""

_LANGUAGE_MODEL_STAGE = "language_model"
# Longer fine-tuning only reproduces the real rows, which the downstream classifier already has.
_MAX_FINE_TUNING_TOKENS = 30_000
_MAX_FINE_TUNING_EPOCHS = 10
_WARMUP_STEPS = 3
_FRAGMENT_LOGIT_PENALTY = np.float32(3)
# With the subword tokenizer and step counts of the preset, the LSTM memorizes a small table.
_LSTM_SETTINGS: dict[str, Any] = {"tokenizer": "word", "batch_size": 16, "word_dropout": 0.1}
_LSTM_PLANS = {
    _LANGUAGE_MODEL_STAGE: StagePlan(0, 15, 60, 2000),
    "adversarial": StagePlan(0, 3, 40, 200),
}

_KEYWORDS_PER_TEXT = 256
_KEYWORD_INVERSE_TEMPERATURE = 2.0
# Scores are clipped at this many standard deviations, so that outliers do not dominate the sample.
_MAX_KEYWORD_SCORE = 2.5
_OTHER_CLASS_WEIGHT = np.float32(1e-9)
# More frequent words are generated without a bias.
_MIN_KEYWORD_RANK = 700
_BIAS_PER_RANK = 0.15
# A strong bias adds more new words and a weak one gives more fluent text, so it varies per text.
_MIN_BIAS_SCALE = 0.1

_PROGRESS_FORMAT = "{desc} {n_fmt} of {total_fmt} |{bar}| {elapsed}"


def train_generator(
    corpus: Corpus, backbone: CausalLM | None, adversarial: bool, seed: int, directory: Path
) -> TextGenerator:
    """Fine-tunes `backbone`, or trains an LSTM from scratch, to generate texts by label.

    Args:
        corpus: Labeled training texts. They are used as given, so redact them first.
        backbone: The pretrained language model, or `None` for the LSTM.
        adversarial: Whether to run all stages of CS-GAN, or maximum likelihood only.
        seed: Seed of the initial weights and of training.
        directory: Stores the checkpoints. Training resumes from existing ones.
    """
    preset = "pretrained" if backbone else "base"
    csgan_config = CSGAN.presets[preset]
    # A standalone language model gets the settings that it has as the first stage of CS-GAN.
    settings = {
        name: getattr(csgan_config, name) for name in ("kept_share", "dropout", "temperature")
    }
    plans = dict(csgan_config.plans)
    if backbone is None:
        settings |= _LSTM_SETTINGS
        plans |= _LSTM_PLANS
    model_class: type[TextGenerator] = CSGAN if adversarial else LanguageModel
    # The model's copy filter is disabled because `TextFilter` is stricter and counts the copies.
    model = model_class.from_preset(preset, corpus, seed, backbone, privacy=False, **settings)

    examples = model.examples(corpus)
    trainer = Trainer(examples, directory=directory, write_logs=False, verbose=False)
    for name, stage in model.stages().items():
        steps = plans[name].compute_steps(len(corpus) / stage.batch_size)
        if name == _LANGUAGE_MODEL_STAGE:
            if backbone:
                steps = min(steps, _compute_max_steps(examples, len(corpus), stage.batch_size))
            stage.compile(_build_cosine_adam(stage.learning_rate, steps), jit_compile=False)
        trainer.fit_stage(name, stage, steps, decays=False, max_intervals=1)
    if backbone:
        model.decoder.merge_adapters()
        if backbone.words:
            _penalize_word_fragments(model, corpus, backbone.words)
    return model


class KeywordSampler:
    """Samples class-specific keywords whose probabilities are raised during generation.

    A classifier trained on a small table fails mostly on unseen words. A generator that is
    fine-tuned on the same table repeats its words or drifts from the label, so each text gets
    a separate sample of the words that the pseudo-labeler associates with its class.

    Args:
        word_ranks: Frequency rank of each word.
        word_scores: Array of shape `(word_count, class_count)`, from `PseudoLabeler.score_words`.
        tokenizer: The tokenizer of the generator. Words outside its vocabulary are skipped.
    """

    def __init__(
        self, word_ranks: Mapping[str, int], word_scores: np.ndarray, tokenizer: Tokenizer
    ) -> None:
        vocabulary = list(enumerate(tokenizer.get_vocabulary()))
        # The first casing of a word in the vocabulary is its most frequent one.
        ids_by_token = {token.lower(): token_id for token_id, token in reversed(vocabulary)}
        token_ids = np.array([ids_by_token.get(f" {word}", -1) for word in word_ranks], np.int32)
        ranks = np.array(list(word_ranks.values()), np.float32)
        is_usable = (token_ids >= 0) & (ranks >= _MIN_KEYWORD_RANK)
        self._token_ids = token_ids[is_usable]
        scores = word_scores[is_usable].T.astype(np.float32)
        # A word can score high for several classes. It is a keyword of its top class only.
        is_top_class = scores == scores.max(0)
        weights = np.exp(_KEYWORD_INVERSE_TEMPERATURE * np.minimum(scores, _MAX_KEYWORD_SCORE))
        self._weights = weights * (is_top_class + _OTHER_CLASS_WEIGHT)
        # By Zipf's law, a factor proportional to the rank makes all keywords equally likely.
        self._factors = _BIAS_PER_RANK * ranks[is_usable] * is_top_class

    def sample_biases(self, label_ids: np.ndarray, rng: np.random.Generator) -> TokenBiases:
        """Samples keywords without replacement for label ids of shape `(batch_size,)`."""
        count = min(_KEYWORDS_PER_TEXT, len(self._token_ids))
        noise = rng.standard_exponential((len(label_ids), len(self._token_ids)), np.float32)
        indices = np.argpartition(noise / self._weights[label_ids], count - 1)[:, :count]
        scales = _MIN_BIAS_SCALE ** rng.random((len(label_ids), 1), np.float32)
        factors = scales * self._factors[label_ids[:, None], indices]
        return self._token_ids[indices], np.maximum(1, factors)


class CandidateGenerator:
    """Accumulates generated texts, and saves each batch so that an interrupted run resumes.

    Args:
        model: A trained label-conditional generator.
        keyword_sampler: Biases generation toward keywords. `None` generates without a bias.
        detail_filter: Texts that it flags are dropped before they are saved.
        seed: Seed of the keywords and of sampling.
        directory: Stores one JSON file per batch. Existing files are loaded, not regenerated.

    Attributes:
        texts: The accumulated candidate texts.
        dropped: Number of dropped texts by reason.
    """

    def __init__(
        self,
        model: TextGenerator,
        keyword_sampler: KeywordSampler | None,
        detail_filter: DetailFilter,
        seed: int,
        directory: Path,
    ) -> None:
        self.texts: list[str] = []
        self.dropped: Counter[str] = Counter()
        self._model = model
        self._keyword_sampler = keyword_sampler
        self._detail_filter = detail_filter
        self._rng = np.random.default_rng(seed)
        self._directory = directory
        self._batch_index = 0

    def generate(self, labels: Sequence[str]) -> None:
        """Generates one text per label, and adds the results to `texts` and `dropped`."""
        model, sampler = self._model, self._keyword_sampler
        label_ids = np.array(get_label_ids(labels, model.label_names), np.int32)
        batch_count = math.ceil(len(labels) / model.decoder.get_max_batch_size(model.max_length))
        with tqdm(desc="generating", total=len(labels), bar_format=_PROGRESS_FORMAT) as progress:
            for batch_labels in np.array_split(label_ids, batch_count):
                # Saved batches consume random numbers too, so that later batches are unchanged.
                biases = sampler.sample_biases(batch_labels, self._rng) if sampler else None
                seeds = self._rng.integers(2**63, size=len(batch_labels))
                batch = load_or_compute(
                    self._directory / f"batch-{self._batch_index}.json",
                    partial(self._generate_batch, seeds, batch_labels, biases),
                )
                self._batch_index += 1
                self.texts += batch["texts"]
                self.dropped.update(batch["dropped"])
                progress.update(len(batch_labels))

    def _generate_batch(
        self, seeds: np.ndarray, label_ids: np.ndarray, biases: TokenBiases | None
    ) -> dict[str, Any]:
        def get_biases(indices: np.ndarray) -> TokenBiases:
            assert biases is not None
            return biases[0][indices], biases[1][indices]

        batches = self._model.generate_batches(
            seeds, label_ids, token_biases=get_biases if biases else None
        )
        accepted_texts: list[str] = []
        dropped: Counter[str] = Counter()
        for texts, completion_flags in batches:
            for text, is_complete in zip(texts, completion_flags, strict=True):
                if not (text and is_complete):
                    dropped["cut off"] += 1
                elif self._detail_filter.contains_detail(text):
                    dropped["redacted detail"] += 1
                else:
                    accepted_texts.append(text)
        return {"texts": accepted_texts, "dropped": dropped}


def _compute_max_steps(examples: Examples, row_count: int, batch_size: int) -> int:
    """Returns the step limit for fine-tuning a pretrained model."""
    tokens_per_batch = batch_size * examples.tokens.row_lengths().numpy().mean()
    return min(
        round(_MAX_FINE_TUNING_TOKENS / tokens_per_batch) + 1,
        math.ceil(_MAX_FINE_TUNING_EPOCHS * row_count / batch_size),
    )


def _build_cosine_adam(learning_rate: float, steps: int) -> keras.Optimizer:
    schedule = keras.optimizers.schedules.CosineDecay(
        learning_rate / _WARMUP_STEPS,
        steps,
        warmup_target=learning_rate,
        warmup_steps=_WARMUP_STEPS,
    )
    return build_clipped_adam(schedule)


def _penalize_word_fragments(model: TextGenerator, corpus: Corpus, words: Container[str]) -> None:
    """Lowers the logits of subword tokens of rare words, which would combine into non-words."""
    corpus_words = {word for text in corpus.texts for word in metrics.tokenize(text)}
    corpus_token_ids = set(model.tokenizer.rows(corpus.texts).values.numpy().tolist())

    def is_fragment(token_id: int, token: str) -> bool:
        word = token.strip().lower()
        if word.isalpha():
            return not (token.startswith(" ") and (word in words or word in corpus_words))
        return not (token_id in corpus_token_ids or word.isdecimal())

    fragment_mask = [is_fragment(*item) for item in enumerate(model.tokenizer.get_vocabulary())]
    model.decoder.bias.assign_sub(_FRAGMENT_LOGIT_PENALTY * np.array(fragment_mask))
