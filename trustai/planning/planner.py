"""What a launch would do."""

from collections import Counter
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

from trustai.models import hardware
from trustai.planning.jobs import Job, pack, settled
from trustai.store.manifest import Manifest
from trustai.store.store import Store

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True)
class Plan:
    manifest: Manifest
    done: set[str]
    jobs: list[Job]
    store: Store
    gpus: list[hardware.Gpu]

    @classmethod
    def of(cls, manifest: Manifest, store: Store, gpus: list[hardware.Gpu]) -> Self:
        done = settled(manifest.stages, store.results(manifest.stages))
        return cls(manifest, done, pack(manifest.stages, done, gpus), store, gpus)

    def stage_rows(self) -> list[dict[str, Any]]:
        """Each stage, with the number of points that share it."""
        users = Counter(key for point in self.manifest.points for key in self.manifest.needed_by(point))
        job = {key: number for number, job in enumerate(self.jobs) for key in job.stages}
        return [
            {"stage": stage.title, "key": key, "points": users[key], "done": key in self.done, "job": job.get(key)}
            for key, stage in self.manifest.stages.items()
        ]

    def frame(self) -> "pl.DataFrame":
        """`stage, key, points, done, job`"""
        import polars as pl

        return pl.DataFrame(self.stage_rows(), schema_overrides={"job": pl.Int64})

    def to_json(self) -> dict[str, Any]:
        jobs = [
            {"models": job.models, "stages": len(job.stages), "copies": len(job.placements), "gpus": job.gpus}
            for job in self.jobs
        ]
        counts = {
            "points": len(self.manifest.points),
            "stages": len(self.manifest.stages),
            "stages_done": len(self.done),
        }
        return {"run": self.manifest.id, **counts, "jobs": jobs, "pins": self.manifest.pins}
