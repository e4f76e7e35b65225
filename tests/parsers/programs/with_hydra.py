import os
import time
from pathlib import Path

import hydra
from exchange import report
from hydra.core.hydra_config import HydraConfig
from omegaconf import OmegaConf


@hydra.main(config_path=os.path.abspath("conf"), config_name="config", version_base="1.3")
def main(config):
    folder = HydraConfig.get().runtime.output_dir
    Path(f"folder-{os.environ['SWEEP_RUN_INDEX']}").write_text(folder, encoding="utf-8")
    report(OmegaConf.to_container(config, resolve=True, throw_on_missing=True))


def meet(count):
    """Waits until all runs are alive, so that Hydra starts in each at one moment."""
    Path(f"ready-{os.environ['SWEEP_RUN_INDEX']}").touch()
    deadline = time.monotonic() + 180
    while len(list(Path().glob("ready-*"))) < count:
        assert time.monotonic() < deadline, "the runs were not started together"
        time.sleep(0.01)


meet(int(os.environ.get("TOGETHER", "1")))
main()
