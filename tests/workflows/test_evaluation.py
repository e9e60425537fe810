import csv
import json
import shutil
from types import SimpleNamespace

import model_cases
import numpy as np
import pytest

from keras_textgan import data, metrics, pretrained, workflows
from keras_textgan.cli.main import main
from keras_textgan.data.redaction import redact_corpus
from keras_textgan.errors import InputError
from keras_textgan.evaluation.evaluator import DETECTION_ENCODER
from keras_textgan.evaluation.sample_files import read_samples
from keras_textgan.pretrained.loading import NotDownloadedError
from keras_textgan.training import origin
from keras_textgan.workflows.references import ReferenceReader
from keras_textgan.workflows.sources import create_evaluators, resolve_sources

LABELS = "<img src=//x>", "猫 $x$"
SHORT_ROWS = [(f"text a{n} b{n} c{n} d{n}", LABELS[n % 2]) for n in range(60)]
LONG_ROWS = [(f"long {n} " + "word " * 30, LABELS[n % 2]) for n in range(20)]
COLUMNS = {"text_column": "Said", "label_column": "Topic"}
SEED = 3
TRAIN_OPTIONS = model_cases.get_settings(
    "lm", attention=False, depth=1, max_length=20, tokenizer="word", vocabulary_size=400
)
TRAIN_OPTIONS |= COLUMNS | {"preset": "tiny", "steps": 2, "seed": SEED, "report": False}

# An augmented table with personal data, in a legacy encoding.
PRIVATE_ENCODING = "mac_cyrillic"
PRIVATE_ROWS = [(f"заявка a{n} пишите на user{n}@mail.test", "ab"[n % 2], False) for n in range(40)]
SYNTHETIC_ROWS = [(f"синтетика s{n} t{n} u{n}", "ab"[n % 2], True) for n in range(80)]


def write_csv(path, header, rows, encoding="utf-8"):
    with path.open("w", encoding=encoding, newline="") as file:
        csv.writer(file).writerows([header, *rows])
    return path


def write_table(path, rows):
    """Write `rows` with a duplicate text column, so that the columns cannot be detected."""
    return write_csv(path, ("Said", "Topic", "Other"), [(*row, row[0]) for row in rows])


def evaluate(sources, reference, **options):
    return workflows.evaluate(sources, reference, pretrained=False, **options)


def create_evaluator(run_directory, reference):
    sources = resolve_sources(run_directory, ReferenceReader(reference, None, None, None, 1000))
    return create_evaluators(sources, 1000)[0]


def train_run(file, **options):
    directory = file.with_name("run")
    summary = workflows.train(file, directory, "lm", **TRAIN_OPTIONS | options)
    model = workflows.load(directory)
    return SimpleNamespace(directory=directory, file=file, summary=summary, model=model)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    path = tmp_path_factory.mktemp("public") / "rows.csv"
    return train_run(write_table(path, SHORT_ROWS + LONG_ROWS))


@pytest.fixture(scope="module")
def trained_private(tmp_path_factory):
    path = tmp_path_factory.mktemp("private") / "rows.csv"
    write_csv(path, ("Said", "Topic", "synthetic"), PRIVATE_ROWS + SYNTHETIC_ROWS, PRIVATE_ENCODING)
    return train_run(path, privacy=True, encoding=PRIVATE_ENCODING)


@pytest.fixture
def run_directory(trained, tmp_path, monkeypatch):
    """Return a copy of the run, whose model is loaded and traced only once for all tests."""
    monkeypatch.setattr("keras_textgan.workflows.sources.load", lambda _: trained.model)
    return shutil.copytree(trained.directory, tmp_path / "run")


@pytest.fixture
def private_run(trained_private, monkeypatch):
    monkeypatch.setattr("keras_textgan.workflows.sources.load", lambda _: trained_private.model)
    return trained_private


def test_summary_counts_the_long_texts_of_both_splits(trained):
    assert trained.summary["dropped"] == {"too long": 20}


