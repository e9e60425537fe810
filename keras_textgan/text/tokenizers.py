"""Reversible word, character and subword tokenizers.

A token includes its leading space (`" cat"`, `","`), so detokenization is string concatenation and
preserves case and spacing. The tokenizers of keras-hub need tensorflow-text ops, whose version
must match that of TF Serving. These tokenizers use only core TensorFlow ops.
"""

import io
import random
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, Self

import keras
import keras_hub
import sentencepiece
import tensorflow as tf

from keras_textgan.errors import InputError
from keras_textgan.serialization import serializable
from keras_textgan.text.splitters import (
    Splitter,
    create_longest_match_splitter,
    split_characters,
    split_words,
)
from keras_textgan.text.tokens import END, PAD, SPECIAL_TOKENS, START, UNKNOWN

_VOCABULARY_SAMPLE_SIZE = 100_000
_TEXTS_PER_SHARD = 20_000
_MAX_BPE_CHUNK_LENGTH = 200


def _create_shards(texts: Sequence[str]) -> list[Sequence[str]]:
    return [
        texts[start : start + _TEXTS_PER_SHARD] for start in range(0, len(texts), _TEXTS_PER_SHARD)
    ]


def _split_unique_chunks(texts: Any) -> tuple[tf.RaggedTensor, tf.Tensor]:
    """Splits on whitespace. Returns chunk ids per text, and the space-prefixed unique chunks."""
    chunks = tf.strings.split(tf.convert_to_tensor(texts, tf.string))
    unique_chunks, chunk_ids = tf.unique(chunks.values)
    return chunks.with_values(chunk_ids), " " + unique_chunks


def _append_end_token(token_ids: tf.RaggedTensor) -> tf.RaggedTensor:
    row_splits = token_ids.row_splits + tf.range(token_ids.nrows() + 1)
    indices = tf.range(tf.size(token_ids.values, tf.int64)) + token_ids.value_rowids()
    values = tf.tensor_scatter_nd_update(
        tf.fill(row_splits[-1:], END), indices[:, None], token_ids.values
    )
    return tf.RaggedTensor.from_row_splits(values, row_splits, validate=False)


def _rank_tokens_by_frequency(texts: Sequence[str], splitter: Splitter) -> list[str]:
    chunk_ids, chunks = _split_unique_chunks(texts)
    tokens = splitter(chunks)
    unique_tokens, token_ids = tf.unique(tokens.values)
    chunk_counts = tf.gather(tf.math.bincount(chunk_ids.values), tokens.value_rowids())
    token_counts = tf.math.bincount(token_ids, chunk_counts)
    order = tf.argsort(token_counts, direction="DESCENDING", stable=True)
    return [token.decode() for token in tf.gather(unique_tokens, order).numpy()]


def collect_characters(texts: Sequence[str]) -> list[str]:
    """Returns the sorted characters of `texts`, with the space and without ASCII control codes."""
    characters: set[str] = {" "}
    for shard in _create_shards(texts):
        # Handling ASCII as bytes is many times faster than adding every character to a set.
        encoded = "".join(shard).encode()
        characters.update(encoded.translate(None, bytes(range(128))).decode())
        characters.update(chr(code) for code in range(33, 127) if code in encoded)
    return sorted(characters)


