"""Choosing rows by their influence, for any model."""

from dataclasses import dataclass, field

import numpy as np

from trustai.models.group import Group


def rows_in(alpha: float, count: int) -> int:
    """The whole rows in a share of them. 0.29 of 100 is 29, whatever floats make of it."""
    return int(alpha * count + 1e-9)


def superquantile(values: np.ndarray, alpha: float) -> float:
    """The mean of the upper 1 - alpha of the values (2.12). Where alpha n is not whole, one value counts in part."""
    return upper_mean(np.sort(values), float(values.sum()), len(values), alpha)


def upper_mean(lowest: np.ndarray, total: float, count: int, alpha: float) -> float:
    """The same, from the sum of all the values and more than alpha n of the lowest, in order."""
    whole = min(rows_in(alpha, count), count - 1)
    return float((total - lowest[:whole].sum() - (alpha * count - whole) * lowest[whole]) / ((1 - alpha) * count))


@dataclass
class Lowest:
    """The rows with the lowest scores, kept in bounded memory as scores stream by. Ties go to the earlier row."""

    count: int
    _parts: list[tuple[np.ndarray, np.ndarray]] = field(default_factory=list)
    _held: int = 0
    _bar: float = np.inf

    def add(self, rows: np.ndarray, scores: np.ndarray) -> None:
        chosen = scores <= self._bar
        self._parts.append((rows[chosen], scores[chosen]))
        self._held += len(self._parts[-1][0])
        if self._held > 2 * self.count + 1024:
            self._parts = [best := self._best(self._parts)]
            self._held, self._bar = self.count, best[1][-1] if self.count else -np.inf

    def result(self, group: Group) -> tuple[np.ndarray, np.ndarray]:
        """Over all ranks: their numbers and their scores, lowest first."""
        return self._best(group.gather(self._best(self._parts)))

    def _best(self, parts: list[tuple[np.ndarray, np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
        rows, scores = map(np.concatenate, zip((np.zeros(0, np.int64), np.zeros(0)), *parts, strict=True))
        order = np.lexsort((rows, scores))[: self.count]
        return rows[order], scores[order]
