"""The `train` workflow: from a data source to a run directory."""

import logging
import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from keras_textgan import data, runtime
from keras_textgan.data.records import describe_dropped
from keras_textgan.data.redaction import redact_corpus
from keras_textgan.errors import InputError, MemorizationError
from keras_textgan.registry import MODEL_TYPES
from keras_textgan.storage import SUMMARY_FILE
from keras_textgan.training import origin, run_directory
from keras_textgan.training.settings import (
    RunOptions,
    SourceRun,
    check_positive,
    is_format_1,
    resolve_options,
    resolve_run_config,
)
from keras_textgan.workflows.checks import check_sampling_arguments
from keras_textgan.workflows.serving import load

if TYPE_CHECKING:
    from keras_textgan.models.config import ModelConfig
    from keras_textgan.models.text_model import TextModel

logger = logging.getLogger(__name__)


@runtime.interrupt_on_sigterm()
def train(
    source: Any,
    out: str | Path,
    model: str | None = None,
    *,
    text_column: str | None = None,
    label_column: str | Sequence[str] | None = None,
    encoding: str | None = None,
    keep_lines: bool = False,
    preset: str | None = None,
    start_from: str | Path | None = None,
    seed: int = 0,
    minutes: float | None = None,
    steps: int | None = None,
    devices: int | None = None,
    report: bool = True,
    **settings: Any,
) -> dict[str, Any]:
    """Trains all stages of a model in a run directory. Repeating the call resumes the run.

    Args:
        source: Any source that `data.read` accepts.
        out: string or `Path`. The run directory. It receives `model.keras`, the settings, logs,
            samples, a summary and a report.
        model: string. A key of `registry.MODEL_TYPES`. Defaults to `"latextgan"`.
        text_column: optional string. Name or 1-based index of the text column. Detected by
            default.
        label_column: optional string, or list of strings for several attributes. Makes a
            generator conditional. Detected by default for models that require labels.
        encoding: optional string. The file's character encoding. Detected by default.
        keep_lines: bool. Whether to read each line of a text file as one text.
        preset: string. `"base"` (the default), `"tiny"`, or for some models `"paper"` or
            `"pretrained"`.
        start_from: optional string or `Path`. A finished run directory, or `"movie-plots"`, to
            fine-tune. It determines the preset and the default `model`.
        seed: int. Seed of the split, the redaction, the initial weights and training.
        minutes: optional float. Time budget for the whole run.
        steps: optional int. Training steps per stage. Defaults to the preset's plans.
        devices: optional int. Number of replicas. Defaults to one per GPU.
        report: bool. Whether to write `report.html`, also for a finished run that has none.
        **settings: Values that override the preset's. `privacy=False` disables redaction and
            the copy filter.

    Returns:
        The content of `summary.json`: text counts, each stage's steps and selected checkpoint,
        and the final metrics.

    Raises:
        InputError: If the data, a setting or the run directory is invalid.
        TrainingError: If a loss becomes NaN or the generator collapses.
        MemorizationError: If the saved model generates only copies of its training texts.

    Example:

    ```python
    summary = workflows.train("reviews.csv", "runs/reviews", "lm", preset="tiny", steps=200)
    workflows.load("runs/reviews").generate(5, seed=0)
    ```
    """
    start_time, directory = time.monotonic(), Path(out)
    check_sampling_arguments(seed)
    check_positive(devices=devices)
    source_run = SourceRun(start_from) if start_from else None
    options = resolve_options(model, preset, seed, minutes, steps, source_run)
    model_type = MODEL_TYPES[options.model]
    if label_column and not model_type.allows_labels:
        raise InputError(
            f"The model {options.model} accepts no labels. Received: label_column={label_column!r}"
        )
    label = label_column or model_type.needs_labels or None
    read_options: dict[str, Any] = {"encoding": encoding, "keep_lines": keep_lines}
    # File errors are raised here, before the config class imports TensorFlow.
    records = source
    if not isinstance(source, data.Corpus | data.Records):
        records = data.read_records(source, text_column, label or False, **read_options)

    runtime.start_tensorflow()
    config, identity = resolve_run_config(directory, options, settings, source_run)
    corpus = data.read(
        records, sentences=model_type.sentences, cleaning=config.cleaning, keep_lines=keep_lines
    )
    identity["data"] = corpus.fingerprint()
    is_writer = runtime.is_chief_process()
    with run_directory.lock_run_directory(directory, identity, is_writer):
        from keras_textgan.training.run import TrainingRun

        is_finished, is_legacy = run_directory.has_finished(directory), is_format_1(directory)
        splits = origin.split_corpus(corpus, seed, is_legacy)
        if is_writer and not is_finished:
            origin.write_origin(directory, source, text_column, label, splits[1], read_options)
        if config.privacy:
            corpus = redact_and_log(corpus, seed)
            splits = origin.split_corpus(corpus, seed)
        log_corpus_summary(corpus)

        run = None
        if is_finished:
            logger.info(f"The run in {directory} has already finished.")
            summary = run_directory.read_json(directory / SUMMARY_FILE)
            report = report and not (directory / run_directory.REPORT_FILE).exists()
        else:
            initial_model = _build_model(options, config, *splits, source_run, devices)
            if is_writer and not is_legacy:
                resolved = initial_model.model_config.to_dict()
                run_directory.write_settings(directory, identity, resolved)
            run = TrainingRun(initial_model, *splits, directory)
            deadline = start_time + 60 * minutes if minutes else None
            summary = run.train_stages(steps, deadline, report)
        if message := summary.get("memorization_error"):
            raise MemorizationError(f"{message} The model is saved in {directory}.")
        if report and is_writer:
            (run or TrainingRun(load(directory), *splits, directory)).write_report(summary)
        return summary


def _build_model(
    options: RunOptions,
    config: ModelConfig,
    train_corpus: data.Corpus,
    held_out: data.Corpus,
    source_run: SourceRun | None,
    devices: int | None,
) -> TextModel:
    # The strategy configures the devices, so it must precede the first TensorFlow op.
    strategy = runtime.get_strategy(devices)
    source_model = load(source_run.model_file) if source_run else None
    model_class = MODEL_TYPES[options.model].load_class()
    with strategy.scope():
        return model_class.from_corpus(
            config, train_corpus, options.seed, start_from=source_model, held_out=held_out.texts
        )


def redact_and_log(corpus: data.Corpus, seed: int) -> data.Corpus:
    """Redacts `corpus`, and logs the number of changed texts."""
    redacted = redact_corpus(corpus, seed)
    changed_count = sum(map(str.__ne__, corpus.texts, redacted.texts, strict=True))
    logger.info(
        f"Privacy is on: replaced personal data in {changed_count:,} of {len(corpus):,} texts. "
        "For a public corpus, pass --no-privacy (`privacy=False`)."
    )
    return redacted


def log_corpus_summary(corpus: data.Corpus) -> None:
    """Logs the size of `corpus`, its dropped rows and the reader's notes."""
    logger.info(f"Read {len(corpus):,} texts.")
    if corpus.dropped:
        logger.warning(f"Dropped: {describe_dropped(corpus.dropped)}.")
    for note in corpus.notes:
        logger.warning(note)
