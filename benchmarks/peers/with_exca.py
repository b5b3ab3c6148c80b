"""The sweep as one job array of exca tasks: with_exca.py FOLDER SEEDS TEMPERATURES"""

import sys

import exca
import pydantic


class Point(pydantic.BaseModel):
    model: str = "HuggingFaceTB/SmolVLM-256M-Instruct"
    steps: str = "CRV"
    temperature: float = 0.5
    seed: int = 0
    infra: exca.TaskInfra = exca.TaskInfra()

    @infra.apply
    def run(self) -> None:
        pass


folder, seeds, temperatures = sys.argv[1], int(sys.argv[2]), sys.argv[3].split(",")
infra = {"folder": folder, "cluster": "slurm", "slurm_partition": "parked", "gpus_per_node": 1}
with Point(infra=infra).infra.job_array() as array:
    array.extend(
        Point(infra=infra, steps=steps, temperature=float(temperature), seed=seed)
        for steps in ("CRV", "CR", "RV", "R")
        for temperature in temperatures
        for seed in range(seeds)
    )
