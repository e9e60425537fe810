"""Time a step of each model's last stage, and generation, at the `base` preset.

Run it on an idle machine.
"""

import argparse
from functools import partial
from typing import Any

import keras_textgan as ktg
from keras_textgan.data import grammar
from keras_textgan.registry import MODEL_TYPES

SAMPLE_COUNT = 512
# Pretraining gives the samples realistic lengths, which determine the cost of a step.
PRETRAINING_STEPS = 150
# A multiple of the update periods of LaTextGAN's generator and n-gram critic.
LATENT_UPDATE_PERIOD = 50
# The model name and label columns of each case.
CASES: dict[str, tuple[str, Any]] = {
    **{name: (name, "Genre" if MODEL_TYPES[name].needs_labels else None) for name in MODEL_TYPES},
    "latextgan, by label": ("latextgan", "Genre"),
    "csgan, two attributes": ("csgan", ["Genre", "Lead"]),
}


def time_model(model_name: str, label_columns: Any) -> str:
    from timing import UNBOUNDED_STEPS, build_execution, measure_seconds

    model_class = MODEL_TYPES[model_name].load_class()
    rows: Any = grammar.plots(1000) if model_class.generates_stories else grammar.sentences(1000)
    corpus = ktg.data.read(rows, next(iter(rows[0])), label_columns)
    model = model_class.from_preset("base", corpus, privacy=False)
    first_stage = next(iter(model.stages().values()))
    steps = 1 if first_stage is model else PRETRAINING_STEPS
    first_stage.fit(first_stage.dataset(corpus, steps=steps), shuffle=False, verbose=0)

    period = LATENT_UPDATE_PERIOD if model.has_latents else 1
    model.compile(steps_per_execution=period)
    execution = build_execution(model, model.dataset(corpus, steps=UNBOUNDED_STEPS))
    step_seconds = measure_seconds(execution, 2) / period
    line = f"batch {model.batch_size:>3}, {1e3 * step_seconds:>6.1f} ms per step"
    if model.generates_text:
        generation_seconds = measure_seconds(partial(model.generate, SAMPLE_COUNT, seed=0), 1)
        line += f", {SAMPLE_COUNT / generation_seconds:>7,.0f} texts per second"
    return line


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", metavar="TEXT", help="filter the cases by name")
    name_filter = parser.parse_args().only
    ktg.runtime.start_tensorflow()
    for name, case in CASES.items():
        if name_filter in name:
            print(f"{name:<24} {time_model(*case)}", flush=True)


if __name__ == "__main__":
    main()
