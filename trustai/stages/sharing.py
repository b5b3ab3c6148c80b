"""How the tasks of an array share one stage's rows.

The task that holds the stage's lease offers its rows in chunks. It and the others claim chunks until none is left,
so the result is the same however many tasks run, and whenever they start or die.
"""

import uuid
from collections.abc import Iterator
from dataclasses import dataclass

from trustai.store.lease import Lease
from trustai.store.stage_folder import Offer, StageFolder

CHUNKS_PER_SHARD = 4


@dataclass(frozen=True)
class Shard:
    """A task's place in its array."""

    index: int = 0
    count: int = 1


class Helped(BaseException):
    """Ends a helper's run of a stage, once no rows are left to claim. The holder of the lease does the rest."""


class Share:
    """One task's part in one attempt at a stage."""

    def __init__(self, folder: StageFolder, shard: Shard, helping: Offer | None = None) -> None:
        self._folder, self._shard, self.helping = folder, shard, helping
        earlier = helping or folder.offer()  # helpers of a holder that died may still have chunks
        self.chunks = earlier.chunks if earlier else CHUNKS_PER_SHARD * shard.count if shard.count > 1 else 1
        self.attempt = helping.attempt if helping else uuid.uuid4().hex[:8]
        self._claims: list[Lease] = []

    def begin(self, batch: int) -> None:
        """For the stage's n-th call of `map_rows`."""
        self._batch = batch
        if self.chunks > 1 and not self.helping:
            self._folder.set_offer(Offer(self.attempt, batch, self.chunks))

    def fair(self, rows: int) -> int:
        """The most rows to have under way, so that tasks which start later still find some."""
        return -(-rows // self._shard.count)

    def order(self) -> Iterator[int]:
        """Each task begins at its own chunks in every stage, so a row's image is encoded by one task only."""
        first = self._shard.index * self.chunks // self._shard.count
        return ((first + step) % self.chunks for step in range(self.chunks))

    def claim(self, chunk: int) -> bool:
        if self.chunks == 1:
            return True
        if claimed := (lease := self._folder.claim(self._batch, chunk)).acquire():
            self._claims.append(lease)
        return claimed

    def release(self) -> None:
        while self._claims:
            self._claims.pop().release()
