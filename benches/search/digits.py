"""Tunes a real MLP with `sweep apply` and with Optuna, for the same CPU-seconds of training. It needs Linux."""

import argparse
import json
import math
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from searchers import distribution, load_optuna
from task import STEPS, Param, choice

WORKERS = 8
SPACE = (
    Param("learning_rate", 1e-5, 1, 1e-3),
    Param("alpha", 1e-6, 10, 1e-4),
    Param("batch_size", 32, 256, 200, integer=True),
    Param("width", 8, 128, 100, integer=True),
    Param("layers", 1, 2, 1, log=False, integer=True),
    choice("activation", "relu", "tanh", "logistic"),
    choice("solver", "adam", "sgd"),
)
# A tuner takes a seed, a scratch folder, the trainer's port, and a function that tells whether the budget is spent.
Tuner = Callable[[int, Path, int, Callable[[], bool]], None]


@contextmanager
def trainer(log: Path) -> Iterator[int]:
    """Yields the port."""
    command = [sys.executable, str(Path(__file__).with_name("digits_trainer.py")), str(log)]
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment, process_group=0) as process:
        try:
            assert process.stdout
            yield int(process.stdout.readline())
        finally:
            os.killpg(process.pid, signal.SIGTERM)


def tune_with_sweep(binary: Path, seed: int, folder: Path, port: int, is_spent: Callable[[], bool]) -> None:
    client = f'exec 3<>/dev/tcp/127.0.0.1/{port}; echo "$@" >&3; exec cat <&3'
    lines = [f"command = {json.dumps(['bash', '-c', client, 'client'])}", 'target = "local"', 'sampler = "bayes"']
    # The CPU time ends the search, long before this budget does.
    lines += ["budget = 10000", f"sample_seed = {seed}", f"node_fraction = {1 / WORKERS}"]
    lines += ['metrics.loss = "min"', f"early_stop.steps = {STEPS}"]
    lines += [f"random.{param.name} = {distribution(param)}" for param in SPACE]
    (folder / "digits.toml").write_text("\n".join(lines) + "\n")
    environment = {"PATH": os.environ["PATH"], "HOME": str(folder), "SWEEP_STATE_DIR": str(folder / "state")}
    run = partial(subprocess.run, cwd=folder, env=environment, check=True, stdout=subprocess.DEVNULL)
    run([binary, "apply", "digits.toml", "--yes"])
    try:
        deadline = time.monotonic() + 1200
        while not is_spent():
            if time.monotonic() > deadline:
                raise TimeoutError("the sweep has not spent its budget in 20 minutes")
            time.sleep(0.5)
    finally:
        run([binary, "delete", "last", "--yes"])


def tune_with_optuna(seed: int, folder: Path, port: int, is_spent: Callable[[], bool]) -> None:
    optuna = load_optuna()
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed), pruner=optuna.pruners.MedianPruner())

    def suggest(trial: Any, param: Param) -> Any:
        if param.choices:
            return trial.suggest_categorical(param.name, param.choices)
        suggest_number = trial.suggest_int if param.integer else trial.suggest_float
        return suggest_number(param.name, param.low, param.high, log=param.log)

    def objective(trial: Any) -> float:
        flags = " ".join(f"--{param.name}={suggest(trial, param)}" for param in SPACE)
        with socket.create_connection(("127.0.0.1", port)) as connection, connection.makefile() as lines:
            connection.sendall(f"{flags}\n".encode())
            for epoch, line in enumerate(lines, 1):
                loss = float(line.split("=")[-1])
                trial.report(loss, epoch)
                if epoch < STEPS and trial.should_prune():
                    raise optuna.TrialPruned
        return loss

    study.optimize(objective, n_jobs=WORKERS, callbacks=[lambda study, _: study.stop() if is_spent() else None])


def epochs_within(log: Path, seconds: float) -> tuple[list[dict[str, float]], bool]:
    """Returns the epochs that were trained within so much CPU time, and whether there are later ones."""
    epochs: list[dict[str, float]] = []
    # The last piece is empty, or a line that is being written.
    for line in log.read_text().split("\n")[:-1]:
        epoch = json.loads(line)
        seconds -= epoch["cpu"]
        if seconds < 0:
            return epochs, True
        epochs.append(epoch)
    return epochs, False


def best_loss(epochs: list[dict[str, float]]) -> float:
    finals = [epoch["loss"] for epoch in epochs if epoch["epoch"] == STEPS]
    return min(filter(math.isfinite, finals), default=math.nan)


def measure(tuner: Tuner, seed: int, seconds: float) -> list[float]:
    """Returns the best loss at half of the budget and at all of it, and how many runs were tried and finished."""
    with tempfile.TemporaryDirectory() as name:
        log = Path(name, "epochs.jsonl")
        log.touch()
        with trainer(log) as port:
            tuner(seed, Path(name), port, lambda: epochs_within(log, seconds)[1])
        half, whole = epochs_within(log, seconds / 2)[0], epochs_within(log, seconds)[0]
    numbers = [epoch["epoch"] for epoch in whole]
    return [best_loss(half), best_loss(whole), numbers.count(1), numbers.count(STEPS)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sweep", type=Path, default="target/release/sweep", help="the release binary")
    parser.add_argument("--seeds", type=int, default=8)
    parser.add_argument("--seconds", type=float, default=12, help="the CPU time of one search's training")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    tuners: dict[str, Tuner] = {"sweep": partial(tune_with_sweep, args.sweep.resolve()), "optuna": tune_with_optuna}
    results: dict[str, list[list[float]]] = {name: [] for name in tuners}
    for seed in range(args.seeds):
        for name, tuner in tuners.items():
            results[name].append(measure(tuner, seed, args.seconds))
            print(name, seed, results[name][-1], file=sys.stderr)
    print("| tuner | loss at half | loss at the end | tried | finished |\n" + "|---" * 5 + "|")
    for name, rows in results.items():
        cells = [f"{np.mean(c):.4g} ±{np.std(c, ddof=1) / math.sqrt(len(c)):.2g}" for c in np.transpose(rows)]
        print("|", " | ".join([name, *cells]), "|")


if __name__ == "__main__":
    main()
