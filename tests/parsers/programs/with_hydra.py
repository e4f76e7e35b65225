import os
from pathlib import Path

import hydra
from exchange import report
from hydra.core.hydra_config import HydraConfig
from omegaconf import OmegaConf


@hydra.main(
    config_path=os.path.abspath("conf"), config_name="config", version_base="1.3"
)
def main(config):
    folder = HydraConfig.get().runtime.output_dir
    Path(f"folder-{os.environ['SWEEP_RUN_INDEX']}").write_text(folder, encoding="utf-8")
    report(OmegaConf.to_container(config, resolve=True, throw_on_missing=True))


main()
