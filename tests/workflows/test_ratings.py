import csv
import json
from collections import Counter
from types import SimpleNamespace

import openpyxl
import pytest

from keras_textgan import workflows
from keras_textgan.cli.main import main
from keras_textgan.errors import InputError

FORMULAS = ["=1+1", " @SUM(A1)", "-2", "\u200b＋3", "a;=cmd", ""]
SOURCES = {"good": [f"fine {n}" for n in range(6)], "bad": FORMULAS}
REAL_TEXTS = [f"true {n}" for n in range(40)]


def create_sheets(out, **options):
    options = {"raters": 4, "each": 3, "views": 2} | options
    return workflows.rating_sheets(options.pop("sources", SOURCES), REAL_TEXTS, out, **options)


@pytest.fixture
def key_path(tmp_path):
    return create_sheets(tmp_path / "study")


def read_sheets(key_path):
    paths = sorted(key_path.parent.glob("sheets/*.csv"))
    return [list(csv.reader(path.read_text("utf-8-sig").splitlines())) for path in paths]


def fill_sheets(key_path):
    rating_by_prefix = {"true": 5, "fine": 3}
    return [
        [header, *([name, text, rating_by_prefix.get(text[:4], 1)] for name, text, _ in rows)]
        for header, *rows in read_sheets(key_path)
    ]


def write_csv(path, rows, encoding="utf-8", **dialect):
    with path.open("w", encoding=encoding, errors="replace", newline="") as file:
        csv.writer(file, **dialect).writerows(rows)
    return path


@pytest.mark.parametrize("privacy", [True, False])
def test_real_texts_are_redacted_for_a_private_model(privacy, tmp_path):
    model = SimpleNamespace(privacy=privacy, generate=lambda n, **_: ["fine"] * n)
    real_texts = [f"Write to user{index}@corp.example soon." for index in range(40)]
    key_path = workflows.rating_sheets(
        {"model": model}, real_texts, tmp_path, raters=4, each=3, views=2
    )
    texts = {text for _, *rows in read_sheets(key_path) for _, text, _ in rows} - {"fine"}
    assert len(texts) == 6
    assert texts.isdisjoint(real_texts) == privacy


def test_sheets_are_balanced_and_blinded(key_path):
    items = json.loads(key_path.read_text("utf-8"))["items"]
    orders, views = set(), Counter()
    for _, *rows in read_sheets(key_path):
        sources = tuple(items[name]["source"] for name, _, _ in rows)
        assert Counter(sources) == {"good": 3, "bad": 3, "real text": 3}
        assert len({text for _, text, _ in rows}) == 9
        views.update(text for _, text, _ in rows)
        orders.add(sources)
    assert (len(orders), list(views.values())) == (4, [2] * 18)
    for path in key_path.parent.glob("sheets/*"):
        assert not any(name in path.read_text("utf-8") for name in ("good", "bad", "real"))


def test_formulas_are_escaped(key_path):
    cells = {text for sheet in read_sheets(key_path) for _, text, _ in sheet}
    assert {"'=1+1", "'@SUM(A1)", "'-2", "'\u200b＋3", "a;'=cmd", "(no text)"} <= cells


def test_sheets_are_scored_across_file_formats(key_path, tmp_path, capsys):
    first, second, third, fourth = fill_sheets(key_path)
    directory = key_path.parent / "sheets"
    decimals = [[name, text, f"{rating},0"] for name, text, rating in first[1:]]
    title = [["My ratings"], [], [" ID", "Text", "Rating "]]
    write_csv(
        directory / "ann.csv", [*title, *decimals, ["Mean", "", "3,0"]], "cp1252", delimiter=";"
    )
    write_csv(directory / "bo.txt", [row[::-1] for row in second], "utf-16", delimiter="\t")
    workbook = openpyxl.Workbook()
    for row in [*third, *fourth[:-1], [*fourth[-1][:2], None]]:
        workbook.active.append(row)
    workbook.save(directory / "joined.xlsx")
    exponents = [[name, text, f"{rating:.0E}"] for name, text, rating in second[1:]]
    write_csv(directory / "copy of bo.csv", [second[0], *exponents])

    scores = workflows.score_ratings(directory, key_path)
    assert (scores["raters"], scores["ratings"], scores["unrated"]) == (4, 35, 1)
    means = [(name, estimate["mean"]) for name, estimate in scores["sources"].items()]
    assert means == [("real text", 5), ("good", 3), ("bad", 1)]
    main(["ratings", str(directory), "--key", str(key_path)])
    assert "good minus bad 2.00 2.00 to 2.00" in " ".join(capsys.readouterr().out.split())


@pytest.mark.parametrize("rating", ["6", "3.5", "3,5", "four", "3 or 4"])
def test_invalid_rating_error_has_item_id(rating, key_path, tmp_path):
    header, (name, text, _), *rows = fill_sheets(key_path)[0]
    with pytest.raises(InputError, match=f"sheet.csv: The rating of {name}"):
        workflows.score_ratings(
            write_csv(tmp_path / "sheet.csv", [header, [name, text, rating], *rows]), key_path
        )


def test_unrated_sheets_are_rejected(key_path):
    with pytest.raises(InputError, match="No sheet has a rating"):
        workflows.score_ratings(key_path.parent, key_path)


def test_conflicting_ratings_are_rejected(key_path, tmp_path):
    rows = fill_sheets(key_path)[0]
    with pytest.raises(InputError, match="must have one rating"):
        workflows.score_ratings(write_csv(tmp_path / "a.csv", [*rows, [*rows[1][:2], 2]]), key_path)


def test_key_of_another_study_is_rejected(key_path, tmp_path):
    rows = fill_sheets(key_path)[0]
    other_key_path = create_sheets(
        tmp_path / "other", sources={"good": REAL_TEXTS, "bad": FORMULAS}
    )
    with pytest.raises(InputError, match="unknown id"):
        workflows.score_ratings(write_csv(tmp_path / "a.csv", rows), other_key_path)


def test_encoding_flag_applies_to_sheets(key_path, tmp_path, capsys):
    path = write_csv(tmp_path / "a.csv", fill_sheets(key_path)[0], "cp500")
    main(["ratings", str(path), "--key", str(key_path), "--encoding", "cp500", "--json"])
    assert json.loads(capsys.readouterr().out)["ratings"] == 9


def test_read_options_apply_to_reference(tmp_path):
    reference = tmp_path / "real.txt"
    reference.write_text("".join(f"Café {n}. Two.\n" for n in range(40)), "cp850")
    options = {"raters": 2, "each": 1, "views": 1, "encoding": "cp850", "keep_lines": True}
    key_path = workflows.rating_sheets(SOURCES, reference, tmp_path / "study", **options)
    items = json.loads(key_path.read_text("utf-8"))["items"].values()
    texts = [item["text"] for item in items if item["source"] == "real text"]
    assert [(text[:4], text[-6:]) for text in texts] == [("Café", ". Two.")] * 2


@pytest.mark.parametrize(
    ("options", "message"), [({"views": 5}, "balanced design"), ({"each": 4}, "need 8 texts")]
)
def test_infeasible_design_is_rejected(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        create_sheets(tmp_path / "study", **options)


def test_non_empty_output_directory_is_rejected(key_path):
    with pytest.raises(InputError, match="must be a new or empty directory"):
        create_sheets(key_path.parent)
