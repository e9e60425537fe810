"""The tokenizers of pretrained models, with the token ids of the reference implementations.

keras-hub 0.34 skips the pre-tokenization of byte-level BPE, and does not strip accents for uncased
BERT models. The `tokenizers` library therefore runs a checkpoint's own `tokenizer.json`, and the
GPT-2, Llama 3 and BERT vocabularies of keras-hub presets.
"""

import abc
from collections.abc import Collection, Sequence

import keras_hub
import tokenizers
from tokenizers import decoders, models, normalizers, pre_tokenizers

_LLAMA3_SPLIT_PATTERN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)


class PretrainedTokenizer(abc.ABC):
    """The interface of a pretrained model's tokenizer.

    Args:
        vocabulary_size: int. The number of token ids, including the special ones.
        special_token_ids: Collection of int. The ids that represent no text.
        start_token_id: int. The beginning-of-sequence or `[CLS]` token, or `None`.
        end_token_id: int. The end-of-sequence or `[SEP]` token, or `None`.
    """

    def __init__(
        self,
        vocabulary_size: int,
        special_token_ids: Collection[int],
        start_token_id: int | None,
        end_token_id: int | None,
    ) -> None:
        # A model without a start token was trained on documents separated by its end token.
        start_token_id = end_token_id if start_token_id is None else start_token_id
        if start_token_id is None:
            raise ValueError("The tokenizer must define a start token or an end token.")
        self.start_token_id = start_token_id
        self.end_token_id = start_token_id if end_token_id is None else end_token_id
        self._vocabulary_size = vocabulary_size
        self._special_token_ids = frozenset(special_token_ids)

    @abc.abstractmethod
    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        """Returns the token ids of each text, without start, end or padding tokens."""

    @abc.abstractmethod
    def decode(self, sequences: list[list[int]]) -> list[str]:
        """Returns the text of each sequence of token ids."""

    def decode_vocabulary(self) -> dict[str, int]:
        """Maps the text of each non-special token to its id. A word starts with a space."""
        token_ids = sorted(set(range(self._vocabulary_size)) - self._special_token_ids)
        # Some decoders strip the leading space of a sequence, so each token follows a prefix.
        prefix_id = self.encode(["a"])[0][-1]
        prefix, *texts = self.decode([[prefix_id], *([prefix_id, id_] for id_ in token_ids)])
        tokens = (text.removeprefix(prefix) for text in texts)
        return {token: id_ for token, id_ in zip(tokens, token_ids, strict=True) if token}


class HuggingFaceTokenizer(PretrainedTokenizer):
    """Wraps a `tokenizers.Tokenizer`.

    Args:
        tokenizer: A `tokenizers.Tokenizer`. Its padding and truncation are disabled.
        start_token_id: int or `None`. Used unless the post-processor adds a start token.
        end_token_id: int or `None`. Used unless the post-processor adds an end token too.
    """

    def __init__(
        self, tokenizer: tokenizers.Tokenizer, start_token_id: int | None, end_token_id: int | None
    ) -> None:
        tokenizer.no_padding()
        tokenizer.no_truncation()
        template_ids = tokenizer.encode("").ids
        super().__init__(
            tokenizer.get_vocab_size(),
            tokenizer.get_added_tokens_decoder(),
            template_ids[0] if template_ids else start_token_id,
            template_ids[-1] if len(template_ids) > 1 else end_token_id,
        )
        self._tokenizer = tokenizer

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        encodings = self._tokenizer.encode_batch_fast(list(texts), add_special_tokens=False)
        return [encoding.ids for encoding in encodings]

    def decode(self, sequences: list[list[int]]) -> list[str]:
        return self._tokenizer.decode_batch(sequences, skip_special_tokens=False)


class KerasHubTokenizer(PretrainedTokenizer):
    """Wraps a keras-hub tokenizer, such as one for a SentencePiece model.

    Args:
        tokenizer: A `keras_hub.tokenizers.Tokenizer`.
    """

    def __init__(self, tokenizer: keras_hub.tokenizers.Tokenizer) -> None:
        super().__init__(
            tokenizer.vocabulary_size(), tokenizer.special_token_ids, *_get_boundary_ids(tokenizer)
        )
        self._tokenizer = tokenizer

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        return [list(map(int, token_ids)) for token_ids in self._tokenizer(list(texts))]

    def decode(self, sequences: list[list[int]]) -> list[str]:
        return list(self._tokenizer.detokenize(sequences))


def convert_tokenizer(source: keras_hub.tokenizers.Tokenizer) -> PretrainedTokenizer:
    """Returns the `PretrainedTokenizer` for a keras-hub tokenizer."""
    if isinstance(source, keras_hub.tokenizers.BertTokenizer):
        tokenizer = _build_word_piece(source)
    elif isinstance(source, keras_hub.tokenizers.GPT2Tokenizer):
        tokenizer = _build_byte_level_bpe(source, split_pattern=None)
    elif isinstance(source, keras_hub.tokenizers.Llama3Tokenizer):
        tokenizer = _build_byte_level_bpe(source, _LLAMA3_SPLIT_PATTERN)
    else:
        return KerasHubTokenizer(source)
    tokenizer.add_special_tokens(list(source.special_tokens))
    return HuggingFaceTokenizer(tokenizer, *_get_boundary_ids(source))


def _get_boundary_ids(tokenizer: keras_hub.tokenizers.Tokenizer) -> tuple[int | None, int | None]:
    return getattr(tokenizer, "start_token_id", None), getattr(tokenizer, "end_token_id", None)


def _build_word_piece(source: keras_hub.tokenizers.BertTokenizer) -> tokenizers.Tokenizer:
    vocabulary = {token: index for index, token in enumerate(source.get_vocabulary())}
    tokenizer = tokenizers.Tokenizer(models.WordPiece(vocabulary, unk_token=source.oov_token))
    # Uncased BERT models strip accents, unless their vocabulary contains accented letters.
    strip_accents = source.strip_accents or (source.lowercase and "é" not in vocabulary)
    tokenizer.normalizer = normalizers.BertNormalizer(
        lowercase=source.lowercase, strip_accents=strip_accents
    )
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.decoder = decoders.WordPiece()
    return tokenizer


def _build_byte_level_bpe(
    source: keras_hub.tokenizers.BytePairTokenizer, split_pattern: str | None
) -> tokenizers.Tokenizer:
    """Builds a byte-level BPE tokenizer. `split_pattern=None` selects the pattern of GPT-2."""
    merges = [tuple(rule.split(" ")) for rule in source.merges if not rule.startswith("#version:")]
    tokenizer = tokenizers.Tokenizer(models.BPE(dict(source.vocabulary), merges))
    steps: list[pre_tokenizers.PreTokenizer] = [
        pre_tokenizers.ByteLevel(
            add_prefix_space=source.add_prefix_space, use_regex=split_pattern is None
        )
    ]
    if split_pattern is not None:
        steps.insert(0, pre_tokenizers.Split(tokenizers.Regex(split_pattern), "isolated"))
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(steps)
    tokenizer.decoder = decoders.ByteLevel()
    return tokenizer
