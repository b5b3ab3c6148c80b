"""Which of a transformer's weights are trained, where they are, and how the result is saved."""

import logging
import shutil
import warnings
from contextlib import nullcontext
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import torch
from torch import nn
from transformers.pytorch_utils import Conv1D
lazy from deepspeed.runtime.zero import GatheredParameters
lazy from peft import LoraConfig, get_peft_model

from trustai.errors import InputError, did_you_mean
from trustai.models.group import Group
from trustai.models.hardware import require_cuda
from trustai.models.placement import Placement
from trustai.spec.changes import within
from trustai.spec.training import Lora
from trustai.store.files import writing
lazy from trustai.models.sharding import partition

LINEAR = nn.Linear, Conv1D


def chosen_modules(module: nn.Module, layers: int | list[str] | None) -> list[str]:
    """The names of the last so many blocks, or of the modules whose names end as the patterns do."""
    names = dict(module.named_modules())
    if layers is None:
        return [""]
    if isinstance(layers, int):
        stacks = [name for name, stack in names.items() if isinstance(stack, nn.ModuleList) and len(stack)]
        outermost = [name for name in stacks if not any(name.startswith(f"{other}.") for other in stacks)]
        blocks = [f"{name}.{index}" for name in outermost for index in range(len(names[name]))]
        if layers > len(blocks):
            raise InputError(f"model.layers is {layers}, but the model has {len(blocks)} blocks.")
        return blocks[-layers:]
    found = []
    for pattern in layers:
        if not (own := [name for name in names if fnmatchcase(f".{name}", f"*.{pattern}")]):
            some = ", ".join([name for name, layer in names.items() if isinstance(layer, LINEAR)][-6:])
            raise InputError(f"The model has no module {pattern!r}.{did_you_mean(pattern, names)} Its last are {some}.")
        found += own
    return found


def inside(name: str, modules: list[str]) -> bool:
    return any(not own or within(name, own) for own in modules)


def with_lora(module: Any, lora: Lora, within: list[str], task: str | None = None, float32: bool = True) -> Any:
    """A peft model, whose new adapter is drawn from torch's generator. With a `task`, its head is trained too."""
    body = set(module.base_model.modules()) - {module.get_output_embeddings()}
    targets = [
        name
        for name, layer in module.named_modules()
        if isinstance(layer, LINEAR) and layer in body and inside(name, within)
        if not lora.modules or any(f".{name}".endswith(f".{end}") for end in lora.modules)
    ]
    if not targets:
        raise InputError(f"No linear layer is left for the adapter; lora.modules is {lora.modules}.")
    heads = [
        name for name, own in module.named_children() if task and own is not module.base_model and [*own.parameters()]
    ]
    with warnings.catch_warnings(action="ignore"):  # peft tells of GPT-2's transposed layers, and handles them
        return get_peft_model(
            module,
            LoraConfig(
                task_type=task,
                r=lora.rank,
                lora_alpha=lora.alpha,
                target_modules=targets,
                modules_to_save=heads or None,
            ),
            autocast_adapter_dtype=float32,
        )


def device_of(placement: Placement) -> torch.device:
    if not placement.gpus:
        return torch.device("cpu")
    require_cuda()
    return torch.device("cuda", torch.cuda.current_device())


def place(module: Any, placement: Placement, dtype: torch.dtype) -> None:
    """Move a module from the CPU to this rank's device. One that is to be split may be mapped, in any dtype."""
    if placement.sharding:
        partition(module, dtype, device_of(placement))
    else:
        module.to(device_of(placement))


def save(module: Any, processor: Any, folder: Path, group: Group) -> None:
    """As an ordinary transformers or peft folder. ZeRO-3's weights are gathered, or they would be saved empty."""
    adapter, state, copies = hasattr(module, "peft_config"), module.state_dict(), dict[int, Any]()
    for name, weight in module.named_parameters(remove_duplicate=False):
        if hasattr(weight, "ds_id") and (weight.requires_grad or not adapter):
            with nullcontext() if id(weight) in copies else GatheredParameters([weight]):
                if id(weight) not in copies:  # tied weights stay one tensor
                    copies[id(weight)] = weight.detach().to("cpu", copy=True) if group.rank == 0 else None
            state[name] = copies[id(weight)]
    if group.rank == 0:
        # Saving imports DeepSpeed if it is installed, which complains of a machine that has no GPU.
        logging.getLogger("DeepSpeed").addFilter(lambda record: "accelerator to CPU" not in record.getMessage())
        with writing(folder):
            shutil.rmtree(folder, ignore_errors=True)
            module.save_pretrained(folder, state_dict=state, **({"save_embedding_layers": False} if adapter else {}))
            processor.save_pretrained(folder)
    group.gather(None)
