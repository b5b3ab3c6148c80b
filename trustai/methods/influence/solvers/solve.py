"""Runs a solver until its true residual is small enough, or its budget is spent."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from trustai.errors import WorkError
from trustai.methods.influence.solver_blocks import (
    DEFAULT_RANK,
    AcceleratedSvrg,
    Arnoldi,
    ConjugateGradient,
    Exact,
    Lissa,
    Sgd,
    Solver,
    Svrg,
)
from trustai.methods.influence.solvers import krylov, stochastic
from trustai.methods.influence.solvers.hessian import Hessian, IndefiniteError, State, Vectors, ratio
from trustai.stages.checkpoint import Checkpoint

STOCHASTIC_TOLERANCE = 2e-3


@dataclass(frozen=True)
class Outcome:
    """How a solve went."""

    solver: str
    residual: float
    """The largest |H u - v| / |v|."""
    tolerance: float
    products: float
    """Of the Hessian with each vector, in passes over all rows."""

    @property
    def converged(self) -> bool:
        return self.residual <= self.tolerance

    @property
    def complaint(self) -> str:
        gap = f"its residual is {self.residual:.2g}, and the tolerance is {self.tolerance:.2g}."
        if self.solver == "ekfac":
            return f"Read ekfac's scores as a ranking, and not as sizes. It has not converged: {gap}"
        return f"{self.solver} has not converged: after {self.products:,.0f} Hessian products {gap}"


def worst(outcomes: list[Outcome]) -> Outcome:
    return max(outcomes, key=lambda outcome: (not outcome.converged, outcome.residual))


def solve(
    hessian: Hessian,
    v: Vectors,
    solver: Solver,
    seed: int,
    checkpoint: Checkpoint | None = None,
    watch: Callable[[Vectors, float], None] = lambda *_: None,
) -> tuple[Vectors, Outcome]:
    """H^-1 v. `watch` sees each solution on the way, with the products so far."""
    tolerance = solver.tolerance or max(hessian.precision, STOCHASTIC_TOLERANCE * isinstance(solver, Sgd | Lissa))
    lengths, start = hessian.norm(v), hessian.rows_used
    stored = checkpoint.load() if checkpoint else None
    spent = float(stored.pop("_products")) if stored else 0.0
    state = stored and {name: own if name[0] == "_" else hessian.vectors(own) for name, own in stored.items()}

    def products() -> float:
        return spent + (hessian.rows_used - start) / hessian.n

    def size(residual: Vectors) -> float:
        return float(np.nan_to_num(ratio(hessian.norm(residual), lengths), nan=np.inf).max())

    def keep(state: State) -> dict[str, np.ndarray]:
        arrays = {name: own if name[0] == "_" else hessian.values(own) for name, own in state.items()}
        return arrays | {"_products": np.array(products())}

    if not (state and "_ended" in state):
        try:
            for state in _iterate(hessian, v, solver, seed, state):  # noqa: B020
                watch(state["u"], products())
                # CG's own estimate drifts from the truth, which is taken below.
                known = state.get("residual", state.get("estimate"))
                if (known is not None and size(known) <= tolerance / (1 + ("estimate" in state))) or (
                    products() >= getattr(solver, "max_products", np.inf)
                ):
                    break
                if checkpoint:
                    checkpoint.now_and_then(lambda: keep(state))  # type: ignore[arg-type]  # noqa: B023
        except IndefiniteError:
            raise WorkError("The Hessian is not positive definite. Raise model.damping.") from None
        assert state
        residual = state["residual"] if "residual" in state else v - hessian(state["u"])
        state = {"u": state["u"], "_ended": np.array(size(residual))}
        if checkpoint:
            checkpoint.if_worthwhile(lambda: keep(state))
    outcome = Outcome(solver.kind, float(state["_ended"]), tolerance, products())
    if not outcome.converged and solver.unconverged == "fail":
        more = "solver.rank" if isinstance(solver, Arnoldi) else "solver.max_products"
        raise WorkError(
            f"{outcome.complaint} Raise {more} or the damping, or keep the marked result with solver.unconverged=mark."
        )
    return state["u"], outcome


def _iterate(hessian: Hessian, v: Vectors, solver: Solver, seed: int, state: State | None) -> Iterator[State]:
    batch = getattr(solver, "batch_size", None) or hessian.batch_size
    match solver:
        case Exact():
            return krylov.exact(hessian, v)
        case ConjugateGradient():
            return krylov.conjugate_gradient(hessian, v, state)
        case Arnoldi():
            return krylov.arnoldi(
                hessian, v, state, solver.rank or (DEFAULT_RANK if hessian.damping else hessian.size), seed
            )
        case Lissa():
            return stochastic.sgd(hessian, v, state, batch, seed, solver.repeats)
        case Sgd():
            return stochastic.sgd(hessian, v, state, batch, seed)
        case Svrg():
            return stochastic.svrg(hessian, v, state, batch, seed, isinstance(solver, AcceleratedSvrg))
    raise WorkError(f"{solver.kind} does not work through Hessian products.")
