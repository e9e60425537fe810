"""Tests of `Extension`, which must preserve the format and the real rows of its source."""

import csv
import gzip
import io
import json
import os

import pandas
import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from keras_textgan.data import Extension, read_records
from keras_textgan.errors import InputError

CSV_CONTENT = "text,label\nfine film,good\npoor film,bad\n"
NEW_ROWS = [("new film", "good")]
FORMULAS = ["=1+1", "+1", "-1", "@SUM(A1)", "\tx", "\rx", "  =1", "＝1", "\u3000＋1", "\u200b=1"]


DELIMITED_CASES = {
    "raw cells": (
        'id;text;label\r\n007;NA;good\r\n1.0;"a;\nb";bad',
        'id;text;label;synthetic\r\n007;NA;good;false\r\n1.0;"a;\nb";bad;false\r\n'
        ";new film;good;true\r\n",
    ),
    "all quoted": (
        '"id","text","label"\n"1","fine","good"\n',
        '"id","text","label","synthetic"\n"1","fine","good","false"\n"","new film","good","true"\n',
    ),
    "titles": (
        "sep=,\nSurvey,\n\ntext,label\nfine,good\n",
        "sep=,\nSurvey,,\n\ntext,label,synthetic\nfine,good,false\nnew film,good,true\n",
    ),
    "skipped rows": (
        "text,label\nfine,good,\nshort\n,bad\n,\n\ntext,label\none,two,bad\n",
        "text,label,synthetic\nfine,good,false,\nshort,,false\n,bad,false\n,,false\n\n"
        'text,label,synthetic\n"one,two",bad,false\nnew film,good,true\n',
    ),
    "no header": (
        "A fine film.,good\nA great film.,good\nA poor film.,bad\n",
        "A fine film.,good,synthetic=false\nA great film.,good,synthetic=false\n"
        "A poor film.,bad,synthetic=false\nnew film,good,synthetic=true\n",
    ),
    "numeric column names": (
        "0,1\nfine film,good\nnice film,good\npoor film,bad\n",
        "0,1,synthetic\nfine film,good,false\nnice film,good,false\n"
        "poor film,bad,false\nnew film,good,true\n",
    ),
    "most frequent label variant": (
        "text,label\na,Good\nb,good \nc,good \n",
        "text,label,synthetic\na,Good,false\nb,good ,false\nc,good ,false\nnew film,good ,true\n",
    ),
    "existing flags": (
        "Synthetic,text,label\nFALSE,a,good\nTRUE,b,bad\n,c,bad\n",
        "Synthetic,text,label\nFALSE,a,good\nTRUE,b,bad\n,c,bad\nTRUE,new film,good\n",
    ),
}


@pytest.mark.parametrize("case", DELIMITED_CASES)
def test_delimited_output_preserves_the_format(extend_file, case):
    original, expected = DELIMITED_CASES[case]
    assert extend_file("a.csv", original).decode() == expected


def test_unquoted_tsv_stays_unquoted(extend_file):
    rows = [('a "b"', "good"), ('"=1"', "good"), ("a\t=1", "good")]
    output = extend_file("a.tsv", 'text\tlabel\nsay "hi\tgood\n', rows, added=1)
    assert output == b'text\tlabel\tsynthetic\nsay "hi\tgood\tfalse\na "b"\tgood\ttrue\n'


def test_unencodable_text_is_skipped(extend_file):
    rows = [("你好", "good"), ("déjà", "good")]
    output = extend_file("a.csv", "text,label\ncafé,good\n", rows, "cp1252", added=1)
    assert output.decode("cp1252") == "text,label,synthetic\ncafé,good,false\ndéjà,good,true\n"


def test_generated_formulas_are_skipped(extend_file):
    rows = [(text, "-1") for text in [*FORMULAS, "a;=1+1", "\ud83d", " ", "1 - 1 = 0"]]
    output = extend_file("a.csv", "text,label\n=real,-1\n", rows, added=1)
    assert output == b"text,label,synthetic\n=real,-1,false\n1 - 1 = 0,-1,true\n"


