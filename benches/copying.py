"""Fetching one large checkpoint from a cluster, beside kubectl."""

import filecmp
import json
import os
import shutil
import statistics
import subprocess

from harness import Bench, Cost, row

IMAGE = "localhost/busybox:test"
SIZES = [20_000_000, 2_000_000_000]


def start_peers_pod(bench: Bench, disk: str) -> None:
    """`kubectl cp` needs a pod that is already running."""
    container = {
        "name": "peer",
        "image": IMAGE,
        "command": ["sleep", "3600"],
        "volumeMounts": [{"name": "disk", "mountPath": "/disk"}],
    }
    volume = {"name": "disk", "hostPath": {"path": disk}}
    spec = {"containers": [container], "volumes": [volume], "terminationGracePeriodSeconds": 0}
    manifest = bench.folder / "peer.json"
    manifest.write_text(json.dumps({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "peer"}, "spec": spec}))
    bench.run("kubectl", "create", "-f", str(manifest))
    bench.run("kubectl", "wait", "--for=condition=Ready", "--timeout=120s", "pod/peer")


def copying(bench: Bench, kubeconfig: str) -> None:
    view = ["kubectl", "--kubeconfig", kubeconfig, "config", "view", "--raw", "--minify", "--flatten"]
    (bench.folder / "kubeconfig").write_bytes(subprocess.check_output(view))
    disk, got, file = bench.folder / "disk", bench.folder / "got", bench.folder / "copying.toml"
    disk.mkdir()
    mounts = f"mounts = [{{ host_path = '{disk}', path = '/disk' }}]"
    file.write_text(f"image = '{IMAGE}'\ncommand = 'true'\noutput = '/disk'\n{mounts}")
    bench.run(bench.sweep, "apply", str(file), "--launch-id=copying", "--wait")
    bench.run(bench.sweep, "delete", "copying")
    start_peers_pod(bench, str(disk))
    folder = next(path for path in disk.iterdir() if path.is_dir())
    original = folder / "model"

    def measure(*command: str) -> Cost:
        costs = []
        for _ in range(bench.repeats):
            costs.append(bench.run(*command))
            if not filecmp.cmp(original, got / "copying-000/model", shallow=False):
                raise SystemExit(f"{command[0]} has changed the file")
            shutil.rmtree(got)
        return Cost(statistics.median(cost.seconds for cost in costs), max(cost.megabytes for cost in costs))

    own = []
    for size in SIZES:
        with original.open("wb") as out:
            out.writelines(os.urandom(1_000_000) for _ in range(size // 1_000_000))
        own.append(measure(bench.sweep, "cp", "copying", "--to", str(got)))
    peer = measure("kubectl", "cp", f"peer:/disk/{folder.name}", str(got / "copying-000"))
    bench.run("kubectl", "delete", "pod/peer")
    shutil.rmtree(disk)

    small, large = own
    growth = large.megabytes / small.megabytes
    row(
        "`cp` of a 2 GB file from a cluster",
        f"{large.seconds:.1f} s, {large.megabytes:.0f} MB",
        f"`kubectl cp`: {peer.seconds:.1f} s, {peer.megabytes:.0f} MB",
        f"{large.seconds / peer.seconds:.1f}× the time; {growth:.2f}× the memory of 20 MB",
        "at most 1.2× that memory",
        growth <= 1.2,
    )
