"""The folder that holds everything: $TRUSTAI_ROOT, or ./runs."""

import contextlib
import hashlib
import os
import re
from collections.abc import Collection, Mapping
from pathlib import Path

from trustai.errors import InputError, WorkError, did_you_mean
from trustai.store.files import read_json, write_bytes, write_json
from trustai.store.manifest import StageEntry
from trustai.store.run_folder import RunFolder
from trustai.store.stage_folder import Result, StageFolder

FORMAT = 1
LONGEST_NAME = 200


class Store:
    def __init__(self, root: str | Path | None = None) -> None:
        self.root = Path(root or os.environ.get("TRUSTAI_ROOT") or "runs").expanduser().absolute()
        self._marker, self._stages = self.root / "store.json", str(self.root / "stages")
        if (found := (read_json(self._marker) or {}).get("format", FORMAT)) != FORMAT:
            raise InputError(
                f"{self.root} has format {found}, and this trustai reads format {FORMAT}. Upgrade trustai."
            )

    def exists(self) -> bool:
        return self._marker.exists()

    def create(self) -> None:
        if not self.exists():
            write_json(self._marker, {"format": FORMAT})

    def stage(self, key: str) -> StageFolder:
        return StageFolder(f"{self._stages}/{key[:2]}/{key}")

    def begun(self, keys: Collection[str]) -> set[str]:
        """Those of these stages that have a folder. One listing serves many, which spares a file server."""
        found: set[str] = set()
        for prefix in {key[:2] for key in keys}:
            with contextlib.suppress(FileNotFoundError, NotADirectoryError):
                found.update(os.listdir(f"{self._stages}/{prefix}"))  # noqa: PTH208
        return found.intersection(keys)

    def results(self, stages: Mapping[str, StageEntry], begun: set[str] | None = None) -> dict[str, Result]:
        """The results that are up to date: finished, from inputs that have not changed since."""
        current: dict[str, Result] = {}
        digests: dict[str, str] = {}
        begun = self.begun(stages) if begun is None else begun
        for key, stage in stages.items():
            if key in begun and None not in (inputs := [*map(digests.get, stage.inputs)]):
                result = self.stage(key).result()
                if result and result.inputs == dict(zip(stage.inputs, inputs, strict=True)):
                    current[key], digests[key] = result, result.digest
        return current

    def file(self, digest: str) -> Path:
        return self.root / "files" / digest[:2] / digest

    def keep(self, path: Path, digest: str) -> None:
        """Copy in a user's file, so that results never depend on where it is or on what becomes of it."""
        if not self.file(digest).exists():
            if hashlib.sha256(content := path.read_bytes()).hexdigest() != digest:
                raise WorkError(f"{path} changed while it was being read. Launch the recipe again.")
            write_bytes(self.file(digest), content)

    def put(self, content: bytes) -> str:
        """Keep a file that a stage has made, and return its digest."""
        if not self.file(digest := hashlib.sha256(content).hexdigest()).exists():
            write_bytes(self.file(digest), content)
        return digest

    def run(self, run_id: str) -> RunFolder:
        return RunFolder(self.root / run_id)

    def runs(self) -> list[RunFolder]:
        """The latest first."""
        manifests = sorted(self.root.glob("*/run.json"), key=lambda path: path.stat().st_mtime_ns, reverse=True)
        return [RunFolder(path.parent) for path in manifests]

    def comparison(self, runs: list[RunFolder]) -> Path:
        """Where the report that compares these runs is kept."""
        return self.root / "reports" / f"{'+'.join(run.id[-8:] for run in runs)[:LONGEST_NAME]}.html"

    def comparisons_of(self, runs: list[RunFolder]) -> set[Path]:
        """The reports that hold any of these runs, or that may, since their name was cut."""
        reports = [*self.root.glob("reports/*.html")]
        return {path for run in runs for path in reports if run.id[-8:] in path.stem or len(path.stem) == LONGEST_NAME}

    def find_run(self, reference: str | None) -> RunFolder:
        """The run with this id or folder, or the latest with this name, or the latest of all."""
        if not (runs := self.runs()):
            raise InputError(f"There are no runs in {self.root}. Launch a recipe, or set TRUSTAI_ROOT.")
        for run in runs:
            if (
                reference is None
                or run.path in (self.root / reference, Path(reference).absolute())
                or slug(reference) == run.name
            ):
                return run
        names = [run.name for run in runs]
        latest = ", ".join(run.id for run in runs[:5])
        raise InputError(
            f"There is no run {reference!r}.{did_you_mean(str(reference), names)} The latest are {latest}."
        )


def slug(name: str) -> str:
    """A run's name as its id spells it."""
    return re.sub(r"[^\w.-]+", "_", name)[:48].lstrip(".-") or "run"
