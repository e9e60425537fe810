import json
import logging
import shutil
import signal
from dataclasses import replace
from pathlib import Path

import filelock
import model_cases
import numpy as np
import pytest
from stored.write import RUN_SETTINGS
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from keras_textgan import callbacks, data, metrics, models, runtime, workflows
from keras_textgan.callbacks.best_weights import BestWeights
from keras_textgan.callbacks.checkpoint import read_snapshot
from keras_textgan.data.redaction import redact_corpus
from keras_textgan.errors import InputError, MemorizationError, TrainingError
from keras_textgan.evaluation import Evaluator
from keras_textgan.evaluation.report.generator_report import COPY_PLACEHOLDER
from keras_textgan.training import origin, run_directory
from keras_textgan.training.settings import SourceRun, resolve_options, resolve_run_config

FORMAT_1_RUN = Path(__file__).parents[1] / "stored" / "format-1" / "run"
MULTILINGUAL = [
    "他说：“你好。”",
    "猫が好きです。",
    "مرحبا بالعالم",
    "नमस्ते दुनिया",
    "Zoë’s café 👍🏽",
]
# Model type: (steps per stage, adversarial step of the last checkpoint, step of the crash).
GAN_STEPS = {"latextgan": (40, 20, 30), "csgan": (10, 4, 5)}


def run_training(
    directory, model="lm", source=None, *, steps=20, report=False, options=None, **settings
):
    return workflows.train(
        model_cases.get_case_corpus(model) if source is None else source,
        directory,
        model,
        preset="tiny",
        steps=steps,
        report=report,
        **options or {},
        **model_cases.get_settings(model, **settings),
    )


def read_json(path):
    return json.loads(path.read_text("utf-8"))


def read_arrays(path):
    with np.load(path) as archive:
        return [archive[name] for name in archive.files if name.startswith("arr_")]


def read_saved_step(directory, stage_name):
    metadata = read_snapshot(directory / "checkpoints" / f"{stage_name}.npz")
    return metadata["companions"]["schedule"]["steps_done"]


def read_tags(log_directory):
    return set(EventAccumulator(str(log_directory)).Reload().Tags()["tensors"])


def call_at_step(monkeypatch, stage_name, step, action):
    """Call `action(checkpoint)` after a step of a stage, before its checkpoint callback."""
    on_train_batch_end = callbacks.Checkpoint.on_train_batch_end

    def call_action(checkpoint, batch, logs=None):
        if checkpoint.path.stem == stage_name and int(checkpoint.model.step.numpy()) == step:
            action(checkpoint)
        on_train_batch_end(checkpoint, batch, logs)

    monkeypatch.setattr(callbacks.Checkpoint, "on_train_batch_end", call_action)


def send_sigterm(_):
    signal.raise_signal(signal.SIGTERM)


@pytest.fixture(scope="module")
def finished_run(tmp_path_factory):
    directory = tmp_path_factory.mktemp("finished")
    return directory, run_training(directory)


@pytest.fixture(scope="module")
def finished_model(finished_run):
    return workflows.load(finished_run[0])


@pytest.fixture(scope="module")
def unfinished_run(tmp_path_factory):
    """A LaTextGAN run whose model.keras is the autoencoder."""
    directory = tmp_path_factory.mktemp("unfinished")
    with pytest.MonkeyPatch.context() as patch, pytest.raises(runtime.Terminated):
        call_at_step(patch, "autoencoder", 13, send_sigterm)
        run_training(directory, "latextgan")
    return directory


