"""Selection of the best weights of a training stage."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import keras

from keras_textgan.callbacks.checkpoint import read_snapshot, write_snapshot
from keras_textgan.distribute import broadcast_from_chief, is_chief
from keras_textgan.evaluation import Scores


class BestWeights(keras.callbacks.Callback):
    """Saves the weights of the epoch with the highest score. A tie keeps the earlier epoch.

    The metrics that `score_fn` returns are added to the logs as `val_sample_<name>`.

    Args:
        path: `Path`. The `.npz` file for the best weights and their metadata.
        weights: list of variables to save and restore.
        score_fn: callable that maps an epoch's logs to a dict of metrics with the key `"score"`.
        stage_name: string. Recorded in the metadata.
        model_path: optional `Path`. The whole model is saved there whenever the score improves.

    Attributes:
        best: dict with the `"stage"`, `"step"` and metrics of the best weights, or `None`.
    """

    def __init__(
        self,
        path: Path,
        weights: Sequence[keras.Variable],
        score_fn: Callable[[Scores], Scores],
        stage_name: str,
        model_path: Path | None = None,
    ) -> None:
        super().__init__()
        self.path = path
        self.weights = list(weights)
        self.score_fn = score_fn
        self.stage_name = stage_name
        self.model_path = model_path
        self.best = read_snapshot(path) if path.exists() else None

    def on_epoch_end(self, epoch: int, logs: dict) -> None:
        scores = self.save_if_best(self.stage_name, logs)
        logs.update({f"val_sample_{name}": value for name, value in scores.items()})

    def save_if_best(self, stage_name: str, logs: Scores) -> Scores:
        """Scores the current weights, saves them if they are the best, and returns the metrics."""
        scores = self.score_fn(logs)
        is_best = self.best is None or scores["score"] > self.best["score"]
        if broadcast_from_chief(self.model, is_best):
            self.best = {"stage": stage_name, "step": int(self.model.step.numpy()), **scores}
            if is_chief(self.model):
                write_snapshot(self.path, self.weights, self.best)
            if self.model_path:
                self.model.save(self.model_path)
        return scores

    def restore(self) -> dict[str, Any]:
        """Loads the best weights and returns their metadata."""
        broadcast_from_chief(self.model, 0)  # Barrier: waits until the chief has written the file.
        return read_snapshot(self.path, self.weights)
