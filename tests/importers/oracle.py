"""Asks the real Hydra, W&B and seml which runs a sweep has: `oracle.py QUESTION REQUEST.json` prints JSON.

Only their parsers and generators are called, none of which opens a connection.
"""

import json
import math
import sys


def hydra_jobs(jobs):
    """Each list of overrides as Hydra's parser reads it."""
    from hydra.core.override_parser.overrides_parser import OverridesParser

    parser = OverridesParser.create()
    parsed = [parser.parse_overrides(job) for job in jobs]
    assert not any(one.is_sweep_override() for job in parsed for one in job)
    return [
        {one.get_key_element(): one.value() for one in job if one.key_or_group != "hydra.run.dir"} for job in parsed
    ]


def hydra_sweeps(lines):
    """The jobs that the basic sweeper makes of each list of overrides, or None if it refuses."""
    from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
    from hydra.core.override_parser.overrides_parser import OverridesParser
    from hydra.errors import HydraException

    def sweep(line):
        try:
            return hydra_jobs(BasicSweeper.split_arguments(OverridesParser.create().parse_overrides(line), None)[0])
        except (HydraException, ValueError):
            return None

    return [sweep(line) for line in lines]


def optuna_draws(request):
    """Draws from the distributions that Hydra's Optuna sweeper makes of a `search_space` and of overrides."""
    import optuna
    import yaml
    from hydra_plugins.hydra_optuna_sweeper import _impl as plugin

    with open(request["file"]) as file:
        written = yaml.safe_load(file)["hydra"]["sweeper"]["search_space"]
    space = {key: plugin.create_optuna_distribution_from_config(entry) for key, entry in written.items()}
    space.update(plugin.create_params_from_overrides(request["overrides"])[0])
    sampler = optuna.samplers.RandomSampler(seed=0)
    return [
        {key: sampler.sample_independent(None, None, key, law) for key, law in space.items()}
        for _ in range(request["most"])
    ]


def wandb_first_checks(hyperbands):
    """How many values a hopeless run has logged when W&B first stops it, for each `early_terminate`."""
    from sweeps import RunState, SweepRun, stop_runs

    def is_stopped(hyperband, count):
        config = {"method": "grid", "metric": {"name": "loss"}, "early_terminate": hyperband, "parameters": {}}
        runs = [SweepRun(state=RunState.running, history=[{"loss": loss}] * count) for loss in range(9)]
        return bool(stop_runs(config, runs))

    return [next(count for count in range(1, 100) if is_stopped(hyperband, count)) for hyperband in hyperbands]


def wandb_sweeps(requests):
    """Several at once, since the import takes seconds."""
    return [wandb_runs(request) for request in requests]


def wandb_runs(request):
    import numpy
    import sweeps
    import yaml

    numpy.random.seed(0)
    with open(request["file"]) as file:
        config = yaml.safe_load(file)
    # With no results to learn from, Bayesian search draws at random too.
    if config["method"] == "bayes":
        config["method"] = "random"
    runs = sweeps.next_runs(config, [], n=request["most"])
    return [{key: entry["value"] for key, entry in run.config.items()} for run in runs if run]


def seml_runs(file):
    import random

    import numpy
    from seml.experiment.config import generate_configs, read_config

    random.seed(0)
    numpy.random.seed(0)
    return generate_configs(read_config(file)[2])


def sacred_configs(jobs):
    from sacred.arg_parser import get_config_updates

    return [get_config_updates(job)[0] for job in jobs]


def strict(value):
    """JSON has no infinity or NaN."""
    if isinstance(value, dict):
        return {key: strict(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [strict(item) for item in value]
    return {"float": str(value)} if isinstance(value, float) and not math.isfinite(value) else value


if __name__ == "__main__":
    asks = [hydra_jobs, hydra_sweeps, optuna_draws, seml_runs, sacred_configs]
    asks += [wandb_first_checks, wandb_runs, wandb_sweeps]
    questions = {ask.__name__: ask for ask in asks}
    with open(sys.argv[2]) as request:
        answer = questions[sys.argv[1]](json.load(request))
    json.dump(strict(answer), sys.stdout, default=lambda number: number.item())
