"""All that is stored about one run: its manifest, and each launch that worked on it."""

import json
import uuid
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from trustai.errors import InputError
from trustai.store.files import read_json, write_bytes, write_json
from trustai.store.lease import Lease
from trustai.store.manifest import Manifest


class Launch:
    """One attempt at a run: a process on one machine, or the jobs that one command submitted."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.id = path.name
        """Later launches have greater ids."""
        self.log = path / "log.txt"
        self.lease = Lease(path / "leases")

    def environment(self) -> dict[str, Any]:
        """On a cluster, the machine is that of the task with the most GPUs."""
        machines = [read_json(path)["environment"] for path in self.path.glob("tasks/*_0.json")]
        machine: dict[str, Any] = max(machines, key=lambda machine: len(machine.get("gpus", ())), default={})
        return dict(machine | (read_json(self.path / "environment.json") or {}))

    def logs(self) -> list[Path]:
        tasks = sorted(self.path.glob("tasks/*_*.log"), key=lambda path: [*map(int, path.stem.split("_"))])
        return [self.log] * self.log.exists() + tasks

    def manifest(self) -> Manifest:
        """As it was submitted, whatever a later launch has made of the run's."""
        return Manifest.from_json(read_json(self.path / "run.json"))

    def cancel(self) -> None:
        """Ask it to stop. It looks for this file, so the request reaches it on any machine."""
        write_bytes(self.path / "cancel", b"")

    def cancelled(self) -> bool:
        return (self.path / "cancel").exists()


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.id = path.name
        self.name = self.id.rpartition("-")[0]
        self.manifest_path = path / "run.json"
        self.report = path / "report.html"

    @cached_property
    def manifest(self) -> Manifest:
        if (content := read_json(self.manifest_path)) is None:
            raise InputError(f"The run {self.id} is no longer in the store.")
        return Manifest.from_json(content)

    def launches(self) -> list[Launch]:
        """Oldest first."""
        return [Launch(path) for path in sorted(self.path.glob("launches/[0-9]*"))]

    def begin(self, manifest: Manifest, environment: dict[str, Any], frozen: bool = False) -> Launch:
        """Record a new launch, with its own copy of the manifest if `frozen`. This becomes the latest run."""
        launch = Launch(self.path / "launches" / f"{datetime.now(UTC):%Y%m%d-%H%M%S-%f}-{uuid.uuid4().hex[:6]}")
        write_json(launch.path / "environment.json", environment)
        content = json.dumps(manifest.to_json()).encode()
        for path in [launch.path / "run.json"] * frozen + [self.manifest_path]:
            write_bytes(path, content)
        self.manifest = manifest
        return launch
