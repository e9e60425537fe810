"""Tests of dialect, header and column detection."""

import json

import pandas
import pytest

from keras_textgan.data import read, read_records
from keras_textgan.data.labels import get_label_ids
from keras_textgan.errors import InputError

TEXTS = ["The café was “fine”.", "Never again will I go", "A good place to eat"]
LABELS = ["good", "bad", "good"]
BODY = "The café was “fine”.,good\nNever again will I go,bad\nA good place to eat,good\n"
REFERENCE_CSV = "text,label\n" + BODY
VARIANTS = {
    "clean": REFERENCE_CSV,
    "semicolons": REFERENCE_CSV.replace(",", ";"),
    "tabs": REFERENCE_CSV.replace(",", "\t"),
    "BOM": REFERENCE_CSV.encode("utf-8-sig"),
    "UTF-16": REFERENCE_CSV.encode("utf-16"),
    "Windows-1252": REFERENCE_CSV.encode("cp1252"),
    "CRLF": REFERENCE_CSV.replace("\n", "\r\n"),
    "CR": REFERENCE_CSV.replace("\n", "\r"),
    "empty rows": "\n" + REFERENCE_CSV.replace("bad\n", "bad\n\n,\n  \n") + ",\n" * 300,
    "title": "Reviews\n\n" + REFERENCE_CSV,
    "padded title": "Reviews,\n,\n" + REFERENCE_CSV,
    "generic title": "Feedback\nOpinion,Verdict\n" + BODY,
    "code fence": f"```csv\n{REFERENCE_CSV}```\n",
    "export details": "Exported by,Ann\nDate,2024-01-02\n" + REFERENCE_CSV,
    "separator line": "sep=;\n" + REFERENCE_CSV.replace(",", ";"),
    "names in other case": " TEXT , Label\n" + BODY,
    "unknown names": "Feedback,Verdict\n" + BODY,
    "pandas' names": "0,1\n" + BODY,
    "no header": BODY,
    "space before quotes": REFERENCE_CSV.replace(",good", ', "good"'),
    "trailing separator": REFERENCE_CSV.replace("\n", ",\n"),
    "concatenated files": REFERENCE_CSV.replace("bad\n", "bad\ntext,label\n"),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_variant_matches_reference_csv(write_file, variant):
    records = read_records(write_file("a.CSV", VARIANTS[variant]))
    assert (records.texts, records.labels) == (TEXTS, LABELS)


def test_utf16_txt_is_parsed_as_tsv(write_file):
    assert read_records(write_file("a.txt", VARIANTS["tabs"], "utf-16")).labels == LABELS


def test_header_determines_delimiter(write_file):
    records = read_records(write_file("a.csv", "label,text\na,one | text\nb,two | more\n"))
    assert records.texts == ["one | text", "two | more"]


def test_line_breaks_inside_cells_are_preserved(write_file):
    path = write_file("a.csv", 'text,label\r\n"one\r\ntwo",a\r\nwait\x85 more,b\r\n')
    assert read_records(path).texts == ["one\ntwo", "wait\x85 more"]


@pytest.mark.parametrize("header", ["text\tlabel\n", ""])
@pytest.mark.parametrize(
    "texts",
    [
        ['"It never closes', "in between here", 'a nail of 5"'],
        ['"Great" is the word', '"all of it quoted"', 'he said "no" to it'],
    ],
)
def test_unpaired_quotes_in_tsv_are_literal(write_file, header, texts):
    path = write_file("a.tsv", header + "".join(f"{text}\tx\n" for text in texts))
    assert read_records(path).texts == texts


def test_unclosed_quote_error_has_line_number(write_file):
    with pytest.raises(InputError, match="line 3 has a quote"):
        read_records(write_file("a.csv", 'text,label\nfine,a\n"open,b\nlost,a\n'))


@pytest.mark.parametrize(
    ("content", "texts"),
    [
        ("text\nYes, we can\nNo, we won't\n", ["Yes, we can", "No, we won't"]),
        ("title\nYes, we can\nNo, we won't\n", ["Yes, we can", "No, we won't"]),
        ('Yes, we can\nGo on\n"No, never"\nStop\n', ["Yes, we can", "Go on", "No, never", "Stop"]),
    ],
)
def test_commas_in_single_column_are_literal(write_file, content, texts):
    assert read_records(write_file("a.csv", content)).texts == texts


@pytest.mark.parametrize(
    "content",
    [
        "who is it,question\nshut the door,order\nwhy not now,question\n",
        "shut the door,order\nopen it now,order\nwho is it,question\n",
        "louder please,volume\nstart a timer for two minutes,timer\nhow do I spell that word,spell",
    ],
)
def test_header_like_data_row_is_retained(write_file, content):
    assert len(read_records(write_file("a.csv", content)).texts) == 3


def test_headerless_columns_are_selected_by_position(write_file):
    records = read_records(write_file("a.csv", "1,a b,c d\n2,e f,g h\n"), text="3", label="1")
    assert (records.texts, records.labels) == (["c d", "g h"], ["1", "2"])


def test_cell_values_are_not_coerced(write_file):
    records = read_records(write_file("a.csv", "text,label\nNA,007\nnull,1\n007,NA\n1,null\n"))
    assert records.texts == ["NA", "null", "007", "1"]
    assert records.labels == ["007", "1", "NA", "null"]


def test_label_variants_are_merged_with_note(write_file):
    records = read_records(
        write_file("a.csv", "text,label\na,Pos\nb, pos \nc,Pos\nd,neg\ne,neg.\n")
    )
    assert records.labels == ["Pos", "Pos", "Pos", "neg", "neg."]
    assert "'neg.' and 'neg' are two classes" in records.notes[0]
    assert "'Pos', ' pos ' as 'Pos'" in records.notes[1]


def test_dropped_rows_are_counted_by_reason(write_file):
    path = write_file("a.csv", "Title\ntext,label\nkept,a\n,b\n,\ntext,label\n")
    assert read_records(path).dropped == {
        "above the header": 1,
        "no text": 1,
        "empty row": 1,
        "repeated header": 1,
    }


def test_columns_are_inferred_from_known_names():
    plot = "A clerk finds a map and sets out to sea with two friends."
    rows = [
        {"Year": 1901, "Title": f"The Map {n}", "Genre": "drama", "Plot": f"{plot} {n}"}
        for n in range(4)
    ]
    records = read_records(rows)
    assert (records.text_column, records.label_column) == ("Plot", "Genre")


@pytest.mark.parametrize(
    ("options", "flag"),
    [
        ({}, "--text-column"),
        ({"text": "plot"}, "--text-column"),
        ({"text": "left", "label": True}, "--label-column"),
        ({"text": "left", "label": "kind"}, "--label-column"),
    ],
)
def test_column_error_lists_available_columns(write_file, options, flag):
    path = write_file("a.csv", "id,left,right\n1,a dog runs,a cat naps\n2,it is late,we go home\n")
    with pytest.raises(InputError, match=rf"{flag}\) must be one of 'id', 'left', 'right'"):
        read_records(path, **options)


ITEMS = [{"text": text, "label": label} for text, label in zip(TEXTS, LABELS, strict=True)]


@pytest.mark.parametrize(
    "document",
    [
        {"version": 2, "description": "Reviews", "data": ITEMS},
        {"text": TEXTS, "label": LABELS},
        {"columns": ["text", "label"], "index": [0], "data": [[*item.values()] for item in ITEMS]},
        [[item["label"], item["text"]] for item in ITEMS],
    ],
)
def test_each_json_orientation_is_read(write_file, document):
    records = read_records(write_file("a.json", json.dumps(document)))
    assert (records.texts, records.labels) == (TEXTS, LABELS)


def test_json_scalars_are_not_coerced(write_file):
    lines = '{"text": 1.50, "label": 1}\n\n{"text": null, "label": 2}\n{"text": "b", "label": true}'
    records = read_records(write_file("a.jsonl", lines))
    assert (records.texts, records.labels) == (["1.50", "b"], ["1", "true"])
    assert records.dropped == {"no text": 1}


@pytest.mark.parametrize("convert", [lambda frame: frame, pandas.DataFrame.convert_dtypes])
def test_dataframe_missing_values_are_empty_cells(convert):
    frame = pandas.DataFrame({"text": ["a", None, "c"], "label": [1, 2, None]})
    records = read_records(convert(frame))
    assert (records.texts, records.labels) == (["a", "c"], ["1", ""])


def test_finite_tf_data_datasets_are_read():
    import tensorflow as tf

    texts, labels = ["café", "你好", "c"], [0, 1, 0]
    dataset = tf.data.Dataset.from_tensor_slices
    assert read(dataset(texts).batch(2)).texts == texts
    for source in (dataset((texts, labels)), dataset({"text": texts, "label": labels}).batch(2)):
        records = read_records(source)
        assert (records.texts, records.labels) == (texts, ["0", "1", "0"])
    named_dataset = dataset((texts, labels)).batch(2)
    named_dataset.class_names = ["bad", "good"]
    assert read_records(named_dataset).labels == ["bad", "good", "bad"]
    with pytest.raises(InputError, match="must be finite"):
        read(dataset(texts).repeat())


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (["2.0", "2.0", "2", "-1.00", "-1"], ["2", "2", "2", "-1", "-1"]),
        (["3,0", "3", "0.0", "0"], ["3", "3", "0", "0"]),
        (["1.0", "0.0"], ["1.0", "0.0"]),
        (["007", "7", "1.10", "1.1", "1.000", "1"], ["007", "7", "1.10", "1.1", "1.000", "1"]),
    ],
)
def test_integral_float_labels_merge_with_integers(labels, expected):
    assert read_records([("a", label) for label in labels], label=True).labels == expected


