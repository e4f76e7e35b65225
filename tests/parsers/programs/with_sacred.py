from exchange import defaults, report
from sacred import SETTINGS, Experiment

SETTINGS.HOST_INFO.INCLUDE_CPU_INFO = SETTINGS.HOST_INFO.INCLUDE_GPU_INFO = False
SETTINGS.DISCOVER_SOURCES = SETTINGS.DISCOVER_DEPENDENCIES = "none"
SETTINGS.CAPTURE_MODE = "no"

experiment = Experiment("train", save_git_info=False)
experiment.add_config(defaults())


@experiment.automain
def main(_config):
    report({key: value for key, value in _config.items() if key != "seed"})
