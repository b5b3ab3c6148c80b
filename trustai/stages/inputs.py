"""The finished stages that a running one may read."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from trustai.stages.stage import Stage
from trustai.store.stage_folder import Result
from trustai.store.store import Store


@dataclass(frozen=True)
class Inputs:
    store: Store
    keys: dict[int, str]
    """By the id of each stage object."""
    results: dict[str, Result]

    def read(self, stage: Stage, table: str) -> pl.DataFrame:
        key = self.keys[id(stage)]
        return self.store.stage(key).read_table(self.results[key].tables[table])

    def dir(self, stage: Stage) -> Path:
        key = self.keys[id(stage)]
        return self.store.stage(key).files(self.results[key].inputs)
