"""Generates the settings table of models.md from the config classes. `make docs` runs this."""

import json
import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from keras_textgan.models.config import Setting
from keras_textgan.registry import MODEL_TYPES

PAGE = Path(__file__).with_name("models.md")
_TABLE = re.compile(r"^\| Setting \| Description .*\n(?:\|.*\n)*", re.MULTILINE)


def format_value(value: Any) -> str:
    """Returns `value` as it is written after `--set NAME=`."""
    if isinstance(value, Mapping):
        return "per stage"
    return value if isinstance(value, str) else json.dumps(value).replace("null", "none")


def format_by_model(texts: Mapping[str, str]) -> str:
    """Returns the most common text, followed by the exceptions and the models that have them."""
    models_by_text = defaultdict(list)
    for model, text in texts.items():
        models_by_text[text].append(model)
    (common_text, _), *exceptions = sorted(models_by_text.items(), key=lambda item: -len(item[1]))
    parts = [common_text, *(f"{', '.join(models)}: {text}" for text, models in exceptions)]
    return "<br>".join(filter(None, parts))


def format_model_names(models: list[str]) -> str:
    other_models = [model for model in MODEL_TYPES if model not in models]
    if len(other_models) < len(models):
        return f"all except {', '.join(other_models)}" if other_models else "all"
    return ", ".join(models)


def build_settings_table() -> str:
    """Returns a Markdown table with one row per setting and meaning."""
    rows: dict[tuple[str, str], dict[str, tuple[Setting, Any]]] = defaultdict(dict)
    for model, model_type in MODEL_TYPES.items():
        config = model_type.load_class().presets["base"]
        for name, setting in config.get_settings().items():
            rows[name, setting.help][model] = setting, getattr(config, name)
    lines = ["| Setting | Description | Models | Values | `base` | Requires |", "|---" * 6 + "|"]
    for (name, description), entries in rows.items():
        values, defaults, conditions = {}, {}, {}
        for model, (setting, default) in entries.items():
            values[model] = setting.describe_values()
            defaults[model] = format_value(default)
            conditions[model] = "; ".join(condition.description for condition in setting.conditions)
        cells = [f"`{name}`", description, format_model_names(list(entries))]
        cells += map(format_by_model, (values, defaults, conditions))
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines) + "\n"


def build_page() -> str:
    """Returns models.md with the current table."""
    (table,) = _TABLE.findall(page := PAGE.read_text("utf-8"))
    return page.replace(table, build_settings_table())


if __name__ == "__main__":
    PAGE.write_text(build_page(), encoding="utf-8")
