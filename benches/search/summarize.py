"""Prints a table of the results that simulate.py stored.

Tasks weigh the same. A standard error is over seeds, with the tasks fixed.
"""

import argparse
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from simulate import BUDGET, SUITES, read_results
from task import Array

COSTS = np.arange(BUDGET + 1)


def regret_by_cost(row: dict[str, Any]) -> Array:
    trace = np.array(row["trace"])
    return np.asarray(trace[np.searchsorted(trace[:, 0], COSTS, side="right") - 1, 1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("suite", choices=SUITES)
    args = parser.parse_args()
    names = SUITES[args.suite]
    found: dict[tuple[bool, int, int, str], dict[int, dict[str, Any]]] = defaultdict(lambda: defaultdict(dict))
    for row in read_results(args.results):
        search = row["search"]
        if search["task"] in names:
            key = search["slow"], search["workers"], search["budget"], search["method"]
            found[key][search["seed"]][search["task"]] = row
    # A seed counts once every task has it.
    rows = {
        key: [[seed[name] for name in names] for seed in seeds.values() if len(seed) == len(names)]
        for key, seeds in found.items()
    }
    regrets = {key: np.array([[regret_by_cost(row) for row in seed] for seed in seeds]) for key, seeds in rows.items()}
    print("| method | workers | starts | seeds | at 25 | at 50 | at 100 | reaches TPE | tried | finished |")
    print("|---" * 10 + "|")
    for (is_slow, workers, budget, method), regret in sorted(regrets.items()):
        if len(regret) < 2:
            continue
        mean = regret.mean(axis=(0, 1))
        error = np.sqrt(regret.var(axis=0, ddof=1).mean(axis=0) / len(regret) / len(names))
        cells = [method, str(workers), "slow" if is_slow else "quick", str(len(regret))]
        cells += [f"{mean[cost]:.3f} ±{error[cost]:.3f}" if cost <= budget else "" for cost in (25, 50, 100)]
        tpe = regrets.get((is_slow, workers, BUDGET, "tpe"))
        if tpe is None or not tpe.size:
            cells.append("")
        else:
            has_reached = mean <= tpe.mean(axis=(0, 1))[BUDGET]
            cells.append(str(has_reached.argmax()) if has_reached.any() else f">{budget}")
        searches = [row for seed in rows[is_slow, workers, budget, method] for row in seed]
        cells += [f"{np.mean([row[count] for row in searches]):.0f}" for count in ("tried", "finished")]
        print("|", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
