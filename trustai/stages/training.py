"""What the stages that fine-tune a text model share, and the one that trains a classifier."""

from collections.abc import Callable
from typing import ClassVar, Self

lazy import polars as pl
lazy import torch

from trustai.errors import InputError
from trustai.models.footprint import Footprint
from trustai.spec import Model
from trustai.spec.training import Lora, Training
from trustai.stages.stage import Stage
from trustai.stages.tuned import MODEL, Tuned
from trustai.store.stage_folder import CHECKPOINTS
lazy from trustai.models.dense_attention import SLOW_MKL
lazy from trustai.models.network import Kind, Network
lazy from trustai.spec.model import is_folder
lazy from trustai.stages.context import Context
lazy from trustai.training.classes import Classes
lazy from trustai.training.loop import Trainer
lazy from trustai.training.modules import place, save, with_lora
lazy from trustai.training.optimisers import Losses

ROW_TOKENS = 400
"""For the planner: of a training example."""


class Train(Stage):
    """Writes `losses` and `model`, and keeps the model in `dir`."""

    parallel: ClassVar[bool] = True

    model: Model | Tuned
    training: Training
    lora: Lora | None = None
    seed: int

    @property
    def base(self) -> Model:
        return self.model.base if isinstance(self.model, Tuned) else self.model

    def tuned(self) -> Tuned:
        return Tuned(by=self, base=self.base)

    def pinned(self) -> Self:
        if self.base.dtype == "float16":
            raise InputError(f"{self.base.name} is trained, so its dtype must be bfloat16 or float32.")
        return self

    def trained_share(self) -> float:
        own = Footprint.before_planning(self.base)
        return 0.0 if own is None else own.adapter_share(self.lora.rank) if self.lora else 1.0

    def workspace(self) -> int:
        tokens, own = (
            (self.training.micro_batch_size or self.training.batch_size) * ROW_TOKENS,
            Footprint.before_planning(self.base),
        )
        return own.backward(tokens, tokens // 2, recompute=False) if own else 0

    def fit(
        self,
        ctx: Context,
        kind: Kind,
        sizes: list[int],
        objective: Callable[[Network], Losses],
        classes: list[str] | None = None,
    ) -> Trainer:
        """Load the model, train it on the objective's rows, which have so many characters each, and save it."""
        model = ctx.located(self.model)
        torch.manual_seed(self.seed)  # for a new head or adapter
        network = Network.load(model, kind, classes, mapped=bool(ctx.placement.sharding))
        module = network.module.requires_grad_(True)
        if SLOW_MKL and not ctx.placement.gpus:  # the fused kernel's backward pass takes five times as long there
            module.set_attn_implementation("eager")
        if self.lora:
            module = with_lora(module, self.lora, [""], float32=False)  # the optimiser keeps float32 copies
            module.active_peft_config.revision = None if is_folder(model.name) else model.revision
        place(module, ctx.placement, getattr(torch, model.dtype))
        where = ctx.dir / CHECKPOINTS / "training", ctx.group, ctx.placement, ctx.progress
        trainer = Trainer(module, objective(network), len(sizes), self.training, self.seed, *where, sizes=sizes)
        losses = trainer.run()
        save(module, network.tokenizer, folder := ctx.dir / MODEL, ctx.group)
        ctx.write("losses", losses)
        ctx.write(MODEL, pl.DataFrame({"folder": str(folder.relative_to(ctx.store.root)), "rows": len(sizes)}))
        return trainer


class TrainClassifier(Train):
    """On the `text` and a label column of another stage's `inputs`. Each class weighs the same."""

    examples: Stage
    column: str = "label"
    purpose: str

    def title(self) -> str:
        return f"train the {self.purpose} classifier"

    def run(self, ctx: Context) -> None:
        rows = ctx.read(self.examples, "inputs").filter(pl.col("text") != "")
        labels = rows[self.column].str.to_lowercase().to_list()
        if len(classes := sorted(set(labels))) < 2:
            raise InputError(f"The {self.purpose} classifier needs texts of two classes, and has those of {classes}.")
        targets = [*map({name: at for at, name in enumerate(classes)}.__getitem__, labels)]
        self.fit(
            ctx,
            "classifier",
            [*map(len, rows["text"])],
            lambda own: Classes(own, rows["text"].to_list(), targets).losses,
            classes,
        )
