"""Measures sweep beside its peers in one run, and prints the table of docs/performance.md.

Run it through benches/compare, which builds sweep, installs Hydra and starts a cluster.
"""

import argparse
import asyncio
import json
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from hydra import compose, initialize_config_dir

ROOT = Path(__file__).resolve().parent.parent
WIDE = str(ROOT / "benches/wide.toml")
JOBS = 1000
ROUND_TRIP = 0.040
SETTLING = 6  # seconds, for the controllers to finish with the step before


@dataclass
class Cost:
    seconds: float
    megabytes: float
    cpu_seconds: float = 0


class Bench:
    """Runs commands with a home, a state directory and a kubeconfig of their own."""

    def __init__(self, sweep: str, folder: Path, repeats: int) -> None:
        self.sweep, self.folder, self.repeats = sweep, folder, repeats
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder),
            "KUBECONFIG": str(folder / "kubeconfig"),
            "SWEEP_STATE_DIR": str(folder / "state"),
        }

    def run(self, *command: str, output: str = os.devnull) -> Cost:
        with open(output, "wb") as out, tempfile.TemporaryFile() as errors:
            began = time.perf_counter()
            child = subprocess.Popen(command, env=self.env, cwd=ROOT, stdout=out, stderr=errors)
            _, status, usage = os.wait4(child.pid, 0)
            seconds = time.perf_counter() - began
            if status != 0:
                errors.seek(0)
                sys.exit(f"{' '.join(command)} failed:\n{errors.read().decode()}")
        return Cost(seconds, usage.ru_maxrss * 1024 / 1e6, usage.ru_utime + usage.ru_stime)

    def median(self, *command: str, repeats: int = 0) -> Cost:
        costs = [self.run(*command) for _ in range(repeats or self.repeats)]
        return Cost(statistics.median(cost.seconds for cost in costs), max(cost.megabytes for cost in costs))


def row(work: str, own: str, peer: str, result: str, goal: str, is_met: bool) -> None:
    print(f"| {work} | {own} | {peer} | {result} | {goal}{'' if is_met else ', **missed**'} |", flush=True)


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


