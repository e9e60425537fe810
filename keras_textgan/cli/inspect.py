"""`textgan inspect`: print how a file is parsed."""

import argparse
import json
import sys
from collections import Counter
from typing import Any

from keras_textgan.data import Records, clean, read_records
from keras_textgan.data.reading import MAX_TEXT_CHARACTERS
from keras_textgan.data.records import describe_dropped

_MAX_LISTED_ITEMS = 20


def run(arguments: argparse.Namespace) -> None:
    """Prints the columns, classes, dropped rows and first texts of `arguments.file`."""
    records = read_records(
        arguments.file,
        arguments.text_column,
        arguments.label_column,
        encoding=arguments.encoding,
        keep_lines=arguments.keep_lines,
    )
    report = _build_report(records)
    # On Windows, redirected output has a legacy encoding.
    encoding = (sys.stdout.encoding or "utf-8").lower()
    if arguments.json:
        print(json.dumps(report, indent=2, ensure_ascii=encoding != "utf-8"))
    else:
        print(_format_report(report).encode(encoding, "backslashreplace").decode(encoding))


def _build_report(records: Records) -> dict[str, Any]:
    label_counts = Counter(records.labels or ())
    unlabeled_count = label_counts.pop("", 0)
    texts, notes = records.texts[:_MAX_LISTED_ITEMS], list(records.notes)
    if records.synthetic:
        notes.append(f"Synthetic rows, which are never held out: {sum(records.synthetic):,}.")
    return {
        "rows": len(records.texts),
        "text_column": records.text_column,
        "label_column": records.label_column,
        "labels": dict(label_counts.most_common()),
        "texts": [clean(_truncate(text, MAX_TEXT_CHARACTERS)) for text in texts],
        "dropped": records.dropped | ({"no label": unlabeled_count} if unlabeled_count else {}),
        "notes": notes,
    }


def _format_report(report: dict[str, Any]) -> str:
    lines = [f"Rows:    {report['rows']:,} with text, in column {report['text_column']!r}"]
    if label_counts := list(report["labels"].items()):
        lines.append(f"Classes: {len(label_counts):,}, in column {report['label_column']!r}")
        for name, count in label_counts[:_MAX_LISTED_ITEMS]:
            lines.append(f"{count:>9,}  {_truncate(name, 80)}")
        if len(label_counts) > _MAX_LISTED_ITEMS:
            lines.append(f"{'':>9}  and {len(label_counts) - _MAX_LISTED_ITEMS:,} more")
    else:
        lines.append("Classes: none found; select their column with --label-column")
    lines.append(f"Dropped: {describe_dropped(report['dropped']) or 'nothing'}")
    lines += [f"Note:    {note}" for note in report["notes"]]
    lines += ["First texts:", *(f"  {_truncate(text, 97)}" for text in report["texts"])]
    return "\n".join(lines)


def _truncate(text: str, max_length: int) -> str:
    return text if len(text) <= max_length else text[: max_length - 1] + "…"