WORDS = ["film", "NA", "007", "1.0", "é", '"', '"hi"', ",", ";", "|", "\t", "\n", "\r\n", "\u2028"]
cells = st.lists(st.sampled_from(WORDS), max_size=4).map(" ".join)


@settings(derandomize=True, database=None, deadline=None, max_examples=100)
@given(
    real=st.lists(st.tuples(cells, cells, st.sampled_from(["007", "NA", "a, b", ""])), max_size=6),
    new=st.lists(cells.map("so {}.".format), max_size=3),
    delimiter=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    suffix=st.sampled_from([".csv", ".csv.gz"]),
)
def test_real_rows_are_preserved(tmp_path_factory, real, new, delimiter, quoting, encoding, suffix):
    header, real = ("note", "text", "label"), [("1", "a film", "007"), *real]
    stream = io.StringIO()
    csv.writer(stream, delimiter=delimiter, quoting=quoting).writerows([header, *real])
    source = tmp_path_factory.mktemp("tables") / f"a{suffix}"
    opener = gzip.open if suffix.endswith(".gz") else open
    with opener(source, "wt", encoding=encoding, newline="") as file:
        file.write(stream.getvalue())

    output = Extension(source, source.with_name(f"b{suffix}")).add([(text, "007") for text in new])

    expected = [[*row, "false"] for row in real] + [["", text, "007", "true"] for text in new]
    with opener(output, "rt", encoding=encoding, newline="") as file:
        assert list(csv.reader(file, delimiter=delimiter)) == [[*header, "synthetic"], *expected]
    frame = pandas.read_csv(output, sep=delimiter, encoding=encoding, dtype=str, na_filter=False)
    assert frame.to_numpy().tolist() == expected
    added = [text.replace("\r\n", "\n") for text in new]
    assert read_records(output).texts == read_records(source).texts + added


def test_json_lines_preserve_numbers_and_escapes(extend_file):
    line = '{"text":"caf\\u00e9","label":1,"more":{"n":[1.50,1e400]}'
    output = extend_file("a.jsonl", f"{line}}}\r\n\r\n{line}}}\r\n", [("é", "1")]).decode()
    real = f'{line},"synthetic":false}}\r\n'
    assert (
        output == f'{real}\r\n{real}{{"text":"\\u00e9","label":1,"more":null,"synthetic":true}}\r\n'
    )


def test_json_indentation_is_preserved(extend_file):
    real = [{"text": "é", "label": True}, {"text": "no label"}]
    flagged = [{**item, "synthetic": False} for item in real]
    flagged.append({"text": "ü", "label": True, "synthetic": True})
    original, expected = (
        json.dumps({"data": data, "v": 1.0}, indent=2, ensure_ascii=False)
        for data in (real, flagged)
    )
    assert extend_file("a.json", original, [("ü", "true")]).decode() == expected


@pytest.mark.parametrize("orient", ["records", "columns", "split", "values"])
def test_pandas_json_orientation_is_preserved(extend_file, orient):
    frame = pandas.DataFrame({"text": ["A fine film.", "A poor film."] * 2, "label": [1, 0] * 2})
    output = extend_file("a.json", frame.to_json(orient=orient), [("new", "0")])
    result = pandas.read_json(io.BytesIO(output), orient=orient)
    assert result.iloc[:, :2].to_numpy().tolist() == [*frame.to_numpy().tolist(), ["new", 0]]
    assert [str(flag).lower().endswith("true") for flag in result.iloc[:, 2]] == [False] * 4 + [
        True
    ]
    assert list(result.index) == [0, 1, 2, 3, 4]


def test_pandas_json_schema_is_updated(extend_file):
    frame = pandas.DataFrame({"text": ["a"], "label": ["good"], "id": [7]})
    output = extend_file("a.json", frame.to_json(orient="table"))
    result = pandas.read_json(io.BytesIO(output), orient="table")
    assert result.id.tolist() == [7, pandas.NA]
    assert result.synthetic.tolist() == [False, True]


