"""Write the fixtures of a new format version: `cd tests && python -m stored.write CASE...`.

The fixtures of earlier versions stand for the files that users have, and are never rewritten.
"""

import hashlib
import json
import shutil
import sys
from pathlib import Path

import model_cases
import numpy as np

from keras_textgan import workflows
from keras_textgan.storage import FORMAT_VERSION

FIXTURE_ROOT = Path(__file__).parent
RUN_SETTINGS = {"preset": "tiny", "steps": 20, "report": False}
RUN_SETTINGS |= model_cases.TEXT_SETTINGS | model_cases.LATENT_SETTINGS


def describe_model(model):
    """Return the state hash and the outputs that every later release must reproduce."""
    arrays = sorted(np.asarray(value).tobytes() for value in model_cases.copy_state(model))
    description = {"state": hashlib.sha256(b"".join(arrays)).hexdigest()}
    texts = model_cases.get_corpus().texts[:8]
    if model.generates_text:
        description["texts"] = model.generate(3, seed=0, temperature=1.0)
    if model.generates_text and model.privacy:
        description["copies"] = model.find_copies([*texts, "Not a training text at all."]).tolist()
    if model.get_classifier():
        description["labels"] = model.classify(texts)
    return description


def write_fixtures(directory, cases):
    directory.mkdir()
    expected = {}
    for case in cases:
        model = model_cases.build_model(case, privacy=True)
        model_cases.fit_model(model, steps=2)
        model.save(directory / f"{case}.keras")
        expected[case] = describe_model(model)
    (directory / "expected.json").write_text(json.dumps(expected, indent=2) + "\n")
    workflows.train(model_cases.get_corpus(), directory / "run", **RUN_SETTINGS | {"privacy": True})
    # The names of event files contain the host name.
    shutil.rmtree(directory / "run" / "logs")
    (directory / "run" / ".lock").unlink(missing_ok=True)


if __name__ == "__main__":
    write_fixtures(FIXTURE_ROOT / f"format-{FORMAT_VERSION}", sys.argv[1:])
