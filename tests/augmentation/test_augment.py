import json
import random
import runpy
import signal
import sys
from collections import Counter
from functools import partial, partialmethod
from pathlib import Path
from types import SimpleNamespace

import huggingface_hub
import keras
import model_cases
import numpy as np
import pandas as pd
import pytest

from keras_textgan import data, metrics, workflows
from keras_textgan.augmentation import augmenter, backbones, generation
from keras_textgan.cli.main import main
from keras_textgan.data import grammar
from keras_textgan.errors import InputError, TrainingError
from keras_textgan.models import CSGAN, LanguageModel
from keras_textgan.models.config import StagePlan
from keras_textgan.pretrained import embedder

LSTM_FLAGS = "--generator", "lstm", "--no-adversarial"
TOPIC_WORDS = {
    "billing": "invoice refund charge payment receipt discount balance statement fee deposit",
    "shipping": "parcel courier delivery package address tracking warehouse pallet van label",
    "login": "password account session browser token cookie screen button profile username",
}
# Each detail occurs in two rows, so a generator trained on it is likely to reproduce it.
DETAIL_PHRASES = {
    "brannock": "ask Wendeline Brannock",
    "quillfeather": "mail t.quillfeather@example.org",
    "0148": "call (415) 555-0148",
    "7316": "code 7316",
    "k3x9q72m": "see https://example.org/r/k3x9q72m",
}


def build_tickets(seed=0, **class_sizes):
    rng = random.Random(seed)
    rows = [
        ("the {} and my {} need a {}".format(*rng.sample(TOPIC_WORDS[label].split(), 3)), label)
        for label, size in class_sizes.items()
        for _ in range(size)
    ]
    return pd.DataFrame(rows, columns=["text", "label"]).drop_duplicates(ignore_index=True)


def add_details(frame):
    frame = frame.copy()
    for index, phrase in enumerate([*DETAIL_PHRASES.values()] * 2):
        frame.loc[3 * index, "text"] += f", {phrase}"
    return frame


def find_details(texts):
    joined = " ".join(texts).lower()
    return {detail for detail in DETAIL_PHRASES if detail in joined}


def record_calls(patch, owner, name):
    """Returns a list that receives the `(args, result)` of each call of `owner.name`."""
    calls, function = [], getattr(owner, name)

    def record_call(*args, **kwargs):
        calls.append((args, result := function(*args, **kwargs)))
        return result

    patch.setattr(owner, name, record_call)
    return calls


def run_command(*flags):
    main(["augment", "in.csv", "--out", "out.csv", *LSTM_FLAGS, *flags])


def list_files():
    return sorted(path.name for path in Path().iterdir())


class FakeGenerator:
    """Samples topic words per label, so that pipeline tests need no training."""

    max_length = 16
    decoder = SimpleNamespace(get_max_batch_size=lambda max_length: 32)

    def __init__(self):
        self.training_texts = []
        self.completion_rates = {}
        self.suffixes = [""]
        self.batch_count = 0
        self.interrupt_at = None

    def train(self, corpus, *_):
        self.training_texts += corpus.texts
        self.label_names = corpus.label_names
        return self

    def generate_batches(self, seeds, label_ids, token_biases):
        if self.batch_count == self.interrupt_at:
            raise KeyboardInterrupt
        self.batch_count += 1
        texts, completion_flags = [], []
        for seed, label_id in zip(seeds.tolist(), label_ids, strict=True):
            rng, label = random.Random(seed), self.label_names[label_id]
            words = rng.sample(TOPIC_WORDS[label].split(), 5)
            texts.append("our {} {} has no {} {} or {}".format(*words) + rng.choice(self.suffixes))
            completion_flags.append(rng.random() < self.completion_rates.get(label, 1))
        yield texts, completion_flags


@pytest.fixture
def fake_generator(tmp_path, monkeypatch):
    """Replaces the generator, in a working directory whose in.csv has three unequal classes."""
    monkeypatch.chdir(tmp_path)
    add_details(build_tickets(billing=24, shipping=12, login=6)).to_csv("in.csv", index=False)
    fast_comparison = partial(metrics.compare_classifiers, resample_count=10)
    monkeypatch.setattr(metrics, "compare_classifiers", fast_comparison)
    generator = FakeGenerator()
    monkeypatch.setattr(augmenter, "train_generator", generator.train)
    return generator


