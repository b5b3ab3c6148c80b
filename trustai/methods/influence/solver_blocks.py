"""The `solver` block: how H^-1 v is found."""

from typing import Annotated, Literal

from pydantic import Field

from trustai.spec import Spec, by_kind

DEFAULT_RANK = 50


class Solver(Spec):
    kind: str
    tolerance: float | None = Field(
        None,
        gt=0,
        lt=1,
        description="The largest |H u - v| / |v| that counts as converged. Default: 1e-9 for a regression, 1e-3 for a "
        "transformer, 1e-2 under ZeRO-3; and at least 2e-3 for sgd and lissa.",
    )
    unconverged: Literal["fail", "mark"] = Field(
        "fail", description="Past the tolerance, the stage fails, or its results are kept and marked in every table."
    )


class Exact(Solver):
    """Cholesky's factorisation of the whole Hessian."""

    kind: Literal["exact"] = Field("exact", description="Factorise the Hessian.")


class Iterative(Solver):
    max_products: int = Field(10_000, ge=1, description="The budget of Hessian products, in passes over all rows.")


class ConjugateGradient(Iterative):
    """Algorithm 2."""

    kind: Literal["cg"] = Field(description="Conjugate gradients.")


class Stochastic(Iterative):
    batch_size: int | None = Field(
        None, ge=1, description="Rows in a step. Default: 32 to 1,024 for a regression, and 8 for a transformer."
    )


class Sgd(Stochastic):
    """Algorithm 3, with averaged iterates."""

    kind: Literal["sgd"] = Field(description="Stochastic gradient descent.")


class Lissa(Stochastic):
    """Algorithm 4, with averaged iterates."""

    kind: Literal["lissa"] = Field(description="The Neumann series, on batches.")
    repeats: int = Field(2, ge=1, le=100, description="Independent series that are averaged.")


class Svrg(Stochastic):
    """Algorithm 5."""

    kind: Literal["svrg"] = Field(description="Stochastic variance-reduced gradients.")


class AcceleratedSvrg(Svrg):
    """Algorithm 5, with momentum between its passes."""

    kind: Literal["accelerated_svrg"] = Field(description="SVRG with momentum.")  # type: ignore[assignment]


class Arnoldi(Solver):
    """Algorithm 6."""

    kind: Literal["arnoldi"] = Field(description="A low-rank inverse.")
    rank: int | None = Field(
        None, ge=1, le=10_000, description="Basis vectors. Default: all for a regression, and 50 for a transformer."
    )


class Ekfac(Spec):
    """Kronecker factors of the Fisher matrix, with corrected eigenvalues. It is an approximation, and marked as one."""

    kind: Literal["ekfac"] = Field(description="EK-FAC, for a transformer's linear layers.")
    fisher: Literal["sampled", "empirical"] = Field(
        "sampled", description="Whether the factors use labels that the model draws, or the data's own."
    )


KINDS = Exact, ConjugateGradient, Sgd, Lissa, Svrg, AcceleratedSvrg, Arnoldi
ByProducts = Annotated[Exact | ConjugateGradient | Sgd | Lissa | Svrg | AcceleratedSvrg | Arnoldi, by_kind(*KINDS)]
AnySolver = Annotated[
    Exact | ConjugateGradient | Sgd | Lissa | Svrg | AcceleratedSvrg | Arnoldi | Ekfac, by_kind(*KINDS, Ekfac)
]