def test_held_out_texts_are_those_that_the_run_was_not_trained_on(run_directory, trained):
    evaluator = create_evaluator(run_directory, trained.file)
    # Each text has unique words, and the vocabulary has those of the training texts.
    vocabulary = {token.strip() for token in trained.model.tokenizer.get_vocabulary()}
    expected = {text for text, _ in SHORT_ROWS if text.split()[-1] not in vocabulary}
    assert set(evaluator.held_out.texts) == expected
    assert expected.isdisjoint(evaluator.train.texts)


def test_real_metrics_equal_those_of_the_run_summary(run_directory, trained, capsys):
    arguments = [
        "evaluate",
        run_directory,
        "--reference",
        trained.file,
        "--no-pretrained",
        "--json",
    ]
    main(list(map(str, arguments)))
    output = json.loads(capsys.readouterr().out)
    real_scores = output["results"][str(run_directory)]["real"]
    assert output["samples"] == trained.summary["held_out_texts"]
    assert real_scores["self_bleu"] == pytest.approx(trained.summary["real"]["self_bleu"])
    assert real_scores["copied"] == 0


def test_training_texts_with_other_document_ids_are_rejected(run_directory, trained):
    corpus = data.read(trained.file, *COLUMNS.values())
    regrouped = data.Corpus(corpus.texts, corpus.labels, [n // 2 for n in range(len(corpus))])
    with pytest.raises(InputError, match="other documents"):
        evaluate(run_directory, regrouped)


def test_test_file_excludes_training_texts_and_unknown_labels(run_directory, tmp_path):
    new_rows = [(f"new {n}", LABELS[0].upper()) for n in range(3)]
    rows = [*new_rows, *SHORT_ROWS[:4], ("odd", "unknown class")]
    output = evaluate({"run": run_directory}, write_table(tmp_path / "test.csv", rows))
    assert output["samples"] == 3
    assert output["results"]["run"]["real"]["length"] == 2


def test_copies_are_counted_against_the_training_file_of_the_run(run_directory, tmp_path):
    test_file = write_table(tmp_path / "test.csv", [(f"new {n}", LABELS[n % 2]) for n in range(3)])
    copies = [text for text, _ in SHORT_ROWS[10:13]]
    output = evaluate({"run": run_directory, "copies": copies}, test_file)
    assert output["results"]["copies"]["generated"]["copied"] == 1


def test_run_without_origin_requires_its_training_file(run_directory, trained, tmp_path):
    (run_directory / "origin.json").unlink()
    test_file = write_table(tmp_path / "test.csv", [(f"new {n}", LABELS[n % 2]) for n in range(4)])
    with pytest.raises(InputError, match=r"pass `training` \(--training FILE\)"):
        evaluate(run_directory, test_file, **COLUMNS)
    with pytest.raises(InputError, match="must be the training data"):
        evaluate(run_directory, test_file, training=test_file, **COLUMNS)
    assert evaluate(run_directory, test_file, training=trained.file, **COLUMNS)["samples"] == 4


def test_each_run_is_scored_on_its_own_split(run_directory, trained, tmp_path):
    other_directory = shutil.copytree(run_directory, tmp_path / "other")
    settings = json.loads((run_directory / "settings.json").read_text("utf-8"))
    (other_directory / "settings.json").write_text(json.dumps(settings | {"seed": SEED + 1}))
    _, held_out = origin.split_corpus(data.read(trained.file, *COLUMNS.values()), SEED + 1)
    origin.write_origin(other_directory, trained.file, *COLUMNS.values(), held_out)
    results = evaluate({"a": run_directory, "b": other_directory}, trained.file)["results"]
    assert results["a"]["generated"]["nll"] != results["b"]["generated"]["nll"]


def test_model_with_unknown_training_data_has_no_nll(trained):
    results = evaluate(trained.model, trained.file, **COLUMNS)["results"]
    assert "nll" not in results["model"]["generated"]


def test_held_out_texts_of_a_private_run_are_real_and_unredacted(private_run):
    held_out = create_evaluator(private_run.directory, private_run.file).held_out
    vocabulary = {token.strip() for token in private_run.model.tokenizer.get_vocabulary()}
    expected = {text for text, *_ in PRIVATE_ROWS if text.split()[1] not in vocabulary}
    assert set(held_out.texts) == expected
    assert len(expected) == 4


def test_copies_of_original_redacted_and_synthetic_training_texts_all_count(private_run):
    corpus = data.read(private_run.file, *COLUMNS.values(), encoding=PRIVATE_ENCODING)
    original, _ = origin.split_corpus(corpus, SEED)
    redacted, _ = origin.split_corpus(redact_corpus(corpus, SEED), SEED)
    assert original.texts[0] != redacted.texts[0]
    evaluator = create_evaluator(private_run.directory, private_run.file)
    assert evaluator.score(original.texts + redacted.texts)["copied"] == 1
    assert evaluator.references == len(PRIVATE_ROWS) - 4


def test_encoding_of_the_run_is_not_applied_to_a_test_file(private_run, tmp_path):
    rows = [("новая заявка", "a", False), ("другая заявка", "b", False), ("синтетика", "a", True)]
    test_file = write_csv(tmp_path / "test.csv", ("Said", "Topic", "synthetic"), rows)
    held_out = create_evaluator(private_run.directory, test_file).held_out
    assert set(held_out.texts) == {"новая заявка", "другая заявка"}


def test_rating_sheets_contain_no_synthetic_real_text(private_run, tmp_path):
    samples = {"samples": [f"sample {n}" for n in range(6)]}
    reference = data.read(private_run.file, *COLUMNS.values(), encoding=PRIVATE_ENCODING)
    workflows.rating_sheets(samples, reference, tmp_path / "out", raters=1, each=6, views=1)
    sheets = "".join(path.read_text("utf-8") for path in tmp_path.glob("out/sheets/*.csv"))
    assert (sheets.count("заявка"), sheets.count("синтетика")) == (6, 0)


@pytest.mark.parametrize("samples_encoding", ["utf-8", "koi8_r"])
def test_encoding_and_keep_lines_flags_apply_to_the_files(tmp_path, capsys, samples_encoding):
    lines = [f"Раз {n}. Два {n}." for n in range(8)]
    (tmp_path / "real.txt").write_text("\n".join(lines), "koi8_r")
    (tmp_path / "samples.txt").write_text("\n".join(lines), samples_encoding)
    flags = ["--encoding", "koi8_r", "--keep-lines", "--no-pretrained", "--json"]
    main(["evaluate", f"{tmp_path}/samples.txt", "--reference", f"{tmp_path}/real.txt", *flags])
    [result] = json.loads(capsys.readouterr().out)["results"].values()
    assert (result["generated"]["copied"], result["real"]["length"]) == (1, 6)


def test_samples_without_a_run_are_checked_for_copies_of_the_whole_reference():
    texts = [f"a{n} b{n} c{n} d{n}" for n in range(40)]
    output = evaluate({"copies": data.read(texts).split(0.25).dev}, texts)
    result = output["results"]["copies"]
    assert (output["samples"], result["references"]) == (10, 30)
    assert result["generated"]["copied"] == result["generated"]["near_copied"] == 1
    assert result["generated"]["bleu_1"] == result["real"]["bleu_1"] == 0


def test_command_prints_the_metrics_and_the_curve(run_directory, trained, tmp_path, capsys):
    sources = [str(run_directory), str(run_directory / "samples.txt")]
    flags = ["--reference", str(trained.file), "--no-pretrained", "--temperatures", "0", "1"]
    main(["evaluate", *sources, *flags, "--curve", str(tmp_path / "curve.png")])
    lines = capsys.readouterr().out.splitlines()
    assert lines[0].split() == [*sources, "real"]
    for title in ("BLEU-5", "self-BLEU", "copied", "label accuracy"):
        line = next(line for line in lines if line.startswith(title))
        assert len(line.split("%")[1].split()) == 3
    assert [line.split()[0] for line in lines if line.startswith(" ")][1:] == ["0.00", "1.00"]
    assert any(line.startswith(f"{sources[0]}: The ") for line in lines)
    assert (tmp_path / "curve.png").read_bytes().startswith(b"\x89PNG")


def test_two_sample_baseline_has_no_text_over_max_length(run_directory, trained, monkeypatch):
    calls = []
    monkeypatch.setattr(
        metrics, "compute_ngram_detection_accuracy", lambda *arguments: calls.append(arguments)
    )
    test_rows = [(f"new {n}", LABELS[n % 2]) for n in range(70)]
    test_file = write_table(run_directory / "test.csv", test_rows)
    sources = resolve_sources(run_directory, ReferenceReader(test_file, None, None, None, 1000))
    assert "bigram_lift" in create_evaluators(sources, 1000)[0].real_two_sample_scores
    assert set(calls[0][0]) == {text for text, _ in SHORT_ROWS}


@pytest.fixture
def pretrained_stubs(monkeypatch):
    """Replace the pretrained models. Return the names that `Embedder` cannot download."""
    unavailable_names = set()

    def create_embedder(name="default", depths=None):
        if name in unavailable_names:
            raise NotDownloadedError(f"{name} could not be downloaded")
        return SimpleNamespace(embed=lambda texts: np.array([[len(text), 9] for text in texts]))

    monkeypatch.setattr(pretrained, "Embedder", create_embedder)
    monkeypatch.setattr(pretrained, "Perplexity", lambda: None)
    return unavailable_names


def evaluate_long_samples(**options):
    real_texts = [f"a{n} b{n}" for n in range(100, 220)]
    samples = {"long": [f"sample{n} with{n} more{n} words{n}" for n in range(30)]}
    return workflows.evaluate(samples, real_texts, **options)["results"]["long"]


def test_result_has_the_encoder_metrics_and_an_assessment(pretrained_stubs):
    result = evaluate_long_samples()
    assert (result["generated"]["detection_accuracy"], result["real"]["mauve"]) == (1, 1)
    assert result["assessment"]["category"] == "distinguishable"
    assert "pretrained features" in result["assessment"]["text"]


def test_default_encoder_without_a_network_falls_back_to_ngrams(pretrained_stubs, caplog):
    pretrained_stubs.add(DETECTION_ENCODER)
    result = evaluate_long_samples()
    assert not {"detection_accuracy", "mauve"} & set(result["generated"])
    assert "n-gram classifier" in result["assessment"]["text"]
    assert "Skipping the detection accuracy and MAUVE" in caplog.text


def test_named_encoder_without_a_network_is_an_error(pretrained_stubs):
    pretrained_stubs.add("hf://other/encoder")
    with pytest.raises(InputError, match="hf://other/encoder could not be downloaded"):
        evaluate_long_samples(detection_encoder="hf://other/encoder")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sources": "missing.txt"}, "missing.txt does not exist"),
        ({"sources": "."}, "no model"),
        ({"sources": ["a text", "a text"]}, "in a dict"),
        ({"curve": "plot.bmp"}, "ends in .png"),
        ({"temperatures": [float("nan")]}, "temperature"),
        ({"n": 1}, "at least 2"),
        ({"reference": ["one", "two"]}, "larger files"),
    ],
)
def test_invalid_arguments_are_rejected(options, message):
    with pytest.raises(InputError, match=message):
        evaluate(**{"sources": {"a": ["x", "y"]}, "reference": ["a", "b", "c"]} | options)


def test_read_samples_keeps_duplicate_and_empty_lines(tmp_path):
    (tmp_path / "samples.txt").write_bytes("\ufeffOne. Two.\r\n\r\nOne. Two.\r\n".encode())
    assert read_samples(tmp_path / "samples.txt").texts == ["One. Two.", "", "One. Two."]
