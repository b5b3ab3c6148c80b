"""Linear layers for inference: those that read one input become one product, and a CPU's weights are packed once."""

from collections import defaultdict
from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor, nn
from transformers.activations import NewGELUActivation
from transformers.pytorch_utils import Conv1D


def product(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`linear` by oneDNN, whose weight may be packed."""
    result: Tensor = torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")
    return result


class Product:
    """Of one input with the weights of some layers."""

    def __init__(self, layers: list[nn.Linear], pack: bool) -> None:
        weight, self._sizes = _joined([layer.weight for layer in layers]), [layer.out_features for layer in layers]
        self._bias = None if layers[0].bias is None else _joined([layer.bias for layer in layers])
        # `nn.Linear` rebuilds oneDNN's blocked layout in every call.
        self._weight = torch.ops.mkldnn._reorder_linear_weight(weight, None) if pack else weight
        self._linear = product if pack else nn.functional.linear
        self._input: Tensor | None = None
        self._unclaimed: dict[int, Tensor] = {}

    def output(self, index: int, x: Tensor) -> Tensor:
        """Of one layer. The others' are kept for their turns."""
        if len(self._sizes) == 1:
            return self._linear(x, self._weight, self._bias)
        if x is not self._input or index not in self._unclaimed:
            self._unclaimed = dict(
                enumerate(self._linear(x, self._weight, self._bias).split_with_sizes(self._sizes, -1))
            )
        own = self._unclaimed.pop(index)
        self._input = x if self._unclaimed else None
        return own


class Projection(nn.Module):
    """Stands in for one of a product's layers."""

    def __init__(self, linear: nn.Linear, shared: Product, index: int) -> None:
        super().__init__()
        self.in_features, self.out_features, self.shared, self.index = *linear.weight.shape[::-1], shared, index
        self.weight = linear.weight.new_empty(0)  # some models read its dtype or device
        self.bias: Tensor | None = None

    def forward(self, x: Tensor) -> Tensor:
        return self.shared.output(self.index, x)


@torch.inference_mode()
def speed_up(module: Any, older_too: bool = False) -> None:
    """Replace the linear layers of a model on one device.

    Older kinds may read their layers' weights. They are left alone, or with `older_too` keep the weights as well.
    """
    if modern := module._supports_attention_backend:
        _modernise(module)
    elif not older_too:
        return
    pack = module.device.type == "cpu" and torch.backends.mkldnn.is_available() and _has_kernels(module.dtype)
    groups, logits = _reading_one_input(module)
    if logits is not None:
        _centre_head(module, logits.float())
    for names in groups:
        if pack or len(names) > 1:
            shared = Product(layers := [*map(module.get_submodule, names)], pack)
            for index, (name, layer) in enumerate(zip(names, layers, strict=True)):
                module.set_submodule(name, own := Projection(layer, shared, index))
                if not modern:
                    own.weight, own.bias = layer.weight, layer.bias


def _modernise(module: Any) -> None:
    """GPT-2's transposed layers become linear ones, and its activation of seven operations becomes one."""
    for name, layer in [*module.named_modules()]:
        if type(layer) is NewGELUActivation:
            module.set_submodule(name, nn.GELU("tanh"))
        elif type(layer) is Conv1D:
            module.set_submodule(name, own := nn.Linear(layer.nx, layer.nf, device="meta"))
            own.weight, own.bias = nn.Parameter(layer.weight.T.contiguous(), requires_grad=False), layer.bias


def _centre_head(module: Any, logits: Tensor) -> None:
    """GPT-2's logits are near -100, where bfloat16 has steps of 0.5. A common shift changes no probability."""
    head, capped = (
        module.get_output_embeddings(),
        getattr(module.config.get_text_config(), "final_logit_softcapping", 0),
    )
    if type(head) is nn.Linear and head.weight.itemsize < 4 and not capped and logits.mean().abs() > 4 * logits.std():
        centred = head.weight - head.weight.mean(0, dtype=torch.float32)
        head.weight = nn.Parameter(centred.to(head.weight.dtype), requires_grad=False)


def _reading_one_input(module: Any) -> tuple[list[list[str]], Tensor | None]:
    """The linear layers that a token goes through, grouped by what they read, as query, key and value; its logits."""
    inputs: dict[str, list[Tensor]] = defaultdict(list)
    with ExitStack() as hooks:
        for name, layer in module.named_modules():
            if type(layer) is nn.Linear:
                hook = layer.register_forward_pre_hook(lambda _, given, name=name: inputs[name].extend(given))
                hooks.enter_context(hook)
        token = torch.tensor([[0]], device=module.device)
        if not module.config.is_encoder_decoder:
            output = module(input_ids=token)
        else:  # its classifiers read the state of the last token
            end = torch.full_like(token, module.config.eos_token_id)
            output = module(input_ids=end, decoder_input_ids=token)
    groups = defaultdict(list)
    for name, seen in inputs.items():
        layer = module.get_submodule(name)
        groups[name.rpartition(".")[0], *map(id, seen), layer.bias is None, layer.weight.dtype].append(name)
    return [*groups.values()], getattr(output, "logits", None)


def _has_kernels(dtype: torch.dtype) -> bool:
    return dtype == torch.float32 or (dtype == torch.bfloat16 and torch.ops.mkldnn._is_mkldnn_bf16_supported())


def _joined(tensors: list[Tensor]) -> Tensor:
    return torch.cat(tensors) if len(tensors) > 1 else tensors[0].detach()
