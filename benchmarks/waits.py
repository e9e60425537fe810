"""Measure user-visible latency: data preparation, the first step, commands and an export."""

import argparse
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial

import keras_textgan as ktg

TEXTGAN_COMMAND = [sys.executable, "-m", "keras_textgan.cli"]


def measure_process(command: list[str]) -> tuple[float, float]:
    """Runs `command` to completion, and returns its duration in seconds and peak memory in GB."""
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    usage = os.wait4(process.pid, 0)[2]
    return time.perf_counter() - start, usage.ru_maxrss / 1e6


def measure_time_to_output(command: list[str], expected: bytes, stream: str = "stdout") -> float:
    """Returns the seconds until `command` prints `expected` to `stream`."""
    start, output = time.perf_counter(), b""
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, stream: subprocess.PIPE}
    with subprocess.Popen(command, stdout=pipes["stdout"], stderr=pipes["stderr"]) as process:
        while expected not in output:
            if not (chunk := getattr(process, stream).read1()):
                raise RuntimeError(f"{command} exited before {expected!r}. Received: {output!r}")
            output += chunk
        process.kill()
    return time.perf_counter() - start


def time_preparation(file: str) -> None:
    ktg.runtime.start_tensorflow()
    model_class = ktg.models.LaTextGAN  # Imports the models before the timer starts.
    start = time.perf_counter()
    train = ktg.data.read(file).split(limit=1000).train
    model_class.from_preset("base", train, privacy=False).examples(train)
    seconds = time.perf_counter() - start
    peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"read, split, tokenize {len(train):,}: {seconds:.1f} s, {peak_gb:.1f} GB")


def time_first_steps(file: str) -> None:
    for model_name in ("latextgan", "lm", "csgan"):
        with tempfile.TemporaryDirectory() as directory:
            flags = "--model", model_name, "--no-privacy", "--out", directory
            seconds = measure_time_to_output(
                [*TEXTGAN_COMMAND, "train", file, *flags], b"loss", "stderr"
            )
            print(f"first step of {model_name}: {seconds:.1f} s")


def time_commands(run: str, max_count: int) -> None:
    for name, command in {
        "textgan --help": [*TEXTGAN_COMMAND, "--help"],
        "import tensorflow": [sys.executable, "-u", "-c", "import tensorflow; print()"],
        "first sentence of textgan generate": [*TEXTGAN_COMMAND, "generate", run],
    }.items():
        seconds = statistics.median(measure_time_to_output(command, b"\n") for _ in range(3))
        print(f"{name}: {seconds:.2f} s")
    for count in (max_count // 100, max_count):
        seconds, peak_gb = measure_process([*TEXTGAN_COMMAND, "generate", run, "-n", str(count)])
        print(f"textgan generate -n {count}: {seconds:.0f} s, {peak_gb:.2f} GB")


def time_export(run: str) -> None:
    model = ktg.workflows.load(run)
    import tensorflow as tf
    from timing import measure_seconds

    with tempfile.TemporaryDirectory() as directory:
        saved_model = tf.saved_model.load(str(ktg.workflows.export(run, directory)))

    def send_request(batch_size: int) -> object:
        inputs = {
            "seed": tf.random.uniform([batch_size], maxval=2**62, dtype=tf.int64),
            "temperature": tf.fill([batch_size], float(model.temperature)),
        }
        if model.label_names:
            inputs["label"] = tf.fill([batch_size], model.label_names[0])
        return saved_model.signatures["serving_default"](**inputs)["text"].numpy()

    print(f"export, batch 1: {1e3 * measure_seconds(partial(send_request, 1)):.1f} ms")
    print(f"export, batch 256: {256 / measure_seconds(partial(send_request, 256)):.0f} sentences/s")
    print(f"generate: {2048 / measure_seconds(partial(model.generate, 2048)):.0f} sentences/s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--prepare", metavar="FILE", help="read, split and tokenize this file")
    parser.add_argument("--first-step", metavar="FILE", help="start training on this labeled file")
    parser.add_argument("--run", metavar="DIR", help="generate from and export this run")
    parser.add_argument("--many", type=int, default=1_000_000, help="number of texts to stream")
    arguments = parser.parse_args()
    # Subprocesses run first, because they would inherit the peak memory of this process.
    if arguments.first_step:
        time_first_steps(arguments.first_step)
    if arguments.run:
        time_commands(arguments.run, arguments.many)
    if arguments.prepare:
        time_preparation(arguments.prepare)
    if arguments.run:
        time_export(arguments.run)


if __name__ == "__main__":
    main()
