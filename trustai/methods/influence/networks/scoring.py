"""One transformer's influence scores (2.13), by any solver."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import torch

from trustai.errors import InputError
from trustai.methods.influence import solver_blocks
from trustai.methods.influence.networks.ekfac import Ekfac
from trustai.methods.influence.networks.examples import Examples
from trustai.methods.influence.networks.hessian import DifferenceHessian, Measure, NetworkHessian
from trustai.methods.influence.networks.stages import (
    AT_ONCE,
    LANCZOS_STEPS,
    MOST_DENSE,
    AnalyseNetwork,
    too_large_for_exact,
)
from trustai.methods.influence.networks.tuning import classes, load
from trustai.methods.influence.solvers.krylov import extreme_eigenvalues
from trustai.methods.influence.solvers.solve import Outcome, solve
from trustai.stages.context import Context
from trustai.training.modules import device_of

MARGIN, FLOOR = 1.1, 1e-3
"""Automatic damping is this much more than the least eigenvalue's size, and at least this share of the greatest."""


class Scorer:
    """A model that was trained on `rows`. `name` tells its checkpoints from those of a stage's other models."""

    def __init__(self, ctx: Context, stage: AnalyseNetwork, rows: pl.DataFrame, tuned: Path | None, name: str) -> None:
        self._ctx, self._stage, self._name, subject = ctx, stage, name, stage.subject
        labels = classes(subject, ctx.read(stage.examples, "inputs")) if tuned else None
        device, split = device_of(ctx.placement), bool(ctx.placement.sharding)
        module, self._tokenizer = load(subject, tuned, labels, mapped=split)
        self._config = module.config
        arguments = self.examples(rows), subject.batch_size, ctx.group, ctx.stop_if_asked
        if split:
            if isinstance(stage.solver, solver_blocks.Ekfac) or all(own.requires_grad for own in module.parameters()):
                raise InputError(
                    "Under ZeRO-3, influence needs model.layers or an adapter, and a solver other than ekfac."
                )
            self.hessian: NetworkHessian = DifferenceHessian(module, *arguments)
            self.hessian.partition(torch.float32, device)
        else:
            self.hessian = NetworkHessian(module.to(device), *arguments)
        self.outcomes: list[Outcome] = []
        self._ekfac: Ekfac | None = None

    def examples(self, rows: pl.DataFrame, what: str = "row") -> Examples:
        return Examples(rows, self._stage.subject.task, self._tokenizer, self._config, what)

    def measure(self, queries: Examples) -> Measure:
        return queries.losses if self._stage.measure == "loss" else queries.margins

    def values(self, queries: Examples) -> np.ndarray:
        return self.hessian.measured(queries, self.measure(queries))

    def prepare(self, damping: float | None) -> float:
        """Returns the damping, which it finds if none is given."""
        solver, hessian = self._stage.solver, self.hessian
        if isinstance(solver, solver_blocks.Ekfac):
            self._ekfac = Ekfac(hessian, solver.fisher == "sampled", damping, self._stage.seed)
            return float(np.mean(self._ekfac.dampings))
        if isinstance(solver, solver_blocks.Exact) and hessian.size > MOST_DENSE:
            raise too_large_for_exact(hessian.size)
        checkpoint = self._ctx.checkpoint(f"{self._name}-damping")
        if damping is None and (stored := checkpoint.load()):
            damping = float(stored["damping"])
        if damping is None:
            least, greatest = extreme_eigenvalues(hessian, LANCZOS_STEPS, self._stage.seed)
            found = damping = self._ctx.group.share(max(-MARGIN * least, FLOOR * greatest))
            checkpoint.if_worthwhile(lambda: {"damping": np.array(found)})
        hessian.damping = damping
        return damping

    def influence(self, queries: Examples, points: Examples | None = None) -> np.ndarray:
        """[training rows and then `points`, queries]: -grad h' (H + damping)^-1 grad l"""
        columns = []
        for rows in self._groups(len(queries)):
            self._ctx.progress(rows[0], len(queries))
            if ekfac := self._ekfac:
                u = ekfac.solve(gradients := ekfac.gradients(self.measure(queries), rows))
                if not self.outcomes:
                    self._measure_residual([own[:1] for own in gradients])
                parts = [ekfac.slopes(u)]
                if points:
                    own = ekfac.gradients(points.losses, range(len(points)))
                    products = [z.flatten(1) @ v.flatten(1).T for z, v in zip(own, u, strict=True)]
                    parts.append(self.hessian.values(torch.stack(products).sum(0)))
            else:
                u = self._solve(self.hessian.gradients(self.measure(queries), rows), f"queries-{rows[0]}")
                parts = [self.hessian.slopes(own, u) for own in (self.hessian.examples, points) if own]
            columns.append(-np.vstack(parts))
        return np.hstack(columns)

    def self_influence(self) -> np.ndarray:
        hessian, found = self.hessian, []
        if self._ekfac:
            if not self.outcomes:
                self._measure_residual(self._ekfac.gradients(hessian.examples.losses, [0]))
            return self._ekfac.self_influence()
        for rows in self._groups(hessian.n):
            self._ctx.progress(rows[0], hessian.n)
            gradients = hessian.gradients(hessian.examples.losses, rows)
            found.append(hessian.dot(gradients, self._solve(gradients, f"rows-{rows[0]}")))
        return np.concatenate(found)

    def _groups(self, count: int) -> Iterator[Sequence[int]]:
        step = max(1, AT_ONCE // self.hessian.size)
        step = min(step, self._stage.subject.batch_size * 4) if self._ekfac else step
        return (range(start, min(count, start + step)) for start in range(0, count, step))

    def _solve(self, gradients: torch.Tensor, name: str) -> Any:
        solver = self._stage.solver
        assert not isinstance(solver, solver_blocks.Ekfac)
        u, outcome = solve(
            self.hessian, gradients, solver, self._stage.seed, self._ctx.checkpoint(f"{self._name}-{name}")
        )
        self.outcomes.append(outcome)
        return u

    def _measure_residual(self, gradient: list[torch.Tensor]) -> None:
        assert self._ekfac
        self.outcomes.append(Outcome("ekfac", self._ekfac.residual(gradient), self.hessian.precision, 1))
