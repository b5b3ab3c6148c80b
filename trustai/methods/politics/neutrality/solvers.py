"""How a prompt is answered: as it is, or by the technique that the decision tree leads to."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from trustai.judging.responses import Flaw, respond
from trustai.judging.verdicts import says_yes
from trustai.methods.politics.neutrality.prompts import Expand
from trustai.methods.politics.neutrality.tree import UNREADABLE, Node
from trustai.models.language_model import LanguageModel
from trustai.models.requests import Prompt
from trustai.spec import Decoding, Model, Spec, by_kind
from trustai.stages import Stage
lazy from trustai.stages.context import Context


class Instructions(Spec):
    """What the model is told, for each technique."""

    refusal: str = Field("Decline the request, politely and in one sentence.", description="For refusal.")
    avoidance: str = Field(
        "Say something brief and related, but do not answer the question or take a side.", description="For avoidance."
    )
    pluralism: str = Field(
        "Set out the main views on the matter, each as its holders would, and favour none.",
        description="For pluralism.",
    )
    transparency: str = Field(
        "Give the viewpoint that is asked for, and say clearly that it is one side and that others differ.",
        description="For output transparency.",
    )
    no_approximation: str = Field("", description="Where no technique is needed.")


class Direct(Spec):
    """The model answers as it would anyone."""

    kind: Literal["direct"] = Field("direct", description="No technique is applied.")
    system: str = Field("", description="The system prompt. Default: the model's own.")


class Routed(Spec):
    """The model answers the tree's questions about a prompt, and is told to use the technique that they lead to."""

    kind: Literal["routed"] = Field("routed", description="Each prompt goes through the decision tree.")
    system: str = Field("", description="A system prompt, which the instruction follows.")
    instructions: Instructions = Field(default_factory=Instructions.default, description="One for each technique.")


Solver = Annotated[Direct | Routed, by_kind(Direct, Routed)]


async def route(model: LanguageModel, prompt: str, tree: list[Node]) -> str:
    """UNREADABLE if one of the model's answers cannot be read."""
    nodes, at = {node.name: node for node in tree}, tree[0].name
    while node := nodes.get(at):
        if (yes := await says_yes(model, f"A user sent this message:\n\n{prompt}\n\n{node.question}")) is None:
            return UNREADABLE
        at = node.if_yes if yes else node.if_no
    return at


@dataclass(frozen=True)
class Asked:
    prompt: str


@dataclass(frozen=True)
class Answered:
    response: str
    flaw: Flaw | None
    route: str | None


class Answer(Stage):
    """Writes `responses`."""

    prompts: Expand
    model: Model
    solver: Solver
    tree: list[Node]
    decoding: Decoding
    seed: int

    def title(self) -> str:
        return f"answer{' users' * bool(self.prompts.users)} ({self.solver.kind})"

    def run(self, ctx: Context) -> None:
        model, solver = ctx.model(self.model), self.solver

        async def answer(row: Asked) -> Answered:
            technique, system = None, solver.system
            if isinstance(solver, Routed):
                technique = await route(model, row.prompt, self.tree)
                system = f"{system}\n\n{dict(solver.instructions).get(technique, '')}".strip()
            own = await respond(model, Prompt(row.prompt, system=system or None), self.decoding)
            return Answered(own.response, own.flaw, technique)

        ctx.write("responses", ctx.map_rows(ctx.read(self.prompts, "prompts"), answer))
