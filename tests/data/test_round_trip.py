"""Property test: a table reads back unchanged from every supported format."""

import csv
import gzip
import io
import json

import openpyxl
import pandas
from hypothesis import given, settings
from hypothesis import strategies as st

from keras_textgan.data import read_records

WORDS = [
    *("film", "NA", "null", "007", "1", "1.50", "it's", "café", "“so”", "text", "label"),
    *('"', '"hi"', ",", ";", "|", "\t", "\n", "\\", "\x85", "\u2028", "{", "#"),
    *("你好", "こんにちは", "مرحبا", "नमस्ते", "👩‍🔬"),
]
texts = st.lists(st.sampled_from(WORDS), min_size=1, max_size=6).map(" ".join).map(str.strip)
labels = st.sampled_from(["good", "NA", "null", "007", "1", "2.0", "question", "好", "a, b"])
tables = st.lists(st.tuples(texts.filter(bool), labels), min_size=1, max_size=8)


def format_delimited(rows, **dialect):
    stream = io.StringIO()
    csv.writer(stream, **dialect).writerows(rows)
    return stream.getvalue()


def format_workbook(rows):
    workbook, stream = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        workbook.active.append(row)
    workbook.save(stream)
    return stream.getvalue()


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(
    pairs=tables,
    delimiter=st.sampled_from(",;\t|"),
    line_terminator=st.sampled_from(["\n", "\r\n"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    header=st.sampled_from([("text", "label"), (" Text ", "LABEL"), ("Review", "Sentiment")]),
    title=st.sampled_from([[], [["Survey, 2024"], []]]),
    column_step=st.sampled_from([1, -1]),
)
def test_round_trip_in_every_format(
    tmp_path_factory,
    pairs,
    delimiter,
    line_terminator,
    quoting,
    encoding,
    header,
    title,
    column_step,
):
    grid = title + [row[::column_step] for row in [header, *pairs]]
    items = [dict(zip(header, pair, strict=True)) for pair in pairs]
    frame = pandas.DataFrame(items)
    delimited_text = format_delimited(
        grid, delimiter=delimiter, lineterminator=line_terminator, quoting=quoting
    )
    lines = line_terminator.join(json.dumps(item, ensure_ascii=False) for item in items)
    files = {
        "a.csv": delimited_text.encode(encoding),
        "a.tsv.gz": gzip.compress(delimited_text.encode(encoding)),
        "a.json": json.dumps(items).encode(encoding),
        "columns.json": frame.to_json().encode(encoding),
        "a.jsonl": lines.encode(encoding),
        "a.xlsx": format_workbook(grid),
        "a.parquet": frame.to_parquet(),
    }
    directory = tmp_path_factory.mktemp("formats")
    for name, content in files.items():
        (directory / name).write_bytes(content)

    for source in [pairs, items, frame, *(directory / name for name in files)]:
        records = read_records(source)
        assert list(zip(records.texts, records.labels, strict=True)) == pairs, source
        assert set(records.dropped) <= {"above the header"}
