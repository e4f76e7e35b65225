"""Submitting and querying 1,000 Slurm jobs, beside submitit."""

import shutil
import socket
import statistics
import subprocess
import sysconfig
import tempfile
from pathlib import Path

from harness import ROOT, Bench, row

JOBS = 1000
PACKAGES = Path(sysconfig.get_path("purelib"))
SWEEP = f"target = 'slurm'\ncommand = 'true'\nslurm.time = '5'\ngrid.x = 'range({JOBS})'\n"
PEER = f"""import sys, time, submitit
began = time.perf_counter()
executor = submitit.SlurmExecutor(sys.argv[1])
executor.update_parameters(time=5)
states = [job.state for job in executor.map_array(abs, range({JOBS}))]
assert len(states) == {JOBS}
print(time.perf_counter() - began)
"""
# ssh's -G and -O stay on this machine. Every other call is a round trip.
COUNTING_SSH = """#!/bin/sh
case " $* " in *" -G "* | *" -O "*) ;; *) echo >>"$HOME/trips" ;; esac
exec ssh "$@"
"""


class Cluster:
    """A cluster whose partition is down, so that no job starts, and what is timed is the client and the controller."""

    def __init__(self, bench: Bench, folder: Path) -> None:
        self.bench, self.folder, self.home = bench, folder, folder / "home"
        self.ask("admin", "scontrol update PartitionName=main State=DOWN")
        # The cluster's user cannot read root's files.
        shutil.copy(bench.sweep, folder / "site/sweep")
        for package in ("submitit", "cloudpickle"):
            shutil.copytree(PACKAGES / package, self.home / package)
        shutil.copy(PACKAGES / "typing_extensions.py", self.home)
        (self.home / "peer.py").write_text(PEER)
        (self.home / "many.toml").write_text(SWEEP)
        self.ask("admin", "chown -R tester .")

    def on_login_node(self, user: str, script: str) -> list[str]:
        return [str(self.folder / f"bin/as-{user}"), "sh", "-ec", f"cd {self.home}; unset SWEEP_STATE_DIR; {script}"]

    def ask(self, user: str, script: str) -> str:
        return subprocess.check_output(self.on_login_node(user, script), env=self.bench.env, cwd="/", text=True)

    def clear(self) -> None:
        """Checks that all the jobs were made, and removes them."""
        assert len(self.ask("tester", "squeue -h -r").splitlines()) == JOBS
        self.ask("tester", "scancel --me; sleep 3")

    def measure(self, script: str, *folders: str) -> tuple[float, int]:
        """The seconds that the script takes, and how many files it adds to those folders."""

        def files() -> int:
            return sum(1 for folder in folders for _ in (self.home / folder).rglob("*"))

        before = files()
        seconds = self.bench.run(*self.on_login_node("tester", script)).seconds
        made = files() - before
        self.clear()
        return seconds, made

    def round_trips(self) -> tuple[int, int]:
        """Those of `apply` and of `status`, on a connection that is open."""
        bench = self.bench
        ssh, trips, sweep = bench.folder / "ssh", bench.folder / "trips", bench.folder / "far.toml"
        ssh.write_text(COUNTING_SSH)
        sweep.write_text(f"slurm.host = 'login'\n{SWEEP}")
        bench.env["SWEEP_SSH"] = f"sh {ssh} -F {self.folder}/ssh_config"

        def count(*arguments: str) -> int:
            trips.write_text("")
            bench.run(bench.sweep, *arguments)
            return len(trips.read_text())

        count("apply", str(sweep), "--dry-run=server")
        counts = count("apply", str(sweep), "--launch-id", "far", "--yes"), count("status", "far")
        self.clear()
        return counts


def compare(cluster: Cluster) -> None:
    own, peer = [], []
    for turn in range(cluster.bench.repeats):
        apply = f"sweep apply many.toml --yes --launch-id many{turn} --set name=many{turn}"
        own.append(cluster.measure(f"{apply}; sweep status many{turn}", ".sweep", ".local"))
        peer.append(cluster.measure(f"python3 peer.py peer/{turn} >>peer.seconds", "peer"))
    ours, theirs = (statistics.median(seconds for seconds, _ in turns) for turns in (own, peer))
    calls = statistics.median(map(float, (cluster.home / "peer.seconds").read_text().split()))
    work, ratio = "submit and query 1,000 Slurm jobs", ours / theirs
    described = f"submitit: {theirs:.2f} s, {calls:.2f} s of it in its calls"
    row(work, f"{ours:.2f} s", described, f"{ratio:.2f}× the time", "at most 1×", ratio <= 1)
    files, their_files = (max(made for _, made in turns) for turns in (own, peer))
    share = files / their_files
    row("their files and folders", str(files), f"submitit: {their_files:,}", f"{share:.1%}", "under 10%", share < 0.1)
    apply_trips, status_trips = cluster.round_trips()
    trips, parts = apply_trips + status_trips, f"`apply` {apply_trips}, `status` {status_trips}"
    row("their round trips over ssh", parts, "", str(trips), "at most 5", trips <= 5)


def slurm(bench: Bench) -> None:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with tempfile.TemporaryDirectory(dir="/tmp") as parent:
        Path(parent).chmod(0o755)
        tool, folder = ROOT / "tests/slurm", Path(parent) / "cluster"
        try:
            subprocess.run(["env", f"SLURM_PORT={port}", tool, "up", folder], check=True, stdout=subprocess.DEVNULL)
            compare(Cluster(bench, folder))
        finally:
            subprocess.run([tool, "down", folder], check=False)
