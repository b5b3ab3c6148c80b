"""Solvers whose every step is a product over all rows. Each yields its state, with the solution so far in `u`."""

from collections.abc import Iterator

import numpy as np
import scipy.linalg

from trustai.methods.influence.solvers.hessian import Hessian, IndefiniteError, State, Vectors, ratio


def exact(hessian: Hessian, v: Vectors) -> Iterator[State]:
    dense, wanted = hessian.dense().astype(np.float64), hessian.values(v)
    try:
        u = scipy.linalg.cho_solve(scipy.linalg.cho_factor((dense + dense.T) / 2), wanted.T).T
    except np.linalg.LinAlgError:
        raise IndefiniteError from None
    yield {"u": hessian.vectors(u), "residual": hessian.vectors(wanted - u @ dense)}


def conjugate_gradient(hessian: Hessian, v: Vectors, state: State | None) -> Iterator[State]:
    """Algorithm 2, with one product a step where the paper spends two."""
    u, residual, direction = (state["u"], state["estimate"], state["direction"]) if state else (0 * v, v, v)
    while True:
        turned = hessian(direction)
        squares, curvature = hessian.dot(residual, residual), hessian.dot(direction, turned)
        if (curvature < 0).any():
            raise IndefiniteError
        step = ratio(squares, curvature)
        u, residual = u + hessian.scaled(step, direction), residual - hessian.scaled(step, turned)
        direction = residual + hessian.scaled(ratio(hessian.dot(residual, residual), squares), direction)
        yield {"u": u, "estimate": residual, "direction": direction}


def arnoldi(hessian: Hessian, v: Vectors, state: State | None, rank: int, seed: int) -> Iterator[State]:
    """Algorithm 6: the inverse within the span of a Krylov basis, which finds the largest eigenvalues first.

    The paper leaves out all other directions. Where there is damping, they are divided by it.
    """
    for grown in lanczos(hessian, state, min(rank, hessian.size), seed):
        basis, values, axes = grown["basis"], *np.linalg.eigh(grown["_projected"])
        if values[0] <= 0:
            raise IndefiniteError
        rest = 1 / hessian.damping if hessian.damping else 0.0
        inverse = hessian.vectors((axes * (1 / values - rest)) @ axes.T)
        yield grown | {"u": v @ basis.T @ inverse @ basis + rest * v}


def lanczos(hessian: Hessian, state: State | None, steps: int, seed: int) -> Iterator[State]:
    """An orthonormal `basis`, [step, size], and the Hessian `_projected` on it. Arnoldi's, for a symmetric H."""
    basis, projected = hessian.vectors(np.zeros((steps, hessian.size), np.float32)), np.zeros((steps, steps))
    done, following = 0, hessian.noise(np.random.default_rng([seed, 0]))
    if state:
        done, following = len(state["basis"]), state["following"]
        basis[:done], projected[:done, :done] = state["basis"], state["_projected"]
    for step in range(done, steps):
        basis[step] = following[0]
        known, turned = basis[: step + 1], hessian(following)
        # The paper takes these after orthogonalising, when they are zero.
        projected[step, : step + 1] = projected[: step + 1, step] = hessian.values(turned @ known.T)[0]
        following = _orthogonal(turned, known)
        if hessian.norm(following)[0] <= hessian.precision * hessian.norm(turned)[0]:  # an eigenvalue repeats
            following = _orthogonal(hessian.noise(np.random.default_rng([seed, step + 1])), known)
        following = following / (float(hessian.norm(following)[0]) or 1.0)
        yield {"basis": known, "_projected": projected[: step + 1, : step + 1], "following": following}


def _orthogonal(vector: Vectors, basis: Vectors) -> Vectors:
    for _ in range(2):  # once is not enough in floating point
        vector = vector - vector @ basis.T @ basis
    return vector


def extreme_eigenvalues(hessian: Hessian, steps: int, seed: int) -> tuple[float, float]:
    """The least and the greatest. Lanczos nears them from within, so the least is lowered by its error bound."""
    *_, state = lanczos(hessian, None, min(steps, hessian.size), seed)
    values, axes = np.linalg.eigh(state["_projected"])
    lowest = hessian.vectors(axes[:, :1].T) @ state["basis"]
    return float(values[0] - hessian.norm(hessian(lowest) - float(values[0]) * lowest)[0]), float(values[-1])
