"""Console output of commands and recipes: results on stdout, logs and errors on stderr."""

import atexit
import gc
import io
import json
import logging
import os
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from keras_textgan import runtime
from keras_textgan.errors import TextGANError

_GC_THRESHOLD = 200_000
_COLUMN_GAP = 3


@contextmanager
def configure_console() -> Iterator[None]:
    """Shows the package's logs, and exits with a one-line message on a user error or a signal."""
    # Importing and tracing create millions of long-lived objects, which each collection visits.
    gc.set_threshold(_GC_THRESHOLD)
    atexit.register(gc.freeze)
    logger, handler = logging.getLogger("keras_textgan"), logging.StreamHandler()
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        with runtime.interrupt_on_sigterm():
            yield
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader, such as `head`, has exited. Python's flush at exit would fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (TextGANError, OSError) as error:
        sys.exit(f"error: {error}")
    except MemoryError:
        sys.exit("error: Out of memory. Reduce the size of the data, the batch or the model.")
    except KeyboardInterrupt as interrupt:
        print("Interrupted. `train` and `augment` resume when repeated.", file=sys.stderr)
        is_sigterm = isinstance(interrupt, runtime.Terminated)
        sys.exit(128 + (signal.SIGTERM if is_sigterm else signal.SIGINT))
    except Exception as error:
        if not _is_tensorflow_system_error(error):
            raise
        sys.exit(f"error: {str(error).strip().splitlines()[0]}")
    finally:
        logger.removeHandler(handler)
        logger.propagate = True


def _is_tensorflow_system_error(error: Exception) -> bool:
    """Returns whether `error` is a TensorFlow error for exhausted resources or denied access."""
    tf = sys.modules.get("tensorflow")
    if tf is None:
        return False
    return isinstance(error, tf.errors.ResourceExhaustedError | tf.errors.PermissionDeniedError)


def print_json(content: dict[str, Any]) -> None:
    print(json.dumps(content, indent=2, ensure_ascii=False))


def print_table(rows: Sequence[Sequence[str]]) -> None:
    """Prints `rows` with the first column left-aligned and the others right-aligned.

    Cells are printed literally: without markup, wrapping or truncation.
    """
    # Deferred imports keep `--help` fast.
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    columns = [Column(justify="right" if index else "left") for index in range(len(rows[0]))]
    table = Table(
        *columns, box=None, show_header=False, pad_edge=False, padding=(0, 0, 0, _COLUMN_GAP)
    )
    for row in rows:
        table.add_row(*map(Text, row))
    buffer = io.StringIO()
    Console(file=buffer, width=sys.maxsize, force_jupyter=False).print(table)
    print(buffer.getvalue(), end="")


def print_summary(summary: dict[str, Any]) -> None:
    """Prints the summary that `workflows.train` returns."""
    # Deferred imports keep `--help` fast.
    from keras_textgan.evaluation import formatting
    from keras_textgan.training.run_directory import describe_classifier_accuracy

    print(f"The saved model is from the {summary['model_from']} stage.")
    if "generated" in summary:
        rows = formatting.format_metric_rows([summary["generated"], summary["real"]])
        print_table([["", "generated", "real"], *rows])
    if description := describe_classifier_accuracy(summary):
        print(description)
    # The summaries of classifiers, and of format 1 runs, have no assessment.
    if "assessment" in summary:
        print("\nThe first samples, unselected:")
        print("\n".join(f"  {line}" for line in summary["samples"]))
        print(f"\n{summary['assessment']['text']}\n")
