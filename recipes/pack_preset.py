"""Pack a finished run as a trained preset: no optimizer state, quantized weights, compressed."""

import argparse
import shutil
import tempfile
import zipfile
from pathlib import Path

import keras
import numpy as np

from keras_textgan import workflows
from keras_textgan.cli.console import configure_console
from keras_textgan.storage import MODEL_FILE
from keras_textgan.training.run_directory import SETTINGS_FILE

LEVELS_PER_STANDARD_DEVIATION = 16


def quantize_weights(model: keras.Model) -> None:
    """Rounds the floating-point weights in place. Counters and hashes stay exact."""
    for weight in model.weights:
        values = weight.numpy()
        if values.dtype.kind == "f" and (deviation := values.std()):
            # Multiples of a power of two end in zero bytes, which compress well.
            step = 2 ** np.floor(np.log2(deviation / LEVELS_PER_STANDARD_DEVIATION))
            weight.assign((values / step).round() * step + 0.0)  # Adding 0.0 normalizes -0.0.


def save_compressed(model: keras.Model, path: Path) -> None:
    with tempfile.TemporaryDirectory() as directory:
        model.save(Path(directory, MODEL_FILE))
        with (
            zipfile.ZipFile(Path(directory, MODEL_FILE)) as source,
            zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as target,
        ):
            for name in source.namelist():
                target.writestr(name, source.read(name), compresslevel=9)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path, help="the directory of a finished run")
    parser.add_argument("out", type=Path, help="a new directory")
    arguments = parser.parse_args()

    model = workflows.load(arguments.run)
    quantize_weights(model)
    for stage in model.stages().values():
        stage.compiled, stage.optimizer, stage.optimizers = False, None, {}
    arguments.out.mkdir(parents=True)
    shutil.copy(arguments.run / SETTINGS_FILE, arguments.out)
    save_compressed(model, arguments.out / MODEL_FILE)
    print(f"{(arguments.out / MODEL_FILE).stat().st_size / 1e6:.1f} MB in {arguments.out}")


if __name__ == "__main__":
    with configure_console():
        main()
