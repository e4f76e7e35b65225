"""Planning, beside Hydra and Python."""

import json
import statistics
import time
import tomllib
from pathlib import Path

from harness import ROOT, Bench, Cost, row
from hydra import compose, initialize_config_dir

WIDE = str(ROOT / "benches/wide.toml")


def hydra_seconds_per_run(folder: Path) -> float:
    (folder / "config.yaml").write_text(json.dumps(tomllib.loads(Path(WIDE).read_text())["base"]))
    with initialize_config_dir(config_dir=str(folder), version_base=None):
        seconds = []
        for seed in range(100):
            began = time.perf_counter()
            compose("config", overrides=["model.width=512", "optim.lr=0.0001", f"seed={seed}"])
            seconds.append(time.perf_counter() - began)
    return statistics.median(seconds)


def planning(bench: Bench) -> None:
    plan = bench.median(bench.sweep, "plan", WIDE, "-o", "json")
    hydra = hydra_seconds_per_run(bench.folder)
    ratio = hydra * 100_000 / plan.seconds
    own, peer = f"{plan.seconds:.2f} s, {plan.megabytes:.0f} MB", f"Hydra `compose`: {hydra * 1000:.0f} ms a run"
    is_met = ratio >= 3000 and plan.megabytes < 300
    row("plan 100,000 runs as JSON", own, peer, f"{ratio:,.0f}×", "3,000×, 300 MB", is_met)

    def dry_run(runs: int, repeats: int = 0) -> Cost:
        seeds = f"grid.seed=range({runs // 100})"
        return bench.median(bench.sweep, "apply", WIDE, "--dry-run", "--set", seeds, repeats=repeats)

    small, large, vast = dry_run(10_000), dry_run(100_000), dry_run(1_000_000, repeats=1)
    ratio = large.seconds / small.seconds
    own, peer = f"{large.seconds:.2f} s", f"10,000 runs: {small.seconds:.3f} s"
    row("`apply --dry-run` of them", own, peer, f"{ratio:.1f}× the time", "at most 12×", ratio <= 12)
    own = f"{vast.seconds:.1f} s"
    row("`apply --dry-run` of a million", own, "", f"{vast.megabytes:,.0f} MB", "2,000 MB", vast.megabytes < 2000)

    # The system's own, which starts faster than one behind a version manager.
    python = bench.median("/usr/bin/python3", "-c", "pass", repeats=100)
    plan = bench.median(bench.sweep, "plan", "sweeps/lr.toml", repeats=100)
    own, peer = f"{plan.seconds * 1000:.1f} ms", f"`python3 -c pass`: {python.seconds * 1000:.1f} ms"
    ratio = python.seconds / plan.seconds
    row("`plan sweeps/lr.toml`", own, peer, f"{ratio:.1f}×", "faster", ratio > 1)
