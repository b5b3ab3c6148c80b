import numpy as np
import pytest
from pydantic import TypeAdapter

from trustai.errors import WorkError
from trustai.methods.influence.solver_blocks import ByProducts
from trustai.methods.influence.solvers.hessian import Hessian
from trustai.methods.influence.solvers.krylov import extreme_eigenvalues
from trustai.methods.influence.solvers.solve import solve
from trustai.stages.checkpoint import Checkpoint

ITERATIVE = ["cg", "sgd", "lissa", "svrg", "accelerated_svrg", "arnoldi"]


class Gram(Hessian):
    precision, batch_size = 1e-9, 20

    def __init__(self, scales, shift=0.0):
        self.rows = np.random.default_rng(0).standard_normal((200, len(scales))) * scales
        self.n, self.size, self.shift = 200, len(scales), shift
        self.matrix = self.rows.T @ self.rows / 200 + shift * np.eye(self.size)

    def __call__(self, vectors):
        self.rows_used += self.n
        return vectors @ self.matrix

    def batches(self, size, random):
        self.rows_used += self.n
        for rows in self.rows[random.permutation(200)].reshape(-1, size, self.size):
            yield lambda vectors, rows=rows: vectors @ rows.T @ rows / size + self.shift * vectors

    def vectors(self, values):
        return values.astype(float)

    def values(self, vectors):
        return vectors


def solver(kind, **settings):
    return TypeAdapter(ByProducts).validate_python({"kind": kind, **settings})


V = np.vstack([np.random.default_rng(1).standard_normal((2, 6)) * [[1], [1e-4]], np.zeros(6)])


@pytest.mark.parametrize("kind", ["exact", *ITERATIVE])
def test_the_reported_residual_and_products_are_the_true_ones(kind):
    hessian = Gram(np.geomspace(1, 0.2, 6))
    u, outcome = solve(hessian, V, solver(kind), 0)
    residuals = np.linalg.norm(u @ hessian.matrix - V, axis=1)[:2] / np.linalg.norm(V, axis=1)[:2]
    assert (outcome.converged, outcome.products) == (True, hessian.rows_used / 200)
    assert outcome.residual == pytest.approx(residuals.max(), abs=1e-13)
    assert not u[2].any()


def test_momentum_pays_when_the_problem_is_ill_conditioned():
    plain, fast = (
        solve(Gram(np.geomspace(1, 0.02, 6)), V, solver(kind, tolerance=1e-6, max_products=50_000), 0)[1]
        for kind in ITERATIVE[3:5]
    )
    assert fast.products < plain.products / 4


@pytest.mark.parametrize("kind", ITERATIVE)
def test_a_solve_that_is_stopped_goes_on_to_the_same_result(tmp_path, kind):
    steps = []

    def stop_at_the_third():
        steps.append(1)
        if len(steps) == 3:
            raise KeyboardInterrupt

    def attempt(stop):
        hessian = Gram(np.geomspace(1, 0.2, 6))
        return *solve(
            hessian, V, solver(kind), 0, stop and Checkpoint(tmp_path / "state", True, stop)
        ), hessian.rows_used

    with pytest.raises(KeyboardInterrupt):
        attempt(stop_at_the_third)
    (resumed, outcome, work), (whole, expected, all_work) = attempt(lambda: None), attempt(None)
    assert (np.array_equal(resumed, whole), outcome, work < all_work) == (True, expected, True)


@pytest.mark.parametrize("kind", ["exact", *ITERATIVE])
def test_an_indefinite_hessian_never_gives_an_answer(kind):
    budget = {} if kind in ("exact", "arnoldi") else {"max_products": 300}
    with pytest.raises(WorkError, match=r"not positive definite|not converged"):
        solve(Gram(np.geomspace(1, 0.2, 6), shift=-0.3), V, solver(kind, **budget), 0)


def test_lanczos_bounds_the_least_eigenvalue_from_below():
    values = np.linalg.eigvalsh((hessian := Gram(np.geomspace(2, 0.5, 40), shift=-1)).matrix)
    least, greatest = extreme_eigenvalues(hessian, 20, 0)
    assert values[0] - 0.1 < least <= values[0]
    assert greatest == pytest.approx(values[-1], rel=1e-3)