class Tokenizer(keras_hub.tokenizers.Tokenizer):
    """Base class of the tokenizers, which map strings to token ids and back.

    Consecutive whitespace is treated as one space. Ids 0 to 3 are the special tokens `PAD`,
    `START`, `END` and `UNKNOWN`. A tokenizer can be the first layer of a Keras model.

    Args:
        vocabulary: sequence of strings. The tokens in descending order of frequency, without the
            special tokens.
        cleaning: string. The `data.clean` mode of the training texts. Models apply it to their
            string inputs.
        **kwargs: Base layer keyword arguments, such as `name`.

    Call arguments:
        inputs: list of strings, or string tensor of shape `(batch_size,)` or `(batch_size, 1)`.

    Output shape:
        `(batch_size, None)`, without `END`. The output is a `tf.RaggedTensor` for a tensor input,
        and a list of lists for a list input.

    Example:

    >>> tokenizer = WordTokenizer.from_texts(["Ann's cat, Tom."])
    >>> tokenizer.detokenize(tokenizer(["Ann's cat."])).numpy()[0].decode()
    "Ann's cat."
    """

    # Read by the packers and samplers of keras-hub.
    pad_token_id, start_token_id, end_token_id = PAD, START, END
    special_tokens = SPECIAL_TOKENS
    special_token_ids = tuple(range(len(SPECIAL_TOKENS)))

    def __init__(self, vocabulary: Sequence[str], cleaning: str = "default", **kwargs: Any) -> None:
        super().__init__(**{"dtype": "int32"} | kwargs)
        self.supports_jit = False
        self.cleaning = cleaning
        tokens = [*SPECIAL_TOKENS, *vocabulary]
        self._tokens = tf.constant(tokens)
        self._token_texts = tf.constant([""] * len(SPECIAL_TOKENS) + list(vocabulary))
        self._splitter = self._create_splitter(vocabulary)
        ids = tf.range(len(SPECIAL_TOKENS), len(tokens))
        self.table = tf.lookup.StaticHashTable(
            tf.lookup.KeyValueTensorInitializer(self._tokens[len(SPECIAL_TOKENS) :], ids), UNKNOWN
        )
        self.build((None,))

    @classmethod
    def from_texts(
        cls, texts: Sequence[str], vocabulary_size: int = 8000, cleaning: str = "default"
    ) -> Self:
        """Creates a tokenizer with a vocabulary that is learned deterministically from `texts`.

        Args:
            texts: sequence of strings.
            vocabulary_size: int. Target number of token ids, including the special tokens.
            cleaning: string. The `data.clean` mode that was applied to `texts`.

        Returns:
            An instance of this class.
        """
        if not any(text.strip() for text in texts):
            raise InputError(
                "`texts` must contain at least one text that is not blank. "
                f"Received: {len(texts)} blank texts"
            )
        sample = random.Random(0).sample(list(texts), min(len(texts), _VOCABULARY_SAMPLE_SIZE))
        vocabulary = cls.learn_vocabulary(texts, sample, vocabulary_size - len(SPECIAL_TOKENS))
        return cls(vocabulary, cleaning)

    @classmethod
    def learn_vocabulary(cls, texts: Sequence[str], sample: Sequence[str], size: int) -> list[str]:
        """Learns the vocabulary for `from_texts`. Subclasses implement this method.

        Args:
            texts: sequence of strings. All training texts.
            sample: sequence of strings. A subset of `texts` for estimating frequencies.
            size: int. Target number of tokens.

        Returns:
            The tokens in descending order of frequency.
        """
        raise NotImplementedError

    @staticmethod
    def _create_splitter(vocabulary: Sequence[str]) -> Splitter:
        return create_longest_match_splitter(vocabulary)

    def call(self, inputs: Any, training: bool | None = None) -> tf.RaggedTensor | list[list[int]]:
        # In eager mode, the base class returns lists, which a subsequent layer does not accept.
        return self.tokenize(inputs) if tf.is_tensor(inputs) else super().call(inputs)

    def tokenize(self, inputs: Any) -> tf.RaggedTensor:
        """Converts a batch of strings to ragged token ids, without `END`."""
        texts = tf.convert_to_tensor(inputs, tf.string)
        if texts.shape.rank == 2:
            texts = tf.squeeze(texts, 1)
        return next(self._tokenize_shards([texts]))

    def rows(self, texts: Sequence[str] | tf.Tensor) -> tf.RaggedTensor:
        """Converts a batch of strings to model inputs: ragged token ids that end with `END`."""
        shards = [texts] if tf.is_tensor(texts) or not len(texts) else _create_shards(texts)
        return tf.concat([_append_end_token(ids) for ids in self._tokenize_shards(shards)], 0)

    def _tokenize_shards(self, shards: Sequence[Any]) -> Iterator[tf.RaggedTensor]:
        """Yields the token ids of each shard of texts.

        Whitespace splitting runs per shard to bound memory. Token matching, which is slower, runs
        once on the unique chunks of all shards.
        """
        local_ids, local_chunks = zip(*map(_split_unique_chunks, shards), strict=True)
        chunks, global_ids = tf.unique(tf.concat(local_chunks, 0))
        token_ids = tf.ragged.map_flat_values(self.table.lookup, self._splitter(chunks))
        chunk_counts = tf.stack([tf.size(shard_chunks) for shard_chunks in local_chunks])
        id_maps = tf.split(global_ids, chunk_counts, num=len(shards))
        for chunk_ids, id_map in zip(local_ids, id_maps, strict=True):
            shard_token_ids = tf.gather(token_ids, tf.gather(id_map, chunk_ids.values))
            yield chunk_ids.with_values(shard_token_ids).merge_dims(1, 2)

    def detokenize(self, inputs: Any, prefixes: tf.Tensor | str = "") -> tf.Tensor:
        """Converts token ids to strings, omitting the special tokens.

        Args:
            inputs: nested list, or dense or ragged tensor of shape `(batch_size, length)`.
            prefixes: string, or string tensor of shape `(batch_size,)`. Prepended to the texts.

        Returns:
            A string tensor of shape `(batch_size,)`.
        """
        if isinstance(inputs, list):
            inputs = tf.ragged.constant(inputs, tf.int32)
        texts = prefixes + tf.strings.reduce_join(tf.gather(self._token_texts, inputs), axis=-1)
        return tf.strings.strip(tf.strings.regex_replace(texts, "  +", " "))

    def get_vocabulary(self) -> list[str]:
        return [token.decode() for token in self._tokens.numpy()]

    def vocabulary_size(self) -> int:
        return self._tokens.shape[0]

    def id_to_token(self, id: int) -> str:
        return self._tokens[id].numpy().decode()

    def token_to_id(self, token: str) -> int:
        if token in SPECIAL_TOKENS:
            return SPECIAL_TOKENS.index(token)
        return int(self.table.lookup(tf.constant(token)))

    def compute_output_shape(self, input_shape: tuple) -> tuple:
        return (input_shape[0], None)

    def compute_output_spec(self, inputs: keras.KerasTensor, **kwargs: Any) -> keras.KerasTensor:
        return keras.KerasTensor(self.compute_output_shape(inputs.shape), "int32", ragged=True)

    def get_config(self) -> dict[str, Any]:
        vocabulary = self.get_vocabulary()[len(SPECIAL_TOKENS) :]
        return {"name": self.name, "vocabulary": vocabulary, "cleaning": self.cleaning}


