"""Reads the file that is its last argument, with the library that is its first."""

import json
import sys

import yaml
from exchange import report
from omegaconf import OmegaConf


def omegaconf(file):
    return OmegaConf.to_container(OmegaConf.load(file), resolve=True, throw_on_missing=True)


library, path = sys.argv[1:]
with open(path, encoding="utf-8") as file:
    report({"json": json.load, "pyyaml": yaml.safe_load, "omegaconf": omegaconf}[library](file))
