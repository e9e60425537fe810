"""Tests of the error messages and size limits for invalid sources."""

import gzip
import random
import tracemalloc

import pytest

from keras_textgan.data import read, streams, table
from keras_textgan.errors import InputError

INVALID_FILES = {
    "empty.txt": (b"", "empty"),
    "bom.csv": (b"\xef\xbb\xbf", "empty"),
    "empty.xlsx": (b"", "empty"),
    "header.csv": (b"text,label\n", "empty"),
    "random.csv": (random.Random(0).randbytes(5000), "binary"),
    "truncated.csv.gz": (gzip.compress(b"text\nhello\n")[:-9], "truncated"),
    "truncated.xlsx": (b"PK\x03\x04 and no more", "corrupt"),
    "truncated.parquet": (b"PAR1 and no more", "truncated"),
    "truncated.jsonl": (b'{"text": "a"}\n{"text": ', "Line 2"),
    "deep.json": (b"[" * 100_000, "recursion limit of [0-9,]+ levels"),
    "deep.jsonl": (
        b'{"text": "a", "tags": ' + b"[" * 5000 + b"]" * 5000 + b"}",
        "recursion limit of [0-9,]+ levels",
    ),
    "zeros.txt": (bytes(500), "binary"),
    "document.txt": (b"%PDF-1.7\n1 0 obj\n", "binary"),
    "wide.csv": (b"a," * 30_000, "20,000 columns"),
    "bomb.gz": (gzip.compress(b"\n" * 1_000_000) * 5000, "50,000,000 rows"),
}


@pytest.mark.parametrize("name", INVALID_FILES)
def test_invalid_file_has_single_line_error(write_file, caplog, name):
    content, message = INVALID_FILES[name]
    with pytest.raises(InputError, match=f"{name}: .*{message}") as raised:
        read(write_file(name, content))
    assert "\n" not in str(raised.value)
    assert not caplog.records


def test_size_limit_applies_to_decompressed_bytes(write_file, monkeypatch):
    monkeypatch.setitem(table.LIMITS, "bytes", 1000)
    with pytest.raises(InputError, match="1,000 bytes"):
        read(write_file("a.gz", gzip.compress(b"a" * 2000)))


def test_overlong_line_is_rejected(write_file):
    with pytest.raises(InputError, match="longer than 100,000 characters: 1"):
        read(write_file("a.txt", b"word " * 10_000_000))


@pytest.mark.parametrize(
    ("source", "message"),
    [("no/such.csv", "does not exist"), (3, "type int"), ([], "empty"), ("", "must be the path")],
)
def test_invalid_source_is_rejected(source, message):
    with pytest.raises(InputError, match=message):
        read(source)


def test_oversized_gzip_is_rejected_in_bounded_memory(write_file, monkeypatch):
    monkeypatch.setitem(table.LIMITS, "bytes", 50_000_000)
    monkeypatch.setattr(streams, "_MAX_UNCHECKED_BLOCKS", 2)
    path = write_file("a.txt.gz", gzip.compress(b"a" * 1_000_000) * 60)
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="limit of 50,000,000 bytes"):
            read(path)
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak_bytes < 15_000_000


def test_gzip_within_limit_is_read_completely(write_file, monkeypatch):
    monkeypatch.setattr(streams, "_MAX_UNCHECKED_BLOCKS", 1)
    content = b"".join(b"%d\n" % number for number in range(400_000))
    assert streams.read_bytes(write_file("a.gz", gzip.compress(content, 1))) == content
