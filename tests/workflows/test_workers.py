import json
import os
import socket
import subprocess
import sys

import model_cases
import pytest

# Prints each step and a hash of the final weights. Kills itself at the adversarial step `argv[1]`.
WORKER_SCRIPT = """
import hashlib, os, signal, sys
from keras_textgan import callbacks, workflows
from keras_textgan.data import grammar
from keras_textgan.training.run import TrainingRun

kill_step, settings = int(sys.argv[1]), {settings}
on_train_batch_end, train_stages = callbacks.Checkpoint.on_train_batch_end, TrainingRun.train_stages

def save_each_step(self, batch, logs=None):
    self.seconds = 0
    print("step", self.path.stem, self.model.step.numpy(), flush=True)
    if self.path.stem == "adversarial" and self.model.step.numpy() == kill_step:
        os.kill(os.getpid(), signal.SIGKILL)
    on_train_batch_end(self, batch, logs)

def train_and_print_hash(self, *args):
    summary = train_stages(self, *args)
    print(hashlib.sha256(b"".join(w.tobytes() for w in self.model.get_weights())).hexdigest())
    return summary

callbacks.Checkpoint.on_train_batch_end = save_each_step
TrainingRun.train_stages = train_and_print_hash
workflows.train(grammar.plots(12), "run", text_column="Plot", preset="tiny", steps=7, **settings)
"""
NO_KILL_STEP = -1


def find_free_address():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{listener.getsockname()[1]}"


def start_workers(directory, kill_steps):
    cluster = {"worker": [find_free_address(), find_free_address()]}
    script = WORKER_SCRIPT.format(settings=model_cases.get_settings("conditional"))
    workers = []
    for index, kill_step in enumerate(kill_steps):
        tf_config = {"cluster": cluster, "task": {"type": "worker", "index": index}}
        worker = subprocess.Popen(
            [sys.executable, "-c", script, str(kill_step)],
            env=os.environ | {"TF_CONFIG": json.dumps(tf_config)},
            cwd=directory,
            stdout=subprocess.PIPE,
            text=True,
        )
        workers.append(worker)
    return workers


def collect_output(workers, awaited_workers):
    """Returns the output lines of `awaited_workers`, and then kills all `workers`."""
    try:
        return [worker.communicate(timeout=240)[0].splitlines() for worker in awaited_workers]
    finally:
        for worker in workers:
            worker.kill()
            worker.wait()


@pytest.mark.slow
def test_cluster_resumes_after_worker_is_killed(tmp_path):
    workers = start_workers(tmp_path, kill_steps=[NO_KILL_STEP, 5])
    assert collect_output(workers, workers[1:])[0][-1] == "step adversarial 5"

    workers = start_workers(tmp_path, kill_steps=[NO_KILL_STEP, NO_KILL_STEP])
    chief_lines, worker_lines = collect_output(workers, workers)
    assert [worker.returncode for worker in workers] == [0, 0]
    assert chief_lines == worker_lines
    assert chief_lines[0] in ("step adversarial 5", "step adversarial 6")
    assert len(chief_lines[-1]) == 64
    assert (tmp_path / "run" / "model.keras").exists()
    assert (tmp_path / "run" / "report.html").exists()
    assert len(list((tmp_path / "run/logs/autoencoder/train").iterdir())) == 1