def test_parquet_schema_is_preserved(extend_file):
    types = {
        "text": pyarrow.large_string(),
        "label": pyarrow.int8(),
        "id": pyarrow.uint64(),
        "vector": pyarrow.list_(pyarrow.float32(), 2),
    }
    real = [{"text": "fine", "label": 1, "id": 2**63 + 1, "vector": [0.5, 1]}]
    stream = io.BytesIO()
    table = pyarrow.Table.from_pylist(real, pyarrow.schema(types, {"by": "me"}))
    pyarrow.parquet.write_table(table, stream)
    output = extend_file("a.parquet", stream.getvalue(), [("new", "1")])
    result = pyarrow.parquet.read_table(io.BytesIO(output))
    assert result.schema.types == [*types.values(), pyarrow.bool_()]
    assert result.schema.metadata[b"by"] == b"me"
    assert result.to_pylist() == [
        {**real[0], "synthetic": False},
        {"text": "new", "label": 1, "id": None, "vector": None, "synthetic": True},
    ]


@pytest.mark.parametrize("writer", ["pandas", "pyarrow"])
def test_parquet_integers_become_nullable(extend_file, writer):
    ids = [2**60 + 1, 2**60 + 2, 5]
    columns = {"text": list("abc"), "label": [1, 0, 1], "id": ids, "seen": [True, False, True]}
    stream = io.BytesIO()
    if writer == "pyarrow":
        pyarrow.parquet.write_table(pyarrow.table(columns), stream)
    else:
        pandas.DataFrame(columns).to_parquet(stream)
    output = extend_file("a.parquet", stream.getvalue(), [("new", "1")])
    result = pandas.read_parquet(io.BytesIO(output))
    assert result["id"].tolist() == [*ids, pandas.NA]
    assert list(map(str, result.dtypes[["id", "seen", "label"]])) == ["Int64", "boolean", "int64"]


@pytest.mark.parametrize(
    ("index", "new_id"),
    [(pandas.RangeIndex(10, 14, 2), 14), (pandas.Index([2**60 + 1, 2**60]), 2**60 + 2)],
)
def test_parquet_integer_index_is_extended(extend_file, index, new_id):
    frame = pandas.DataFrame(
        {"text": ["a", "b"], "label": ["good", "bad"]}, index=index.rename("id")
    )
    result = pandas.read_parquet(io.BytesIO(extend_file("a.parquet", frame.to_parquet())))
    assert (result.index.name, result.index.tolist()) == ("id", [*index, new_id])


def test_parquet_categories_are_preserved(extend_file):
    frame = pandas.DataFrame({"text": ["a", "b"], "label": ["good", "bad"]}, dtype="category")
    rows = [(f"text {i}", "good") for i in range(200)]
    result = pandas.read_parquet(io.BytesIO(extend_file("a.parquet", frame.to_parquet(), rows)))
    assert list(result.label.cat.categories) == ["bad", "good"]
    assert result.synthetic.sum() == 200


@pytest.mark.parametrize(
    "labels", [[1, 0], [True, False], pandas.Categorical(["b", "a"], ordered=True)]
)
@pytest.mark.parametrize(
    "index",
    [
        None,
        [7, 7],
        pandas.Index(["x", "y"], name="key"),
        pandas.to_datetime(["2024-01-01", "2024-01-02"]),
        pandas.MultiIndex.from_tuples([(1, "a"), (1, "b")]),
    ],
)
def test_dataframe_structure_is_preserved(labels, index):
    columns = {"text": ["a", "b"], "label": labels, "id": [2**62 + 1, 2], "x": [1.0, 2.0]}
    frame = pandas.DataFrame(columns, index=index)
    original = frame.copy()
    extension = Extension(frame)
    output = extension.add([("new", extension.records.labels[1])])
    pandas.testing.assert_frame_equal(frame, original)
    pandas.testing.assert_frame_equal(
        output.iloc[:2, :4], frame.astype({"id": "Int64"}), check_index_type=False
    )
    assert output.iloc[2, :2].tolist() == ["new", labels[1]]
    assert output.iloc[2, 2:4].isna().all()
    second_output = Extension(output).add([("newer", extension.records.labels[0])])
    assert second_output.synthetic.dtype == bool
    assert second_output.synthetic.tolist() == [False, False, True, True]
    pandas.testing.assert_frame_equal(Extension(frame).add([]).iloc[:, :4], frame)


