import json

import pytest

from keras_textgan.cli.main import main


@pytest.fixture
def run_inspect(write_file, capsys):
    def run_inspect(content, *flags, name="a.csv"):
        main(["inspect", str(write_file(name, content)), *flags])
        return capsys.readouterr().out

    return run_inspect


def test_json_report_counts_raw_rows(run_inspect):
    content = "text,label\n" + '"One.\nTwo.",a\n' * 25 + "你好,b\nthree,\n,a\n"
    report = json.loads(run_inspect(content, "--json"))
    assert report["rows"] == 27
    assert report["labels"] == {"a": 25, "b": 1}
    assert report["texts"] == ["One. Two."] * 20
    assert report["dropped"] == {"no text": 1, "no label": 1}


def test_text_report_lists_rows_classes_and_notes(run_inspect):
    assert run_inspect("text,label\nfine,a\n,\n你好,A\n").splitlines() == [
        "Rows:    2 with text, in column 'text'",
        "Classes: 1, in column 'label'",
        "        2  a",
        "Dropped: empty row: 1",
        "Note:    Merged label variants: 'a', 'A' as 'a'.",
        "First texts:",
        "  fine",
        "  你好",
    ]


def test_encoding_flag_overrides_detection(run_inspect):
    report = run_inspect("text\nнет\n".encode("cp866"), "--json", "--encoding", "cp866")
    assert json.loads(report)["texts"] == ["нет"]


def test_keep_lines_flag_disables_header_detection(run_inspect):
    report = run_inspect("title\nOne\n", "--json", "--keep-lines", name="a.txt")
    assert json.loads(report)["texts"] == ["title", "One"]


def test_report_counts_synthetic_rows(run_inspect):
    report = run_inspect("text,label,synthetic\na,x,false\nb,x,true\nc,y,true\n")
    assert "never held out: 2." in report
