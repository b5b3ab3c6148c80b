"""Linear layers for the few rows of a decode step on a CPU."""

from typing import Any

import torch
from torch import Tensor, nn


class PrepackedLinear(nn.Module):
    """Keeps its weight in oneDNN's blocked layout, which `nn.Linear` rebuilds in every call."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.in_features, self.out_features = linear.in_features, linear.out_features
        self.packed = torch.ops.mkldnn._reorder_linear_weight(linear.weight.detach(), None)
        self.bias = linear.bias
        self.weight = linear.weight.new_empty(0)  # some models read its dtype or device

    def forward(self, x: Tensor) -> Tensor:
        result: Tensor = torch.ops.mkldnn._linear_pointwise(x, self.packed, self.bias, "none", [], "")
        return result


def prepack(module: Any) -> None:
    """Replace the linear layers of the text decoder and its head, where oneDNN has kernels for their dtype."""
    if not torch.backends.mkldnn.is_available() or not module._supports_attention_backend:
        return
    native = module.dtype == torch.bfloat16 and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    if not (native or module.dtype == torch.float32):
        return
    decoder = {*module.get_decoder().modules(), module.get_output_embeddings()}
    wanted = [name for name, layer in module.named_modules() if type(layer) is nn.Linear and layer in decoder]
    del decoder  # so that each old weight is freed as it is replaced
    for name in wanted:
        module.set_submodule(name, PrepackedLinear(module.get_submodule(name)))
