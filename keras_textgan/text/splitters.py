"""Splitters, which divide whitespace-delimited chunks into tokens with core TensorFlow ops."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial

import numpy as np
import tensorflow as tf

from keras_textgan.scripts import UNSPACED_SCRIPTS

type Splitter = Callable[[tf.Tensor], tf.RaggedTensor]
"""Maps a vector of chunks, each with one leading space, to the tokens of each chunk."""

_SEPARATOR = "\x1f"
_WORD_CHARACTER = rf"[^\pP\pS\pZ{UNSPACED_SCRIPTS}]"
_WORD_PATTERN = rf" ?(?:['’]?{_WORD_CHARACTER}+|[^ ]\pM*)"

# RE2 has a fixed memory budget. If the DFA of a pattern exceeds it, RE2 logs an error for every
# match and falls back to a much slower NFA. The limits are in nodes of the byte-level trie of the
# alternatives. The unanchored limit is lower because such a match also needs a reverse DFA.
_MAX_ANCHORED_NODES = 20_000
_MAX_UNANCHORED_NODES = 10_000

_CODE_POINT_COUNT = 0x110000


def _split_with_patterns(
    first_pattern: str, next_pattern: str, chunks: tf.Tensor
) -> tf.RaggedTensor:
    """Splits off one match of `first_pattern`, then consecutive matches of `next_pattern`."""
    suffixes = tf.strings.regex_replace(chunks, f"^(?:{first_pattern})", "")
    lengths = tf.strings.length(chunks) - tf.strings.length(suffixes)
    first_tokens = tf.strings.substr(chunks, tf.zeros_like(lengths), lengths)
    suffixes = tf.strings.regex_replace(suffixes, next_pattern, _SEPARATOR + r"\0")
    return tf.strings.split(first_tokens + suffixes, _SEPARATOR)


def split_words(chunks: tf.Tensor) -> tf.RaggedTensor:
    """Splits into words and punctuation marks, and scripts without spaces into characters."""
    return _split_with_patterns(_WORD_PATTERN, _WORD_PATTERN, chunks)


def split_characters(chunks: tf.Tensor) -> tf.RaggedTensor:
    """Splits into Unicode code points."""
    return _split_with_patterns(" ", ".", chunks)


def create_longest_match_splitter(vocabulary: Iterable[str]) -> Splitter:
    """Returns a greedy longest-match splitter, which falls back to single characters."""
    subwords = {token for token in vocabulary if len(token) > 1 and " " not in token[1:]}
    initial_subwords = {token for token in subwords if token.startswith(" ")}
    inner_subwords = subwords - initial_subwords
    if (
        _count_trie_nodes(initial_subwords) > _MAX_ANCHORED_NODES
        or _count_trie_nodes(inner_subwords) > _MAX_UNANCHORED_NODES
    ):
        return _TrieSplitter(subwords)
    # Regular expressions have less overhead per call than the loops of `_TrieSplitter`.
    return partial(
        _split_with_patterns,
        _create_alternation(initial_subwords, fallback=" "),
        _create_alternation(inner_subwords, fallback="."),
    )


def _collect_prefixes[T: Sequence](tokens: Iterable[T]) -> set:
    return {token[:end] for token in tokens for end in range(1, len(token) + 1)}


def _count_trie_nodes(tokens: Iterable[str]) -> int:
    return len(_collect_prefixes(token.encode() for token in tokens))


def _create_alternation(tokens: Iterable[str], fallback: str) -> str:
    # In descending order, a token precedes its own prefixes, and RE2 factors out common prefixes.
    escaped = [re.escape(token).replace("\\ ", " ") for token in sorted(tokens, reverse=True)]
    return "|".join([*escaped, fallback])


class _TrieSplitter:
    """Longest-match splitter for a vocabulary of any size.

    It walks a trie from all positions in parallel, and then finds the token boundaries by pointer
    jumping. The number of loop iterations is logarithmic in the length of a chunk.

    Args:
        tokens: collection of strings. Only the first character of a token may be a space, so no
            match crosses the start of a chunk.
    """

    def __init__(self, tokens: Collection[str]) -> None:
        # With breadth-first node ids, the edge keys are sorted, and edge `i` leads to node `i + 1`.
        prefixes = sorted(_collect_prefixes(tokens), key=lambda prefix: (len(prefix), prefix))
        node_ids = {prefix: index for index, prefix in enumerate(["", *prefixes])}
        keys = [node_ids[prefix[:-1]] * _CODE_POINT_COUNT + ord(prefix[-1]) for prefix in prefixes]
        # The sentinel keeps every result of `tf.searchsorted` in range.
        self._edge_keys = tf.constant([*keys, np.iinfo(np.int64).max], tf.int64)
        self._token_lengths = tf.constant([len(prefix) * (prefix in tokens) for prefix in prefixes])

    def __call__(self, chunks: tf.Tensor) -> tf.RaggedTensor:
        code_points = tf.strings.unicode_decode(chunks, "UTF-8").with_row_splits_dtype(tf.int32)
        match_lengths = self._compute_match_lengths(code_points.values)
        boundaries = _find_token_boundaries(match_lengths, code_points.row_splits)
        tokens = tf.raw_ops.UnicodeEncode(
            input_values=code_points.values, input_splits=boundaries, output_encoding="UTF-8"
        )
        row_splits = tf.searchsorted(boundaries, code_points.row_splits, out_type=tf.int64)
        return tf.RaggedTensor.from_row_splits(tokens, row_splits, validate=False)

    def _compute_match_lengths(self, code_points: tf.Tensor) -> tf.Tensor:
        """Returns the length of the longest token at each position, or 1 if there is none."""
        # A space starts a new chunk, so it ends every walk.
        padded = tf.cast(tf.pad(code_points, [[0, 1]], constant_values=ord(" ")), tf.int64)

        def follow_edges(
            depth: tf.Tensor, starts: tf.Tensor, nodes: tf.Tensor, lengths: tf.Tensor
        ) -> tuple:
            keys = nodes * _CODE_POINT_COUNT + tf.gather(padded, starts + depth)
            edges = tf.searchsorted(self._edge_keys, keys, out_type=tf.int64)
            matches = tf.where(tf.gather(self._edge_keys, edges) == keys)[:, 0]
            starts, edges = tf.gather(starts, matches), tf.gather(edges, matches)
            token_lengths = tf.gather(self._token_lengths, edges)
            lengths = tf.tensor_scatter_nd_max(lengths, starts[:, None], token_lengths)
            return depth + 1, starts, edges + 1, lengths

        starts = tf.range(tf.size(code_points))
        *_, lengths = tf.while_loop(
            lambda depth, starts, *_: tf.size(starts) > 0,
            follow_edges,
            (0, starts, tf.zeros_like(starts, tf.int64), tf.ones_like(starts)),
            shape_invariants=(tf.TensorShape([]), *[tf.TensorShape([None])] * 3),
        )
        return lengths


def _find_token_boundaries(match_lengths: tf.Tensor, chunk_boundaries: tf.Tensor) -> tf.Tensor:
    """Returns the sorted positions that consecutive matches reach from the chunk boundaries."""
    match_lengths = tf.pad(match_lengths, [[0, 1]])
    max_chunk_length = tf.reduce_max(chunk_boundaries[1:] - chunk_boundaries[:-1])

    def double_jumps(jump_count: tf.Tensor, targets: tf.Tensor, is_boundary: tf.Tensor) -> tuple:
        reached = tf.math.unsorted_segment_max(is_boundary, targets, tf.size(targets))
        return 2 * jump_count, tf.gather(targets, targets), tf.maximum(is_boundary, reached)

    targets = tf.range(tf.size(match_lengths)) + match_lengths
    is_boundary = tf.scatter_nd(
        chunk_boundaries[:, None], tf.ones_like(chunk_boundaries), tf.shape(targets)
    )
    *_, is_boundary = tf.while_loop(
        lambda jump_count, *_: jump_count < max_chunk_length,
        double_jumps,
        (1, targets, is_boundary),
        shape_invariants=(tf.TensorShape([]), *[tf.TensorShape([None])] * 2),
    )
    return tf.cast(tf.where(is_boundary > 0)[:, 0], tf.int32)
