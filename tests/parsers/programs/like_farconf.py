"""Stands in for farconf, which is not on PyPI: each value replaces what is at its path."""

import json
import sys

from exchange import defaults, report

config = defaults()
for word in sys.argv[1:]:
    flag, path, text = word.split("=", 2)
    assert flag == "--set-json", word
    *parents, last = path.split(".")
    table = config
    for parent in parents:
        if not isinstance(table.get(parent), dict):
            table[parent] = {}
        table = table[parent]
    table[last] = json.loads(text)
report(config)
