"""Tests of encoding detection, and of the `encoding` parameter."""

import codecs

import pytest

from keras_textgan.data import Extension, read_records
from keras_textgan.errors import InputError

TEXTS = {
    "cp1250": "Zásilka přišla včas a v pořádku",
    "cp1251": "Палатка не промокает под дождём",
    "cp1253": "Η σκηνή στήνεται πολύ εύκολα",
    "cp1254": "Çadır yağmurda hiç ıslanmadı",
    "cp932": "とても良いテントだと思います",
    "gbk": "这个帐篷很轻而且不漏水",
    "koi8-r": "Палатка не промокает под дождем",
    "mac-roman": "La tente était déjà abîmée à l’arrivée",
    "utf-16-le": "The tent is dry",
    "utf-16-be": "The tent is dry",
    "utf-32": "The tent is dry",
}
ASCII_ROWS = "".join(f"Tent number {index} stayed dry,good\n" for index in range(10_000))


def format_table(text):
    return f"text,label\n{text},good\nToo small,bad\n"


@pytest.mark.parametrize("encoding", TEXTS)
def test_encoding_is_detected(write_file, encoding):
    path = write_file("a.csv", format_table(TEXTS[encoding]), encoding)
    assert read_records(path).texts == [TEXTS[encoding], "Too small"]


@pytest.mark.parametrize("encoding", TEXTS)
def test_extension_preserves_detected_encoding(extend_file, encoding):
    text = TEXTS[encoding]
    output = extend_file("a.csv", format_table(text), [(text, "bad")], encoding)
    assert output.decode(encoding).endswith(f"Too small,bad,false\n{text},bad,true\n")


@pytest.mark.parametrize(
    "text", ["naïve", "It’s dry", "£5", "¿Qué tal?", "½ cup", "Ça va très bien", "„Sehr groß“"]
)
@pytest.mark.parametrize("template", ["text\n{}", format_table("{}")])
def test_windows_1252_is_detected_in_a_short_file(write_file, template, text):
    assert read_records(write_file("a.csv", template.format(text), "cp1252")).texts[0] == text


@pytest.mark.parametrize(
    ("text", "encoding"), [("café", "utf-8"), ("café", "cp1252"), (TEXTS["cp1251"], "cp1251")]
)
def test_encoding_is_detected_after_a_long_ascii_prefix(write_file, text, encoding):
    path = write_file("a.csv", f"text,label\n{ASCII_ROWS}{text},bad\n", encoding)
    assert read_records(path).texts[-1] == text


def test_detected_encoding_is_reported(write_file):
    [note] = read_records(write_file("a.csv", format_table("café"), "cp1252")).notes
    assert "windows-1252" in note and "--encoding" in note


@pytest.mark.parametrize("line_terminator", [b"\n", b"\r\n", b"\r"])
@pytest.mark.parametrize("bom", [b"", codecs.BOM_UTF8])
def test_invalid_utf8_error_has_line_number(write_file, bom, line_terminator):
    lines = [b"text", "Zoë left".encode(), b"Ann\x92s tent", b"Dry"]
    with pytest.raises(InputError, match=r"Line 3 is not valid utf-8.*0x92"):
        read_records(write_file("a.csv", bom + line_terminator.join(lines)))


def test_invalid_byte_in_directory_error_has_file_name(write_file, tmp_path):
    write_file("a.txt", "Dry.")
    write_file("b.txt", "Zoë\n".encode() + b"\xff")
    with pytest.raises(InputError, match=r"b\.txt: Line 2"):
        read_records(tmp_path)


def test_explicit_encoding_overrides_detection(write_file):
    records = read_records(write_file("a.csv", format_table("café"), "cp850"), encoding="cp850")
    assert (records.texts[0], records.notes) == ("café", [])


def test_explicit_encoding_error_has_line_number(write_file):
    with pytest.raises(InputError, match="Line 2 is not valid utf-8"):
        read_records(write_file("a.csv", format_table("café"), "cp1252"), encoding="utf8")


@pytest.mark.parametrize("encoding", ["klingon", "base64", ""])
def test_unknown_encoding_is_rejected(write_file, encoding):
    with pytest.raises(InputError, match=f"Received: encoding='{encoding}'"):
        read_records(write_file("a.txt", "Dry."), encoding=encoding)


@pytest.mark.parametrize(
    ("encoding", "bom", "codec"),
    [
        ("cp850", b"", "cp850"),
        ("utf-8-sig", b"", "utf-8"),
        ("utf-8", codecs.BOM_UTF8, "utf-8"),
        ("utf-16", codecs.BOM_UTF16_BE, "utf-16-be"),
    ],
)
def test_extension_preserves_explicit_encoding(write_file, tmp_path, encoding, bom, codec):
    source = write_file("a.csv", bom + "text,label\ncafé,good\n".encode(codec))
    output = Extension(source, tmp_path / "b.csv", encoding=encoding).add([("thé", "good")])
    expected = "text,label,synthetic\ncafé,good,false\nthé,good,true\n"
    assert output.read_bytes() == bom + expected.encode(codec)


def test_extension_preserves_encoding_of_directory(write_file, tmp_path):
    for name, text in [("good/1.txt", "Dry"), ("good/2.txt", "Light"), ("bad/1.txt", "Très lourd")]:
        write_file(f"input/{name}", text, "cp1252")
    output = Extension(tmp_path / "input", tmp_path / "output").add([("Léger", "good")])
    assert (output / "good/synthetic-000001.txt").read_bytes() == b"L\xe9ger"
