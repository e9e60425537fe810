"""Tests of reading and extending workbooks."""

import io
import zipfile

import openpyxl
import pandas
import pytest

from keras_textgan.data import Extension, read_records
from keras_textgan.data.records import open_table
from keras_textgan.errors import InputError

ROWS = [("text", "label"), ("fine film", "good"), ("poor film", "bad")]


def build_workbook(rows=ROWS, **cells):
    workbook, stream = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        workbook.active.append(row)
    for reference, value in cells.items():
        workbook.active[reference] = value
    workbook.save(stream)
    return stream.getvalue()


def save_with_replacement(workbook, old, new):
    """Saves `workbook`, replacing `old` with `new` in its XML parts."""
    original_file, result = io.BytesIO(), io.BytesIO()
    workbook.save(original_file)
    with zipfile.ZipFile(original_file) as source, zipfile.ZipFile(result, "w") as target:
        for name in source.namelist():
            part = source.read(name).replace(b"<v></v>", b"<v />")
            target.writestr(name, part.replace(old, new))
    return result.getvalue()


def test_extension_preserves_existing_cells(extend_file):
    workbook = openpyxl.Workbook()
    workbook.active["A1"] = "=2-1"
    sheet = workbook.create_sheet("Data")
    sheet["B2"] = "Survey"
    sheet.merge_cells("B2:G2")
    for row in [("text", "label", "id"), ("fine", "=2-1", "007"), ("poor", 0, 1.5)]:
        sheet.append([None, *row])
    sheet["B3"].font = openpyxl.styles.Font(bold=True)
    content = save_with_replacement(workbook, b"<v />", b"<v>1</v>")
    texts = ["=1+1", "#N/A", "@a"]

    output = extend_file("a.xlsx", content, [(text, "1") for text in [*texts, "\x01a"]], added=3)

    workbook, value_workbook = (
        openpyxl.load_workbook(io.BytesIO(output), data_only=data_only)
        for data_only in (False, True)
    )
    assert (workbook.active["A1"].value, value_workbook.active["A1"].value) == ("=2-1", 1)
    assert list(workbook["Data"].iter_rows(min_row=3, min_col=2, max_col=5, values_only=True)) == [
        ("text", "label", "id", "synthetic"),
        ("fine", "=2-1", "007", False),
        ("poor", 0, 1.5, False),
        *((text, 1, None, True) for text in texts),
    ]
    assert workbook["Data"]["B3"].font.bold
    assert {cell.data_type for cell in workbook["Data"]["B"][5:]} == {"s"}


def test_extension_preserves_float_precision(extend_file):
    workbook = openpyxl.Workbook()
    for row in [("text", "label", "score"), ("fine", "good", 0.25)]:
        workbook.active.append(row)
    output = extend_file(
        "a.xlsx", save_with_replacement(workbook, b">0.25<", b">0.30000000000000004<")
    )
    assert openpyxl.load_workbook(io.BytesIO(output)).active["C2"].value == 0.1 + 0.2


def test_extension_rejects_ods(write_file, tmp_path):
    rows = "".join(
        "<table:table-row>"
        + "".join(
            f'<table:table-cell office:value-type="string"><text:p>{cell}</text:p>'
            "</table:table-cell>"
            for cell in row
        )
        + "</table:table-row>"
        for row in ROWS
    )
    with zipfile.ZipFile(tmp_path / "a.ods", "w") as file:
        file.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        file.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        file.writestr("content.xml", f'<table:table table:name="S">{rows}</table:table>')
    with pytest.raises(InputError, match="Save it as xlsx"):
        Extension(tmp_path / "a.ods", tmp_path / "b.ods")


def test_sheet_with_header_is_selected(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Read me first"])
    sheet = workbook.create_sheet("Data")
    for row in ([], [None, "text", "label"], [None, "007", 1], [None, 12, 2]):
        sheet.append(row)
    workbook.save(tmp_path / "a.xlsx")
    records = read_records(tmp_path / "a.xlsx")
    assert (records.texts, records.labels) == (["007", "12"], ["1", "2"])
    assert records.notes == ["Read the sheet 'Data', and not 'Sheet'."]


@pytest.mark.parametrize("reference", ["XFD2", "C900000", "XFD1048576"])
def test_distant_cell_does_not_enlarge_the_grid(write_file, reference):
    path = write_file("a.xlsx", build_workbook(**{reference: "stray"}))
    with open_table(path, []) as table:
        assert len(table.grid.rows) <= 4
        assert len(table.names) <= 27
    records = read_records(path)
    assert list(zip(records.texts, records.labels, strict=True)) == ROWS[1:]


def test_extension_uses_original_coordinates_of_sparse_sheet(extend_file):
    content = build_workbook([], CA20="text", FB20="label", CA50000="fine film", FB50000="good")
    sheet = openpyxl.load_workbook(io.BytesIO(extend_file("a.xlsx", content))).active
    references = ["FC20", "FC50000", "CA50001", "FB50001", "FC50001"]
    values = [sheet[reference].value for reference in references]
    assert values == ["synthetic", False, "new film", "good", True]


@pytest.mark.parametrize("reference", ["XFD3", "B1048576"])
def test_extension_rejects_full_sheet(write_file, tmp_path, reference):
    with pytest.raises(InputError, match=f"used range up to {reference}"):
        Extension(write_file("a.xlsx", build_workbook(**{reference: "x"})), tmp_path / "b.xlsx")


@pytest.mark.parametrize(
    ("stored", "expected"),
    [
        ("id_x0042_", "id_x0042_"),
        ("id_x005F_x0042_", "id_x0042_"),
        ("_x0041_x0042_", "_x0041_x0042_"),
        ("a_x000A_b", "a\nb"),
    ],
)
def test_only_required_escapes_are_decoded(write_file, stored, expected):
    path = write_file("a.xlsx", build_workbook([ROWS[0], (stored, "good")]))
    assert read_records(path).texts == [expected]


def test_extension_preserves_escape_like_text(extend_file, tmp_path):
    content = build_workbook([ROWS[0], ("a_x0042_", "good"), ("b_x005F_x000D_", "good")])
    new_texts = ["c _x0043_ d", "_x000A_", "_x005F_"]
    output = extend_file("a.xlsx", content, [(text, "good") for text in new_texts])
    expected = ["a_x0042_", "b_x000D_", *new_texts]
    assert read_records(tmp_path / "first/a.xlsx").texts == expected
    assert pandas.read_excel(io.BytesIO(output), engine="openpyxl")["text"].tolist() == expected
