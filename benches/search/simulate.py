"""Runs searches on a simulated clock, and appends each to a file of results. Searches that it has are skipped."""

import argparse
import heapq
import json
import warnings
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import recorded
import synthetic
from searchers import Asha, Random, Sweep, Tpe
from task import STEPS, Config, Curve, Param, Task

BUDGET = 100
SUITES = {
    "recorded": recorded.LCBENCH + recorded.TASKSET,
    "lcbench": recorded.LCBENCH,
    "taskset": recorded.TASKSET,
    "synthetic": list(synthetic.TASKS),
} | {name: [name] for name in synthetic.TASKS}


def methods(binary: str) -> dict[str, Callable[[tuple[Param, ...], int], Random]]:
    return {
        "random": Random,
        "tpe": Tpe,
        "tpe+median": partial(Tpe, stops_early=True),
        "random+asha": Asha,
        "sweep": partial(Sweep, binary),
        "sweep+base": partial(Sweep, binary, has_base=True),
        "sweep-no-stop": partial(Sweep, binary, stops_early=False),
    }


class Event(NamedTuple):
    """A run has reached a step, which the searcher is told next."""

    cost: float
    run: int
    step: int
    value: float


def events(curve: Callable[[Config], Curve], searcher: Random, workers: int, is_slow: bool) -> Iterator[Event]:
    """Keeps every worker busy, for ever."""

    def duration(step: int) -> float:
        # Starting a run costs as much as one step.
        return 0.1 * is_slow + (step + 1) / (STEPS + 1)

    runs: list[tuple[float, Curve]] = []  # Each has its starting time.
    due: list[tuple[float, int, int]] = []  # Each is a time, a run and a step.
    now = 0.0
    while True:
        while len(due) < workers:
            step = 1 if searcher.stops_early else STEPS
            heapq.heappush(due, (now + duration(step), len(runs), step))
            runs.append((now, curve(searcher.ask())))
        now, run, step = heapq.heappop(due)
        start, value_at = runs[run]
        value = value_at(step)
        yield Event(now * workers, run, step, value)
        if step == STEPS:
            searcher.finish(run, value)
        elif not searcher.report(run, step, value):
            heapq.heappush(due, (start + duration(step + 1), run, step + 1))


def simulate(task: Task, searcher: Random, workers: int, is_slow: bool, budget: int) -> dict[str, Any]:
    """Searches until the budget is spent. Only a run that reaches its end can win."""
    trace = [(0.0, 1.0)]  # It has the cost and the regret at each improvement.
    reported, finished = set(), 0
    for cost, run, step, value in events(task.curve, searcher, workers, is_slow):
        if cost > budget:
            break
        reported.add(run)
        if step == STEPS:
            finished += 1
            if task.regret(value) < trace[-1][1]:
                trace.append((round(cost, 3), round(task.regret(value), 5)))
    return {"trace": trace, "tried": len(reported), "finished": finished}


def read_results(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="a JSON-lines file")
    parser.add_argument("suite", choices=SUITES)
    parser.add_argument("methods", nargs="+", choices=methods(""))
    parser.add_argument("--sweep", type=Path, default="target/release/sweep", help="the release binary")
    parser.add_argument("--data", type=Path, help="the folder with the data of the recorded tasks")
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--workers", type=int, default=8)
    parser.add_argument("--budget", type=int, default=BUDGET, help="in full runs")
    parser.add_argument("--slow", action="store_true", help="each start costs a further 10%% of a full run")
    args = parser.parse_args()
    names = SUITES[args.suite]
    if args.data is None and names[0] not in synthetic.TASKS:
        parser.error(f"the suite {args.suite} needs --data; see docs/search-benchmark.md")
    tasks = {
        name: synthetic.load(name) if name in synthetic.TASKS else recorded.load(args.data, name) for name in names
    }
    # Optuna warns of each run that ends on NaN.
    warnings.simplefilter("ignore")
    settings = {"workers": args.workers, "slow": args.slow, "budget": args.budget}
    done = [row["search"] for row in read_results(args.results)]
    for seed, method, name in product(range(args.seeds), args.methods, names):
        search = settings | {"method": method, "task": name, "seed": seed}
        if search in done:
            continue
        searcher = methods(str(args.sweep.resolve()))[method](tasks[name].space, zlib.crc32(f"{name} {seed}".encode()))
        row = {"search": search} | simulate(tasks[name], searcher, args.workers, args.slow, args.budget)
        searcher.close()
        with args.results.open("a") as results:
            print(json.dumps(row), file=results)


if __name__ == "__main__":
    main()
