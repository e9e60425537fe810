import json
import runpy
import signal
import sys
from functools import partial
from pathlib import Path

import model_cases
import pandas as pd
import pytest

from keras_textgan import workflows
from keras_textgan.cli import augment
from keras_textgan.cli.arguments import get_training_options
from keras_textgan.cli.console import configure_console, print_table
from keras_textgan.cli.main import build_parser, main
from keras_textgan.data import grammar
from keras_textgan.training.origin import Origin
from keras_textgan.training.run import TrainingRun

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def change_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def table(tmp_path):
    corpus = model_cases.get_corpus(labelled=True)
    rows = (f'"{text}",{label}\n' for text, label in zip(corpus.texts, corpus.labels, strict=True))
    (tmp_path / "plots.csv").write_text("Plot,Genre\n" + "".join(rows))
    return tmp_path / "plots.csv"


def test_help_and_file_errors_do_not_import_tensorflow(table):
    script = """
import contextlib, sys
from keras_textgan.cli.main import main
for command in [
    "--help",
    "inspect plots.csv",
    "train missing.csv",
    "train plots.csv --text-column Story",
    "generate missing",
    "evaluate missing.txt --reference missing.csv",
    "evaluate plots.csv --reference missing.csv",
]:
    with contextlib.suppress(SystemExit):
        main(command.split())
print("tensorflow" in sys.modules)"""
    assert model_cases.run_python("-c", script).stdout.endswith("False\n")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train missing.csv", "missing.csv"),
        ("train plots.csv --text-column Story", "Plot"),
        ("train plots.csv --encoding klingon", "klingon"),
        ("train plots.csv --minutes 0", "minutes"),
        ("train plots.csv --set units=many", "units"),
        ("train plots.csv --set units=true", "units"),
        ("train plots.csv --set units=99999999999", "units"),
        ("train plots.csv --set max_length=99999999999", "max_length"),
        ("train plots.csv --set learning_rate=1e999", "learning_rate"),
        ("train plots.csv --set corpus=1", "no setting"),
        ("train plots.csv --model story --label-column Genre", "no labels"),
        ("generate .", "no model"),
        ("export plots.csv out", "not a Keras model"),
    ],
)
def test_user_error_is_one_line(command, message, table):
    with pytest.raises(SystemExit, match=f"^error: [^\n]*{message}[^\n]*$"):
        main(command.split())
    assert list(table.parent.iterdir()) == [table]


@pytest.mark.parametrize(("signal_number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_signal_exits_with_resume_hint(signal_number, status, capsys):
    with pytest.raises(SystemExit) as exit_info, configure_console():
        signal.raise_signal(signal_number)
    assert exit_info.value.code == status
    assert "resume" in capsys.readouterr().err


def test_version_is_in_changelog(capsys):
    with pytest.raises(SystemExit):
        main(["--version"])
    version = capsys.readouterr().out.split()[1]
    assert f"\n## {version}\n" in (ROOT / "CHANGELOG.md").read_text("utf-8")


def test_missing_extra_names_install_command(monkeypatch):
    pd.DataFrame({"text": ["A ghost."]}).to_parquet("rows.parquet")
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    with pytest.raises(SystemExit, match="pip install pyarrow"):
        main(["inspect", "rows.parquet"])


@pytest.mark.parametrize(
    ("command", "get_options"),
    [("train", get_training_options), ("augment", augment.get_options)],
)
def test_privacy_and_encoding_flags_become_options(command, get_options):
    argv = [command, "rows.csv", "--out", "out"]
    assert get_options(build_parser().parse_args(argv)).get("privacy", True) is True
    options = get_options(build_parser().parse_args([*argv, "--no-privacy", "--encoding", "gbk"]))
    assert (options["privacy"], options["encoding"]) == (False, "gbk")


def test_table_cells_are_literal(capsys):
    long_cell = "word " * 60 + "end"
    print_table([["[bold]a[/bold]", ":smile:"], ["猫", long_cell]])
    assert capsys.readouterr().out.splitlines() == [
        f"[bold]a[/bold]   {':smile:':>{len(long_cell)}}",
        f"猫{' ' * 12}   {long_cell}",
    ]


def test_train_records_read_options():
    Path("lines.txt").write_bytes("title\nДа. Нет.\nЕщё раз. И два.\n".encode("koi8-r"))
    argv = "train lines.txt --model lm --out run --steps 1 --no-report --encoding koi8-r"
    flags = model_cases.get_set_flags("lm", tokenizer="character", attention=False, depth=1)
    main([*argv.split(), "--keep-lines", "--preset", "tiny", *flags])
    summary = json.loads(Path("run/summary.json").read_text())
    assert summary["training_texts"] + summary["held_out_texts"] == 3
    assert "а" in workflows.load("run").tokenizer.get_vocabulary()
    assert Origin(Path("run")).read_options == {"encoding": "koi8-r", "keep_lines": True}


def test_commands_on_conditional_run(capsys, subtests):
    Path("rows.json").write_text(json.dumps(grammar.sentences(12)))
    argv = "train rows.json --out run --steps 3 --no-report --label-column Genre --label-column 3"
    main([*argv.split(), "--preset", "tiny", *model_cases.get_set_flags("conditional")])
    assert "label accuracy" in capsys.readouterr().out
    assert json.loads(Path("run/settings.json").read_text())["code_size"] == 4

    with subtests.test("generate"):
        argv = "generate run -n 4 --seed 1 --label lead=male --prompt Ivan --max-length 8"
        result = model_cases.run_python("-m", "keras_textgan.cli", *argv.split())
        options = {"seed": 1, "label": {"Lead": "male"}, "prompt": "Ivan", "max_length": 8}
        expected = workflows.load("run").generate(4, **options)
        assert (result.returncode, result.stderr, result.stdout.splitlines()) == (0, "", expected)
    with subtests.test("evaluate"):
        main(["evaluate", "run", "--reference", "rows.json", "--no-pretrained"])
        assert "label accuracy" in capsys.readouterr().out
    with subtests.test("export"):
        main(["export", "run", "served"])
        assert capsys.readouterr().out == f"{Path('served', '1')}\n"


@pytest.mark.parametrize(
    ("recipe", "model", "settings"),
    [
        ("latextgan_movies", "latextgan", {"phrase_buckets": None}),
        ("csgan_sentences", "csgan", {"variant": "no_rl_no_gan"}),
    ],
)
@pytest.mark.slow
def test_recipe_runs_on_built_in_corpus(recipe, model, settings, monkeypatch, capsys):
    monkeypatch.setattr(grammar, "plots", partial(grammar.plots, 40))
    monkeypatch.setattr(TrainingRun, "write_report", lambda *_: None)
    monkeypatch.setattr(
        sys, "argv", [recipe, "--steps", "2", *model_cases.get_set_flags(model, **settings)]
    )
    runpy.run_path(str(ROOT / "recipes" / f"{recipe}.py"))
    assert "synthetic" in capsys.readouterr().out
    directory = Path("saved_models", f"synthetic-{model}")
    for name in ("model.keras", "logs/adversarial/train", "export/1/saved_model.pb"):
        assert (directory / name).exists()
