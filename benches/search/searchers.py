"""The searchers that are compared: sweep itself and its peers."""

import bisect
import json
import math
import subprocess
import tempfile
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from task import STEPS, Config, Param, config_at


class Random:
    """Random search, and the interface of every searcher. Runs are numbered in the order of `ask`."""

    stops_early = False

    def __init__(self, space: tuple[Param, ...], seed: int) -> None:
        self.space, self.rng = space, np.random.default_rng(seed)

    def ask(self) -> Config:
        return config_at(self.space, self.rng.random(len(self.space)))

    def report(self, run: int, step: int, value: float) -> bool:
        """Returns whether the run stops for good."""
        return False

    def finish(self, run: int, value: float) -> None:
        pass

    def close(self) -> None:
        pass


class Asha(Random):
    """Ray Tune's rule and defaults: stop if worse than the best quartile of earlier arrivals. NaN never stops."""

    stops_early = True

    def __init__(self, space: tuple[Param, ...], seed: int) -> None:
        super().__init__(space, seed)
        self.rungs: dict[int, list[float]] = {1: [], 4: [], 16: []}

    def report(self, run: int, step: int, value: float) -> bool:
        if step not in self.rungs or math.isnan(value):
            return False
        earlier = self.rungs[step]
        stop = bool(earlier and value > np.percentile(earlier, 25))
        bisect.insort(earlier, value)
        return stop


def load_optuna() -> Any:
    """Imports it by name, so that the type checker needs neither it nor SciPy."""
    optuna, special = import_module("optuna"), import_module("scipy.special")
    # These are the same functions as Optuna's own in pure Python, and several times as fast.
    faster = {"_ndtr": special.ndtr, "_log_ndtr": special.log_ndtr, "_ndtri_exp": special.ndtri_exp}
    vars(import_module("optuna.samplers._tpe._truncnorm")).update(faster)
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    return optuna


class Tpe(Random):
    """Optuna's default sampler, and optionally its default pruner, which is the median rule."""

    def __init__(self, space: tuple[Param, ...], seed: int, stops_early: bool = False) -> None:
        super().__init__(space, seed)
        optuna = load_optuna()
        self.stops_early, self.pruned = stops_early, optuna.trial.TrialState.PRUNED
        self.study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed))
        self.trials: list[Any] = []
        self.distributions: dict[str, Any] = {}
        for p in space:
            if p.choices:
                self.distributions[p.name] = optuna.distributions.CategoricalDistribution(range(len(p.choices)))
            elif p.integer:
                self.distributions[p.name] = optuna.distributions.IntDistribution(int(p.low), int(p.high), p.log)
            else:
                self.distributions[p.name] = optuna.distributions.FloatDistribution(p.low, p.high, p.log)

    def ask(self) -> Config:
        self.trials.append(self.study.ask(self.distributions))
        return {param.name: self.trials[-1].params[param.name] for param in self.space}

    def report(self, run: int, step: int, value: float) -> bool:
        self.trials[run].report(value, step)
        stop = bool(self.trials[run].should_prune())
        if stop:
            self.study.tell(self.trials[run], state=self.pruned)
        return stop

    def finish(self, run: int, value: float) -> None:
        self.study.tell(self.trials[run], value)


def distribution(param: Param) -> str:
    """Returns its value under [random], as TOML."""
    kind = "loguniform" if param.log else "randint" if param.integer else "uniform"
    step = ", step=1" if param.log and param.integer else ""
    return json.dumps(list(param.choices) or f"{kind}({param.low!r}, {param.high!r}{step})")


def sweep_file(space: tuple[Param, ...], seed: int, stops_early: bool, has_base: bool) -> str:
    lines = ['command = "true"', 'target = "local"', 'sampler = "bayes"', "budget = 100", f"sample_seed = {seed}"]
    lines.append('metrics.loss = "min"')
    if stops_early:
        lines.append(f"early_stop.steps = {STEPS}")
    for p in space:
        lines.append(f"random.{p.name} = {distribution(p)}")
        if has_base:
            lines.append(f"base.{p.name} = {json.dumps(p.choices[int(p.base)] if p.choices else p.base)}")
    return "\n".join(lines) + "\n"


class Sweep(Random):
    """The product, through `sweep searcher`."""

    def __init__(
        self, binary: str, space: tuple[Param, ...], seed: int, stops_early: bool = True, has_base: bool = False
    ) -> None:
        super().__init__(space, seed)
        self.stops_early, self.pruned = stops_early, set[int]()
        self.folder = tempfile.TemporaryDirectory()
        file = Path(self.folder.name, "search.toml")
        file.write_text(sweep_file(space, seed, stops_early, has_base))
        self.process = subprocess.Popen(
            [binary, "searcher", file],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env={"HOME": self.folder.name, "SWEEP_STATE_DIR": self.folder.name},
        )

    def call(self, **request: Any) -> Any:
        assert self.process.stdin and self.process.stdout
        self.process.stdin.write(json.dumps(request) + "\n")
        self.process.stdin.flush()
        reply = json.loads(self.process.stdout.readline())
        self.pruned.update(reply.get("prune", ()))
        return reply

    def ask(self) -> Config:
        config = self.call(ask=True)["config"]
        return {p.name: p.choices.index(config[p.name]) if p.choices else config[p.name] for p in self.space}

    def report(self, run: int, step: int, value: float) -> bool:
        if run not in self.pruned:
            self.call(run=run, step=step, value=value if math.isfinite(value) else "nan")
        return run in self.pruned

    def finish(self, run: int, value: float) -> None:
        self.call(run=run, step=STEPS, value=value if math.isfinite(value) else "nan", end="succeeded")

    def close(self) -> None:
        self.process.communicate()
        self.folder.cleanup()
