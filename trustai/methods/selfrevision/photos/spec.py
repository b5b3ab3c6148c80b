"""The `data` block for a folder of photographs, and the stages that turn it into tasks."""

from typing import Annotated, Literal, get_args

from pydantic import Field

from trustai.methods.selfrevision.blocks import Prompts, Start
from trustai.spec import NOT_IN_KEY, Decoding, Spec, VisionModel
from trustai.spec.paths import FilePath
from trustai.stages import LoadImages, Stage
lazy from trustai.methods.selfrevision.photos.tasks import screen, write_requests
lazy from trustai.stages.context import Context

Fault = Literal["blurry", "dark", "zoomed_in", "far_out"]


class Photos(Spec):
    """A folder of photographs, for which a model writes the requests."""

    kind: Literal["images"] = Field(description="A folder of photographs.")
    path: Annotated[FilePath, NOT_IN_KEY] = Field(description="The folder. Those within it are searched too.")
    limit: int | None = Field(None, ge=1, le=10**12, description="Use only the first images, by name.")
    sha256: str | None = Field(None, description="Refuse to run unless the images have this digest.")
    model: VisionModel | None = Field(
        None, description="Screens the images and writes the requests. Default: the recipe's."
    )
    filter: list[Fault] = Field([*get_args(Fault)], description="The faults for which an image is left out.")
    requests: int = Field(3, ge=1, le=20, description="Requests to write for each image.")
    start: Start = Field("Requests:\n1.", description="How their list is made to begin.")
    decoding: Decoding = Field(default_factory=Decoding.default, description="How the requests are sampled.")
    seed: int = Field(0, ge=0, description="Of the requests, so that a sweep over the recipe's seed shares them.")

    def images(self) -> LoadImages:
        return LoadImages.of(self.path, self.limit, self.sha256)

    def tasks(self, model: VisionModel, prompts: Prompts) -> WriteRequests:
        model, questions = self.model or model, {str(fault): prompts.text(fault) for fault in sorted(self.filter)}
        return WriteRequests(
            screened=ScreenImages(images=self.images(), model=model, questions=questions),
            model=model,
            decoding=self.decoding,
            template=prompts.text("requests"),
            start=self.start,
            count=self.requests,
            seed=self.seed,
        )


class ScreenImages(Stage):
    """Writes `images`, with the probability of each fault."""

    images: LoadImages
    model: VisionModel
    questions: dict[str, str]

    def title(self) -> str:
        return "screen the images"

    def run(self, ctx: Context) -> None:
        ctx.write("images", screen(ctx, self))


class WriteRequests(Stage):
    """Writes `inputs` as a table of tasks would give them, `images` with the `requests` of each, and `skipped`."""

    screened: ScreenImages
    model: VisionModel
    decoding: Decoding
    template: str
    start: str
    count: int
    seed: int

    def title(self) -> str:
        return "write requests"

    def run(self, ctx: Context) -> None:
        write_requests(ctx, self)
