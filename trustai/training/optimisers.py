"""AdamW in one process, or under ZeRO. Both give and take whole tensors, so a checkpoint suits any number of ranks."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor, nn
lazy import deepspeed
lazy from deepspeed.runtime.zero import GatheredParameters
lazy from deepspeed.utils import (
    safe_get_full_fp32_param,
    safe_get_full_optimizer_state,
    safe_set_full_fp32_param,
    safe_set_full_optimizer_state,
)

from trustai.models.placement import Placement
from trustai.spec.training import Training

Losses = Callable[[Sequence[int]], Tensor]
"""The loss of each of these rows."""

MOMENTS = "exp_avg", "exp_avg_sq"


class Optimiser:
    def __init__(self, module: nn.Module, losses: Losses, settings: Training) -> None:
        self.weights = {name: weight for name, weight in module.named_parameters() if weight.requires_grad}
        self.losses, self._limit = losses, settings.max_grad_norm
        self._masters: dict[Tensor, Tensor] = {weight: self._master(weight) for weight in self.weights.values()}
        self._adam = torch.optim.AdamW(
            self._masters.values(), settings.learning_rate, weight_decay=settings.weight_decay, fused=True
        )

    def step(self, batches: list[Sequence[int]], rows: int, rate: float) -> float:
        """On the mean loss of all ranks' `rows`, of which this rank has these batches. Returns their summed loss."""
        total = 0.0
        for batch in filter(len, batches):
            (loss := self.losses(batch).sum()).div(rows).backward()
            total += loss.item()
        for weight, master in self._masters.items():  # as under ZeRO, a weight that no row used has its moments decay
            gradient, weight.grad = weight.grad, None
            master.grad = torch.zeros_like(master) if gradient is None else gradient.float()
        if self._limit:
            nn.utils.clip_grad_norm_(self._masters.values(), self._limit)
        self._set_rate(rate)
        self._adam.step()
        self._adam.zero_grad()
        self._round()
        return total

    def state(self, moments: bool) -> Iterator[tuple[str, Tensor]]:
        for name, weight in self.weights.items():
            for key in ("weight", *MOMENTS) if moments else ("weight",):
                yield f"{key}/{name}", self._get(weight, key).detach().to("cpu", copy=True).contiguous()

    @torch.no_grad()
    def restore(self, read: Callable[[str], Tensor], steps: int | None) -> None:
        """The weights; and with the `steps` that they have had, the moments too. AdamW must have taken a step."""
        for name, weight in self.weights.items():
            for key in ("weight",) if steps is None else ("weight", *MOMENTS):
                self._set(weight, key, read(f"{key}/{name}").to(weight.device))
        for state in self._adam.state.values() if steps is not None else ():
            state["step"].fill_(steps)
        self._round()

    def _master(self, weight: Tensor) -> Tensor:
        """What AdamW changes. A 16-bit weight would lose its small steps to rounding."""
        return weight if weight.dtype == torch.float32 else weight.detach().float()

    @torch.no_grad()
    def _round(self) -> None:
        for weight, master in self._masters.items():
            if master is not weight:
                weight.copy_(master)

    def _set_rate(self, rate: float) -> None:
        for group in self._adam.param_groups:
            group["lr"] = rate

    def _get(self, weight: Tensor, key: str) -> Tensor:
        return self._masters[weight] if key == "weight" else self._adam.state[self._masters[weight]][key]

    def _set(self, weight: Tensor, key: str, value: Tensor) -> None:
        self._get(weight, key).copy_(value)


class Zero(Optimiser):
    """Stage 2 splits the gradients and the moments among the ranks, and stage 3 the weights too."""

    def __init__(self, module: Any, losses: Losses, settings: Training, placement: Placement, batches: int) -> None:
        super().__init__(module, losses, settings)
        self._scale = batches * placement.ranks  # DeepSpeed takes the mean over both
        config = {
            "train_micro_batch_size_per_gpu": 1,
            "gradient_accumulation_steps": batches,
            "gradient_clipping": settings.max_grad_norm or 0,
            "bf16": {"enabled": module.dtype == torch.bfloat16},
            "zero_optimization": {"stage": 3 if placement.sharding else 2, "stage3_prefetch_bucket_size": 0},
        }
        config["zero_optimization"] |= {"reduce_bucket_size": 50_000_000, "allgather_bucket_size": 50_000_000}  # type: ignore[operator]
        self._engine, *_ = deepspeed.initialize(model=_Objective(module, losses), optimizer=self._adam, config=config)
        self.losses = self._engine

    def step(self, batches: list[Sequence[int]], rows: int, rate: float) -> float:
        total = 0.0
        self._set_rate(rate)
        for batch in batches:
            loss = self.losses(batch or [0]).sum() * bool(batch)  # a rank with no rows must still take part
            self._engine.backward(loss * self._scale / rows)
            self._engine.step()
            total += loss.item()
        return total

    def _master(self, weight: Tensor) -> Tensor:
        return weight  # DeepSpeed keeps its own

    def _get(self, weight: Tensor, key: str) -> Tensor:
        whole: Tensor = (
            safe_get_full_fp32_param(weight) if key == "weight" else safe_get_full_optimizer_state(weight, key)
        )
        return whole

    def _set(self, weight: Any, key: str, value: Tensor) -> None:
        if key != "weight":
            safe_set_full_optimizer_state(weight, value, key)
            return
        safe_set_full_fp32_param(weight, value)
        with GatheredParameters([weight], modifier_rank=0):  # the copy that the forward pass uses
            weight.copy_(value)


class _Objective(nn.Module):
    def __init__(self, module: nn.Module, losses: Losses) -> None:
        super().__init__()
        self.module, self._losses = module, losses

    def forward(self, rows: Sequence[int]) -> Tensor:
        return self._losses(rows)
