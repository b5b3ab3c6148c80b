"""Fine-tunes a vision-language model to write its refined plans in one call."""

import copy
from typing import Any

import polars as pl
import torch

from trustai.errors import InputError
from trustai.methods.selfrevision.distill.stages import Tune, held_out
from trustai.methods.selfrevision.solvers import Task
from trustai.models.dense_attention import use_in_encoder
from trustai.models.encoding import Encoder
from trustai.models.loading import load_checkpoint, with_adapter
from trustai.spec.model import is_folder
from trustai.stages.context import Context
from trustai.stages.tuned import MODEL
from trustai.store.stage_folder import CHECKPOINTS
from trustai.training.loop import Trainer
from trustai.training.modules import device_of, place, save, with_lora
from trustai.training.replies import Example, Replies


def tune(ctx: Context, stage: Tune) -> None:
    plans, ask = _training_plans(ctx.read(stage.plans, "plans"), stage), stage.plans.drafts.ask
    heading = ask.start.rpartition("\n")
    examples = [
        Example(Task(request, ctx.store.file(image)).prompt(ask.template, ask.start), "".join(heading[:2]) + plan)
        for request, image, plan in plans["request", "image", "plan"].iter_rows()
    ]
    torch.manual_seed(stage.seed)  # for a new adapter
    module, processor, eyes = _load(ctx, stage)
    replies = Replies(module, Encoder(processor, stage.model.image), examples, device_of(ctx.placement), eyes)
    development = (plans["part"] == "development").arg_true()
    trainer = Trainer(
        module,
        replies.losses,
        len(examples),
        stage.training,
        stage.seed,
        ctx.dir / CHECKPOINTS / "training",
        ctx.group,
        ctx.placement,
        ctx.progress,
        development.to_list(),
    )
    losses = trainer.run()
    save(module, processor, folder := ctx.dir / MODEL, ctx.group)
    for column, when in {"loss_before": "before", "loss": "best"}.items():
        empty = pl.Series(column, [None] * len(plans), pl.Float64)
        plans = plans.with_columns(empty.scatter(development, trainer.development[when]))
    step, loss = losses.filter(pl.col("step") > 0, rows="development").sort("loss", "step")["step", "loss"].row(0)
    facts = {"folder": str(folder.relative_to(ctx.store.root)), "best_step": step, "dev_loss": loss}
    ctx.write("training_plans", plans)
    ctx.write("losses", losses)
    ctx.write(MODEL, pl.DataFrame([facts | {"training_plans": len(plans) - len(development)}]))


def _training_plans(plans: pl.DataFrame, stage: Tune) -> pl.DataFrame:
    usable = plans.drop_nulls("final").select("id", "request", "image", "image_name", "truncated", plan="final")
    development = held_out(usable["image"], stage.training.development, f"development/{stage.split_seed}")
    if (images := usable["image"].n_unique()) == len(development):
        cause = f" The last task without one: {plans['error'].drop_nulls()[-1]}." if len(usable) < len(plans) else ""
        raise InputError(
            f"The training set is empty: {len(usable)} of {len(plans)} tasks have a plan, and development takes all "
            f"{images} of their images.{cause}"
        )
    part = pl.when(pl.col("image").is_in(development)).then(pl.lit("development")).otherwise(pl.lit("training"))
    return usable.with_columns(part=part)


def _load(ctx: Context, stage: Tune) -> tuple[Any, Any, Any]:
    """The module with only the trained weights unfrozen, its processor, and its vision tower if that is frozen."""
    spec, dtype = stage.model, getattr(torch, stage.model.dtype)
    whole, processor = load_checkpoint(spec, "auto" if ctx.placement.sharding else spec.dtype, "cpu")
    module = with_adapter(whole, spec, trainable=bool(stage.lora)) or whole
    if not stage.lora:
        module = (module.merge_and_unload() if spec.adapter else module).requires_grad_(True)
    decoder, head = whole.get_decoder(), whole.get_output_embeddings()
    eyes = None if stage.vision else _eyes(whole, device_of(ctx.placement), dtype)
    if stage.lora and not spec.adapter:
        language = next(name for name, own in whole.named_modules() if own is decoder)
        module = with_lora(whole, stage.lora, ["" if stage.vision else language])
        module.active_peft_config.revision = None if is_folder(spec.name) else spec.revision
    if not stage.vision:
        for weight in set(whole.parameters()) - {*decoder.parameters(), *head.parameters()}:
            weight.requires_grad_(False)
    if stage.recomputes():
        whole.activation_checkpointing_enable({"use_reentrant": bool(ctx.placement.sharding)})
    place(module, ctx.placement, dtype)
    return module, processor, eyes


def _eyes(whole: Any, device: torch.device, dtype: torch.dtype) -> Any:
    """The model without its language model. Each rank has its own, since ranks meet new images at different times."""
    eyes = copy.deepcopy(whole, {id(whole.get_decoder()): None, id(whole.get_output_embeddings()): None})
    for weight in eyes.parameters():  # and not its buffers, which would be rounded
        weight.data = weight.data.to(dtype)
    if device.type == "cpu":
        use_in_encoder(eyes)
    return eyes.to(device).eval()
