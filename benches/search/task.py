"""What a benchmark task is: a space, a learning curve for each config, and two values that scale its regret."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Config = dict[str, float]
# The value after a step, counted from 1. Lower is better, and it is NaN once the run has diverged.
Curve = Callable[[int], float]
STEPS = 50


@dataclass(frozen=True)
class Param:
    name: str
    low: float
    high: float
    base: float  # What a practitioner would write untuned.
    log: bool = True
    integer: bool = False
    choices: tuple[str, ...] = ()  # If there are any, the value is the index of one.

    def _ends(self) -> tuple[float, float]:
        pad = 0.5 * self.integer
        low, high = self.low - pad, self.high + pad
        return (math.log(low), math.log(high)) if self.log else (low, high)

    def value(self, quantile: float) -> float:
        low, high = self._ends()
        x = low + float(quantile) * (high - low)
        x = math.exp(x) if self.log else x
        return min(max(round(x) if self.integer else x, self.low), self.high)

    def quantile(self, value: float) -> float:
        low, high = self._ends()
        return ((math.log(value) if self.log else value) - low) / (high - low)


def choice(name: str, *choices: str) -> Param:
    """The first choice is the base."""
    return Param(name, 0, len(choices) - 1, 0, log=False, integer=True, choices=choices)


def config_at(space: tuple[Param, ...], quantiles: Array) -> Config:
    return {param.name: param.value(quantile) for param, quantile in zip(space, quantiles, strict=True)}


@dataclass(frozen=True)
class Task:
    space: tuple[Param, ...]
    curve: Callable[[Config], Curve]
    best: float  # The best final value known.
    median: float  # The median final value of a random config.

    def regret(self, value: float) -> float:
        """Is 0 at the best value known, and 1 at the median, at anything worse and at NaN."""
        return min((value - self.best) / (self.median - self.best), 1.0) if math.isfinite(value) else 1.0


def measure_scale(space: tuple[Param, ...], curve: Callable[[Config], Curve]) -> tuple[float, float]:
    """Returns the best that local searches find from the six best of 2,000 random configs, and the median of those."""
    rng = np.random.default_rng(0)
    points = rng.random((2000, len(space)))
    finals = np.nan_to_num([curve(config_at(space, point))(STEPS) for point in points], nan=np.inf)
    best = finals.min()
    for start in finals.argsort()[:6]:
        point, value = points[start], finals[start]
        for spread in np.geomspace(0.5, 0.02, 400):
            move = spread * rng.normal(size=len(space)) * (rng.random(len(space)) < 0.35)
            near = np.clip(point + move, 0, 1)
            if (found := curve(config_at(space, near))(STEPS)) < value:
                point, value = near, found
        best = min(best, value)
    return float(best), float(np.median(finals))
