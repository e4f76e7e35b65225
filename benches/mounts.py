"""Prints how many bytes of ConfigMaps a pod of `wide.toml` mounts. Its argument is the `sweep` to measure."""

import base64
import json
import sys
import tempfile
from pathlib import Path

from harness import ROOT, Bench


def measure(bench: Bench, *flags: str) -> str:
    manifests = bench.folder / "manifests.json"
    wide = str(ROOT / "benches/wide.toml")
    bench.run(bench.sweep, "apply", wide, "--dry-run", "-o", "json", *flags, output=str(manifests))
    items = json.loads(manifests.read_text())["items"]
    plans = {
        item["metadata"]["name"]: len(base64.b64decode(text))
        for item in items
        for key, text in item.get("binaryData", {}).items()
        if key.startswith("plan-")
    }
    pods = [item["spec"]["template"]["spec"] for item in items if item["kind"] == "Job"]
    mounted = [
        sum(
            plans.get(source.get("configMap", {}).get("name"), 0)
            for volume in pod["volumes"]
            for source in volume.get("projected", {}).get("sources", [])
        )
        for pod in pods
    ]
    return f"{len(pods)} | {max(mounted) / 1e6:.2f} MB | {sum(plans.values()) / 1e6:.2f} MB"


with tempfile.TemporaryDirectory() as folder:
    bench = Bench(sys.argv[1], Path(folder), repeats=1)
    print(f"| not set | {measure(bench)} |")
    for slots in (64, 8, 1):
        print(f"| {slots} | {measure(bench, f'--set=max_parallel={slots}')} |")
