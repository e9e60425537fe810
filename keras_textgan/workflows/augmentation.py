"""Entry points that add synthetic rows to a labeled table and validate them."""

import logging
import math
import shutil
from pathlib import Path
from typing import Any

from keras_textgan import data, runtime
from keras_textgan.errors import InputError, TrainingError
from keras_textgan.workflows.checks import check_sampling_arguments
from keras_textgan.workflows.training import log_corpus_summary, redact_and_log

_MAX_SYNTHETIC_ROWS = 200_000

logger = logging.getLogger(__name__)


def augment(table: Any, **options: Any) -> Any:
    """Adds synthetic rows to a copy of a DataFrame.

    Args:
        table: A pandas DataFrame with a text column and a label column.
        **options: The keyword arguments of `augment_file`.

    Returns:
        A new DataFrame with a boolean `synthetic` column. `attrs["augmentation"]` holds the
        summary that `augment_file` returns.
    """
    if not hasattr(table, "attrs"):
        raise InputError(
            "`table` must be a DataFrame. For a path, use `augment_file`. "
            f"Received: type(table)={type(table).__name__}"
        )
    augmented, summary = _augment_source(table, None, **options)
    augmented.attrs = augmented.attrs | {"augmentation": summary}
    logger.warning(summary["verdict"]["conclusion"])
    return augmented


def augment_file(source: str | Path, out: str | Path, **options: Any) -> dict[str, Any]:
    """Writes a copy of a labeled file with synthetic rows added.

    If it is interrupted, the same call resumes from the directory `<out>.augment-state`.

    Args:
        source: Path of a table, or of a directory with one subdirectory per class.
        out: Output path, in the format of `source`. It must not exist.
        text_column: Name or 1-based index of the text column. Detected by default.
        label_column: Name or 1-based index of the label column. Detected by default.
        encoding: Text encoding of `source` and `test`. Detected by default.
        ratio: Positive float. Synthetic rows per real row. Defaults to about 50,000 words in
            total, and at most 50.
        balance: Whether to equalize the class sizes, starting with the smallest classes.
        test: Other labeled rows to validate on; synthetic ones are ignored. Defaults to
            cross-validation on the real rows.
        generator: `"lstm"`, or a GPT-2 or Llama 3 model as a keras-hub preset, an `hf://` name or
            a directory.
        judge: Features of the pseudo-labeler: `"tfidf"`, or a BERT model named like `generator`.
        adversarial: Whether to run CS-GAN's adversarial stages. Defaults to `True` for the LSTM.
        privacy: Whether to redact personal details from the texts that models are trained on.
            Defaults to `True`. The real rows of the output are never changed.
        seed: int. Seed of all randomness.

    Returns:
        The summary: row counts, `class_sizes`, dropped candidates by reason, and the validation
        result under `verdict`.

    Raises:
        TrainingError: If no row could be added. Nothing is written.
    """
    return _augment_source(source, out, **options)[1]


def _augment_source(
    source: Any,
    out: str | Path | None,
    *,
    text_column: str | None = None,
    label_column: str | None = None,
    encoding: str | None = None,
    ratio: float | None = None,
    balance: bool = False,
    test: Any = None,
    generator: str | None = None,
    judge: str | None = None,
    adversarial: bool | None = None,
    privacy: bool = True,
    seed: int = 0,
) -> tuple[Any, dict[str, Any]]:
    check_sampling_arguments(seed)
    extension = data.Extension(source, out, text_column, label_column, encoding=encoding)
    corpus = data.read(extension.records)
    log_corpus_summary(corpus)
    options: dict[str, Any] = {
        "row_count": None if ratio is None else _compute_row_count(ratio, len(corpus)),
        "balance": balance,
        "adversarial": adversarial,
        "seed": seed,
    }
    # Imports are deferred so that invalid input fails before scikit-learn and TensorFlow load.
    from keras_textgan.augmentation.validation import create_folds

    if test is not None:
        test = data.read(test, text_column, label_column or True, encoding=encoding)
    folds = create_folds(corpus, test, seed)
    runtime.start_tensorflow()
    from keras_textgan.augmentation.augmenter import Augmenter
    from keras_textgan.augmentation.backbones import Backbones
    from keras_textgan.augmentation.state import open_state_directory

    backbones = Backbones(corpus.texts, generator, judge)
    # The table is redacted as a whole, because the rarity of a name depends on all of its rows.
    redacted = redact_and_log(corpus, seed) if privacy else corpus
    augmenter = Augmenter(corpus, redacted.texts, backbones, **options)
    identity = options | {
        "generator": backbones.generator_name,
        "judge": backbones.judge_name,
        "folds": [split.fingerprint() for fold in folds for split in fold],
        "training_texts": redacted.fingerprint(),
    }
    output_path = None if out is None else Path(out).expanduser()
    with open_state_directory(output_path, identity) as state_directory:
        rows, summary = augmenter.augment(folds, state_directory)
        augmented = extension.add(rows)

    if unwritten_count := len(rows) - extension.added:
        summary["dropped"]["unsafe in this format"] = unwritten_count
    if not extension.added:
        if output_path:
            (shutil.rmtree if output_path.is_dir() else Path.unlink)(output_path)
        raise TrainingError(
            f"No rows were added: the format or encoding of the output cannot store any of the "
            f"{len(rows):,} selected texts."
        )
    return augmented, {"real_rows": len(corpus), "added_rows": extension.added} | summary


def _compute_row_count(ratio: float, real_row_count: int) -> int:
    if not ratio > 0:
        raise InputError(f"`ratio` (--ratio) must be positive. Received: ratio={ratio}")
    if ratio * real_row_count > _MAX_SYNTHETIC_ROWS:
        raise InputError(
            f"`ratio` (--ratio) times the {real_row_count:,} real rows must be at most "
            f"{_MAX_SYNTHETIC_ROWS:,}. Received: ratio={ratio}"
        )
    return math.ceil(ratio * real_row_count)
