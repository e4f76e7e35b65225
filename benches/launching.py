"""Making and deleting 1,000 Jobs, beside kubectl."""

import asyncio
import json
import os
import statistics
import subprocess
import threading
import time
from collections.abc import Callable
from pathlib import Path
from urllib.parse import urlsplit

from harness import Bench, row

JOBS = 1000
ROUND_TRIP = 0.040


def await_quiet() -> None:
    """Waits, for two minutes at most, until the controllers have finished with the step before."""

    def idle_seconds() -> float:
        return float(Path("/proc/uptime").read_text().split()[1]) / (os.cpu_count() or 1)

    for _ in range(40):
        before = idle_seconds()
        time.sleep(3)
        if idle_seconds() - before > 0.9 * 3:
            return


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
        await_quiet()
        cost = self.bench.run(*command)
        return {step: cost.seconds, f"{step} cpu": cost.cpu_seconds}

    def with_sweep(self, looks: bool) -> dict[str, float]:
        name, apply = self.apply()
        seconds = self.timed("apply", *apply)
        if looks:
            await_quiet()
            seconds["status"] = self.bench.median(self.bench.sweep, "status", name).seconds
            seconds["get"] = self.bench.median("kubectl", "get", "jobs,pods", "-l", f"launch-id={name}").seconds
        return seconds | self.timed("delete", self.bench.sweep, "delete", name)

    def with_kubectl(self) -> dict[str, float]:
        name, apply = self.apply()
        manifests = str(self.bench.folder / "manifests.yaml")
        self.bench.run(*apply, "--dry-run=server", output=manifests)
        seconds = self.timed("create", "kubectl", "create", "-f", manifests)
        # By default kubectl then polls for each Job under its own rate limit, which takes minutes.
        delete = ["kubectl", "delete", "jobs,configmaps", "--wait=false", "-l", f"launch-id={name}"]
        return seconds | self.timed("remove", *delete)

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

    def kilobytes(*flags: str) -> float:
        manifests = bench.folder / "example.json"
        bench.run(bench.sweep, "apply", "sweeps/lr.toml", "--dry-run", "-o", "json", *flags, output=str(manifests))
        jobs = [item for item in json.loads(manifests.read_text())["items"] if item["kind"] == "Job"]
        return max(len(json.dumps(job, separators=(",", ":"))) for job in jobs) / 1000

    shared, alone = kilobytes(), kilobytes("--set=code.from=image")
    peer = f"with its own runner: {alone:.1f} kB"
    row("a Job of `sweeps/lr.toml`", f"{shared:.1f} kB", peer, "", "under 12 kB", shared < 12)
