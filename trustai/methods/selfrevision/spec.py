"""The recipe of `method: selfrevision`."""

from pathlib import Path
from typing import Annotated, ClassVar, Self

from pydantic import Field, ValidationError, model_validator
from pydantic_core import PydanticCustomError

from trustai.methods.selfrevision.block_world.spec import BlockWorld
from trustai.methods.selfrevision.blocks import (
    Baseline,
    BestOfN,
    ListForm,
    Pairwise,
    Prompts,
    Refine,
    Rubric,
    TaskTable,
)
from trustai.methods.selfrevision.curve import Curve
from trustai.methods.selfrevision.distill.spec import Distill
from trustai.methods.selfrevision.photos.spec import Photos
from trustai.methods.selfrevision.pipeline import stages_of
from trustai.methods.selfrevision.traces.spec import Traces
from trustai.methods.selfrevision.view import VIEW
from trustai.spec import Analysis, Decoding, Spec, VisionModel, by_kind, refuse
from trustai.spec.changes import Settings, assign, within
from trustai.stages import Method, Stage, View
lazy from trustai.methods.selfrevision.scenes import write_tasks

OPPONENT_BLOCKS = ("model", "solver", "decoding", "form", "prompts", "seed", "distill.lora", "distill.training")
"""Those that leave the tasks as they are."""


class SelfReVision(Method):
    """A vision-language model drafts a robot's plan for an image and a request, and refines it by itself."""

    view: ClassVar[View] = VIEW
    starter: ClassVar[Path | None] = Path(__file__).with_name("starters") / "selfrevision_sweep.yaml"

    data: Annotated[TaskTable | Photos | BlockWorld, by_kind(TaskTable, Photos, BlockWorld)] = Field(
        description="The tasks, each an image and a request."
    )
    model: VisionModel = Field(description="The model that drafts and refines.")
    solver: Annotated[Refine | BestOfN | Baseline, by_kind(Refine, BestOfN, Baseline)] = Field(
        default_factory=Refine.default, description="How the final plan is made."
    )
    decoding: Decoding = Field(
        default_factory=Decoding.default, description="How text is sampled. Drafts are always greedy."
    )
    form: ListForm = Field(default_factory=ListForm.default, description="The form of plans and critiques.")
    prompts: Prompts = Field(default_factory=Prompts.default, description="What the models are asked.")
    judge: Annotated[Pairwise | Rubric, by_kind(Pairwise, Rubric)] | None = Field(
        None, description="How the final plans are judged. Without it they are made and not judged."
    )
    distill: Distill | None = Field(None, description="Fine-tune the model on the solver's plans.")
    curve: Curve | None = Field(None, description="Win rates and costs for fewer rounds and other revisions.")
    traces: Traces | None = Field(None, description="Draw a path on the image for each step.")
    analysis: Analysis = Field(default_factory=Analysis.default, description="How results are summarised.")

    def stages(self) -> list[Stage]:
        return stages_of(self)

    def requirements(self) -> list[tuple[tuple[str | int, ...], Spec]]:
        images = [(("data",), self.data.images())] if isinstance(self.data, Photos) else []
        rivals = rival.requirements() if (rival := self.opponent()) else []
        return [*images, *super().requirements(), *((("judge", "against"), block) for _, block in rivals)]

    def opponent(self) -> Self | None:
        """The point that this one is judged against. Where the sweep has it too, its stages are shared."""
        return self.model_validate(settings) if (settings := self._opponent_settings()) else None

    def _opponent_settings(self) -> Settings | None:
        if self.judge is None or isinstance(self.judge.against, str):
            return None
        return assign(self.model_dump() | {"judge": None, "curve": None}, self.judge.against)

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        against = self.judge.against if self.judge else {}
        mistakes = [
            (self.curve and not self.judge, "curve", "A curve needs a judge"),
            (self.curve and not isinstance(self.solver, Refine), "curve", "A curve is for a solver of kind refine"),
            (self.distill and self.model.is_remote, "model.backend", "A model behind a server cannot be fine-tuned"),
            (self.distill and self.model.dtype == "float16", "model.dtype", "Train in bfloat16 or float32"),
            (
                not self.distill and any(key.startswith("distill") for key in against),
                "judge.against",
                "Only a point that is distilled has a distilled opponent",
            ),
        ]
        refuse(*mistakes)
        return self

    @model_validator(mode="after")
    def _check_opponent(self) -> Self:
        against = self.judge.against if self.judge else "draft"
        if isinstance(against, dict) and (
            not against or not all(any(within(key, block) for block in OPPONENT_BLOCKS) for key in against)
        ):
            problem = f"Input should be draft, or set keys of {', '.join(OPPONENT_BLOCKS)}"
            refuse((True, "judge.against", problem))
        try:
            self.opponent()
        except ValidationError as error:
            context = {"key": "judge.against", "cause": error, "settings": self._opponent_settings()}
            raise PydanticCustomError("elsewhere", "The opponent is not valid", context) from None
        return self

    @classmethod
    def write_starter(cls, folder: Path) -> Path:
        write_tasks(folder / "scenes")
        return super().write_starter(folder)
