"""The model with its cache: all that computes on weights. When it is sharded, every rank makes the same calls."""

from collections import Counter
from collections.abc import Callable
from functools import wraps
from typing import Any, Concatenate

import psutil
import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only
from transformers import DynamicCache

from trustai.models import packed
from trustai.models.group import Group
from trustai.models.slot_cache import SlotCache, Span

Inputs = dict[str, Any]
"""The arguments of the model's own forward pass, on the CPU."""


def replayed[**P, T](method: Callable[Concatenate[Runner, P], T]) -> Callable[Concatenate[Runner, P], T]:
    """Rank 0 sends the call to the others, less its keyword arguments. Only it decides, so none can diverge."""

    @wraps(method)
    def call(self: Runner, /, *arguments: P.args, **own: P.kwargs) -> T:
        if self.group.rank == 0:
            self.group.share((method.__name__, arguments))
        return method(self, *arguments, **own)

    return call


class Runner:
    def __init__(self, module: Any, group: Group | None = None) -> None:
        self.module, self.group = module, group or Group()
        self.cache = SlotCache(0, [])

    @torch.inference_mode()
    def follow(self) -> None:
        """Replay rank 0's calls until it closes."""
        name = ""
        while name != "close":
            name, arguments = self.group.share(("", ()))
            getattr(self, name)(*arguments)

    @replayed
    def open_cache(self, memory: int | None, share: float) -> bool:
        """Try the fast path, and if it matches the stock forward pass, give it that share of so many bytes a device."""
        trial = packed.trial(self.module)
        capacity = min(self.group.gather(int(share * _capacity(trial, memory)) if trial else -1))
        self.cache = SlotCache(max(0, capacity), trial.windows if trial else [])
        return capacity >= 0

    @replayed
    def empty_cache(self, capacity: int) -> None:
        self.cache = SlotCache(capacity, self.cache.windows)
        torch.cuda.empty_cache()

    @replayed
    def close(self) -> None:
        self.cache.layers.clear()

    @replayed
    def forward(self, spans: list[Span], rows: list[int]) -> Tensor:
        return packed.forward(self.module, self.cache, spans, rows)

    @replayed
    def prefix(self, inputs: Inputs, slots: list[int]) -> tuple[int, Inputs]:
        """Write a prompt's keys and values to these slots. Returns the next position, and `inputs` as `stock` does."""
        return self._prefix(inputs, self.cache, slots)

    @replayed
    def stock(self, inputs: Inputs) -> tuple[Tensor, Inputs]:
        """The last logits of the model's own forward pass, and `inputs` with the images' features for their pixels."""
        return self._stock(inputs, logits_to_keep=1)

    @replayed
    def matches(self, prefix: Inputs, text: list[int], stock: Tensor) -> bool:
        """Whether a prefix and then packed text give these logits."""

        def fast() -> Tensor:
            length = prefix["input_ids"].shape[1]
            cache, slots = SlotCache(length + len(text), self.cache.windows), [*range(length + len(text))]
            position, _ = self._prefix(prefix, cache, slots[:length])
            return packed.forward(self.module, cache, [Span(text, position, slots)], [len(text) - 1])[0].cpu()

        return packed.agrees(fast, stock)

    @replayed
    def last_logits(self, inputs: Inputs) -> Tensor:
        return self._stock(inputs)[0]

    @replayed
    def generate(self, inputs: Inputs, limit: int, decide: Callable[[Tensor], tuple[int, bool]] | None = None) -> None:
        """The slow path: transformers' `generate`. `decide` turns logits into a token, and whether to stop."""
        finished = False

        def force(_tokens: Tensor, logits: Tensor) -> Tensor:
            nonlocal finished
            token, finished = self.group.share(decide(logits.float()) if decide else (0, False))
            return torch.full_like(logits, -torch.inf).index_fill_(1, torch.tensor([token], device=logits.device), 0)

        def stop(tokens: Tensor, _logits: Tensor, **_: Any) -> Tensor:
            return torch.tensor([finished], device=tokens.device)

        options = {"max_new_tokens": limit, "logits_processor": [force], "stopping_criteria": [stop]}
        self.module.generate(**self._on_device(inputs), **options)

    def _prefix(self, inputs: Inputs, cache: SlotCache, slots: list[int]) -> tuple[int, Inputs]:
        stock, positions = DynamicCache(), []
        hook = self.module.get_decoder().register_forward_pre_hook(
            lambda _module, _args, options: positions.append(options.get("position_ids")), with_kwargs=True
        )
        with hook:
            _, encoded = self._stock(inputs, logits_to_keep=1, cache=stock, use_cache=True)
        layers: list[Any] = stock.layers
        for index, layer in enumerate(layers):
            cache.write(index, torch.tensor(slots), layer.keys, layer.values)
        return len(slots) if positions[0] is None else int(positions[0].max()) + 1, encoded

    def _stock(self, inputs: Inputs, **options: Any) -> tuple[Tensor, Inputs]:
        output = self.module(**self._on_device(inputs), **options)
        if "pixel_values" in inputs and (features := getattr(output, "image_outputs", None)) is not None:
            inputs = {name: value for name, value in inputs.items() if not name.startswith("pixel_")}
            inputs["mm_encoder_outputs"] = {"image": needed_features(features)}
        return output.logits[0, -1].cpu(), inputs

    def _on_device(self, inputs: Inputs) -> Inputs:
        return placed(inputs, self.module.device, self.module.dtype)


def placed(inputs: Inputs, device: torch.device, dtype: torch.dtype) -> Inputs:
    return dict(tree_map_only(Tensor, lambda own: own.to(device, dtype if own.is_floating_point() else None), inputs))


def needed_features(output: Any) -> Inputs:
    """A vision tower's output with only what the language model reads, on the CPU."""
    needed = {name: value for name, value in output.items() if "hidden_state" not in name}
    features: Inputs = tree_map_only(Tensor, Tensor.cpu, type(output)(**needed))
    return features


def _capacity(trial: SlotCache, memory: int | None) -> int:
    """The number of tokens whose keys and values fit in memory, on the tightest of the model's devices."""
    per_token: Counter[torch.device] = Counter()
    for layer in trial.layers.values():
        per_token[layer.keys.device] += layer.keys[0].nbytes + layer.values[0].nbytes

    def free(device: torch.device) -> float:
        if device.type == "cuda":
            torch.cuda.empty_cache()
            return 0.7 * torch.cuda.mem_get_info(device)[0]
        return min(psutil.virtual_memory().available / 3, 8 << 30)

    return min(int((memory or free(device)) / size) for device, size in per_token.items())
