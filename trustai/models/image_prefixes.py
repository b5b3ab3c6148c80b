"""The part of a prompt that holds its images, computed once and shared by every prompt about them.

It goes through the model's stock forward pass, which knows the architecture's own ways with images: Gemma's
two-way attention, Qwen's three-axis positions. Only the text that follows is packed.
"""

from collections import OrderedDict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map_only
from transformers import DynamicCache

from trustai.models import packed
from trustai.models.attention import SlotCache, Span
from trustai.models.encoding import Encoder, without_last
from trustai.models.requests import Prompt

FEATURE_BYTES = 2 << 30

Key = tuple[tuple[Path, ...], str | None]
Inputs = dict[str, Any]


@dataclass
class ImagePrefix:
    key: Key
    length: int
    next_position: int = 0
    """Of the token after it. Known once it has been computed."""


class ImagePrefixes:
    def __init__(self, module: Any, encoder: Encoder) -> None:
        self.module, self.encoder = module, encoder
        self._known: dict[Key, ImagePrefix] = {}
        self._inputs: OrderedDict[Key, Inputs] = OrderedDict()
        """With features in place of pixels once encoded, so that an evicted prefix costs no second encoding."""
        self._bytes = 0

    def of(self, prompt: Prompt) -> ImagePrefix:
        """The prompt's prefix. The first call reads the images, and raises RowError if it cannot."""
        key = prompt.images, prompt.system
        if key not in self._known:
            self._known[key] = ImagePrefix(key, self._prefix_inputs(key)["input_ids"].shape[1])
        return self._known[key]

    def compute(self, prefix: ImagePrefix, cache: SlotCache, slots: list[int]) -> None:
        """Write the prefix's keys and values to these slots."""
        inputs, stock, positions = self._prefix_inputs(prefix.key), DynamicCache(), []
        hook = self.module.get_decoder().register_forward_pre_hook(
            lambda _module, _args, options: positions.append(options.get("position_ids")), with_kwargs=True
        )
        with hook:
            self._forward(prefix.key, inputs, cache=stock, use_cache=True)
        prefix.next_position = prefix.length if positions[0] is None else int(positions[0].max()) + 1
        layers: list[Any] = stock.layers
        for index, layer in enumerate(layers):
            cache.write(index, torch.tensor(slots), layer.keys, layer.values)

    def trial(self, prompt: Prompt, windows: list[int | None]) -> bool:
        """Whether a prefix and packed text give the stock logits. Cross-attention and prefix models do not."""
        key = prompt.images, prompt.system
        inputs, text = self._sample(key)
        if not text or inputs["input_ids"][0, -len(text) :].tolist() != text:
            return False  # the template puts its images after the text
        self._keep(key, without_last(inputs, len(text)))
        stock = self._forward(key, inputs)

        def fast() -> Tensor:
            prefix = self.of(prompt)
            slots = [*range(prefix.length + len(text))]
            self.compute(prefix, cache := SlotCache(len(slots), windows), slots[: prefix.length])
            return packed.forward(self.module, cache, [Span(text, prefix.next_position, slots)], [len(text) - 1])[0]

        return packed.agrees(fast, stock)

    def _sample(self, key: Key) -> tuple[Inputs, list[int]]:
        """The inputs of some prompt about these images, and its tokens after the prefix."""
        prompt = Prompt("Describe.", key[0], system=key[1])
        encoded = self.encoder.encode(prompt)
        return self.encoder.inputs(prompt, encoded), encoded.tokens[len(self.encoder.opening(key[1], len(key[0]))) :]

    def _prefix_inputs(self, key: Key) -> Inputs:
        if key not in self._inputs:
            inputs, text = self._sample(key)
            self._keep(key, without_last(inputs, len(text)))
        return self._inputs[key]

    def _forward(self, key: Key, inputs: Inputs, **options: Any) -> Tensor:
        """The stock forward pass's last logits. Keeps the images' features, where the model hands them out."""
        output = self.module(**on_device(inputs, self.module), logits_to_keep=1, **options)
        if "pixel_values" in inputs and (features := getattr(output, "image_outputs", None)) is not None:
            needed = {name: value for name, value in features.items() if "hidden_state" not in name}
            encoded = {"image": tree_map_only(Tensor, Tensor.cpu, type(features)(**needed))}
            rest = {name: value for name, value in self._inputs[key].items() if not name.startswith("pixel_")}
            self._keep(key, rest | {"mm_encoder_outputs": encoded})
        logits: Tensor = output.logits[0, -1]
        return logits

    def _keep(self, key: Key, inputs: Inputs) -> None:
        self._bytes += _size(inputs) - _size(self._inputs.pop(key, {}))
        self._inputs[key] = inputs
        while self._bytes > FEATURE_BYTES and len(self._inputs) > 1:
            self._bytes -= _size(self._inputs.popitem(last=False)[1])


def on_device(inputs: Inputs, module: Any) -> Inputs:
    def move(tensor: Tensor) -> Tensor:
        return tensor.to(module.device, module.dtype if tensor.is_floating_point() else None)

    return dict(tree_map_only(Tensor, move, inputs))


def _size(inputs: Inputs) -> int:
    return sum(leaf.nbytes for leaf in tree_leaves(inputs) if isinstance(leaf, Tensor))
