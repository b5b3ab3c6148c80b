"""What every analysis writes beside its own tables: metrics, notices, and the mark of an unconverged solver."""

from typing import Any

import polars as pl

from trustai.judging.trust import warnings
from trustai.methods.influence.solvers.solve import Outcome
from trustai.stages.context import Context

METRICS = {"metric": str, "group": str, "estimate": float, "low": float, "high": float, "n": int, "missing": int}


class Outputs:
    def __init__(self, ctx: Context, rows: int, missing: int, outcome: Outcome) -> None:
        self._ctx, self._counts, self._outcome = ctx, (rows, missing), outcome
        self._metrics: list[tuple[Any, ...]] = []
        self._notices: list[tuple[str, list[str] | None]] = []
        if not outcome.converged:
            self._notices.append((f"{outcome.complaint} Its tables have a column `converged` that is false.", None))
        if missing:
            self.notice(f"Rows that were dropped for a missing value: {missing:,}.")

    def metric(
        self, name: str, group: str, estimate: float | None, low: float | None = None, high: float | None = None
    ) -> None:
        self._metrics.append((name, group, estimate, low, high, *self._counts))

    def notice(self, message: str, *metrics: str) -> None:
        self._notices.append((message, [*metrics]))

    def table(self, name: str, frame: pl.DataFrame) -> None:
        self._ctx.write(name, self._marked(frame))

    def part(self, name: str, index: int, frame: pl.DataFrame) -> None:
        self._ctx.write_part(name, index, self._marked(frame))

    def close(self) -> None:
        outcome = self._outcome
        self.metric("residual", "all", outcome.residual)
        self.metric("hessian_products", "all", outcome.products)
        self.table("metrics", metrics := pl.DataFrame(self._metrics, METRICS, orient="row"))
        self._ctx.write("solver", pl.DataFrame([vars(outcome) | {"converged": outcome.converged}]))
        everything = metrics["metric"].unique(maintain_order=True).to_list()
        doubts = ((True, everything if names is None else names, message) for message, names in self._notices)
        self._ctx.write("notices", warnings(*doubts))

    def _marked(self, frame: pl.DataFrame) -> pl.DataFrame:
        return frame if self._outcome.converged else frame.with_columns(converged=False)

    def subsets(self, table: pl.DataFrame) -> None:
        self.table("subset", table)
        for row in table.iter_rows(named=True):
            for name in ("predicted_change", "refit_change"):
                self.metric(name, f"{row['query']}, alpha {row['alpha']:g}", row[name])
        for problem in table["problem"].drop_nulls().unique(maintain_order=True).head(3):
            self.notice(f"A subset is not checked by a refit. {problem}", "predicted_change")
        if (table["dropped"] == 0).any():
            self.notice("An alpha is less than one row, so nothing is dropped for it.")

    def convergence(self, errors: pl.DataFrame, curve: pl.DataFrame, slopes: dict[str, Any]) -> None:
        self.table("errors", errors)
        self.table("convergence", curve)
        for quantity, slope in slopes.items():
            self.metric("slope", quantity, *slope)
        if failed := errors.filter(quantity="point")["error"].null_count():
            self.notice(
                f"{failed:,} samples could not be fitted, as when a small one separates. They are left out.", "slope"
            )
