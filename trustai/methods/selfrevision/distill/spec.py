"""The `distill` block."""

from pydantic import Field

from trustai.spec import Spec
from trustai.spec.training import Lora, Training


class PlanTraining(Training):
    """AdamW on the mean loss of the plans. The epochs and the weight decay are the paper's."""

    epochs: int = Field(4, ge=1, le=100_000, description="Passes over the plans.")
    weight_decay: float = Field(0.01, ge=0, description="AdamW's.")
    development: float = Field(
        0.1, gt=0, lt=1, description="The share of the images, after the test's, whose loss chooses the best epoch."
    )


class Distill(Spec):
    """Fine-tune the model on the solver's plans. The final plan is then the tuned model's single call."""

    test: float = Field(0.2, gt=0, lt=1, description="The share of the images that are held out and judged.")
    split_seed: int = Field(0, ge=0, description="Of the split, so that a sweep over the recipe's seed shares it.")
    lora: Lora | None = Field(default_factory=Lora.default, description="The adapter. With null, all weights.")
    vision: bool = Field(
        False, description="Train the vision tower and its projector too. Frozen, they see each image only once."
    )
    recompute: bool | None = Field(
        None,
        description="Compute each layer again in the backward pass, which saves memory and takes a third longer. "
        "Default: for a model of more than 1B parameters.",
    )
    training: PlanTraining = Field(default_factory=PlanTraining.default, description="The optimiser's settings.")