def test_generator_is_trained_on_redacted_text(fake_generator):
    run_command("--ratio", "1")
    assert not find_details(fake_generator.training_texts)
    assert sum("@" in text for text in fake_generator.training_texts) == 2, "surrogates remain"


def test_no_privacy_trains_on_the_real_text(fake_generator):
    run_command("--ratio", "1", "--no-privacy")
    assert find_details(fake_generator.training_texts) == set(DETAIL_PHRASES)


def test_real_rows_of_the_output_are_unchanged(fake_generator):
    run_command("--ratio", "1")
    real_rows = pd.read_csv("out.csv").query("not synthetic")[["text", "label"]]
    pd.testing.assert_frame_equal(real_rows, pd.read_csv("in.csv"))


def test_details_that_a_generator_produces_by_chance_are_dropped(fake_generator):
    fake_generator.suffixes = [" on 202-555-0199", *(f" {detail}" for detail in DETAIL_PHRASES)]
    summary = workflows.augment_file("in.csv", "out.csv", generator="lstm", ratio=2)
    texts = pd.read_csv("out.csv").query("synthetic").text
    assert not find_details(texts)
    assert texts.str.endswith("202-555-0199").all(), "an invented number is allowed"
    assert summary["dropped"]["redacted detail"] > len(texts)


def test_summary_accounts_for_every_candidate(fake_generator):
    fake_generator.completion_rates = {"billing": 0.5}
    summary = workflows.augment_file("in.csv", "out.csv", generator="lstm", ratio=2)
    assert summary["dropped"]["cut off"] > 0
    assert summary["candidates"] == summary["added_rows"] + sum(summary["dropped"].values())
    assert summary["class_sizes"] == Counter(pd.read_csv("out.csv").label)


def test_balance_gives_equal_sizes_when_one_class_misses_its_quota(fake_generator, capsys):
    fake_generator.completion_rates = {"login": 0.25}
    run_command("--balance", "--ratio", "5")
    [size] = set(Counter(pd.read_csv("out.csv").label).values())
    assert 24 < size < 2 * len(pd.read_csv("in.csv"))
    assert "too few candidates passed the filters for 'login'" in capsys.readouterr().err


def test_balance_warns_about_an_undersized_class(fake_generator, capsys):
    fake_generator.completion_rates = {"login": 0}
    run_command("--balance", "--ratio", "5")
    assert Counter(pd.read_csv("out.csv").label) == {"billing": 24, "shipping": 24, "login": 6}
    assert "'login' (6). Too few candidates passed the filters" in capsys.readouterr().err


def test_balance_reports_the_ratio_that_equal_sizes_need(fake_generator, capsys):
    run_command("--balance", "--ratio", "0.25")
    # 30 rows are missing, and 30 / 42 is 0.714.
    assert "(--ratio) of at least 0.72" in capsys.readouterr().err


def test_adding_no_rows_raises_and_writes_nothing(fake_generator):
    fake_generator.completion_rates = dict.fromkeys(TOPIC_WORDS, 0)
    with pytest.raises(TrainingError, match=r"No rows were added.*cut off"):
        workflows.augment_file("in.csv", "out.csv", generator="lstm", ratio=1)
    assert list_files() == ["in.csv"]


def test_rows_that_the_encoding_cannot_store_raise_and_write_nothing(fake_generator):
    fake_generator.suffixes = [" 発票"]
    with pytest.raises(TrainingError, match=r"No rows were added.*encoding"):
        workflows.augment_file("in.csv", "out.csv", generator="lstm", ratio=1, encoding="cp1252")
    assert list_files() == ["in.csv"]


def test_encoding_applies_to_the_table_and_the_test_file(fake_generator, monkeypatch):
    # One letter does not distinguish this encoding from other single-byte encodings.
    for name, seed in (("in.csv", 0), ("test.csv", 1)):
        frame = build_tickets(seed, billing=8, login=8)
        frame.assign(text=frame.text + " ħ").to_csv(name, index=False, encoding="iso8859-3")
    folds = record_calls(monkeypatch, augmenter.ClassifierComparison, "add_fold")
    run_command("--ratio", "1", "--encoding", "iso8859-3", "--test", "test.csv")
    [((_, fold, _), _)] = folds
    assert all(text.endswith("ħ") for text in fold.train.texts + fold.held_out.texts)


