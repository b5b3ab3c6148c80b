"""DeepSpeed: one copy of a model over several ranks. No rank ever holds more than its shard and one layer."""

import logging
from collections.abc import Callable
from fnmatch import fnmatch
from typing import Any

import deepspeed
import torch
import torch.distributed as dist
from accelerate import init_empty_weights
from deepspeed.module_inject.layers import LinearAllreduce, LinearLayer
from deepspeed.utils import set_z3_leaf_module
from torch import nn

from trustai.models.loading import load_checkpoint, with_adapter
from trustai.models.placement import Placement
from trustai.models.ranks import Ranks
from trustai.models.runner import Runner
from trustai.spec import Model

log = logging.getLogger(__name__)


def load_shard(spec: Model, placement: Placement, address: str, rank: int) -> tuple[Runner, Any]:
    """This rank's part of the model, which is called like the whole; and the model's processor."""
    ranks, dtype = Ranks(placement, address, rank), getattr(torch, spec.dtype)
    # In the checkpoint's own dtype the weights are views of mapped files: only what is copied out is ever held.
    module, processor = load_checkpoint(spec, "auto", "cpu")
    if module.dtype != dtype:
        _rebuild_buffers(module, dtype)
    config, decoder = _zero3_config(dtype, spec.offload), module.get_decoder()
    split = _by_heads(decoder) if placement.sharding == "tensor" else _by_elements(config, dtype)
    head = module.get_output_embeddings()
    projections = [name for name, layer in decoder.named_modules() if type(layer) is nn.Linear and layer is not head]
    adapted = with_adapter(module, spec)
    for name in projections:
        decoder.set_submodule(name, split(name, _merged(decoder.get_submodule(name), dtype)))
    for weight in module.parameters():
        weight.data = weight.data.to(dtype) if weight.is_floating_point() else weight.data
    module = (adapted.merge_and_unload() if adapted else module).eval().requires_grad_(False)
    if placement.sharding == "tensor":
        module.to(ranks.device)
    else:
        _gather_when_called(module, config, dtype, ranks.device)
    log.info("Loaded %s as %s on %d ranks, with sharding %s", spec.name, dtype, ranks.size, placement.sharding)
    return Runner(module, ranks), processor


def partition_frozen(module: Any, dtype: torch.dtype, device: torch.device) -> list[torch.Tensor]:
    """Split a mapped module's frozen weights by ZeRO-3. Returns the others, which stay whole as plain tensors."""
    chosen = [weight for weight in module.parameters() if weight.requires_grad]
    whole = {own: own.detach().to(device, dtype, copy=True).requires_grad_() for own in chosen}
    for layer in module.modules():
        for name, weight in [*layer.named_parameters(recurse=False)]:
            if weight in whole:
                delattr(layer, name)
                setattr(layer, name, whole[weight])
    partition(module, dtype, device)
    _gather_when_called(module, _zero3_config(dtype, offload=False, backward=True), dtype, device)
    return [*whole.values()]


def partition(module: Any, dtype: torch.dtype, device: torch.device) -> None:
    """Split a mapped module by ZeRO-3, a layer at a time, so that neither the host nor a GPU ever holds it whole."""
    if module.config.dtype != dtype:
        _rebuild_buffers(module.get_base_model() if hasattr(module, "peft_config") else module, dtype)
    config = _zero3_config(dtype, offload=False, backward=True)
    for layer in module.modules():
        for weight in layer.parameters(recurse=False):
            weight.data = weight.data.to(dtype) if weight.is_floating_point() else weight.data
        if type(layer) is nn.Linear and [*layer.parameters()]:
            _by_elements(config, dtype)("", layer)
    deepspeed.zero.Init(module=module, config_dict_or_path=config, dtype=dtype)
    for buffer in module.buffers():
        buffer.data = buffer.data.to(device)


Split = Callable[[str, nn.Linear], nn.Module]


def _by_heads(decoder: Any) -> Split:
    """DeepSpeed's AutoTP layers, where the model's own plan puts them. The vision tower and the head stay whole."""
    layers = {"colwise": LinearLayer, "rowwise": LinearAllreduce}

    def split(name: str, linear: nn.Linear) -> nn.Module:
        styles = (style for pattern, style in decoder.config.base_model_tp_plan.items() if fnmatch(name, pattern))
        return layers[style](linear, dist.group.WORLD, name=name) if (style := next(styles, None)) else linear

    return split


def _by_elements(config: dict[str, Any], dtype: torch.dtype) -> Split:
    def split(_name: str, linear: nn.Linear) -> nn.Module:
        deepspeed.zero.Init(module=linear, config_dict_or_path=config, dtype=dtype)
        return linear

    return split


def _gather_when_called(module: Any, config: dict[str, Any], dtype: torch.dtype, device: torch.device) -> None:
    deepspeed.zero.Init(module=module, config_dict_or_path=config, dtype=dtype)
    for stack in module.modules():
        for block in stack if isinstance(stack, nn.ModuleList) else ():
            set_z3_leaf_module(block, True)  # one collective for a whole block, not one for each weight
    for buffer in module.buffers():
        buffer.data = buffer.data.to(device)
    deepspeed.initialize(model=module, config=config)


def _zero3_config(dtype: torch.dtype, offload: bool, backward: bool = False) -> dict[str, Any]:
    zero = {
        "stage": 3,
        # Prefetching replays the order of the first pass, and passes with and without images differ.
        "stage3_prefetch_bucket_size": 0,
        "stage3_max_reuse_distance": 0,
        "memory_efficient_linear": backward,  # else the graph would hold every gathered weight
        # torch rounds each pinned block up to a power of two, which would take more memory than the job asked for.
        "offload_param": {"device": "cpu" if offload else "none", "pin_memory": False},
    }
    precision = {"bf16": {"enabled": dtype == torch.bfloat16}, "fp16": {"enabled": dtype == torch.float16}}
    return {"train_micro_batch_size_per_gpu": 1, "zero_optimization": zero, **precision}


def _merged(layer: Any, dtype: torch.dtype) -> nn.Linear:
    """A projection in the wanted dtype, with its adapter merged in."""
    adapted = hasattr(layer, "base_layer")
    linear: nn.Linear = layer.get_base_layer() if adapted else layer
    for weight in linear.parameters():
        # A merge in place would copy the mapped pages, and they would stay after the layer is split.
        weight.data = weight.data.to(dtype, copy=adapted)
    if adapted:
        layer.merge()
    return linear


def _rebuild_buffers(module: Any, dtype: torch.dtype) -> None:
    """Constants, such as Gemma's embedding scale, were rounded to the checkpoint's dtype when the model was built."""
    with init_empty_weights(include_buffers=False):
        twin = type(module)._from_config(module.config, dtype=dtype)
    stored = module.state_dict()
    for name, buffer in module.named_buffers():
        fresh = twin.get_buffer(name)
        buffer.data = buffer.data.to(fresh.dtype) if name in stored else fresh
