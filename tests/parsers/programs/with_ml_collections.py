import os

from absl import app
from exchange import defaults, report
from ml_collections import ConfigDict, config_flags


def field(value):
    if isinstance(value, dict):
        return ConfigDict({key: field(child) for key, child in value.items()})
    if isinstance(value, list):
        kind = list if os.environ.get("LIST") == "items" else tuple
        return kind(field(item) for item in value)
    return value


def plain(value):
    if isinstance(value, (ConfigDict, dict)):
        return {key: plain(child) for key, child in value.items()}
    return [plain(item) for item in value] if isinstance(value, (list, tuple)) else value


config = config_flags.DEFINE_config_dict("config", field(defaults()))
app.run(lambda _: report(plain(config.value)))
