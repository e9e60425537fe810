"""Callbacks that add metrics to the logs or write TensorBoard summaries."""

import time
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from itertools import batched
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from keras_textgan.data import Corpus
from keras_textgan.distribute import is_chief
from keras_textgan.errors import MemorizationError
from keras_textgan.evaluation import Evaluator

_MAX_LABELS = 200
_BATCHES_PER_LEARNING_RATE_SUMMARY = 50


class Evaluation(keras.callbacks.Callback):
    """Adds the metrics of `textgan evaluate` to each epoch's logs.

    The metrics of the model's samples are named `val_sample_<metric>`, and those of the held-out
    texts `val_real_<metric>`. The copy filter does not apply, so `val_sample_copied` measures
    memorization. List this callback before those that read the logs, such as `EarlyStopping`.

    Args:
        train: `Corpus` or list of strings. The training texts.
        held_out: `Corpus` or list of strings. Real texts that the model is not trained on.
        seed: int. Sampling seed, the same in every epoch.
        temperature: optional float. Sampling temperature. Defaults to the model's.
        **options: Keyword arguments of `evaluation.Evaluator`.

    Example:
        >>> callbacks = [
        ...     Evaluation(["a dog runs", "a cat sits"], ["a dog sits"]),
        ...     keras.callbacks.EarlyStopping("val_sample_bleu_4", mode="max"),
        ... ]
    """

    def __init__(
        self,
        train: Corpus | Sequence[str],
        held_out: Corpus | Sequence[str],
        seed: int = 0,
        temperature: float | None = None,
        **options: Any,
    ) -> None:
        super().__init__()
        self.evaluator = Evaluator(train, held_out, **options)
        self.seed = seed
        self.temperature = temperature

    def on_epoch_end(self, epoch: int, logs: dict) -> None:
        # The evaluator accepts any model with `generate`, which may have no copy filter.
        with getattr(self.model, "allow_copies", nullcontext)():
            sample_scores = self.evaluator.evaluate(self.model, self.seed, self.temperature)
        for source, scores in (("sample", sample_scores), ("real", self.evaluator.real)):
            logs.update({f"val_{source}_{name}": value for name, value in scores.items()})


class TensorBoardScalars(keras.callbacks.Callback):
    """Writes metrics and learning rates to TensorBoard, indexed by training step.

    `keras.callbacks.TensorBoard` indexes metrics by epoch and logs one optimizer. This callback
    uses `model.step`, which continues across `fit` calls and checkpoints, and logs every
    optimizer as `learning_rate/<name>`. Metrics are written after each epoch, and learning rates
    also every 50 batches. List it after callbacks that add to the logs.

    Args:
        log_dir: string or `Path`. Receives the subdirectories `train` and `validation`.

    Example:
        >>> callbacks = [Throughput(), TensorBoardScalars("logs")]
    """

    def __init__(self, log_dir: str | Path) -> None:
        super().__init__()
        self.log_dir = Path(log_dir)
        self._writers: dict[str, tf.summary.SummaryWriter] = {}
        self._batch_count = 0

    def on_train_batch_end(self, batch: int, logs: dict | None = None) -> None:
        if self._batch_count % _BATCHES_PER_LEARNING_RATE_SUMMARY == 0:
            self._write_scalars("train", self._get_learning_rates())
        self._batch_count += 1

    def on_epoch_end(self, epoch: int, logs: dict | None = None) -> None:
        train_metrics = self._get_learning_rates()
        validation_metrics: dict[str, float] = {}
        for name, value in (logs or {}).items():
            metrics = validation_metrics if name.startswith("val_") else train_metrics
            metrics[name.removeprefix("val_")] = value
        self._write_scalars("train", train_metrics)
        self._write_scalars("validation", validation_metrics)

    def on_train_end(self, logs: dict | None = None) -> None:
        while self._writers:
            self._writers.popitem()[1].close()

    def _get_learning_rates(self) -> dict[str, float]:
        return {
            f"learning_rate/{name}": float(optimizer.learning_rate.numpy())
            for name, optimizer in self.model.optimizers.items()
        }

    def _write_scalars(self, split: str, scalars: Mapping[str, float]) -> None:
        if not scalars or not is_chief(self.model):
            return
        if split not in self._writers:
            self._writers[split] = tf.summary.create_file_writer(str(self.log_dir / split))
        with self._writers[split].as_default(int(self.model.step.numpy())):
            for name, value in scalars.items():
                tf.summary.scalar(name, value)
        self._writers[split].flush()


class TextSamples(keras.callbacks.Callback):
    """Writes samples to TensorBoard's Text tab after each epoch, indexed by training step.

    The seed is the same in every epoch. The samples come from `model.generate`, so the model's
    copy filter applies.

    Args:
        log_dir: string or `Path`. The TensorBoard log directory.
        count: int. Number of samples, per label if the model has labels.

    Example:
        >>> callbacks = [TextSamples("logs", count=3), TensorBoardScalars("logs")]
    """

    def __init__(self, log_dir: str | Path, count: int = 5) -> None:
        super().__init__()
        self.log_dir = Path(log_dir)
        self.count = count

    def on_epoch_end(self, epoch: int, logs: dict | None = None) -> None:
        label_names = list(self.model.label_names)[:_MAX_LABELS]
        tags = [f"samples/{name}" for name in label_names] or ["samples"]
        labels = [name for name in label_names for _ in range(self.count)] or None
        try:
            texts = self.model.generate(self.count * len(tags), seed=0, label=labels)
        except MemorizationError as error:
            # The weights of another epoch may still be selected, so training continues.
            tags, texts = ["samples"], [str(error)]
        writer = tf.summary.create_file_writer(str(self.log_dir / "samples"))
        with writer.as_default(int(self.model.step.numpy())):
            for tag, group in zip(tags, batched(texts, self.count, strict=False), strict=True):
                # TensorBoard renders Markdown, and shows an indented block verbatim.
                tf.summary.text(tag, "\n".join(f"    {text}" for text in group))
        writer.close()


class Throughput(keras.callbacks.Callback):
    """Adds `steps_per_second`, which excludes validation time, to each epoch's logs.

    Example:
        >>> callbacks = [Throughput(), TensorBoardScalars("logs")]
    """

    def on_epoch_begin(self, epoch: int, logs: dict | None = None) -> None:
        self._first_step = int(self.model.step.numpy())
        self._start_time = self._end_time = time.perf_counter()

    def on_train_batch_end(self, batch: int, logs: dict | None = None) -> None:
        self._end_time = time.perf_counter()

    def on_epoch_end(self, epoch: int, logs: dict) -> None:
        step_count = int(self.model.step.numpy()) - self._first_step
        logs["steps_per_second"] = step_count / max(self._end_time - self._start_time, 1e-9)
