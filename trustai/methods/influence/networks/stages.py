"""A transformer's stages: their settings, the memory that they take, and what each writes."""

from typing import Annotated, ClassVar, Literal

from trustai.errors import InputError
from trustai.methods.influence.blocks import Convergence, Points, Subset
from trustai.methods.influence.solver_blocks import DEFAULT_RANK, AnySolver, Arnoldi, Ekfac, Exact
from trustai.models.checkpoints import pin
from trustai.models.footprint import Footprint
from trustai.spec import NOT_IN_KEY, Model, Spec, by_kind
from trustai.spec.training import Lora, Training
from trustai.stages import LoadTable, Stage
lazy from trustai.methods.influence.networks.analyses import Analyst
lazy from trustai.methods.influence.networks.tuning import fine_tune
lazy from trustai.stages.context import Context

AT_ONCE = 1 << 27
"""Numbers in the vectors that are solved together, unless one alone has more."""
SOLVER_COPIES = 10
MOST_DENSE = 12_000
LANCZOS_STEPS = 20
"""That find the least eigenvalue, for automatic damping."""


class Subject(Spec):
    """A transformer, and the part of it that is trained and that influence goes through."""

    model: Model
    task: Literal["causal", "seq2seq", "classification"]
    layers: int | list[str] | None
    lora: Lora | None
    batch_size: Annotated[int, NOT_IN_KEY]

    def sizes(self) -> tuple[int, int, int] | None:
        """About how many weights it has in all and in that part, and the numbers in that part's Kronecker factors."""
        if (footprint := Footprint.of(pin(self.model))) is None:
            return None
        decoder, total = footprint.decoder, footprint.weights // 4
        # Modules by name are counted only once the model is loaded, so one block stands in for them.
        blocks = decoder.layers if self.layers is None else self.layers if isinstance(self.layers, int) else 1
        factors = blocks * (10 * decoder.hidden**2 + 2 * decoder.intermediate**2)
        if self.lora or self.model.adapter:
            return total, blocks * (self.lora or Lora()).rank * (8 * decoder.hidden + 2 * decoder.intermediate), factors
        return total, total if self.layers is None else blocks * decoder.layer, factors


class FineTune(Stage):
    """Writes `losses`, and keeps the model in `dir`."""

    parallel: ClassVar[bool] = True

    examples: LoadTable
    subject: Subject
    training: Training
    seed: int

    def title(self) -> str:
        return "fine-tune"

    def trained_share(self) -> float:
        return min(1.0, sizes[1] / sizes[0]) if (sizes := self.subject.sizes()) else 0.0

    def run(self, ctx: Context) -> None:
        rows = ctx.read(self.examples, "inputs")
        ctx.write("losses", fine_tune(ctx, self, rows, rows, ctx.dir / "model"))


class AnalyseNetwork(Stage):
    parallel: ClassVar[bool] = True

    examples: LoadTable
    subject: Subject
    tuned: FineTune | None
    queries: LoadTable | list[int] | None
    measure: Literal["loss", "prediction"]
    damping: float | Literal["auto"]
    solver: AnySolver
    analysis: Annotated[Points | Subset | Convergence, by_kind(Points, Subset, Convergence)]
    seed: int

    def title(self) -> str:
        return f"{self.analysis.kind} by {self.solver.kind}"

    def trained_share(self) -> float:
        return self.tuned.trained_share() if self.tuned and not isinstance(self.analysis, Points) else 0.0

    def workspace(self) -> int:
        if (sizes := self.subject.sizes()) is None:
            return 0
        _, chosen, factors = sizes
        if isinstance(self.solver, Ekfac):
            return 4 * (2 * factors + 2 * chosen + 2 * max(chosen, AT_ONCE))
        if isinstance(self.solver, Exact):
            if chosen > 2 * MOST_DENSE and not isinstance(self.subject.layers, list):
                raise too_large_for_exact(chosen)
            return 28 * min(chosen, MOST_DENSE) ** 2
        basis = max(
            self.solver.rank or DEFAULT_RANK if isinstance(self.solver, Arnoldi) else 0,
            LANCZOS_STEPS * (self.damping == "auto"),
        )
        return 4 * (SOLVER_COPIES * max(chosen, min(AT_ONCE, 8 * chosen)) + basis * chosen)

    def run(self, ctx: Context) -> None:
        Analyst(ctx, self).run()


def too_large_for_exact(size: int) -> InputError:
    return InputError(
        f"The exact solver holds the whole Hessian, for at most {MOST_DENSE:,} weights, and influence here "
        f"goes through about {size:,}. Use solver.kind=cg or ekfac, or fewer model.layers."
    )