@pytest.mark.parametrize(
    ("model", "expected_tags", "expected_sections"),
    [
        (
            "latextgan",
            {"wasserstein", "penalty", "critic_loss", "phrase_gap", "learning_rate/critic"},
            {"t-SNE projection", "Interpolations"},
        ),
        pytest.param(
            "csgan",
            {"reward", "gate_open", "entropy", "discriminator_accuracy", "classifier_accuracy"},
            {"Feature means", "Classifier accuracy"},
            marks=pytest.mark.slow,
        ),
    ],
)
def test_gan_run(model, expected_tags, expected_sections, tmp_path, monkeypatch, subtests):
    # Subtests share the run, which a fixture would repeat in each pytest-xdist worker.
    steps, saved_step, crash_step = GAN_STEPS[model]
    directory, resumed = tmp_path / "uninterrupted", tmp_path / "resumed"

    with monkeypatch.context() as patch:
        # Force a save, then copy the directory as a SIGKILL would leave it.
        call_at_step(
            patch, "adversarial", saved_step, lambda checkpoint: setattr(checkpoint, "seconds", 0)
        )
        call_at_step(
            patch, "adversarial", crash_step, lambda _: shutil.copytree(directory, resumed)
        )
        summary = run_training(directory, model, steps=steps, report=True)

    with subtests.test("summary"):
        assert (
            {"bleu_4", "self_bleu", "copied"} <= set(summary["generated"]) == set(summary["real"])
        )
        assert summary["model_from"] in summary["stages"]
    with subtests.test("logs"):
        logs = directory / "logs"
        assert expected_tags | {"steps_per_second"} <= read_tags(logs / "adversarial" / "train")
        assert read_tags(logs / "adversarial" / "samples")
        assert (logs / "projector_config.pbtxt").exists() == (model == "latextgan")
    with subtests.test("report"):
        page = (directory / "report.html").read_text("utf-8")
        sections = "t-SNE projection", "Interpolations", "Feature means", "Classifier accuracy"
        assert {section for section in sections if section in page} == expected_sections
        assert page.count("The metrics of the") == len(summary["stages"])
    with subtests.test("resume"):
        assert read_saved_step(resumed, "adversarial") == saved_step
        resumed_summary = run_training(resumed, model, steps=steps)
        assert resumed_summary.get("classifier_accuracy") == summary.get("classifier_accuracy")
        # The selected weights may precede the interruption, so the last ones are compared too.
        for name in ("adversarial.npz", "adversarial.best.npz"):
            assert model_cases.are_arrays_equal(
                *(read_arrays(run / "checkpoints" / name) for run in (directory, resumed))
            )
        assert model_cases.are_arrays_equal(
            model_cases.copy_state(models.load(directory)),
            model_cases.copy_state(models.load(resumed)),
        )
        assert (directory / "samples.txt").read_bytes() == (resumed / "samples.txt").read_bytes()


def test_finished_run_is_not_trained_again(finished_run):
    directory, summary = finished_run
    modification_time = (directory / "model.keras").stat().st_mtime_ns
    assert run_training(directory) == summary
    assert (directory / "model.keras").stat().st_mtime_ns == modification_time


def test_saved_model_has_peak_learning_rate(finished_run):
    assert float(models.load(finished_run[0]).optimizer.learning_rate) == pytest.approx(1e-2)


def test_settings_are_stored_resolved(finished_run, finished_model):
    settings = read_json(finished_run[0] / "settings.json")
    assert settings["max_length"] == finished_model.max_length
    assert (settings["requested"], settings["format_version"]) == ({"max_length": None}, 2)


def test_selection_score_is_held_out_nll(finished_run, finished_model):
    scores = Evaluator(*origin.split_corpus(model_cases.get_corpus(), 0)).model_scores(
        finished_model
    )
    best = finished_run[1]["stages"]["language_model"]["best"]
    assert scores["nll"] == pytest.approx(-best["score"])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"options": {"seed": 1}}, "seed 0, not 1"),
        ({"units": 13}, "units 12, not 13"),
        ({"max_length": 9}, "max_length None, not 9"),
        ({"privacy": True}, "privacy False, not True"),
        ({"source": MULTILINGUAL}, "other data"),
        ({"model": "latextgan"}, "model lm"),
    ],
)
def test_directory_of_another_run_is_rejected(finished_run, changes, message):
    with pytest.raises(InputError, match=message):
        run_training(finished_run[0], **changes)


def test_locked_directory_is_rejected(tmp_path):
    with filelock.FileLock(tmp_path / ".lock"), pytest.raises(InputError, match="Another process"):
        run_training(tmp_path)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("thesis.txt", "mine", "neither empty nor a run directory"),
        ("settings.json", '{"mod', "truncated"),
        ("settings.json", '{"format_version": 99}', "Upgrade"),
    ],
)
def test_unknown_files_are_not_overwritten(name, content, message, tmp_path):
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=message):
        run_training(tmp_path)
    assert (tmp_path / name).read_text() == content


