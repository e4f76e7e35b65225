"""Made-up tasks, with what the recorded ones lack: categories, optima inside the space, and other sizes of space."""

import math
import random
from collections.abc import Callable
from functools import cache

from task import STEPS, Config, Curve, Param, Task, choice, measure_scale


def learning(config: Config, final: float, speed: float, noise: float, diverges_at: float = math.inf) -> Curve:
    """Returns a power law that falls from 3 towards `final`. The noise is the run's own, plus some for each step."""
    rng = random.Random(repr(sorted(config.items())))
    luck = rng.gauss(0, noise)

    @cache
    def value(step: int) -> float:
        if step >= diverges_at:
            return math.nan
        left: float = ((1 + speed * step) ** -0.7 - (1 + speed * STEPS) ** -0.7) / (1 - (1 + speed * STEPS) ** -0.7)
        return (final + (3 - final) * left) * (1 + luck + rng.gauss(0, noise))

    return value


def saturate(penalty: float) -> float:
    """Turns a penalty into a final loss from 0.5 to 3, which is chance."""
    return 3 - 2.5 * math.exp(-penalty)


CATEGORIES = (
    choice("optimizer", "adam", "sgd", "lion", "rmsprop"),
    choice("activation", "relu", "tanh", "gelu", "sigmoid", "elu"),
    choice("schedule", "constant", "cosine", "step"),
    choice("norm", "batch", "none", "layer"),
    Param("learning_rate", 1e-5, 1, 1e-3),
    Param("weight_decay", 1e-6, 0.1, 1e-4),
    Param("layers", 1, 8, 3, log=False, integer=True),
)


def categories(config: Config) -> Curve:
    """Each optimizer has its own best learning rate, depth needs a norm, and the best schedule starts slowly."""
    optimizer, activation, schedule, norm = (int(config[param.name]) for param in CATEGORIES[:4])
    excess = math.log10(config["learning_rate"]) - (-2.7, -0.9, -3.7, -3.0)[optimizer]
    penalty = (0.03, 0.05, 0.0, 0.08)[optimizer] + (0.25 if excess > 0 else 0.1) * excess**2
    penalty += (0.03, 0.12, 0.0, 0.3, 0.05)[activation] + (0.08, 0.0, 0.04)[schedule] + (0.0, 0.04, 0.02)[norm]
    penalty += 0.015 * (math.log10(config["weight_decay"]) + 2.5) ** 2
    penalty += 0.008 * (config["layers"] - (6, 2, 5)[norm]) ** 2
    speed = 10 ** (0.3 * excess) * (1, 0.6, 0.9)[schedule]
    return learning(config, saturate(penalty), speed, 0.01, 20 / excess**4 if excess > 1 else math.inf)


def unit_cube(size: int) -> tuple[Param, ...]:
    return tuple(Param(f"x{i}", 0, 1, 0.5, log=False) for i in range(size))


def crossing(config: Config) -> Curve:
    """The configs that start fastest do not end best."""
    x = list(config.values())
    penalty = 3 * (x[0] - 0.35) ** 2 + 1.5 * (x[1] - 0.65) ** 2 + 2 * (x[2] - x[0] - 0.2) ** 2 + 0.5 * (x[3] - 0.3) ** 2
    return learning(config, saturate(penalty), 10 ** (1.2 * x[0] - 0.6 * x[1] - 0.6), 0.005)


def noisy(config: Config) -> Curve:
    """A narrow valley beside a cliff, with much noise."""
    x = list(config.values())
    penalty = 8 * (x[0] - 0.6 - 0.2 * (x[1] - 0.5)) ** 2 + (x[1] - 0.7) ** 2 + 0.4 * (x[2] - 0.25) ** 2
    return learning(config, saturate(penalty), 0.5 + x[0], 0.04, 12 if x[0] > 0.72 else math.inf)


def wide(config: Config) -> Curve:
    """Of 16 keys, a few matter much and most hardly at all."""
    x = list(config.values())
    penalty = sum(3 * 0.65**i * (x[5 * i % 16] - 0.15 - 0.7 * (0.618 * (i + 1) % 1)) ** 2 for i in range(16))
    return learning(config, saturate(penalty), 10 ** (0.5 * x[0] - 0.4 * x[3]), 0.01)


def basins(config: Config) -> Curve:
    """Of three basins, the deepest is the narrowest."""
    centres = ((0.2, 0.7, 0.3, 0.8, 0.4), (0.75, 0.3, 0.6, 0.35, 0.7), (0.5, 0.85, 0.85, 0.2, 0.2))
    gaps = [math.dist(list(config.values()), centre) ** 2 for centre in centres]
    return learning(config, saturate(min(3 * gaps[0], 0.12 + gaps[1], 0.2 + 1.2 * gaps[2])), 0.7, 0.01)


TASKS: dict[str, tuple[tuple[Param, ...], Callable[[Config], Curve]]] = {
    "categories": (CATEGORIES, categories),
    "crossing": (unit_cube(4), crossing),
    "noisy": (unit_cube(3), noisy),
    "wide": (unit_cube(16), wide),
    "basins": (unit_cube(5), basins),
}


def load(name: str) -> Task:
    return Task(*TASKS[name], *measure_scale(*TASKS[name]))
