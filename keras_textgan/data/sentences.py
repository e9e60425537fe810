"""Text segmentation: sentence splitting, and unwrapping of hard-wrapped paragraphs."""

import re
from collections.abc import Iterable, Iterator
from itertools import accumulate, pairwise
from statistics import fmean

from keras_textgan.data.cleaning import clean, remove_citations

_BLANK_LINE = re.compile(r"\n\s*\n")
# A Japanese sentence continues after a quotation and a quotative particle: 「行こう。」と言った。
_QUOTATIVE_PARTICLES = ("」と", "」って", "』と")
# sentencex takes quadratic time on Chinese and Japanese, so it is applied to windows.
_WINDOW_CHARACTERS = 2_000
_WINDOW_OVERLAP = 100

_TERMINATOR = r"""(?:[.!?…؟।]["'”’»)\]]{0,3}(?:\[\d{1,3}\]){0,5}(?!\S)|[。！？][」』”）]{0,3})"""
_SENTENCE_END = re.compile(_TERMINATOR)
_FINAL_SENTENCE_END = re.compile(_TERMINATOR + "$")
_CJK_CHARACTER = r"[\u3000-\u9fff\uff00-\uff65]"
_CJK_LINE_BREAK = re.compile(f"(?<={_CJK_CHARACTER})\n(?={_CJK_CHARACTER})")
_MAX_WRAP_WIDTH = 200
_MAX_SAMPLED_LINES = 5000


def split_sentences(text: str) -> Iterator[str]:
    """Yields the sentences of `text`, without citation markers.

    A blank line ends a sentence, but a single line break does not.

    Example:
        >>> list(split_sentences("Mr. Lee waits.[1] Nobody comes."))
        ['Mr. Lee waits.', 'Nobody comes.']
    """
    for paragraph in _BLANK_LINE.split(text):
        paragraph = remove_citations(clean(paragraph))
        boundaries = (
            offset
            for offset in _find_sentence_boundaries(paragraph)
            if not paragraph.startswith(_QUOTATIVE_PARTICLES, offset - 1)
        )
        for start, end in pairwise([0, *boundaries, len(paragraph)]):
            if sentence := paragraph[start:end].strip():
                yield sentence


def unwrap_paragraphs(lines: list[str]) -> list[str] | None:
    """Joins stripped `lines` into paragraphs, or returns `None` if they are not hard-wrapped."""
    wrap_width = _detect_wrap_width(lines[:_MAX_SAMPLED_LINES])
    if wrap_width is None:
        return None
    return [
        _CJK_LINE_BREAK.sub("", "\n".join(paragraph)).replace("\n", " ")
        for paragraph in _group_paragraphs(lines, min_line_length=wrap_width // 2)
    ]


def _find_sentence_boundaries(paragraph: str) -> Iterator[int]:
    """Yields the start offset of each sentence after the first."""
    import sentencex

    start = 0
    while True:
        # The English rules include the sentence terminators of other scripts.
        segments = sentencex.segment("en", paragraph[start : start + _WINDOW_CHARACTERS])
        boundaries = [start + length for length in accumulate(map(len, segments[:-1]))]
        yield from boundaries
        if start + _WINDOW_CHARACTERS >= len(paragraph):
            return
        # The last sentence of a window may be truncated, so the next window starts with it.
        start = boundaries[-1] if boundaries else start + _WINDOW_CHARACTERS - _WINDOW_OVERLAP


def _detect_wrap_width(lines: list[str]) -> int | None:
    """Returns the width at which `lines` were wrapped, or `None` if each is a separate text."""
    pairs = [(line, next_line) for line, next_line in pairwise(lines) if line and next_line]
    if not pairs:
        return None
    width = sorted(len(line) for line, _ in pairs)[len(pairs) * 95 // 100]
    if width > _MAX_WRAP_WIDTH or fmean(_ends_sentence(line) for line, _ in pairs) > 0.5:
        return None
    # Headlines and commands also lack a final terminator, but have none inside a line either.
    text = " ".join(line[:_MAX_WRAP_WIDTH] for line in lines)
    if len(text) > 300 * len(_SENTENCE_END.findall(text)):
        return None

    paragraphs = list(_group_paragraphs(lines))
    are_complete = (
        fmean(
            not paragraph[0][0].islower() and _ends_sentence(paragraph[-1])
            for paragraph in paragraphs
        )
        >= 0.6
    )
    # Automatic wrapping breaks where the next word does not fit. Few lines can match by chance.
    full_fraction = fmean(
        len(line) + len(next_line[:15].split()[0]) >= 0.85 * width for line, next_line in pairs
    )
    uppercase_fraction = fmean(next_line[0].isupper() for _, next_line in pairs)
    if full_fraction >= 0.7 and uppercase_fraction <= 0.7 and (are_complete or len(pairs) >= 20):
        return width
    # Manual wrapping breaks at any width, within short paragraphs of complete sentences.
    lowercase_fraction = fmean(next_line[0].islower() for _, next_line in pairs)
    is_manual = are_complete and lowercase_fraction >= 0.5 and fmean(map(len, paragraphs)) <= 20
    return width if is_manual else None


def _group_paragraphs(lines: Iterable[str], min_line_length: int = 0) -> Iterator[list[str]]:
    """Splits at blank lines, and after a sentence that ends before `min_line_length`."""
    paragraph = []
    for line in lines:
        if line:
            paragraph.append(line)
        if paragraph and (not line or (len(line) < min_line_length and _ends_sentence(line))):
            yield paragraph
            paragraph = []
    if paragraph:
        yield paragraph


def _ends_sentence(line: str) -> bool:
    return bool(_FINAL_SENTENCE_END.search(line[-30:]))
