"""What a launch would do."""

from dataclasses import asdict, dataclass
from typing import Any, Self

lazy import polars as pl

from trustai.models import hardware
from trustai.planning import on_cluster, on_machine
from trustai.planning.graph import build_manifest
from trustai.planning.jobs import Job, settled
from trustai.recipe.points import Recipe
from trustai.spec.profile import Profile
from trustai.store.manifest import Manifest
from trustai.store.store import Store


@dataclass(frozen=True)
class Plan:
    manifest: Manifest
    done: set[str]
    jobs: list[Job]
    store: Store
    profile: Profile | None
    """Of the cluster. Without one, the jobs run on this machine."""
    gpus: list[hardware.Gpu]
    """Of this machine, if the jobs run here."""

    @classmethod
    def of(cls, work: Recipe | Manifest, store: Store, profile: Profile | None) -> Self:
        gpus = [] if profile else hardware.gpus()

        def fast_dtype(on_cpu: bool) -> str:
            if not profile:
                return hardware.fast_dtype([] if on_cpu else gpus)
            return "bfloat16" if profile.gpu and profile.gpu.bfloat16 and not on_cpu else "float32"

        manifest = build_manifest(work, fast_dtype) if isinstance(work, Recipe) else work
        done = settled(manifest.stages, store.results(manifest.stages))
        jobs = on_cluster.pack(manifest, done, profile) if profile else on_machine.pack(manifest, done, gpus)
        return cls(manifest, done, jobs, store, profile, gpus)

    def stage_rows(self) -> list[dict[str, Any]]:
        """Each stage, with the number of points that share it."""
        job = {key: number for number, job in enumerate(self.jobs) for key in job.stages}
        return [
            {"stage": stage.title, "key": key, "points": stage.points, "done": key in self.done, "job": job.get(key)}
            for key, stage in self.manifest.stages.items()
        ]

    def job_rows(self) -> list[dict[str, Any]]:
        numbers = {job.key: number for number, job in enumerate(self.jobs)}
        return [
            {
                "models": job.models,
                "stages": len(job.stages),
                "copies": job.copies,
                "gpus": job.gpus,
                "nodes": job.fit.nodes,
                "ranks": job.fit.ranks,
                "sharding": job.fit.sharding,
                "memory": asdict(job.fit.need) if job.fit.need else None,
                "after": sorted(numbers[key] for key in job.after),
            }
            for job in self.jobs
        ]

    def frame(self) -> pl.DataFrame:
        """`stage, key, points, done, job`"""
        return pl.DataFrame(self.stage_rows(), schema_overrides={"job": pl.Int64})

    def to_json(self) -> dict[str, Any]:
        counts = {
            "points": len(self.manifest.points),
            "stages": len(self.manifest.stages),
            "stages_done": len(self.done),
        }
        return {"run": self.manifest.id, **counts, "jobs": self.job_rows(), "pins": self.manifest.pins}
