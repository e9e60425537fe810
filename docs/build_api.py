"""Generates docs/api.md from the public docstrings. A test checks that it is current."""

import importlib
import inspect
import re
from annotationlib import Format
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import keras_textgan

API_PAGE = Path(__file__).with_name("api.md")
PACKAGES = ["workflows", "models", "data", "callbacks", "evaluation", "metrics", "layers"]
PACKAGES += ["losses", "networks", "decoding", "text", "pretrained", "randomness", "errors"]
# Keras documents these methods, and subclasses implement them without being called directly.
OMITTED_METHODS = {"build", "compute_mask", "compute_output_shape", "from_model_config"}


def format_signature(name: str, function: Any) -> str:
    signature = inspect.signature(function, annotation_format=Format.STRING)
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in signature.parameters.values()
        if parameter.name not in ("self", "cls")
    ]
    return re.sub(r"<function .*? at 0x\w+>", "...", f"{name}{inspect.Signature(parameters)}")


def format_docstring(docstring: str) -> str:
    """Converts argument sections to Markdown lists, and doctest examples to code blocks."""
    paragraphs = []
    for paragraph in re.split(r"\n\n+", inspect.cleandoc(docstring)):
        if paragraph.lstrip().startswith(">>>"):
            paragraphs.append(f"```pycon\n{inspect.cleandoc(paragraph)}\n```")
        else:
            paragraph = re.sub(r"^    (\*{0,2}\w[\w, ]*): ", r"- `\1`: ", paragraph, flags=re.M)
            paragraphs.append(re.sub(r"^ +", "  ", paragraph, flags=re.M))
    return "\n\n".join(paragraphs)


def format_entry(name: str, value: Any, documented_classes: set[type]) -> Iterator[str]:
    is_exception = inspect.isclass(value) and issubclass(value, Exception)
    yield f"### {name}\n\n`{name if is_exception else format_signature(name, value)}`"
    if value.__doc__:
        yield format_docstring(value.__doc__)
    for base in getattr(value, "__mro__", ()):
        # An inherited method is listed once, under the first class that has it.
        if base in documented_classes or not base.__module__.startswith(keras_textgan.__name__):
            continue
        documented_classes.add(base)
        for member_name, member in vars(base).items():
            is_property = isinstance(member, property | cached_property)
            function = member if is_property else getattr(member, "__func__", member)
            if member_name.startswith("_") or member_name in OMITTED_METHODS:
                continue
            if (is_property or inspect.isfunction(function)) and function.__doc__:
                title = member_name if is_property else format_signature(member_name, function)
                yield f"**`{base.__name__}.{title}`**\n\n{format_docstring(function.__doc__)}"


def build_page() -> str:
    sections = [
        "# API reference\n\n`make docs` generates this page from the docstrings.",
        " · ".join(f"[{package}](#{package})" for package in PACKAGES),
    ]
    documented_classes: set[type] = set()
    for package in PACKAGES:
        module = importlib.import_module(f"{keras_textgan.__name__}.{package}")
        sections.append(f"## {package}\n\n{module.__doc__}")
        for name in sorted(module.__all__, key=str.lower):
            value = getattr(module, name)
            if callable(value) and value.__module__.startswith(keras_textgan.__name__):
                sections += format_entry(name, value, documented_classes)
    return "\n\n".join(sections) + "\n"


if __name__ == "__main__":
    API_PAGE.write_text(build_page(), encoding="utf-8")
