"""`sweep results` for 100,000 runs, beside `sweep plan` of the same."""

import json
import random
import subprocess
from pathlib import Path

from harness import Bench, row
from planning import WIDE

FORMATS = ["text", "csv", "json", "markdown", "latex"]


def ranking(bench: Bench) -> None:
    """The launch is real, and is cancelled in its `setup`. Its runs' records are then written here."""
    file = bench.folder / "ranked.toml"
    file.write_text(f"extends = '{WIDE}'\nname = 'ranked'\ntarget = 'local'\nsetup = 'sleep 600'\nmetrics.loss = 'min'")
    plan = bench.median(bench.sweep, "plan", str(file), "-o", "json").seconds
    bench.run(bench.sweep, "apply", str(file), "--launch-id", "ranked", "--yes")
    bench.run(bench.sweep, "cancel", "ranked")
    for ledger in Path(bench.env["SWEEP_STATE_DIR"]).glob("ledger.sqlite*"):
        ledger.unlink()
    batch = Path(bench.env["SWEEP_STATE_DIR"]) / "local/ranked/round-0"
    for number, members in enumerate((batch / "runs").read_text().splitlines()):
        (batch / str(number)).mkdir(exist_ok=True)
        (batch / str(number) / "plan").touch()
        record = "#sweep/1 run={} succeeded exit=0 try=1 at=1700000000+9 metrics loss={}\n"
        records = (record.format(member.split(":")[0], random.random()) for member in members.split())
        (batch / str(number) / "records").write_text("".join(records))
    rows = json.loads(
        subprocess.check_output(
            [bench.sweep, "results", "ranked", "-o", "json"], env=bench.env, stderr=subprocess.DEVNULL
        )
    )
    assert sum(own["metrics"]["loss"] is not None for own in rows) == 100_000

    seconds = {name: bench.median(bench.sweep, "results", "ranked", "-o", name).seconds for name in FORMATS}
    slowest = max(seconds, key=lambda name: seconds[name])
    own, ratio = f"{seconds[slowest]:.2f} s as {slowest}, the slowest format", seconds[slowest] / plan
    row("`results` of 100,000 runs", own, f"`plan`: {plan:.2f} s", f"{ratio:.1f}× the time", "at most 3×", ratio <= 3)
    bench.run(bench.sweep, "delete", "ranked")
