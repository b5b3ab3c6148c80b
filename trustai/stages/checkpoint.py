"""Where a long computation keeps its place."""

import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import safetensors.numpy

from trustai.store.files import write_bytes

EVERY = 60.0
"""Seconds of work that a kill may cost."""

Arrays = dict[str, np.ndarray]


class Checkpoint:
    """For state that all ranks have alike. Rank 0 writes it, and it is removed when the stage has finished."""

    def __init__(self, path: Path, writes: bool, stop_if_asked: Callable[[], None]) -> None:
        self._path, self._writes, self._stop_if_asked = path, writes, stop_if_asked
        self._began = self._saved = time.monotonic()

    def load(self) -> Arrays | None:
        return safetensors.numpy.load_file(self._path) if self._path.exists() else None

    def now_and_then(self, state: Callable[[], Arrays]) -> None:
        """Call it after each step. It is also where a stage that is told to stop does so."""
        if time.monotonic() - self._saved >= EVERY:
            self._save(state)
        try:
            self._stop_if_asked()
        except BaseException:
            self._save(state)
            raise

    def if_worthwhile(self, state: Callable[[], Arrays]) -> None:
        """For the final state, unless computing it again would be quick."""
        if time.monotonic() - self._began >= EVERY / 10 or self._path.exists():
            self._save(state)

    def _save(self, state: Callable[[], Arrays]) -> None:
        if self._writes:
            write_bytes(
                self._path, safetensors.numpy.save({name: own.copy(order="C") for name, own in state().items()})
            )
        self._saved = time.monotonic()