def test_non_numeric_label_among_numbers_is_reported():
    records = read_records([("a", label) for label in ["1", "0", "1", "#DIV/0!", ""]])
    assert records.notes == ["Most labels are numbers, but these are classes too: '#DIV/0!'."]


def test_label_lookup_accepts_variants():
    assert get_label_ids(["1.0", " POS", "0"], ["0.0", "1", "pos"]) == [1, 2, 0]


SPLIT_TEXTS = [
    "The tent stayed dry all night.",
    "Light, cheap, and easy to pitch.",
    "The zip jammed at once.",
    "A pole bent in mild wind.",
    "It sleeps 2, not 3",
    "Plenty of room for bags.",
    "The pegs are too short.",
    "We would buy it again.",
]
SPLIT_LABELS = ["1", "1", "0", "0", "0", "1", "0", "1"]


def format_unquoted(template, header=None, min_cell_count=0):
    pairs = zip(SPLIT_TEXTS, SPLIT_LABELS, strict=True)
    lines = [header] * bool(header) + [template.format(*pair) for pair in pairs]
    return "".join(line + "," * (min_cell_count - 1 - line.count(",")) + "\n" for line in lines)


UNQUOTED_FILES = {
    "header": format_unquoted("{},{}", "text,label"),
    "no header": format_unquoted("{},{}"),
    "trailing delimiters": format_unquoted("{},{},,"),
    "padded": format_unquoted("{},{}", min_cell_count=4),
    "padded header": format_unquoted("{},{}", "text,label", min_cell_count=4),
    "text last": format_unquoted("{1},{0}", "label,text"),
    "text last, padded": format_unquoted("{1},{0}", "label,text", min_cell_count=4),
    "empty last column": format_unquoted("17,{},{},", "id,text,label,score"),
    "tabs": format_unquoted("{},{}", "text,label").replace(",", "\t"),
}


