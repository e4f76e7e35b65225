"""How the programs learn what to declare, and how they report what they were given."""

import json
import math
import os
from collections.abc import Mapping
from pathlib import Path


def defaults():
    """The program's own config. The type of each value is the type that it declares."""
    return json.loads(Path("defaults.json").read_text(encoding="utf-8"))


def leaves(table, prefix=""):
    for key, value in table.items():
        if isinstance(value, dict):
            yield from leaves(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def nested(flat):
    root = {}
    for dotted, value in flat.items():
        *parents, last = dotted.split(".")
        table = root
        for parent in parents:
            table = table.setdefault(parent, {})
        table[last] = value
    return root


def portable(value):
    """JSON has no infinity or NaN, and would turn any key into a string."""
    if isinstance(value, Mapping):
        assert all(isinstance(key, str) for key in value), list(value)
        return {key: portable(child) for key, child in value.items()}
    if isinstance(value, (list, tuple)):
        return [portable(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return {"$float": repr(value)}
    return value


def report(config):
    path = Path(f"arrived-{os.environ['SWEEP_RUN_INDEX']}.json")
    path.write_text(json.dumps(portable(config)), encoding="utf-8")
