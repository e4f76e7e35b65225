"""Declares booleans, lists and names in the way that the environment asks for."""

import argparse
import ast
import json
import os

from exchange import defaults, leaves, nested, report

BOOL, LIST = os.environ.get("BOOL", "lower"), os.environ.get("LIST", "words")


def reader(example):
    if isinstance(example, bool):
        return ast.literal_eval if BOOL == "python" else json.loads
    return type(example)


def declaration(default):
    if isinstance(default, bool) and BOOL == "flag":
        return {"action": "store_true"}
    if isinstance(default, bool) and BOOL == "no-flag":
        return {"action": argparse.BooleanOptionalAction, "default": default}
    if not isinstance(default, list):
        return {"type": reader(default), "default": default}
    item = reader(default[0])
    return {
        "words": {"type": item, "nargs": "*"},
        "repeat": {"type": item, "action": "append"},
        "comma": {"type": lambda text: [item(part) for part in text.split(",") if text]},
        "json": {"type": json.loads},
        "python": {"type": ast.literal_eval},
    }[LIST]


parser = argparse.ArgumentParser(allow_abbrev=False)
for key, default in leaves(defaults()):
    name = key.replace("_", "-") if "DASHES" in os.environ else key
    parser.add_argument(f"--{name}", dest=key, **declaration(default))
report(nested(vars(parser.parse_args())))
