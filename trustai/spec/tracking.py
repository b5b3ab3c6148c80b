"""Where results are shown besides the store."""

from typing import Literal

from pydantic import Field

from trustai.spec.block import Spec


class Wandb(Spec):
    """Weights & Biases. The key comes from WANDB_API_KEY or `wandb login`."""

    mode: Literal["offline", "online", "disabled"] = Field(
        "offline", description="`offline` writes files in the run's folder, and nothing leaves the machine."
    )
    project: str = Field("trustai", pattern=r"^[^/\\#?%:]+$", max_length=128, description="The W&B project.")
    entity: str | None = Field(None, description="The W&B user or team. Default: your own.")
    tags: list[str] = Field([], description="Tags for every W&B run.")
    tables: list[str] = Field([], description="Result tables to send as well, such as `plans`. They hold rows' text.")


class Tracking(Spec):
    """Views of the results besides the report."""

    wandb: Wandb = Field(default_factory=Wandb.default, description="Weights & Biases.")
