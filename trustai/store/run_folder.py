"""All that is stored about one run: its manifest, and each launch that worked on it."""

import uuid
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from trustai.store.files import read_json, write_bytes, write_json
from trustai.store.lease import Lease
from trustai.store.manifest import Manifest


class Launch:
    """One process's attempt at a run."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.log = path / "log.txt"
        self.lease = Lease(path / "leases")

    def environment(self) -> dict[str, Any]:
        return read_json(self.path / "environment.json") or {}

    def cancel(self) -> None:
        """Ask it to stop. It looks for this file, so the request reaches it on any machine."""
        write_bytes(self.path / "cancel", b"")

    def cancelled(self) -> bool:
        return (self.path / "cancel").exists()


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.id = path.name
        self.manifest_path = path / "run.json"
        self.report = path / "report.html"

    @cached_property
    def manifest(self) -> Manifest:
        return Manifest.from_json(read_json(self.manifest_path))

    def launches(self) -> list[Launch]:
        """Oldest first."""
        return [Launch(path) for path in sorted(self.path.glob("launches/[0-9]*"))]

    def begin(self, manifest: Manifest, environment: dict[str, Any]) -> Launch:
        """Record a new launch, whose lease the caller then holds. This becomes the latest run."""
        launch = Launch(self.path / "launches" / f"{datetime.now(UTC):%Y%m%d-%H%M%S-%f}-{uuid.uuid4().hex[:4]}")
        write_json(launch.path / "environment.json", environment)
        write_json(self.manifest_path, manifest.to_json())
        self.manifest = manifest
        launch.lease.acquire()
        return launch
