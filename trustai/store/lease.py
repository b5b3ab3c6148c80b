"""A claim on a piece of work that ends when its holder does."""

import contextlib
import json
import os
import socket
import threading
import time
from pathlib import Path
from typing import Any

import psutil

from trustai.store.files import writing

HEARTBEAT = 5.0
EXPIRY = 120.0
"""Seconds without a heartbeat after which a holder on another machine counts as dead."""
RELEASED = b"released"


class Lease:
    """Each claim creates the next numbered file, exclusively, so two processes cannot both replace a dead holder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._own: Path | None = None

    def held(self) -> bool:
        """Whether any live process holds it."""
        return self._alive(self._latest())

    def acquire(self) -> bool:
        """Take it, unless a live process holds it."""
        if self._alive(latest := self._latest()):
            return False
        path = self.folder / str(latest + 1)
        with writing(path):
            try:
                self.folder.mkdir(parents=True, exist_ok=True)
                with path.open("x") as file:
                    json.dump(_identity(os.getpid()), file)
            except FileExistsError, FileNotFoundError:  # taken, or cleared away with its finished work
                return False
            except OSError:
                _expire(path)
                raise
        self._own = path
        _HEART.keep(path)
        return True

    def release(self) -> None:
        if self._own:
            _HEART.drop(self._own)
            self._own = None

    def _latest(self) -> int:
        return max((int(path.name) for path in self.folder.glob("[0-9]*")), default=0)

    def _alive(self, number: int) -> bool:
        path = self.folder / str(number)
        try:
            with path.open("rb") as file:  # NFS gives a file's true time only once it has been opened
                beat, content = os.fstat(file.fileno()).st_mtime, file.read()
        except FileNotFoundError:
            return False
        if not beat or content == RELEASED:
            return False
        with contextlib.suppress(ValueError):  # the holder may be about to write it
            holder = json.loads(content)
            if holder["machine"] == _machine():
                return bool(holder == _identity(holder["pid"]))
        return time.time() - beat < EXPIRY


class _Heart:
    """One thread beats for all the leases of a process."""

    def __init__(self) -> None:
        self._paths: set[Path] = set()
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None

    def keep(self, path: Path) -> None:
        with self._lock:
            self._paths.add(path)
            if not (self._thread and self._thread.is_alive()):
                self._thread = threading.Thread(target=self._beat, name="leases", daemon=True)
                self._thread.start()

    def drop(self, path: Path) -> None:
        with self._lock:
            self._paths.discard(path)
            _expire(path)

    def _beat(self) -> None:
        while True:
            time.sleep(HEARTBEAT)
            with self._lock:
                for path in self._paths:
                    with contextlib.suppress(OSError):  # a file server's hiccup; the next beat makes up for it
                        os.utime(path)


_HEART = _Heart()


def _expire(path: Path) -> None:
    """The time needs no room on the disk, and the content lasts through a copy of the store."""
    with contextlib.suppress(OSError), path.open("r+b") as file:
        file.write(RELEASED)
        file.truncate()
    with contextlib.suppress(OSError):
        os.utime(path, (0, 0))


def _machine() -> str:
    """Process ids mean the same only within one host and one container."""
    namespace = Path("/proc/self/ns/pid")
    return f"{socket.gethostname()} {namespace.readlink() if namespace.is_symlink() else ''}"


def _identity(pid: int) -> dict[str, Any] | None:
    """Tells a live process from a later one with the same id."""
    try:
        process = psutil.Process(pid)
        if process.status() == psutil.STATUS_ZOMBIE:
            return None
        # On Linux the start time is counted from the boot time, which moves when the clock is set.
        started = process.create_time() - (psutil.boot_time() if psutil.LINUX else 0)
        return {"machine": _machine(), "pid": pid, "started": round(started, 2)}
    except psutil.Error:
        return None