def start_delay(host: str, port: int) -> int:
    """Listens on loopback, and passes bytes on to the server half a round trip late in each direction."""

    async def pump(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        queue: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue()

        async def deliver() -> None:
            while True:
                due, data = await queue.get()
                await asyncio.sleep(due - time.monotonic())
                if not data or writer.is_closing():
                    return writer.close()
                writer.write(data)

        delivery, data = asyncio.create_task(deliver()), b"?"
        while data:
            try:
                data = await reader.read(1 << 20)
            except ConnectionError:
                data = b""
            queue.put_nowait((time.monotonic() + ROUND_TRIP / 2, data))
        await delivery

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        await asyncio.sleep(ROUND_TRIP)  # the TCP handshake
        far_reader, far_writer = await asyncio.open_connection(host, port)
        await asyncio.gather(pump(reader, far_writer), pump(far_reader, writer))

    loop = asyncio.new_event_loop()
    server = loop.run_until_complete(asyncio.start_server(serve, "127.0.0.1", 0))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return int(server.sockets[0].getsockname()[1])


class Launches:
    """Launches of 1,000 suspended Jobs, so that what is timed is the client and the API server."""

    def __init__(self, bench: Bench, kubeconfig: str) -> None:
        self.bench, self.made = bench, 0
        view = ["kubectl", "--kubeconfig", kubeconfig, "config", "view", "--raw", "--minify", "--flatten", "-o", "json"]
        self.config = json.loads(subprocess.check_output(view))
        self.near = self.config["clusters"][0]["cluster"]["server"]
        url = urlsplit(self.near)
        self.far = f"https://127.0.0.1:{start_delay(url.hostname, url.port)}"

    def use(self, server: str) -> None:
        self.config["clusters"][0]["cluster"]["server"] = server
        (self.bench.folder / "kubeconfig").write_text(json.dumps(self.config))

    def apply(self) -> tuple[str, list[str]]:
        """A new launch's id, and the command that makes it."""
        self.made += 1
        name = f"bench{self.made}"
        sets = [f"name={name}", f"grid.seed=range({JOBS})", "grid.optim.lr=[0.1]", "node_fraction=1"]
        sets += ["code.from=image", "kubernetes.patch.spec.suspend=true"]
        return name, [self.bench.sweep, "apply", "sweeps/lr.toml", "--launch-id", name, *(f"--set={s}" for s in sets)]

    def timed(self, step: str, *command: str) -> dict[str, float]:
        time.sleep(SETTLING)
        cost = self.bench.run(*command)
        return {step: cost.seconds, f"{step} cpu": cost.cpu_seconds}

    def with_sweep(self, looks: bool) -> dict[str, float]:
        name, apply = self.apply()
        seconds = self.timed("apply", *apply)
        if looks:
            time.sleep(SETTLING)
            seconds["status"] = self.bench.median(self.bench.sweep, "status", name).seconds
            seconds["get"] = self.bench.median("kubectl", "get", "jobs,pods", "-l", f"launch-id={name}").seconds
        return seconds | self.timed("delete", self.bench.sweep, "delete", name)

    def with_kubectl(self) -> dict[str, float]:
        name, apply = self.apply()
        manifests = str(self.bench.folder / "manifests.yaml")
        self.bench.run(*apply, "--dry-run", output=manifests)
        seconds = self.timed("create", "kubectl", "create", "-f", manifests)
        # By default kubectl then polls for each Job under its own rate limit, which takes minutes.
        return seconds | self.timed("remove", "kubectl", "delete", "jobs", "--wait=false", "-l", f"launch-id={name}")

    def measure(self, server: str) -> Callable[[str], float]:
        self.use(server)
        is_near = server == self.near
        rounds = [self.with_sweep(looks=is_near) for _ in range(self.bench.repeats)]
        # From afar kubectl takes two minutes, nearly all of them round trips, so once is enough.
        rounds += [self.with_kubectl() for _ in range(self.bench.repeats if is_near else 1)]
        return lambda step: statistics.median(seconds[step] for seconds in rounds if step in seconds)


def launching(bench: Bench, kubeconfig: str) -> None:
    def faster(work: str, seconds: Callable[[str], float], step: str, peer: str, goal: float) -> None:
        theirs = seconds({"apply": "create", "delete": "remove"}[step])
        ratio, own = theirs / seconds(step), f"{seconds(step):.2f} s, {seconds(f'{step} cpu'):.2f} s of CPU"
        row(work, own, f"`{peer}`: {theirs:.1f} s", f"{ratio:.1f}×", f"{goal:g}×", ratio >= goal)

    launches = Launches(bench, kubeconfig)
    near = launches.measure(launches.near)
    faster("apply 1,000 Jobs, loopback", near, "apply", "kubectl create -f", 2.5)
    ratio = near("status") / near("get")
    own, peer = f"{near('status'):.2f} s", f"`kubectl get jobs,pods -l`: {near('get'):.2f} s"
    row("`status` of them", own, peer, f"{ratio:.2f}× the time", "at most 1.5×", ratio <= 1.5)
    far = launches.measure(launches.far)
    faster("apply them at a 40 ms round trip", far, "apply", "kubectl create -f", 12)
    faster("delete them at 40 ms", far, "delete", "kubectl delete -l", 15)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sweep", required=True, help="the release binary")
    parser.add_argument("--kubeconfig", required=True, help="a throwaway cluster on loopback")
    parser.add_argument("--only", choices=["planning", "launching"])
    parser.add_argument("--repeats", type=int, default=3, help="each figure is the median of this many")
    args = parser.parse_args()
    print("| work | sweep | peer | result | goal |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(args.sweep, Path(folder), args.repeats)
        if args.only != "launching":
            planning(bench)
        if args.only != "planning":
            launching(bench, args.kubeconfig)


if __name__ == "__main__":
    main()
