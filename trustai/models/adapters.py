"""Several LoRA adapters on one set of weights, in any mixture, which may differ from row to row of a batch."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import linear
lazy from peft import PeftConfig, load_peft_weights

from trustai.errors import InputError
from trustai.models.loading import source_of
from trustai.spec import Model

_FACTOR = re.compile(r"base_model\.model\.(.+)\.lora_A\.weight")
_NOT_PLAIN = ("use_dora", "rank_pattern", "alpha_pattern", "modules_to_save", "lora_bias")


class Mixture:
    """Adds the weighted sum of the adapters' deltas to each layer, as peft's `cat` does, and changes no weight."""

    def __init__(self, module: Any, adapters: Mapping[str, Model]) -> None:
        self.names, self._like = [*adapters], module.get_input_embeddings().weight
        factors = defaultdict(list)
        for index, spec in enumerate(adapters.values()):
            for layer, (down, up) in _read(spec, module).items():
                factors[layer].append((down, up, torch.full([len(down)], index)))
        self._factors = {
            layer: (torch.cat(down).to(self._like), torch.cat(up, 1).to(self._like), torch.cat(owners))
            for layer, own in factors.items()
            for down, up, owners in [zip(*own, strict=True)]
        }
        self._active: dict[str, tuple[Tensor, Tensor, Tensor]] = {}
        for layer in factors:
            module.get_submodule(layer).register_forward_hook(partial(self._add, layer))

    def set(self, *weights: Mapping[str, float]) -> None:
        """Each adapter's weight. With several mixtures, a batch has as many equal parts, one for each."""
        table = torch.tensor([[own.get(name, 0.0) for name in self.names] for own in weights])
        self._active = {}
        for layer, (down, up, owners) in self._factors.items():
            if (used := (scale := table[:, owners]).any(0)).any():
                self._active[layer] = down[used], up[:, used], scale[:, None, used].to(self._like)

    def delta(self, layer: str) -> Tensor:
        """[outputs, inputs]: what the first mixture adds to a layer's weight."""
        down, up, scale = self._active[layer]
        return up * scale[0] @ down

    def _add(self, layer: str, _module: Any, given: Sequence[Tensor], output: Tensor) -> Tensor | None:
        if layer not in self._active:
            return None
        down, up, scale = self._active[layer]
        low = linear(given[0].to(down.dtype), down)  # [..., ranks]
        low = (low.view(len(scale), -1, len(down)) * scale).flatten(0, 1)
        return output.flatten(0, -2).addmm_(low.to(output.dtype), up.T.to(output.dtype)).view_as(output)


def _read(spec: Model, module: Any) -> dict[str, tuple[Tensor, Tensor]]:
    """Each adapted layer's A, [rank, inputs], and its B, [outputs, rank], with the adapter's scale in it."""
    assert spec.adapter
    source = source_of(spec.adapter, spec.adapter_revision)
    config: Any = PeftConfig.from_pretrained(spec.adapter, **source)
    if config.peft_type != "LORA" or any(getattr(config, name, None) for name in _NOT_PLAIN):
        raise InputError(f"{spec.adapter} is not a plain LoRA adapter, so it cannot be mixed with others.")
    weights, layers = load_peft_weights(spec.adapter, "cpu", **source), dict(module.named_modules())
    scale, found = config.lora_alpha / (math.sqrt(config.r) if config.use_rslora else config.r), {}
    for match in filter(None, map(_FACTOR.fullmatch, weights)):
        down, up, layer = weights[match[0]], weights[match[0].replace("lora_A", "lora_B")], layers.get(match[1])
        sizes = [
            getattr(layer, new, getattr(layer, old, 0)) for new, old in (("in_features", "nx"), ("out_features", "nf"))
        ]
        if sizes != [down.shape[1], len(up)]:
            raise InputError(f"{spec.adapter} was not made for {spec.name}: its layer {match[1]} does not fit.")
        found[match[1]] = down.float(), up.float() * scale
    return found
