"""A field whose name starts with `maybe` is optional."""

import dataclasses
import os
from typing import Optional

import tyro
from exchange import defaults, report


def declare(value):
    """The type of a field, and its default."""
    if isinstance(value, list):
        kind = declare(value[0])[0]
        if isinstance(value[0], dict):
            return list[kind], [kind(**item) for item in value]
        return list[kind], value
    if not isinstance(value, dict):
        return type(value), value
    fields = []
    for key, child in value.items():
        kind, default = declare(child)
        kind = Optional[kind] if key.startswith("maybe") else kind  # noqa: UP045
        fields.append((key, kind, dataclasses.field(default_factory=lambda it=default: it)))
    kind = dataclasses.make_dataclass("Config", fields)
    return kind, kind()


markers = {
    ("BOOL", "python"): tyro.conf.FlagConversionOff,
    ("LIST", "python"): tyro.conf.UsePythonSyntaxForLiteralCollections,
}
config = [marker for (name, value), marker in markers.items() if os.environ.get(name) == value]
report(dataclasses.asdict(tyro.cli(declare(defaults())[0], config=config)))