def test_failed_start_does_not_block_directory(tmp_path):
    rows = [("a", "short"), ("b", "short"), ("c d e f", "long")]
    with pytest.raises(InputError, match="class 'long'"):
        run_training(tmp_path, "cnn", rows, max_length=3, tokenizer="word")
    assert run_training(tmp_path, "cnn", rows, steps=1)["model_from"] == "classifier"


def test_sigterm_saves_checkpoint(unfinished_run):
    assert read_saved_step(unfinished_run, "autoencoder") == 13


def test_unfinished_run_is_not_served(unfinished_run, tmp_path, subtests):
    assert (unfinished_run / "model.keras").exists()
    calls = {
        "workflows.load": lambda: workflows.load(unfinished_run),
        "models.load": lambda: models.load(unfinished_run),
        "model file": lambda: models.load(unfinished_run / "model.keras"),
        "export": lambda: workflows.export(unfinished_run, tmp_path),
        "evaluate": lambda: workflows.evaluate(
            unfinished_run, model_cases.get_corpus(), pretrained=False
        ),
        "start_from": lambda: workflows.train(
            model_cases.get_corpus(), tmp_path, start_from=unfinished_run
        ),
    }
    for name, call in calls.items():
        with subtests.test(name), pytest.raises(InputError, match="To resume"):
            call()


def test_nan_keeps_last_finite_model(tmp_path, monkeypatch):
    on_epoch_end = BestWeights.on_epoch_end

    def corrupt_optimizer(callback, epoch, logs):
        on_epoch_end(callback, epoch, logs)
        callback.model.optimizer.variables[-1].assign(callback.model.optimizer.variables[-1] - 1e9)

    monkeypatch.setattr(BestWeights, "on_epoch_end", corrupt_optimizer)
    with pytest.raises(TrainingError, match="nan"):
        run_training(tmp_path)
    model_file = (tmp_path / "model.keras").rename(tmp_path / "best.keras")
    assert all(workflows.load(model_file).generate(3))


def test_interrupted_format_1_run_resumes_to_stored_result(tmp_path):
    directory = shutil.copytree(FORMAT_1_RUN, tmp_path / "run")
    for pattern in ("summary.json", "samples.txt", "model.keras", "checkpoints/adversarial*"):
        for path in directory.glob(pattern):
            path.unlink()
    # Format 1 runs were trained without the `privacy` setting.
    settings = {name: value for name, value in RUN_SETTINGS.items() if name != "privacy"}
    workflows.train(model_cases.get_corpus(), directory, **settings)
    resumed, expected = workflows.load(directory), workflows.load(FORMAT_1_RUN)
    assert not resumed.privacy
    # Adam amplifies the rounding errors of zero gradients, which depend on the machine.
    for actual_weight, expected_weight in zip(resumed.weights, expected.weights, strict=True):
        np.testing.assert_allclose(actual_weight.numpy(), expected_weight.numpy(), atol=2e-4)
    distances = [
        read_json(run / "summary.json")["stages"]["adversarial"]["best"]["frechet_distance"]
        for run in (directory, FORMAT_1_RUN)
    ]
    assert distances[0] == pytest.approx(distances[1], rel=1e-3)
    assert read_json(directory / "settings.json") == read_json(FORMAT_1_RUN / "settings.json")


def test_format_1_run_gets_report_without_history(tmp_path):
    directory = shutil.copytree(FORMAT_1_RUN, tmp_path / "run")
    workflows.train(model_cases.get_corpus(), directory, **RUN_SETTINGS | {"report": True})
    assert "Interpolations" in (directory / "report.html").read_text("utf-8")


@pytest.mark.parametrize("changes", [{"units": 13}, {"privacy": True}, {"seed": 1}])
def test_format_1_run_rejects_other_settings(changes, tmp_path):
    directory = shutil.copytree(FORMAT_1_RUN, tmp_path / "run")
    with pytest.raises(InputError, match=f"contains a run with {next(iter(changes))}"):
        workflows.train(model_cases.get_corpus(), directory, **RUN_SETTINGS | changes)


