"""The part of a prompt that holds its images, computed once and shared by every prompt about them.

It goes through the model's stock forward pass, which knows the architecture's own ways with images: Gemma's
two-way attention, Qwen's three-axis positions. Only the text that follows is packed.
"""

from collections import OrderedDict
from dataclasses import dataclass
from pathlib import Path

from torch import Tensor
from torch.utils._pytree import tree_leaves

from trustai.models.encoding import Encoder, without_last
from trustai.models.requests import Prompt
from trustai.models.runner import Inputs, Runner

FEATURE_BYTES = 2 << 30

Key = tuple[tuple[Path, ...], str | None]


@dataclass
class ImagePrefix:
    key: Key
    length: int
    next_position: int = 0
    """Of the token after it. Known once it has been computed."""


class ImagePrefixes:
    def __init__(self, runner: Runner, encoder: Encoder) -> None:
        self.runner, self.encoder = runner, encoder
        self._known: dict[Key, ImagePrefix] = {}
        self._inputs: OrderedDict[Key, Inputs] = OrderedDict()
        """With features in place of pixels once encoded, so that an evicted prefix costs no second encoding."""
        self._bytes = 0

    def __contains__(self, prompt: Prompt) -> bool:
        return (prompt.images, prompt.system) in self._known

    def of(self, prompt: Prompt) -> ImagePrefix:
        """The prompt's prefix. The first call reads the images, and raises RowError if it cannot."""
        key = prompt.images, prompt.system
        if key not in self._known:
            self._known[key] = ImagePrefix(key, self._prefix_inputs(key)["input_ids"].shape[1])
        return self._known[key]

    def compute(self, prefix: ImagePrefix, slots: list[int]) -> None:
        """Write the prefix's keys and values to these slots."""
        prefix.next_position, encoded = self.runner.prefix(self._prefix_inputs(prefix.key), slots)
        self._keep(prefix.key, encoded)

    def trial(self, prompt: Prompt) -> bool:
        """Whether a prefix and packed text give the stock logits. Cross-attention and prefix models do not."""
        key = prompt.images, prompt.system
        inputs, text = self._sample(key)
        if not text or inputs["input_ids"][0, -len(text) :].tolist() != text:
            return False  # the template puts its images after the text
        stock, encoded = self.runner.stock(inputs)
        self._keep(key, prefix := without_last(encoded, len(text)))
        return self.runner.matches(prefix, text, stock)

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

    def _keep(self, key: Key, inputs: Inputs) -> None:
        self._bytes += _size(inputs) - _size(self._inputs.pop(key, {}))
        self._inputs[key] = inputs
        while self._bytes > FEATURE_BYTES and len(self._inputs) > 1:
            self._bytes -= _size(self._inputs.popitem(last=False)[1])


def _size(inputs: Inputs) -> int:
    return sum(leaf.nbytes for leaf in tree_leaves(inputs) if isinstance(leaf, Tensor))
