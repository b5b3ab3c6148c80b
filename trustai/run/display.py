"""Progress on standard error: bars in a terminal, and lines in a file."""

import threading
import time
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, TaskID, TextColumn, TimeElapsedColumn
from rich.progress import Progress as Bars

from trustai.store.stage_folder import Progress

LINE_EVERY = 20.0


class Display:
    def __init__(self, enabled: bool) -> None:
        self._console = Console(stderr=True, markup=False, highlight=False, quiet=not enabled)
        columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
        self._live = enabled and (self._console.is_terminal or self._console.is_jupyter)
        self._bars = Bars(*columns, console=self._console, transient=True, refresh_per_second=4, disable=not self._live)
        self._overall = self._bars.add_task("stages")
        self._stages: dict[str, tuple[TaskID, Progress, float]] = {}
        self._lock = threading.Lock()
        self._said = time.monotonic()

    def __enter__(self) -> Self:
        self._bars.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._live:
            self._bars.stop()

    def say(self, text: str) -> None:
        self._said = time.monotonic()
        self._console.print(text, soft_wrap=True)

    def expect(self, stages: int) -> None:
        self._bars.update(self._overall, total=stages)

    def rows(self, key: str, title: str, rows: Progress) -> None:
        with self._lock:
            bar, _, began = self._stages.get(key) or (self._bars.add_task(f"  {title}"), rows, time.monotonic())
            self._stages[key] = bar, rows, began
        self._bars.update(bar, completed=rows.done + rows.failed, total=rows.total)

    def end(self, key: str, title: str, finished: bool, by_rows: bool) -> None:
        self._bars.advance(self._overall)
        with self._lock:
            shown = self._stages.pop(key, None)
        if shown:
            bar, rows, began = shown
            self._bars.remove_task(bar)
            if finished:
                failed = f", {rows.failed} failed" if rows.failed else ""
                self.say(f"  {title}: {f'{rows.done} rows{failed}, ' * by_rows}{time.monotonic() - began:.0f} s")

    def tick(self, activity: str) -> None:
        self._bars.update(self._overall, description=f"stages ({activity})")
        if not self._live and time.monotonic() - self._said > LINE_EVERY:
            with self._lock:
                active = [rows for _, rows, _ in self._stages.values()]
            done, total = sum(rows.done for rows in active), sum(rows.total for rows in active)
            self.say(f"  ... {activity}" + f"; {done} of {total} rows in the running stages" * bool(total))
