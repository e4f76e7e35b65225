"""The runner: how full it keeps its slots, and what it costs a run."""

import json
import math
import os
import random
import statistics
import subprocess
import time
from datetime import datetime
from pathlib import Path

from harness import Bench, row

IDLE_SECONDS = 60
PROGRESS = """\
import sys
for step in range(100_000):
    sys.stdout.write(f"\\r{step}/100000 [00:10<00:20, 999.0it/s, loss={1 / (step + 1):.6f}]")
    sys.stdout.flush()
"""


def lengths(count: int, median: float, sigma: float, seed: int) -> list[float]:
    draws = random.Random(seed)
    return [round(draws.lognormvariate(math.log(median), sigma), 3) for _ in range(count)]


def apply(bench: Bench, settings: str, *flags: str) -> tuple[str, list[str]]:
    """Returns a new launch's id, and the command that makes it."""
    name = f"bench{time.monotonic_ns()}"
    file = bench.folder / f"{name}.toml"
    file.write_text(f"args = 'none'\n{settings}")
    return name, [bench.sweep, "apply", str(file), "--launch-id", name, *flags]


def sleeps(seconds: list[float]) -> str:
    """No `duration` tells sweep how long they take."""
    runs = f"zip = {{ n = 'range({len(seconds)})', seconds = {seconds} }}"
    return f"command = ['sleep', '{{{{ config.seconds }}}}']\nnode_fraction = 0.25\n{runs}\n"


def on_this_machine(bench: Bench) -> None:
    own, peer = 0.0, 0.0
    for seed in range(bench.repeats):
        seconds = lengths(64, 1, 0.7, seed)
        (bench.folder / "lengths").write_text("\n".join(map(str, seconds)))
        peer += bench.run("xargs", "-a", str(bench.folder / "lengths"), "-n1", "-P4", "sleep").seconds / bench.repeats
        own += bench.run(*apply(bench, sleeps(seconds), "--target=local", "--wait")[1]).seconds / bench.repeats
    work, ratio = "64 runs of unequal length, four at a time, `local`", own / peer
    row(work, f"{own:.1f} s", f"`xargs -P4`: {peer:.1f} s", f"{ratio:.2f}× the time", "at most 1.10×", ratio <= 1.1)


def in_pods(bench: Bench) -> None:
    held, used = 0.0, 0.0
    for seed in range(bench.repeats):
        seconds = lengths(256, 4, 0.5, seed)
        settings = "image = 'localhost/python:test'\nresources.gpu = 1\nmax_parallel = 4\n"
        name, command = apply(bench, settings + sleeps(seconds), "--wait")
        bench.run(*command)
        listed = subprocess.check_output(["kubectl", "get", "pods", "-l", f"launch-id={name}", "-ojson"], env=bench.env)
        for pod in json.loads(listed)["items"]:
            ended = pod["status"]["containerStatuses"][0]["state"]["terminated"]["finishedAt"]
            lifetime = datetime.fromisoformat(ended) - datetime.fromisoformat(pod["metadata"]["creationTimestamp"])
            held += lifetime.total_seconds() / bench.repeats
        used += sum(seconds) / 4 / bench.repeats
        bench.run(bench.sweep, "delete", name)
    own, peer, ratio = f"{held:.0f} GPU-seconds held", f"shares × lengths: {used:.0f}", held / used
    row("256 runs in 4 pods of 4", own, peer, f"{ratio:.2f}×", "at most 1.20×", ratio <= 1.2)


def progress_lines(bench: Bench) -> None:
    program = bench.folder / "progress.py"
    program.write_text(PROGRESS)
    settings = f"command = ['/usr/bin/python3', '{program}']\nmetrics.loss = 'min'"
    peer = bench.median("sh", "-c", f"/usr/bin/python3 {program} | cat >{bench.folder}/progress", repeats=9).seconds
    own = statistics.median(bench.run(*apply(bench, settings, "--target=local", "--wait")[1]).seconds for _ in range(9))
    work, ratio = "100,000 progress lines with a metric", own / peer
    row(work, f"{own:.2f} s", f"into `cat`: {peer:.2f} s", f"{ratio:.1f}× the time", "at most 5×", ratio <= 5)


def processor_seconds(group: int) -> float:
    """Returns the time of a process group's members, and of all the children that they have waited for."""
    ticks = 0
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            fields = stat.read_text().rpartition(") ")[2].split()
        except OSError:
            continue
        if int(fields[2]) == group:
            ticks += sum(map(int, fields[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")


def idle(bench: Bench) -> None:
    noted = bench.folder / "runner"
    runs = "command = ['sleep', '600']\nnode_fraction = 0.125\ngrid.n = 'range(8)'\nmetrics.loss = 'min'"
    name, command = apply(bench, f"{runs}\nsetup = 'echo $$ >{noted}'", "--target=local")
    bench.run(*command)
    time.sleep(10)
    runner = int(noted.read_text())
    before = processor_seconds(runner)
    time.sleep(IDLE_SECONDS)
    percent = 100 * (processor_seconds(runner) - before) / IDLE_SECONDS
    bench.run(bench.sweep, "delete", name)
    row("an idle container of 8 runs", f"{percent:.2f}% of a core", "", "", "at most 0.5%", percent <= 0.5)


def running(bench: Bench, kubeconfig: str) -> None:
    view = ["kubectl", "--kubeconfig", kubeconfig, "config", "view", "--raw", "--minify", "--flatten"]
    (bench.folder / "kubeconfig").write_bytes(subprocess.check_output(view))
    on_this_machine(bench)
    progress_lines(bench)
    idle(bench)
    in_pods(bench)
