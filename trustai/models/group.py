"""The processes that compute one thing together."""

from typing import Any


class Group:
    """This is the group of one. Every rank of a larger one must make the same calls, in the same order."""

    rank, size = 0, 1

    def share[T](self, value: T) -> T:
        """Rank 0's value."""
        return value

    def gather[T](self, value: T) -> list[T]:
        """Every rank's value."""
        return [value]

    def sum(self, array: Any) -> Any:
        """Of every rank's NumPy array or tensor. It may be overwritten."""
        return array

    def part(self, count: int) -> slice:
        """This rank's share of so many rows."""
        return slice(count * self.rank // self.size, count * (self.rank + 1) // self.size)