def test_list_of_dicts_is_extended():
    assert Extension([{"text": "a", "label": 1, "id": 5}]).add([("b", "1")]) == [
        {"text": "a", "label": 1, "id": 5, "synthetic": False},
        {"text": "b", "label": 1, "id": None, "synthetic": True},
    ]


def test_dict_of_columns_is_extended():
    columns = Extension({"text": ["a"], "label": [1]}).add([("b", "1")])
    assert columns == {"text": ["a", "b"], "label": [1, 1], "synthetic": [False, True]}


def test_list_of_pairs_is_rejected():
    with pytest.raises(InputError, match="must be a DataFrame"):
        Extension([("a", 1)])


def test_unknown_label_is_rejected():
    with pytest.raises(InputError, match="Received: label='2'"):
        Extension({"text": ["a"], "label": [1]}).add([("b", "2")])


@pytest.mark.parametrize(
    ("output", "message"),
    [
        ("a.csv", "must not be the input"),
        ("new/../a.csv", "must not be the input"),
        ("soft.csv", "must not be the input"),
        ("hard.csv", "must not be the input"),
        ("other.csv", "must not exist already"),
        ("dangling.csv", "must not exist already"),
        ("other.csv/b.csv", "cannot be written"),
        ("b" * 300 + ".csv", "cannot be written"),
        ("b.xlsx", "must end in .csv"),
        ("b.tsv", "must end in .csv"),
    ],
)
def test_constructor_rejects_invalid_output_path(write_file, tmp_path, output, message):
    source = write_file("a.csv", CSV_CONTENT)
    write_file("other.csv", "existing content")
    (tmp_path / "soft.csv").symlink_to(source)
    (tmp_path / "hard.csv").hardlink_to(source)
    (tmp_path / "dangling.csv").symlink_to("nowhere")
    with pytest.raises(InputError, match=message):
        Extension(source, tmp_path / output)
    assert len(list(tmp_path.iterdir())) == 5


@pytest.mark.skipif(
    os.name != "posix" or os.geteuid() == 0, reason="file permissions are not enforced"
)
def test_constructor_rejects_read_only_directory(write_file, tmp_path):
    (tmp_path / "locked").mkdir(0o500)
    with pytest.raises(InputError, match="cannot be written"):
        Extension(write_file("a.csv", CSV_CONTENT), tmp_path / "locked/b.csv")


def test_output_created_after_construction_is_not_overwritten(write_file, tmp_path):
    extension = Extension(write_file("a.csv", CSV_CONTENT), tmp_path / "b.csv")
    existing_file = write_file("b.csv", "existing content")
    with pytest.raises(InputError, match="must not exist already"):
        extension.add(NEW_ROWS)
    assert existing_file.read_text() == "existing content"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "text,label,synthetic\na,good,nylon\n", "Rename the column"),
        ("a.json", '[{"text": "a", "label": 1, "synthetic": {"b": 1}}]', "Rename the column"),
        ("a.csv", "text,synthetic\na,true\nb,false\n", "no labels"),
        ("a.csv", "text,label,synthetic\na,good,true\n", "only synthetic rows"),
        ("a.txt", "One.\nTwo.\n", "no labels"),
    ],
)
def test_constructor_rejects_unsupported_source(write_file, tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        Extension(write_file(name, content), tmp_path / "out" / name)


def test_flag_column_is_inferred_as_label_only_without_alternative(write_file):
    assert read_records(write_file("a.csv", "text,synthetic\na,true\nb,true\nc,false\n")).labels
    table = "text,mood,synthetic\na,x,false\nb,x,false\nc,y,false\nd,y,true\n"
    assert read_records(write_file("b.csv", table)).label_column == "mood"
    assert read_records(write_file("c.csv", table), label="synthetic").labels[-1] == "true"
