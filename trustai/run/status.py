"""Where a run stands, read from the store by any process."""

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, Literal, Self

from trustai.store.run_folder import RunFolder
from trustai.store.store import Store

if TYPE_CHECKING:
    import polars as pl

State = Literal["done", "running", "pending", "failed", "blocked", "cancelled", "interrupted"]


@dataclass(frozen=True)
class StageStatus:
    stage: str
    key: str
    state: State
    rows_done: int
    rows_failed: int
    rows: int
    error: str | None
    """Why it failed, or else why its latest failed row did."""


@dataclass(frozen=True)
class PointStatus:
    point: str
    values: dict[str, Any]
    state: State
    error: str | None


@dataclass(frozen=True)
class Status:
    run: str
    state: State
    points: list[PointStatus]
    stages: list[StageStatus]
    log: str | None

    @classmethod
    def of(cls, run: RunFolder, store: Store) -> Self:
        manifest, launches = run.manifest, run.launches()
        live = any(launch.lease.held() for launch in launches)  # read first, so that a finish is never taken for a stop
        stopped: State = "cancelled" if launches and launches[-1].cancelled() else "interrupted"
        results = store.results(manifest.stages)
        stages: dict[str, StageStatus] = {}
        for key, entry in manifest.stages.items():
            folder = store.stage(key)
            rows, failure = folder.progress(), folder.failure(run.id)
            if key in results and not results[key].failed:
                failure = None  # another run has finished it since
            state: State = "pending"
            if any(stages[source].state in ("failed", "blocked") for source in entry.inputs):
                state = "blocked"
            elif failure:
                state = "failed"
            elif key in results:
                state = "done"
            elif folder.lease().held():
                state = "running"
            stages[key] = StageStatus(
                entry.title, key, state, rows.done, rows.failed, rows.total, failure or rows.cause
            )
        points = []
        for point in manifest.points:
            needed = [stages[key] for key in manifest.needed_by(point)]
            error = next((f"{stage.stage}: {stage.error}" for stage in needed if stage.state == "failed"), None)
            state = "done" if all(stage.state == "done" for stage in needed) else "running" if live else stopped
            points.append(PointStatus(point.label, point.values, "failed" if error else state, error))
        states = {point.state for point in points}
        overall: State = (
            "running" if live else stopped if stopped in states else "failed" if "failed" in states else "done"
        )
        return cls(run.id, overall, points, [*stages.values()], str(launches[-1].log) if launches else None)

    def problems(self) -> list[str]:
        """What a reader of the results should know is not in them."""
        unfinished = sum(point.state not in ("done", "failed") for point in self.points)
        return [
            *[f"{unfinished} of {len(self.points)} points of {self.run} are not finished."] * bool(unfinished),
            *(
                f"Failed: {point.point + ': ' if point.values else ''}{point.error}"
                for point in self.points
                if point.error
            ),
            *(
                f"{stage.stage}: {stage.rows_failed} of {stage.rows} rows failed and count as missing. "
                f"The last was {stage.error}"
                for stage in self.stages
                if stage.state == "done" and stage.rows_failed
            ),
        ]

    def frame(self) -> "pl.DataFrame":
        """`stage, key, state, rows_done, rows_failed, rows, error`"""
        import polars as pl

        return pl.DataFrame(self.stages, schema_overrides={"error": pl.String})

    def to_json(self) -> dict[str, Any]:
        return asdict(self)