def test_format_1_split_of_synthetic_rows_is_reproduced():
    corpus = model_cases.get_corpus()
    _, held_out = origin.split_corpus(corpus, 0)
    marked = replace(corpus, synthetic=[text == held_out.texts[0] for text in corpus.texts])
    assert origin.Origin(FORMAT_1_RUN).reproduce_split(marked)[1].texts == held_out.texts[1:]


@pytest.mark.slow
def test_story_run_starts_from_format_1_sentence_model(tmp_path):
    settings = {"learning_rate": 0.0, "max_sentences": 2, "privacy": False}
    options = {"start_from": FORMAT_1_RUN, "steps": 1, "report": False}
    workflows.train(model_cases.get_story_corpus(), tmp_path, "story", **options, **settings)
    story_model, sentence_model = workflows.load(tmp_path), workflows.load(FORMAT_1_RUN)
    assert model_cases.are_arrays_equal(
        story_model.decoder.get_weights(), sentence_model.decoder.get_weights()
    )
    assert story_model.batch_size == 16
    assert 500 <= len((tmp_path / "samples.txt").read_text("utf-8").splitlines()) < 1000


def test_story_config_inherits_sizes_of_trained_preset(tmp_path):
    source_run = SourceRun("movie-plots")
    options = resolve_options("story", None, 0, None, None, source_run)
    config, _ = resolve_run_config(tmp_path, options, {}, source_run)
    assert (config.units, config.adversarial_batch_size) == (source_run.settings["units"], 16)
    assert config.privacy


def test_fine_tuning_starts_from_source_weights(finished_run, finished_model, tmp_path):
    options = {"steps": 1, "report": False, "learning_rate": 0.0, "privacy": False}
    texts = model_cases.get_corpus().texts[:20]
    workflows.train(texts, tmp_path, start_from=finished_run[0], **options)
    tuned = workflows.load(tmp_path)
    assert tuned.tokenizer.get_vocabulary() == finished_model.tokenizer.get_vocabulary()
    assert model_cases.are_arrays_equal(
        *(model_cases.copy_values(model.trainable_weights) for model in (tuned, finished_model))
    )
    with pytest.raises(InputError, match="start_from"):
        workflows.train(texts, tmp_path, start_from=tmp_path, **options)


@pytest.mark.parametrize(
    ("source", "changes", "message"),
    [
        (model_cases.get_corpus(labelled=True), {"model": "csgan"}, "cannot start from"),
        (model_cases.get_corpus(), {"preset": "base"}, "keeps the trained model's preset"),
        (model_cases.get_corpus(), {"units": 13}, "shapes"),
        (MULTILINGUAL, {}, "vocabulary"),
        (model_cases.get_corpus(labelled=True), {}, "labels"),
    ],
)
def test_incompatible_fine_tuning_is_rejected(source, changes, message, finished_run, tmp_path):
    with pytest.raises(InputError, match=message):
        workflows.train(source, tmp_path, start_from=finished_run[0], steps=1, **changes)


def test_export_uses_next_version_number(finished_run, tmp_path):
    (tmp_path / "9").mkdir()
    assert workflows.export(finished_run[0], tmp_path) == tmp_path / "10"
    assert (tmp_path / "10" / "saved_model.pb").exists()


def test_sigterm_during_export_leaves_no_files(finished_run, tmp_path, monkeypatch):
    def save_and_terminate(_, path, *args, **kwargs):
        Path(path).mkdir()
        signal.raise_signal(signal.SIGTERM)

    monkeypatch.setattr("tensorflow.saved_model.save", save_and_terminate)
    with pytest.raises(runtime.Terminated):
        workflows.export(finished_run[0], tmp_path)
    assert not list(tmp_path.iterdir())


