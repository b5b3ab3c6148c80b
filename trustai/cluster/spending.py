"""A server's cap on tokens is for the launch, so its tasks, and their restarts, count each other's spending."""

from collections import Counter
from pathlib import Path

from trustai.store.files import read_json, write_json

Usage = dict[str, Counter[str]]


class Spending:
    def __init__(self, folder: Path, name: str, usage: Usage) -> None:
        """`usage` is the worker's, to which the others' is added."""
        self._path, self._usage = folder / f"{name}.json", usage
        self._others: Usage = {}
        self._written: Usage = {}

    def exchange(self) -> None:
        own = {
            server: Counter(dict(counts)) - self._others.get(server, Counter())
            for server, counts in [*self._usage.items()]
        }
        if (own := {server: counts for server, counts in own.items() if counts}) != self._written:
            write_json(self._path, own)
            self._written = own
        others: Usage = {}
        for path in set(self._path.parent.glob("*.json")) - {self._path}:
            for server, counts in read_json(path).items():
                others.setdefault(server, Counter()).update(counts)
        for server, counts in others.items():
            self._usage.setdefault(server, Counter()).update(counts - self._others.get(server, Counter()))
        self._others = others
