"""A recipe as its validated points."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from trustai.errors import InputError
from trustai.recipe.document import Document, compose, read_overrides
from trustai.recipe.interpolation import UnresolvedError, resolve
from trustai.recipe.labels import canonical, scalars
from trustai.recipe.messages import explain
from trustai.recipe.registry import find_method
from trustai.recipe.sweep import Change, Sweep
from trustai.recipe.yaml_text import KeyPath
from trustai.spec.block import KnownBlocks
from trustai.spec.changes import ABSENT, Settings, assign, flatten, lookup, within
from trustai.stages import Method

Overrides = Iterable[str] | Mapping[str, Any]


@dataclass(frozen=True)
class Point:
    method: Method
    changes: list[Change]
    values: Settings
    """What the sweep set, as scalars."""


class Recipe:
    """Raises InputError, with the file, line, key and value, at the first mistake in any point."""

    def __init__(self, path: str | Path, overrides: Overrides = ()) -> None:
        self._document: Document = compose(Path(path))
        self._overrides = read_overrides(overrides)
        self._settings = {key: value for key, value in self._document.settings.items() if key != "sweep"}
        self.method_name = self._overrides.get("method", self._settings.get("method"))
        for key in self._settings:
            if key != "method" and key.lower() == "method":
                raise self.error((key,), "unknown key. Did you mean 'method'?")
        try:
            self.method = find_method(self.method_name)
        except InputError as error:
            raise self.error(("method",), str(error)) from None
        self._known = KnownBlocks()
        self.points = self._points(self._sweep())
        self.name = self.points[0].method.name or Path(path).stem

    def error(self, key: KeyPath, problem: str, changes: Iterable[Change] = ()) -> InputError:
        """An error that begins with where the key's value was written."""
        return InputError(f"{self._place(key, list(changes))}: {'.'.join(map(str, key)) or 'recipe'}: {problem}")

    def _place(self, key: KeyPath, changes: list[Change]) -> str:
        dotted = ".".join(map(str, key))
        if any(within(dotted, override) for override in self._overrides):
            return "command line"
        for change in sorted(changes, key=lambda change: -len(change.key)):
            if within(dotted, change.key) or (within(change.key, dotted) and key not in self._document.places):
                return self._document.place((*change.source, *key[change.key.count(".") + 1 :]))
        if key not in self._document.places and any(within(override, dotted) for override in self._overrides):
            return "command line"
        return self._document.place(key)

    def _sweep(self) -> Sweep:
        block = self._document.settings.get("sweep")
        for key in [key for key in self._overrides if within(key, "sweep")]:
            block = _with_value(block, key, self._overrides[key])
        try:
            return Sweep.model_validate({} if block is None else block)
        except ValidationError as error:
            where, problem = explain(error, block)
            raise self.error(("sweep", *where), problem) from None

    def _points(self, sweep: Sweep) -> list[Point]:
        overrides = {key: value for key, value in self._overrides.items() if not within(key, "sweep")}
        swept = sweep.swept_keys()
        # `solver.max_rounds=1` over a sweep of solvers is for those that have rounds.
        loose = [key for key in overrides if any(within(key, block.removesuffix(".kind")) for block in swept)]
        loose += [key for key in swept if f"{key.rpartition('.')[0]}.kind" in swept and not key.endswith(".kind")]
        found: dict[str, tuple[Method, list[Change], Settings]] = {}
        unmatched = list(sweep.exclude)
        for changes in sweep.expand(fixed=[*overrides]):
            settings = assign(self._settings, {change.key: change.value for change in changes} | overrides, loose)
            if matched := [entry for entry in sweep.exclude if _matches(settings, entry)]:
                unmatched = [entry for entry in unmatched if entry not in matched]
                continue
            method = self._validate(settings, changes)
            values = {
                change.key: _in_effect(change.key, settings, method, swept)
                for change in changes
                if change.key not in loose or _has(method, change.key)
            }
            found.setdefault(canonical(values), (method, changes, values))
        shown = scalars([values for _, _, values in found.values()])
        points = [
            Point(method, changes, values) for (method, changes, _), values in zip(found.values(), shown, strict=True)
        ]
        if unmatched and not any(within(key, override) for key in swept for override in overrides):
            raise self.error(("sweep", "exclude", sweep.exclude.index(unmatched[0])), "matches no point.")
        if not points:
            raise self.error(("sweep", "exclude"), "leaves no point.")
        for key in loose:
            if not any(_has(point.method, key) for point in points):
                raise self.error(tuple(key.split(".")), "no point of the sweep has this key.")
        return points

    def _validate(self, settings: Settings, changes: list[Change]) -> Method:
        try:
            settings = resolve(settings)
            return self.method.model_validate(settings, context=self._known)
        except UnresolvedError as error:
            raise self.error(error.key, error.problem, changes) from None
        except ValidationError as error:
            raise self.error(*explain(error, settings), changes) from None


def _with_value(sweep: Any, key: str, value: Any) -> Any:
    """A sweep block after an override. The keys under `grid`, `zip` and `ranges` have dots of their own."""

    def put(block: Any, path: list[str]) -> Any:
        if not path:
            return value
        block = block if isinstance(block, dict) else {}
        return block | {path[0]: put(block.get(path[0]), path[1:])}

    return put(sweep, key.split(".", 3 if within(key, "sweep.random") else 2)[1:])


def _matches(settings: Settings, entry: Settings) -> bool:
    return all(lookup(settings, key) == value for key, value in entry.items())


def _in_effect(key: str, settings: Settings, method: Method, swept: list[str]) -> Any:
    """A swept value after the overrides. A block is flattened, less the keys that its kind lacks or that are swept."""
    if not isinstance(value := lookup(settings, key), dict):
        return None if value is ABSENT else value
    flat = flatten(value)
    return {name: flat[name] for name in flat if f"{key}.{name}" not in swept and _has(method, f"{key}.{name}")}


def _has(method: Method, key: str) -> bool:
    value: Any = method
    for part in key.split("."):
        if isinstance(value, dict):  # free-form, as `judge.against` is
            return True
        value = getattr(value, part, ABSENT)
    return value is not ABSENT
