"""The `load` and `export` workflows, which use a finished run."""

from pathlib import Path
from typing import TYPE_CHECKING

from keras_textgan import runtime
from keras_textgan.storage import find_model_file

if TYPE_CHECKING:
    from keras_textgan.models.text_model import TextModel


def load(run: str | Path) -> TextModel:
    """Loads a trained model for inference, without its optimizers.

    Args:
        run: string or `Path`. A finished run directory, a `.keras` file, or `"movie-plots"`.

    Returns:
        The model.

    Raises:
        InputError: If there is no valid model, or its run has not finished.

    Example:

    ```python
    workflows.load("movie-plots").generate(3, seed=0)
    ```
    """
    model_file = find_model_file(run)
    runtime.start_tensorflow()
    from keras_textgan import models

    return models.load(model_file, compile=False)


@runtime.interrupt_on_sigterm()
def export(run: str | Path, out: str | Path) -> Path:
    """Exports a trained model as a SavedModel, in the versioned layout of TF Serving.

    Args:
        run: string or `Path`. A finished run directory, a `.keras` file, or `"movie-plots"`.
        out: string or `Path`. The base directory of the model's versions.

    Returns:
        The new subdirectory of `out`, named after the next version number.

    Example:

    ```python
    workflows.export("movie-plots", "served")  # Path("served/1")
    ```
    """
    versions = [int(path.name) for path in Path(out).glob("*") if path.name.isdecimal()]
    version_directory = Path(out) / str(max(versions, default=0) + 1)
    load(run).export(version_directory)
    return version_directory