@serializable
class WordTokenizer(Tokenizer):
    """Tokenizer for words and punctuation marks.

    Scripts without spaces between words are split into characters. Out-of-vocabulary words map to
    `UNKNOWN`, which models accept as input and never generate. See `Tokenizer` for the arguments.

    Example:

    >>> WordTokenizer.from_texts(["a cat, a dog"]).get_vocabulary()[4:]
    [' a', ' cat', ',', ' dog']
    """

    @classmethod
    def learn_vocabulary(cls, texts: Sequence[str], sample: Sequence[str], size: int) -> list[str]:
        return _rank_tokens_by_frequency(sample, split_words)[:size]

    @staticmethod
    def _create_splitter(vocabulary: Sequence[str]) -> Splitter:
        return split_words


@serializable
class CharacterTokenizer(Tokenizer):
    """Tokenizer for Unicode code points.

    `from_texts` keeps every character of the texts and ignores `vocabulary_size`. See `Tokenizer`
    for the arguments.

    Example:

    >>> CharacterTokenizer(["a", "b", " "])(["ab a"])
    [[4, 5, 6, 4]]
    """

    @classmethod
    def learn_vocabulary(cls, texts: Sequence[str], sample: Sequence[str], size: int) -> list[str]:
        ranked = _rank_tokens_by_frequency(sample, split_characters)
        return list(dict.fromkeys([*ranked, *collect_characters(texts)]))

    def _tokenize_shards(self, shards: Sequence[Any]) -> Iterator[tf.RaggedTensor]:
        # The space that is prepended to the first chunk carries no information.
        return (token_ids[:, 1:] for token_ids in super()._tokenize_shards(shards))


@serializable
class SubwordTokenizer(Tokenizer):
    """Subword tokenizer with greedy longest-match segmentation.

    `from_texts` learns the subwords by byte-pair encoding
    ([Sennrich et al., 2016](https://arxiv.org/abs/1508.07909)). It keeps every character of the
    texts, even beyond `vocabulary_size`, so that no training text contains `UNKNOWN`. See
    `Tokenizer` for the arguments.

    Example:

    >>> SubwordTokenizer([" un", " under", "stand", "s"])(["understands"])
    [[5, 6, 7]]
    """

    @classmethod
    def learn_vocabulary(cls, texts: Sequence[str], sample: Sequence[str], size: int) -> list[str]:
        alphabet = collect_characters(texts)
        chunk_counts = Counter(chain.from_iterable(map(str.split, sample)))
        model = io.BytesIO()
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=(
                f"{chunk[:_MAX_BPE_CHUNK_LENGTH]}\t{count}" for chunk, count in chunk_counts.items()
            ),
            input_format="tsv",
            model_writer=model,
            model_type="bpe",
            vocab_size=max(size, len(alphabet) + len(SPECIAL_TOKENS)),
            hard_vocab_limit=False,
            character_coverage=1.0,
            normalization_rule_name="identity",
            minloglevel=2,
        )
        processor = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
        subwords = [
            processor.id_to_piece(token_id).replace("▁", " ")
            for token_id in range(processor.get_piece_size())
            if not (processor.is_control(token_id) or processor.is_unknown(token_id))
        ]
        # This drops the intermediate merges that longest-match segmentation never selects.
        ranked = _rank_tokens_by_frequency(sample, create_longest_match_splitter(subwords))
        return list(dict.fromkeys([*ranked, *alphabet]))


TOKENIZERS: dict[str, type[Tokenizer]] = {
    "word": WordTokenizer,
    "character": CharacterTokenizer,
    "subword": SubwordTokenizer,
}