@pytest.mark.parametrize("case", UNQUOTED_FILES)
def test_text_with_unquoted_delimiter_is_rejoined(write_file, case):
    records = read_records(write_file("a.csv", UNQUOTED_FILES[case]), label=True)
    assert [text.replace("\t", ",") for text in records.texts] == SPLIT_TEXTS
    assert records.labels == SPLIT_LABELS
    assert "Rejoined the text of 2 rows" in records.notes[-1]


@pytest.mark.parametrize("case", UNQUOTED_FILES)
def test_file_with_unquoted_delimiter_can_be_extended(extend_file, case):
    output = extend_file("a.csv", UNQUOTED_FILES[case], [("New, too", "0")])
    assert b"New, too" in output


@pytest.mark.parametrize(
    "content",
    [
        'title,body,label\nGood tent,"It is\ndry",a\nBad, old tent,It leaks a lot,b\n',
        "text,label\nA dry tent,3\nA wet tent,5\nA fair tent,3,5\n",
        "text,label\nA dry tent,a\nA wet tent,b\nA fair tent,a,recheck\n",
    ],
    ids=["two text columns", "decimal comma", "extra cell"],
)
def test_ambiguous_extra_cell_error_has_line_number(write_file, content):
    with pytest.raises(InputError, match="line 4 has more cells"):
        read_records(write_file("a.csv", content))


def test_cell_in_unnamed_column_is_not_joined_to_text(write_file):
    content = "text,label,\nA dry tent,a,\nA wet tent,b,a\nA fair tent,a, ask Ann\nNo tent,b,\n"
    records = read_records(write_file("a.csv", content))
    assert records.texts == ["A dry tent", "A wet tent", "A fair tent", "No tent"]
    assert records.labels == ["a", "b", "a", "b"]


def test_trailing_delimiter_does_not_shift_a_rare_label(write_file):
    content = "text,label\nA dry tent,a\nA wet tent,\nA fair tent,b,\n"
    assert read_records(write_file("a.csv", content)).labels == ["a", "", "b"]


def test_overlong_json_array_is_dropped(write_file):
    path = write_file("a.json", json.dumps([["text", "label"], ["a", "x"], ["b", "y", "z"]]))
    assert read_records(path).dropped == {"more cells than columns": 1}
