"""Which model answers, and how it is run."""

from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, ValidationInfo, model_validator

from trustai.spec.api import Api
from trustai.spec.block import NOT_IN_KEY, Spec
from trustai.spec.paths import FilePath, absolute
from trustai.spec.resources import Size


def _hub_name_or_folder(name: Any, info: ValidationInfo) -> Any:
    if not isinstance(name, str) or not name or info.data.get("backend") == "openai":
        return name
    folder = absolute(name)
    return str(folder.resolve()) if name.startswith((".", "/", "~")) or folder.is_dir() else str(name)


Checkpoint = Annotated[str, Field(min_length=1), BeforeValidator(_hub_name_or_folder)]


def is_folder(checkpoint: str) -> bool:
    """Validation makes the name of a folder absolute, which a hub name never is."""
    return Path(checkpoint).is_absolute()


class ImageBudget(Spec):
    """How much of an image the model sees, and so how many tokens it costs."""

    longest_side: int = Field(1024, ge=16, le=16384, description="Larger images are shrunk to this many pixels.")
    tiles: bool = Field(
        False,
        description="Let a processor that can cut an image into tiles do so. SmolVLM then spends 17 times the tokens.",
    )


class Batching(Spec):
    """Limits of the engine. They change speed and memory, and are not part of any stage's key."""

    sequences: int | None = Field(None, ge=1, description="Requests that run at once. Default: 128, or 256 on a GPU.")
    tokens: int | None = Field(None, ge=1, description="Tokens in a forward pass. Default: 512, or 4096 on a GPU.")
    cache: Size | None = Field(
        None,
        description="Memory for keys and values, such as 8G. Default: 70% of a GPU's free memory; on a CPU, "
        "a third of the free memory and at most 8G.",
    )

    def limits(self, on_gpu: bool) -> tuple[int, int]:
        """The most sequences and the most tokens in a step."""
        return self.sequences or (256 if on_gpu else 128), self.tokens or (4096 if on_gpu else 512)


class Model(Spec):
    """A text or image-text model that transformers loads, or that a server offers."""

    sees_images: ClassVar[bool] = False

    backend: Literal["auto", "transformers", "deepspeed", "openai"] = Field(
        "auto",
        description="What runs the model: one process, DeepSpeed with a process for each GPU, or the server in `api`. "
        "`auto` is DeepSpeed where a copy takes more than one GPU.",
    )
    name: Checkpoint = Field(description="A name on the Hugging Face hub, a folder, or a server's name for the model.")
    revision: str | None = Field(
        None, description="A branch, tag or commit on the hub. Default: main, as it is in the local cache if there."
    )
    dtype: Literal["auto", "float32", "bfloat16", "float16"] = Field(
        "auto", description="The type of the weights. `auto` is bfloat16 on hardware that is fast at it, else float32."
    )
    adapter: Checkpoint | None = Field(None, description="A peft adapter, on the hub or in a folder, to merge in.")
    adapter_revision: str | None = Field(None, description="The adapter's branch, tag or commit on the hub.")
    trust_remote_code: bool = Field(False, description="Run Python code that comes with the model.")
    image: ImageBudget = Field(default_factory=ImageBudget.default, description="How much of an image the model sees.")
    batching: Annotated[Batching, NOT_IN_KEY] = Field(
        default_factory=Batching.default, description="Limits of the engine."
    )
    sharding: Annotated[Literal["auto", "tensor", "zero3"], NOT_IN_KEY] = Field(
        "auto",
        description="How DeepSpeed splits the weights. `auto` is tensor parallelism where the heads divide among the "
        "GPUs of one node, and ZeRO-3 otherwise.",
    )
    offload: Annotated[bool, NOT_IN_KEY] = Field(
        False, description="Keep ZeRO-3's weights in the host's memory, and only the running layer on the GPUs."
    )
    shapes: Annotated[FilePath | None, NOT_IN_KEY] = Field(
        None,
        description="A JSON file of configs by model name. `validate` and `plan` use it for a model that the hub does "
        "not give them, as before its terms are accepted. A launch never does.",
    )
    api: Api = Field(default_factory=Api.default, description="The server, for `backend: openai`.")

    @property
    def is_remote(self) -> bool:
        return self.backend == "openai"

    @model_validator(mode="after")
    def _check_backend(self) -> Self:
        if self.is_remote and (self.adapter or self.revision or self.dtype != "auto"):
            raise ValueError("The server decides dtype, revision and adapter; with backend openai, leave them out")
        if not self.is_remote and self.api is not Api.default() and self.api != Api.default():
            raise ValueError("`api` is for backend openai")
        if self.backend in ("transformers", "openai") and (self.sharding != "auto" or self.offload):
            raise ValueError("`sharding` and `offload` are for backend deepspeed")
        if self.offload and self.sharding == "tensor":
            raise ValueError("`offload` is for sharding zero3")
        return self


class LocalModel(Model):
    """A model whose logits or states are needed, so that transformers runs it, with a whole copy on each GPU."""

    backend: Literal["transformers"] = Field("transformers", description="A server cannot give what is needed.")

    @classmethod
    def of(cls, model: Model) -> LocalModel:
        return cls.model_validate(vars(model) | {"backend": "transformers", "sharding": "auto", "offload": False})


class VisionModel(Model):
    """An image-text model that transformers loads, or that a server offers."""

    sees_images: ClassVar[bool] = True
