"""Tasks from real training runs: LCBench and TaskSet. docs/search-benchmark.md says how to fill the data folder.

`python recorded.py DATA` writes DATA/reference.json, which scales their regret.
"""

import json
import os
import sys
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from task import STEPS, Array, Config, Curve, Param, Task, measure_scale

LCBENCH = [f"lcbench/{number}" for number in (126026, 167152, 167168, 168330, 189354, 189873)]
TASKSET = [f"taskset/patch{net}" for net in ("128_LSTM128_bs64", "32_GRU64_avg_bs128", "32_IRNN64_relu_avg_bs128")]

# These are in the order of the surrogate's inputs.
LCBENCH_SPACE = (
    Param("batch_size", 16, 512, 64, integer=True),
    Param("learning_rate", 1e-4, 0.1, 0.01),
    Param("momentum", 0.1, 0.99, 0.9, log=False),
    Param("weight_decay", 1e-5, 0.1, 1e-4, log=False),
    Param("num_layers", 1, 5, 3, log=False, integer=True),
    Param("max_units", 64, 1024, 256, integer=True),
    Param("max_dropout", 0, 1, 0.1, log=False),
)
# These are in the order of the table's columns.
TASKSET_SPACE = (
    Param("learning_rate", 1e-8, 10, 1e-3),
    Param("one_minus_beta1", 1e-4, 1, 0.1),
    Param("one_minus_beta2", 1e-6, 1, 1e-3),
    Param("epsilon", 1e-10, 1e3, 1e-8),
    Param("l1", 1e-8, 10, 1e-8),
    Param("l2", 1e-8, 10, 1e-8),
    Param("linear_decay", 1e-7, 1e-4, 1e-7),
    Param("exponential_decay", 1e-6, 1e-3, 1e-6),
)
# The surrogate is asked at these steps, and the rest is interpolated.
KNOTS = (1, 2, 3, 4, 6, 9, 16, 27, 38, STEPS)


@cache
def surrogate(data: Path) -> tuple[Any, dict[str, int]]:
    # The library sends telemetry unless this is set when it loads.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime  # type: ignore[import, unused-ignore]

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    ids = json.loads((data / "lcbench/encoding.json").read_text())["OpenML_task_id"]
    return onnxruntime.InferenceSession(data / "lcbench/model.onnx", options), ids


def lcbench_curve(data: Path, dataset: str, config: Config) -> Curve:
    """Returns the validation error in percent."""
    model, ids = surrogate(data)
    # Epoch 1 is the untrained network.
    rows = np.array([[step + 1, *(config[param.name] for param in LCBENCH_SPACE)] for step in KNOTS], np.float32)
    outputs = model.run(None, {"x_cat": np.full((len(KNOTS), 1), ids[dataset], np.int32), "x_cont": rows})[0]
    errors = np.interp(np.arange(1, STEPS + 1), KNOTS, 100 - outputs[:, 1])
    return lambda step: float(errors[step - 1])


@cache
def table(data: Path, network: str) -> tuple[Array, Array]:
    """Returns the quantiles and the losses of 1,000 real runs."""
    with np.load(data / f"taskset/{network}.npz") as stored:
        points = [[p.quantile(value) for p, value in zip(TASKSET_SPACE, row, strict=True)] for row in stored["configs"]]
        return np.array(points), np.where(np.isfinite(stored["loss"]), stored["loss"], np.nan).astype(float)


def taskset_curve(data: Path, network: str, config: Config) -> Curve:
    """Returns the validation loss of the nearest real run."""
    points, losses = table(data, network)
    point = [param.quantile(config[param.name]) for param in TASKSET_SPACE]
    nearest = losses[((points - point) ** 2).sum(axis=1).argmin()]
    return lambda step: float(nearest[step - 1])


def space_and_curve(data: Path, name: str) -> tuple[tuple[Param, ...], Callable[[Config], Curve]]:
    which = name.split("/")[1]
    if name in LCBENCH:
        return LCBENCH_SPACE, partial(lcbench_curve, data, which)
    return TASKSET_SPACE, partial(taskset_curve, data, which)


def load(data: Path, name: str) -> Task:
    scale = json.loads((data / "reference.json").read_text())[name]
    return Task(*space_and_curve(data, name), scale["best"], scale["median"])


def write_reference(data: Path) -> None:
    scales = {}
    for name in LCBENCH + TASKSET:
        best, median = measure_scale(*space_and_curve(data, name))
        if name in TASKSET:
            best = float(np.nanmin(table(data, name.split("/")[1])[1][:, -1]))
        scales[name] = {"best": best, "median": median}
    (data / "reference.json").write_text(json.dumps(scales, indent=1) + "\n")


if __name__ == "__main__":
    write_reference(Path(sys.argv[1]))
