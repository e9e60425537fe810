"""Reading the bytes of a file, and decoding them."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from keras_textgan.data.table import check_size
from keras_textgan.errors import InputError

DELIMITED_SUFFIXES = (".csv", ".tsv", ".tab")
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")

_GZIP_SIGNATURE = b"\x1f\x8b"
_BLOCK_BYTES = 2**20
_MAX_UNCHECKED_BLOCKS = 256

# UTF-32 comes first, because its little-endian BOM starts with that of UTF-16.
_UNICODE_ENCODINGS = ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be", "utf-8")
# These codecs prepend a BOM when encoding, whether or not the input had one.
_CODECS_WITHOUT_BOM = {"utf-8-sig": "utf-8", "utf-16": "utf-16-le", "utf-32": "utf-32-le"}
# DOS and mainframe code pages are excluded: they cause false matches on short files.
_CANDIDATE_ENCODINGS = (
    *(f"cp{code_page}" for code_page in (874, 932, 949, *range(1250, 1259))),
    *("big5", "euc-jp", "gb18030", "iso8859-2", "koi8-r", "koi8-u", "mac-roman"),
    *_UNICODE_ENCODINGS[:-1],
)
# Added to the confidence of the most common legacy encoding, which a few accented letters cannot
# distinguish from the other Latin code pages.
_WINDOWS_1252_PRIOR = 0.025
_HEAD_BYTES = 4096
_CONTROL_BYTE = re.compile(rb"[\x00-\x08\x0e-\x1a\x1c-\x1f]")
# Rare characters whose UTF-8 bytes are common pairs in Windows-1252, such as É» and ß“.
_ACCIDENTAL_UTF8 = re.compile("[\u0240-\u02af\u0700-\u07ff]")
_ENCODING_HINT = "pass `encoding` (--encoding)"


class BinaryFileError(InputError):
    """The content of a file is not text in any encoding."""


class TextEncoding(NamedTuple):
    """The codec of a text file, and its byte-order mark (BOM).

    Attributes:
        name: Name of a codec that neither strips nor prepends a BOM.
        bom: The BOM that the file starts with, or `b""`.
        is_inferred: Whether `name` is a statistical estimate.
    """

    name: str
    bom: bytes = b""
    is_inferred: bool = False

    def decode(self, content: bytes) -> str:
        """Returns the text of `content`, with its original line terminators."""
        return content.removeprefix(self.bom).decode(self.name)

    def encode(self, text: str) -> bytes:
        """Returns the content of a file that holds `text`."""
        return self.bom + text.encode(self.name)

    def can_encode(self, text: str) -> bool:
        """Returns whether `text` is unchanged by encoding and decoding."""
        return text.encode(self.name, "replace").decode(self.name) == text

    def open(self, content: bytes) -> io.TextIOWrapper:
        """Returns a text stream with universal newlines. U+0085 and U+2028 do not end a line."""
        return io.TextIOWrapper(io.BytesIO(content.removeprefix(self.bom)), self.name)

    def get_notes(self) -> list[str]:
        """Returns a note for the user if the encoding is an estimate."""
        note = f"Detected the encoding {self.name}. If characters are misdecoded, {_ENCODING_HINT}."
        return [note] if self.is_inferred else []


def get_format_suffix(path: Path) -> str:
    """Returns the lowercase suffix of `path`, ignoring a final `.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def read_bytes(path: Path) -> bytes:
    """Returns the content of `path`, decompressed if it is gzip, within the size limits."""
    check_size(path.stat().st_size, "bytes")
    buffer = io.BytesIO()
    with path.open("rb") as file:
        buffer.writelines(_iterate_blocks(file))
    content = buffer.getvalue()
    return _decompress(content) if content.startswith(_GZIP_SIGNATURE) else content


def open_text(content: bytes, encoding: str | None = None) -> io.TextIOWrapper:
    """Returns a text stream over `content`. See `resolve_encoding` for `encoding`."""
    return resolve_encoding(content, encoding).open(content)


def resolve_encoding(content: bytes, encoding: str | None = None) -> TextEncoding:
    """Returns the encoding of `content`, after checking that all of it decodes.

    Args:
        content: bytes. The content of a text file.
        encoding: optional string. Name of a Python codec. A BOM takes precedence over it. If
            `None`, content that is not UTF-8 is passed to chardet.

    Raises:
        InputError: If a byte is invalid in the encoding. The message has its line number.

    Example:
        >>> resolve_encoding("Le café était très bon".encode("cp1252")).name
        'windows-1252'
    """
    codec_name = None if encoding is None else _get_codec_name(encoding)
    for name in _UNICODE_ENCODINGS:
        if content.startswith(bom := "\ufeff".encode(name)):
            result = TextEncoding(name, bom)
            break
    else:
        result = TextEncoding(codec_name) if codec_name else _detect_encoding(content)
    try:
        head = result.decode(content)[:_HEAD_BYTES]
    except UnicodeDecodeError as error:
        prefix = error.object[: error.start].decode(result.name, "replace")
        if _is_binary(content[:_HEAD_BYTES]) and not result.name.startswith(("utf-16", "utf-32")):
            raise _create_binary_error() from error
        line_number = 1 + prefix.count("\n") + prefix.count("\r") - prefix.count("\r\n")
        raise InputError(
            f"Line {line_number:,} is not valid {result.name}. Correct it, or {_ENCODING_HINT}. "
            f"Received: byte 0x{error.object[error.start]:02x} after {prefix[-20:]!r}"
        ) from error
    if _is_binary(head.encode(errors="replace")):
        raise _create_binary_error()
    return result


def _get_codec_name(encoding: str) -> str:
    try:
        "\n".encode(encoding)  # Unlike `codecs.lookup`, this rejects codecs such as base64.
    except LookupError, TypeError, ValueError:
        raise InputError(
            "`encoding` (--encoding) must be the name of a text encoding, such as 'utf-8' or "
            f"'cp1252'. Received: encoding={encoding!r}"
        ) from None
    name = codecs.lookup(encoding).name
    return _CODECS_WITHOUT_BOM.get(name, name)


def _detect_encoding(content: bytes) -> TextEncoding:
    if _is_utf8(content):
        return TextEncoding("utf-8")
    import chardet

    sample = content
    if not _is_binary(content[:_HEAD_BYTES]):
        # chardet scores only a prefix of its input, in which ASCII lines are no evidence.
        sample = b"".join(line for line in io.BytesIO(content) if not line.isascii())
    candidates = chardet.detect_all(
        sample, ignore_threshold=True, max_bytes=len(sample), include_encodings=_CANDIDATE_ENCODINGS
    )
    scores = {
        (candidate["encoding"] or "").lower(): candidate["confidence"] for candidate in candidates
    }
    name = max(scores, key=lambda key: scores[key] + _WINDOWS_1252_PRIOR * (key == "windows-1252"))
    if not name:
        raise _create_binary_error()
    return TextEncoding(name, is_inferred=True)


def _is_utf8(content: bytes) -> bool:
    """Returns whether `content` is UTF-8, possibly with isolated invalid bytes.

    chardet reports UTF-8 with a single invalid byte as a legacy encoding, which would corrupt
    every other non-ASCII character instead of raising an error.
    """
    if _is_binary(content[:_HEAD_BYTES]):  # UTF-16 without a BOM can be valid UTF-8.
        return False
    try:
        content.decode()
    except UnicodeDecodeError:
        text = content.decode(errors="replace")
        invalid_count = text.count("\ufffd") - content.count("\ufffd".encode())
        non_ascii_count = len(text) - len(text.encode("ascii", "ignore"))
        valid_count = non_ascii_count - invalid_count - len(_ACCIDENTAL_UTF8.findall(text))
        return valid_count >= invalid_count
    return True


def _is_binary(head: bytes) -> bool:
    # 10% of random bytes are control codes, whereas text has only isolated ones.
    return head.startswith(b"%PDF-") or len(_CONTROL_BYTE.findall(head)) > 2 + len(head) / 25


def _create_binary_error() -> BinaryFileError:
    return BinaryFileError(
        "The file must be text, CSV, JSON, xlsx or Parquet. Received: a binary file"
    )


def _iterate_blocks(stream: io.BufferedIOBase) -> Iterator[bytes]:
    """Yields the blocks of `stream`, and raises when their total exceeds a size limit."""
    byte_count = line_count = 0
    while block := stream.read(_BLOCK_BYTES):
        byte_count += len(block)
        line_count += block.count(b"\n")
        check_size(byte_count, "bytes")
        check_size(line_count, "rows")
        yield block


def _decompress(content: bytes) -> bytes:
    stream, buffer = gzip.GzipFile(fileobj=io.BytesIO(content)), io.BytesIO()
    try:
        blocks = _iterate_blocks(stream)
        buffer.writelines(islice(blocks, _MAX_UNCHECKED_BLOCKS))
        # The remainder is checked before it is stored, so that a file over the limit is rejected
        # in bounded memory.
        if sum(map(len, blocks)):
            stream.seek(buffer.tell())
            buffer.writelines(_iterate_blocks(stream))
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise BinaryFileError("The gzip file is truncated or corrupt. Copy it again.") from error
    return buffer.getvalue()