def test_synthetic_rows_of_the_test_file_are_not_scored(fake_generator, capsys):
    test = build_tickets(seed=1, billing=5, login=5)
    test = test.assign(text="now " + test.text, synthetic=[True, False] * 5)
    test.to_csv("test.csv", index=False)
    run_command("--ratio", "1", "--test", "test.csv", "--json")
    assert json.loads(capsys.readouterr().out)["verdict"]["held_out_rows"] == 5


def interrupt_generation(generator, *flags):
    """Interrupts the command in its second fold, after five batches."""
    generator.interrupt_at = 5
    with pytest.raises(SystemExit):
        run_command(*flags)
    generator.batch_count, generator.interrupt_at = 0, None


def test_interrupted_generation_resumes_to_the_same_output(fake_generator):
    workflows.augment_file("in.csv", "expected.csv", generator="lstm", ratio=3)
    total_batch_count, fake_generator.batch_count = fake_generator.batch_count, 0
    interrupt_generation(fake_generator, "--ratio", "3")
    run_command("--ratio", "3")
    assert fake_generator.batch_count == total_batch_count - 5
    assert Path("out.csv").read_bytes() == Path("expected.csv").read_bytes()
    assert list_files() == ["expected.csv", "in.csv", "out.csv"]


def test_saved_state_contains_no_redacted_detail(fake_generator):
    fake_generator.suffixes = ["", *(f" {detail}" for detail in DETAIL_PHRASES)]
    interrupt_generation(fake_generator, "--ratio", "3")
    files = list(Path("out.csv.augment-state").rglob("*.json"))
    assert files
    assert not find_details(file.read_text("utf-8") for file in files)


@pytest.mark.parametrize("change", ["--seed=1", "--no-privacy", "--balance", "data"])
def test_saved_state_is_not_reused_for_other_inputs(fake_generator, change):
    fake_generator.suffixes = [" stale"]
    interrupt_generation(fake_generator, "--ratio", "3")
    fake_generator.suffixes = [""]
    if change == "data":
        Path("in.csv").write_text(Path("in.csv").read_text().replace("need", "want", 1))
    run_command("--ratio", "3", *[change] * (change != "data"))
    assert "stale" not in Path("out.csv").read_text()
    assert list_files() == ["in.csv", "out.csv"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--out in.csv", "input"),
        ("--out out.csv --label-column label --label-column text", "one --label-column"),
        ("--out out.csv --ratio 0", "must be positive"),
        ("--out out.csv --ratio nan", "must be positive"),
        ("--out out.csv --ratio 1e9", "at most 200,000"),
        ("--out out.csv --ratio 1e308", r"at most 200,000. Received: ratio=1e\+308$"),
        ("--out out.csv --test in.csv", "not in the table. Received: 0"),
        ("--out out.csv --generator nowhere", "nowhere"),
    ],
)
def test_invalid_input_is_rejected_and_writes_nothing(fake_generator, flags, message):
    with pytest.raises(SystemExit, match=message):
        main(["augment", "in.csv", *flags.split()])
    assert list_files() == ["in.csv"]


def test_interrupted_training_resumes_to_the_same_weights(tmp_path, monkeypatch):
    frame = build_tickets(billing=8, login=8)
    corpus = data.Corpus(list(frame.text), list(frame.label))
    monkeypatch.setattr(generation, "_LSTM_SETTINGS", {"units": 4, "embedding_size": 4})
    steps, fit_stage = [], generation.Trainer.fit_stage

    def count_step(batch, logs):
        steps.append(batch)
        if len(steps) == 60 + 25:
            signal.raise_signal(signal.SIGINT)

    counter = keras.callbacks.LambdaCallback(on_train_batch_end=count_step)
    monkeypatch.setattr(
        generation.Trainer, "fit_stage", partialmethod(fit_stage, callbacks=[counter])
    )
    expected = generation.train_generator(corpus, None, False, 0, tmp_path / "uninterrupted")
    with pytest.raises(KeyboardInterrupt):
        generation.train_generator(corpus, None, False, 0, tmp_path / "interrupted")
    resumed = generation.train_generator(corpus, None, False, 0, tmp_path / "interrupted")
    assert len(steps) == 2 * 60
    np.testing.assert_equal(resumed.get_weights(), expected.get_weights())


