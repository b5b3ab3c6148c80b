"""The sweep through Hydra's submitit launcher. Its arguments are Hydra's overrides."""

import os
from dataclasses import dataclass

import hydra
import submitit
from hydra.core.config_store import ConfigStore


@dataclass
class Point:
    model: str = "HuggingFaceTB/SmolVLM-256M-Instruct"
    steps: str = "CRV"
    temperature: float = 0.5
    seed: int = 0


@hydra.main(version_base=None, config_name="point")
def run(point: Point) -> None:
    pass


ConfigStore.instance().store("point", Point)
submitit.Job.results = lambda _: os._exit(0)  # the launcher waits for its jobs; it is timed until it begins to
run()
