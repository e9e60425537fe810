"""Add synthetic rows to a small labeled table, and report whether they help a classifier."""

import argparse
from itertools import compress

from keras_textgan import data, workflows
from keras_textgan.cli import augment
from keras_textgan.cli.console import configure_console, print_json

MAX_PRINTED_ROWS = 10

parser = argparse.ArgumentParser(description=__doc__)
augment.add_arguments(parser)
arguments = parser.parse_args()

with configure_console():
    options = augment.get_options(arguments)
    summary = workflows.augment_file(arguments.file, arguments.out, **options)
    if arguments.json:
        print_json(summary)
        raise SystemExit

    records = data.read_records(
        arguments.out,
        arguments.text_column,
        options["label_column"] or True,
        encoding=arguments.encoding,
    )
    rows = zip(records.labels or [], records.texts, strict=True)
    synthetic_rows = list(compress(rows, records.synthetic or []))
    for label, text in synthetic_rows[:: len(synthetic_rows) // MAX_PRINTED_ROWS + 1]:
        print(f"{label}: {text}")
    print()
    augment.print_summary(summary)
