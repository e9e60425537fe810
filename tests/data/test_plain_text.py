"""Tests of plain text files and directories."""

import gzip
import subprocess
import sys
import textwrap

import pytest

from keras_textgan.data import Extension, read, read_records
from keras_textgan.errors import InputError

SENTENCES = [
    "The keeper of the old lighthouse had not seen a ship for many weeks.",
    "Mr. Hale rowed out to him with bread, lamp oil and a bundle of letters.",
    "They talked until the tide turned.",
    "By morning the fog had lifted, and both men could see the wreck on the reef.",
]


@pytest.mark.parametrize("width", [30, 50, 72])
@pytest.mark.parametrize("separator", ["\n", "\n\n"])
def test_hard_wrapped_lines_are_joined(write_file, width, separator):
    paragraphs = [" ".join(SENTENCES[:3]), SENTENCES[3]]
    path = write_file("a.txt", separator.join(textwrap.fill(text, width) for text in paragraphs))
    assert read(path).texts == SENTENCES


def test_wrapped_chinese_is_joined_without_spaces(write_file):
    sentences = ["今天天气很好我们一起去公园散步。", "晚上大家回到家里吃饭然后看电视。"]
    path = write_file("a.txt", textwrap.fill("".join(sentences), 10))
    assert read(path).texts == sentences


@pytest.mark.parametrize(
    "lines",
    [
        SENTENCES,
        [f"play song number {n} for me" for n in range(10, 60)],
        ["u.s. team wins in paris", "rain stops play at lord's", "bank cuts its main rate"],
        ["First, we eat.", "Then, we sleep.", "Last, we leave."],
        ["wait\x85 there is more", "another\u2028line"],
    ],
)
def test_independent_lines_are_not_joined(write_file, lines):
    assert read_records(write_file("a.txt", "\r\n".join(lines))).texts == lines


def test_tab_indentation_is_not_parsed_as_tsv(write_file):
    assert (
        read(write_file("a.txt", "".join(f"\t{line}\n" for line in SENTENCES))).texts == SENTENCES
    )


def test_subdirectory_names_are_labels(write_file, tmp_path):
    write_file("good/1.txt", "Fine.\nReally.")
    write_file("good/2.txt", "Café", "cp1252")
    write_file("good/.DS_Store", b"\0" * 99)
    write_file("bad/1.txt", "Poor.")
    write_file("bad/photo.png", b"\0" * 99)
    write_file("README", "About")
    corpus = read(tmp_path, label=True)
    assert corpus.texts == ["Poor.", "Fine. Really.", "Café"]
    assert corpus.labels == ["bad", "good", "good"]
    assert corpus.dropped == {"file outside the class folders": 1, "not a plain text file": 1}


def test_single_file_per_class_has_one_text_per_line(write_file, tmp_path):
    write_file("good/all.txt", "Fine.\nGreat.")
    write_file("bad/all.txt", "Poor.")
    assert read(tmp_path, label=True).texts == ["Poor.", "Fine.", "Great."]


def test_flat_directory_has_one_text_per_line(write_file, tmp_path):
    write_file("a.txt", "One.\nTwo.")
    write_file("b.txt.gz", gzip.compress(b"Three."))
    assert read(tmp_path).texts == ["One.", "Two.", "Three."]


@pytest.mark.parametrize("name", ["a.txt", "a.csv"])
@pytest.mark.parametrize("header", ["title", "Text", "song_name", '"Subject"'])
def test_first_line_with_column_name_is_header(write_file, name, header):
    records = read_records(write_file(name, "\n".join([header, *SENTENCES])))
    assert (records.text_column, records.texts) == (header.strip('"'), SENTENCES)


def test_first_line_with_requested_name_is_header(write_file):
    path = write_file("a.txt", "\n".join(["Slogan", *SENTENCES]))
    assert read_records(path, text="slogan").texts == SENTENCES


@pytest.mark.parametrize("first_line", ["Hello", "A short title", "title."])
def test_other_first_lines_are_texts(write_file, first_line):
    assert read_records(write_file("a.txt", f"{first_line}\nOne.\n")).texts == [first_line, "One."]


@pytest.mark.parametrize(
    "lines",
    [
        ["title", "One. Two."],
        ["text,label", "fine,good", "poor,bad"],
        ['{"text": "a"}', '{"text": "b"}'],
        textwrap.wrap(" ".join(SENTENCES), 50),
    ],
    ids=["header", "table", "json", "wrapped"],
)
def test_keep_lines_disables_structure_detection(write_file, lines):
    path = write_file("a.txt", "\n".join(lines))
    assert read(path).texts != lines
    assert read(path, keep_lines=True).texts == lines


@pytest.fixture
def class_directory(write_file, tmp_path):
    for name in ("good/1.txt", "good/2.txt", "bad/1.txt", "README"):
        write_file(f"input/{name}", name)
    return tmp_path / "input"


def test_extension_adds_files_to_a_copy(class_directory, tmp_path):
    output = Extension(class_directory, tmp_path / "output").add([("new", "good")])
    assert (output / "good/synthetic-000001.txt").read_text() == "new"
    assert (output / "README").exists()
    assert len(list(class_directory.rglob("*.txt"))) == 3


def test_second_extension_ignores_generated_files(class_directory, tmp_path):
    first_output = Extension(class_directory, tmp_path / "first").add([("new", "good")])
    extension = Extension(first_output, tmp_path / "second")
    assert extension.records.texts == ["bad/1.txt", "good/1.txt", "good/2.txt"]
    output = extension.add([("newer", "good")])
    assert (output / "good/synthetic-000002.txt").read_text() == "newer"
    assert read_records(output).labels == ["bad"] + ["good"] * 4


def test_generated_files_are_flagged(class_directory, tmp_path):
    output = Extension(class_directory, tmp_path / "output").add([("new", "good")])
    assert read_records(output).synthetic == [False, False, False, True]
    records = read_records(output / "good")
    assert (records.labels, records.synthetic) == (None, [False, False, True])


@pytest.mark.parametrize(
    ("name", "message"), [("input/good/new", "inside the input"), ("a.csv", "is a directory")]
)
def test_invalid_output_directory_is_rejected(class_directory, tmp_path, name, message):
    with pytest.raises(InputError, match=message):
        Extension(class_directory, tmp_path / name)


def test_extension_rejects_single_file_per_class(write_file, tmp_path):
    write_file("input/good/all.txt", "a\nb")
    write_file("input/bad/all.txt", "c")
    with pytest.raises(InputError, match="Use a CSV file"):
        Extension(tmp_path / "input", tmp_path / "output")


def test_reading_imports_no_heavy_dependency(write_file):
    script = (
        "import sys, keras_textgan.cli.inspect, keras_textgan.data as data; data.read(sys.argv[1]);"
        "print({'tensorflow', 'keras', 'pyarrow', 'pandas'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", script, write_file("a.txt", "Hello.")]
    assert subprocess.check_output(command, text=True).strip() == "set()"