def test_private_run_writes_no_personal_data(tmp_path, caplog, monkeypatch):
    pii_values = ["m.okafor@corp-mail.example", "415-555-0134", "88417263"]
    texts = [
        f"{text[:-1]} at {pii_values[i % 3]}."
        for i, text in enumerate(model_cases.get_corpus().texts)
    ]
    # Simulate a decoder that memorized its (redacted) training texts.
    redacted_texts = origin.split_corpus(redact_corpus(data.Corpus(texts)), 0)[0].texts
    memorized = max(redacted_texts, key=lambda text: 6 < len(text.split()) < 14)
    monkeypatch.setattr(models.LaTextGAN, "decode", lambda _, codes, **__: [memorized] * len(codes))
    with caplog.at_level(logging.INFO):
        settings = {"privacy": True, "tokenizer": "word", "phrase_buckets": None}
        run_training(tmp_path, "latextgan", data.Corpus(texts), steps=2, report=True, **settings)

    assert caplog.text.count("Privacy is on") == 1
    contents = [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()]
    contents.append(caplog.text.encode())
    assert not [value for value in pii_values for content in contents if value.encode() in content]
    rows = (tmp_path / "logs" / "projector" / "texts.tsv").read_text("utf-8").splitlines()
    assert {row for row in rows if row.endswith("generated")} == {f"{COPY_PLACEHOLDER}\tgenerated"}
    assert f"{COPY_PLACEHOLDER}</li>" in (tmp_path / "report.html").read_text("utf-8")
    run_origin = origin.Origin(tmp_path)
    assert run_origin.matches_corpus(data.Corpus(texts))
    assert run_origin.reproduce_split(data.Corpus(texts))[0].texts == redacted_texts


def test_model_that_only_copies_is_saved_with_error(tmp_path):
    settings = {"privacy": True, "tokenizer": "word", "attention": False, "depth": 1}
    settings |= {"learning_rate": 0.05, "temperature": 0.0}
    for _ in ("first call", "repeated call"):
        with pytest.raises(MemorizationError, match="The model is saved"):
            run_training(tmp_path, source=["the parcel came two days late"], steps=60, **settings)
    model = workflows.load(tmp_path)
    with model.allow_copies():
        assert model.generate(1) == ["the parcel came two days late"]
    assert not (tmp_path / "samples.txt").exists()
    assert read_json(tmp_path / "summary.json")["training_texts"] == 1


def test_classifier_accuracy_is_measured_on_real_rows(tmp_path):
    # The synthetic rows have no class word, so they would lower the accuracy.
    labels = ["red", "blue"] * 200
    texts = [f"{label if i < 200 else 'some'} item {i}" for i, label in enumerate(labels)]
    corpus = data.Corpus(texts, labels, synthetic=[False] * 200 + [True] * 200)
    settings = {"tokenizer": "word", "vocabulary_size": 8, "learning_rate": 0.05}
    summary = run_training(tmp_path, "cnn", corpus, steps=100, **settings)
    count = summary["classifier_accuracy_count"]
    assert count == summary["held_out_texts"] >= 20
    assert summary["classifier_accuracy"] == 1
    expected_interval = metrics.compute_accuracy_interval(count, count)[1:]
    assert summary["classifier_accuracy_interval"] == pytest.approx(expected_interval)
    assert f"100.0% ({count} of {count};" in run_directory.describe_classifier_accuracy(summary)


def test_only_synthetic_rows_are_rejected(tmp_path):
    with pytest.raises(InputError, match="requires real rows"):
        run_training(tmp_path, source=replace(model_cases.get_corpus(), synthetic=[True] * 37))


def test_model_memorizes_texts_in_five_scripts():
    model = models.LanguageModel.from_preset("tiny", MULTILINGUAL, privacy=False)
    model.fit(model.dataset(MULTILINGUAL, steps=120), verbose=0, shuffle=False)
    assert set(MULTILINGUAL) <= set(model.generate(100, seed=0))


def test_class_with_one_row_is_trained_on(tmp_path):
    rows = [(f"text {index}", "many") for index in range(5)] + [("alone", "one")]
    run_training(tmp_path, "cnn", rows, steps=2, report=True)
    assert "Classifier accuracy on held-out" in (tmp_path / "report.html").read_text("utf-8")
    assert workflows.load(tmp_path).label_names == ["many", "one"]


def test_time_budget_ends_stage_early(tmp_path):
    summary = run_training(tmp_path, source=MULTILINGUAL, steps=10**6, options={"minutes": 0.001})
    assert 0 < summary["stages"]["language_model"]["steps"] < 10**6
    assert summary["training_texts"] == 4


@pytest.mark.slow
def test_two_devices_generate_same_texts_as_one(finished_model, tmp_path, two_replicas):
    run_training(tmp_path, options={"devices": 2})
    assert workflows.load(tmp_path).generate(5, seed=0) == finished_model.generate(5, seed=0)
