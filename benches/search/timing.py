"""Times `sweep searcher` with 1,000 runs behind it. It counts the process's CPU time, so it needs Linux."""

import argparse
import statistics
from collections import defaultdict
from pathlib import Path
from typing import Any

import synthetic
from searchers import Sweep
from simulate import events

HISTORY = 1000
TIMED = 100


class TimedSweep(Sweep):
    milliseconds: dict[str, list[float]]
    asked = 0

    def cpu_milliseconds(self) -> float:
        threads = Path(f"/proc/{self.process.pid}/task").iterdir()
        return sum(int((thread / "schedstat").read_text().split()[0]) for thread in threads) / 1e6

    def call(self, **request: Any) -> Any:
        self.asked += "ask" in request
        if self.asked <= HISTORY:
            self.milliseconds = defaultdict(list)
            return super().call(**request)
        before = self.cpu_milliseconds()
        reply = super().call(**request)
        self.milliseconds["ask" if "ask" in request else "report"].append(self.cpu_milliseconds() - before)
        return reply


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sweep", type=Path, default="target/release/sweep", help="the release binary")
    args = parser.parse_args()
    print("| task | keys | early stopping | message | median ms | most ms |\n" + "|---" * 6 + "|")
    for name, stops_early in (("categories", True), ("wide", True), ("wide", False)):
        space, curve = synthetic.TASKS[name]
        searcher = TimedSweep(str(args.sweep.resolve()), space, 0, stops_early)
        search = events(curve, searcher, workers=8, is_slow=False)
        while searcher.asked < HISTORY + TIMED:
            next(search)
        searcher.close()
        for message, times in sorted(searcher.milliseconds.items()):
            figures = f"{statistics.median(times):.1f} | {max(times):.1f}"
            print(f"| {name} | {len(space)} | {stops_early} | {message} | {figures} |")


if __name__ == "__main__":
    main()
