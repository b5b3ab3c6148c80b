"""How a model is fine-tuned."""

from typing import Literal

from pydantic import Field

from trustai.spec.block import Spec


class Lora(Spec):
    """A low-rank adapter, which is all that is trained."""

    rank: int = Field(8, ge=1, le=1024, description="Of each adapted matrix.")
    alpha: int = Field(16, ge=1, description="The adapter is scaled by alpha / rank.")
    modules: list[str] | None = Field(
        None,
        min_length=1,
        description="The ends of the names of the layers to adapt. Default: every linear layer but the head.",
    )


class Training(Spec):
    """AdamW on the mean loss of the rows."""

    epochs: int = Field(3, ge=1, le=100_000, description="Passes over the rows.")
    learning_rate: float = Field(5e-5, gt=0, description="At its peak.")
    batch_size: int = Field(8, ge=1, description="Rows in a step, over all ranks.")
    micro_batch_size: int | None = Field(
        None,
        ge=1,
        description="Rows that a rank computes at once. Lower it if memory runs out. "
        "Default: its whole share, or on a CPU a few texts.",
    )
    weight_decay: float = Field(0, ge=0, description="AdamW's.")
    schedule: Literal["linear", "cosine", "constant"] = Field(
        "linear", description="Of the learning rate, after warm-up."
    )
    warmup: float = Field(0, ge=0, lt=1, description="The share of the steps in which the learning rate rises.")
    max_grad_norm: float | None = Field(1, gt=0, description="Longer gradients are shortened to this.")
    dropout: bool = Field(
        True, description="Use the model's own dropout. With it, results depend on the number of ranks."
    )
    development: float = Field(
        0, ge=0, lt=1, description="The share of rows held out. With any, the epoch with their lowest loss is kept."
    )
