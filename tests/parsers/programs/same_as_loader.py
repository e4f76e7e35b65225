"""Fails unless the config that it is passed equals what the library itself reads from the base file."""

import json
import sys
import tomllib
from pathlib import Path

import yaml
from hydra import compose, initialize_config_dir
from omegaconf import OmegaConf

library, base, *words = sys.argv[1:]


def load(path, overrides):
    text = Path(path).read_text(encoding="utf-8")
    if library == "hydra":
        with initialize_config_dir(str(Path.cwd()), version_base=None):
            return OmegaConf.to_container(compose(path, overrides), resolve=True)
    if library == "omegaconf":
        return OmegaConf.to_container(OmegaConf.load(path), resolve=True)
    if path.endswith(".toml"):
        return tomllib.loads(text)
    return json.loads(text) if path.endswith(".json") else yaml.safe_load(text)


passed = load("other.yaml", words) if library == "hydra" else load(words[0], [])
# As text, NaN equals itself, and 1 differs from 1.0 and from True.
assert repr(passed) == repr(load(base, [])), f"{passed} is not {load(base, [])}"
