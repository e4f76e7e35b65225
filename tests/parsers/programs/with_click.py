import os

import click
from exchange import defaults, leaves, nested, report

declared = list(leaves(defaults()))


def option(index, key, default):
    name = f"option_{index}"
    if isinstance(default, bool) and os.environ.get("BOOL") == "no-flag":
        return click.Option([f"--{key}/--no-{key}", name], default=default)
    if isinstance(default, list):
        return click.Option([f"--{key}", name], type=type(default[0]), multiple=True)
    return click.Option([f"--{key}", name], type=type(default), default=default)


def main(**given):
    report(nested({key: given[f"option_{at}"] for at, (key, _) in enumerate(declared)}))


options = [option(at, *leaf) for at, leaf in enumerate(declared)]
click.Command("train", params=options, callback=main)()