def test_lstm_augments_chinese_text_without_a_download(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(huggingface_hub, "snapshot_download", None)
    rng = random.Random(0)
    adjectives = {"好": "美香新快暖甜", "坏": "冷慢旧脏苦贵"}
    rows = [
        (
            "".join(rng.sample("这家店的菜饭茶汤很太都也", 4) + rng.sample(adjectives[label], 2)),
            label,
        )
        for label in ["好"] * 50 + ["坏"] * 14
    ]
    frame = pd.DataFrame(rows, columns=["text", "label"]).sample(frac=1, random_state=0)
    monkeypatch.chdir(tmp_path)
    frame[:44].to_csv("in.csv", index=False)
    frame[44:].to_csv("test.csv", index=False)
    flags = "--judge tfidf --no-adversarial --balance --ratio 0.3 --test test.csv"
    main(f"augment in.csv --out out.csv {flags}".split())

    synthetic = pd.read_csv("out.csv").query("synthetic")
    assert Counter(synthetic.label) == {"坏": 14}
    assert set("".join(synthetic.text)) <= set("".join(frame.text))
    output = capsys.readouterr().out
    assert "On 20 held-out rows, with" in output
    assert "macro-F1" in output.splitlines()[-1]


@pytest.fixture(scope="module")
def pretrained_run():
    """Augments a DataFrame with shuffled labels once, using tiny pretrained models."""
    corpus = data.read(grammar.plots(30), "Plot", "Genre", sentences=True)
    # Random weights cannot generate long sentences.
    texts = [" ".join(text.strip(".").split()[-5:]) for text in corpus.texts]
    labels = random.Random(0).sample(corpus.labels, len(corpus))
    frame = pd.DataFrame({"id": range(len(corpus)), "text": texts, "label": labels})
    frame = add_details(frame.drop_duplicates("text", ignore_index=True))
    run = SimpleNamespace(frame=frame, original=frame.copy())
    with pytest.MonkeyPatch.context() as patch:
        # Random weights need a higher learning rate, more steps and a weaker keyword bias.
        plans = {"language_model": StagePlan(1, 1, 60, 60)}
        for model_class in (LanguageModel, CSGAN):
            config = model_class.presets["pretrained"].replace(learning_rate=0.03, plans=plans)
            patch.setattr(model_class, "presets", {"pretrained": config})
        patch.setattr(generation, "_BIAS_PER_RANK", 0.002)
        run.generators = record_calls(patch, augmenter, "train_generator")
        run.labelers = record_calls(patch, augmenter, "PseudoLabeler")
        run.folds = record_calls(patch, augmenter.ClassifierComparison, "add_fold")
        models = {
            "generator": model_cases.get_backbone_directory("gpt2"),
            "judge": model_cases.get_backbone_directory("bert"),
        }
        run.result = workflows.augment(frame, ratio=1, **models)
    run.synthetic, run.summary = run.result.query("synthetic"), run.result.attrs["augmentation"]
    return run


def test_dataframe_keeps_its_real_rows(pretrained_run):
    run = pretrained_run
    pd.testing.assert_frame_equal(run.frame, run.original)
    real_rows = run.result.query("not synthetic")[list(run.frame)]
    pd.testing.assert_frame_equal(real_rows, run.original, check_dtype=False)


def test_synthetic_rows_are_new_and_within_the_class_quotas(pretrained_run):
    frame, synthetic, summary = (
        pretrained_run.frame,
        pretrained_run.synthetic,
        pretrained_run.summary,
    )
    assert len(frame) / 2 < len(synthetic) == summary["added_rows"] <= len(frame), summary
    assert Counter(synthetic.label) <= Counter(frame.label)
    assert synthetic.text.is_unique
    assert set(synthetic.text).isdisjoint(frame.text)


def test_no_generator_is_trained_on_its_held_out_rows(pretrained_run):
    run = pretrained_run
    for ((corpus, *_), _), ((_, fold, _), _) in zip(run.generators, run.folds, strict=True):
        assert set(corpus.texts).isdisjoint(fold.held_out.texts)
    assert run.summary["verdict"]["held_out_rows"] == len(run.frame)


def test_shuffled_labels_show_no_gain(pretrained_run):
    assert not pretrained_run.summary["verdict"]["helped"]


def test_pretrained_generator_and_keywords_exclude_redacted_details(pretrained_run):
    for (corpus, *_), _ in pretrained_run.generators + pretrained_run.labelers:
        assert not find_details(corpus.texts)
    for _, model in pretrained_run.generators:
        assert not find_details(model.tokenizer.get_vocabulary())
    assert not find_details(pretrained_run.synthetic.text)


@pytest.fixture
def tiny_default_generator(monkeypatch):
    config = LanguageModel.presets["pretrained"].replace(
        backbone=model_cases.get_backbone_directory("gpt2")
    )
    monkeypatch.setattr(LanguageModel, "presets", {"pretrained": config})


def test_spanish_selects_the_lstm_and_the_multilingual_embedder(
    tiny_default_generator, monkeypatch
):
    monkeypatch.setattr(backbones, "Embedder", lambda name, depths: name)
    selected = backbones.Backbones(["El héroe espera en la ciudad vieja."], None, None)
    assert (selected.generator_name, selected.embedder) == ("lstm", embedder.MULTILINGUAL)


@pytest.mark.parametrize(
    ("text", "is_english"),
    [
        ("Metformin discontinued after dyspnea with bilateral pleural effusion.", True),
        ("the iPhone 很好用", False),
    ],
)
def test_only_english_selects_the_pretrained_generator(tiny_default_generator, text, is_english):
    assert (backbones.Backbones([text], None, "tfidf").language_model is not None) == is_english


def test_failed_download_suggests_the_lstm(monkeypatch, caplog):
    def fail_download(*args, dry_run=False, **kwargs):
        if dry_run:
            return [SimpleNamespace(file_size=35 * 10**7, will_download=flag) for flag in (1, 0)]
        raise ConnectionError("no route")

    monkeypatch.setattr(huggingface_hub, "snapshot_download", fail_download)
    with pytest.raises(InputError, match=r"could not be downloaded.*--generator lstm"):
        backbones.Backbones(["The hero waits."], None, None)
    assert "Downloading distilbert/distilgpt2, 350 MB" in caplog.text


TRAINING_TEXTS = {
    "sport": "The team won in the last minute.|Our coach was sacked.|A late penalty settled it.|"
    "She ran her fastest race.|Fans booed the goalkeeper.|He scored twice on Sunday.",
    "food": "She baked bread with butter.|We ordered fish for dinner.|The stew needs more salt.|"
    "He fried two eggs.|Fresh apples make a fine pie.|Our lunch was delicious.",
}
UNSEEN_WORDS = {
    "sport": "tennis hockey league championship tournament stadium soccer basketball baseball "
    "referee playoffs football athletes rugby goals victory players games defeat striker season "
    "match cricket champions scoring",
    "food": "pasta soup cheese salad rice garlic sauce pizza onions dessert steak tomatoes "
    "chocolate bacon sausage chicken potatoes cake beef pork cream sandwich honey beans meal",
}


@pytest.mark.slow
def test_default_models_add_words_that_no_real_row_has(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name, texts, separator in (
        ("in.csv", TRAINING_TEXTS, "|"),
        ("test.csv", UNSEEN_WORDS, " "),
    ):
        rows = [(text, label) for label in texts for text in texts[label].split(separator)]
        pd.DataFrame(rows, columns=["text", "label"]).to_csv(name, index=False)
    command = "recipe in.csv --out out.csv --test test.csv --ratio 25"
    monkeypatch.setattr(sys, "argv", command.split())
    runpy.run_path(str(Path(__file__).parents[2] / "recipes" / "csgan_augment.py"))
    output = capsys.readouterr().out
    assert output.startswith(("sport: ", "food: "))
    assert "Augmentation helped" in output, output
