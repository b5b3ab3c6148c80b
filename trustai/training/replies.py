"""Teaching a model its replies: the loss is on the reply alone, given the prompt and its images."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad
from torch.utils._pytree import tree_leaves
from transformers import GradientCheckpointingLayer

from trustai.models.encoding import Encoder, common_prefix
from trustai.models.requests import Prompt
from trustai.models.runner import Inputs, needed_features, placed
from trustai.training.tokens import row_losses

KEPT_BYTES = 4 << 30
"""Of encoded rows and image features, in each rank's own memory. What does not fit is computed in every epoch."""
IGNORED = -100


@dataclass(frozen=True)
class Example:
    prompt: Prompt
    reply: str
    """Whole. As far as it begins with the prompt's `start`, it is given and not learnt."""


class Replies:
    def __init__(
        self, module: Any, encoder: Encoder, examples: Sequence[Example], device: torch.device, eyes: Any = None
    ) -> None:
        """`eyes` is a frozen copy of the module's vision tower. Without it, the pixels go through the module."""
        self._module, self._encoder, self._examples, self._device, self._eyes = module, encoder, examples, device, eyes
        self._end = encoder.closing(encoder.ends(module))
        self._recomputed = [own for own in module.modules() if isinstance(own, GradientCheckpointingLayer)]
        self._kept: dict[Hashable, Inputs] = {}
        self._room = KEPT_BYTES

    def losses(self, rows: Sequence[int]) -> Tensor:
        """Each reply's mean cross-entropy over its tokens and the token that ends it."""
        encoded, features = zip(*map(self._row, rows), strict=True)
        inputs: Inputs = {
            name: _joined([own[name] for own in encoded], IGNORED * (name == "labels")) for name in encoded[0]
        }
        if self._eyes:
            inputs["mm_encoder_outputs"] = {"image": _merged(features)}
        inputs = self._placed(inputs)
        learnt = (labels := inputs.pop("labels")) != IGNORED
        for layer in self._recomputed:  # it recomputes only in training mode, which its own dropout does not need
            layer.training |= layer.gradient_checkpointing
        return row_losses(self._module, labels, learnt, **inputs, use_cache=False)

    def _row(self, row: int) -> tuple[Inputs, Inputs]:
        """Its arguments of the forward pass, and the features that stand for its pixels."""
        images = self._examples[row].prompt.images
        if row in self._kept and images in self._kept:
            return self._kept[row], self._kept[images]
        inputs = self._encode(self._examples[row])
        if not self._eyes:
            return inputs, {}
        features = self._kept.get(images) or self._keep(images, self._see(inputs))
        return self._keep(row, {name: own for name, own in inputs.items() if not name.startswith("pixel_")}), features

    def _encode(self, example: Example) -> Inputs:
        """With `labels`: for each token, the next one if that is to be learnt."""
        encoded = self._encoder.encode(whole := replace(example.prompt, start=example.reply))
        inputs = self._encoder.inputs(whole, encoded)
        given = len(common_prefix([self._encoder.encode(example.prompt).tokens, encoded.tokens]))
        learnt = torch.tensor([[*encoded.tokens[given:], self._end]])
        return inputs | {"labels": pad(learnt, (inputs["input_ids"].shape[1] - learnt.shape[1], 0), value=IGNORED)}

    @torch.no_grad()
    def _see(self, inputs: Inputs) -> Inputs:
        pixels = {name: value for name, value in inputs.items() if name.startswith(("pixel_", "image_"))}
        return needed_features(self._eyes.get_image_features(**self._placed(pixels), return_dict=True))

    def _keep(self, key: Hashable, value: Inputs) -> Inputs:
        self._room -= sum(leaf.nbytes for leaf in tree_leaves(value))
        if self._room >= 0:
            self._kept[key] = value
        return value

    def _placed(self, inputs: Inputs) -> Inputs:
        return placed(inputs, self._device, self._module.get_input_embeddings().weight.dtype)


def _joined(tensors: list[Tensor], padding: int = 0) -> Tensor:
    """Along the first axis, with the others padded at their ends."""
    shape = [max(sizes) for sizes in zip(*(own.shape[1:] for own in tensors), strict=True)]
    whole, start = tensors[0].new_full([sum(map(len, tensors)), *shape], padding), 0
    for own in tensors:
        whole[slice(start, start := start + len(own)), *map(slice, own.shape[1:])] = own
    return whole


def _merged(features: Sequence[Inputs]) -> Inputs:
    """The features of several rows as those of one batch. A list has an item for each image, or else each layer."""

    def merge(name: str, values: list[Any]) -> Any:
        if isinstance(values[0], Tensor):
            return torch.cat(values)
        if name == "pooler_output":
            return [image for own in values for image in own]
        return [torch.cat(layer) for layer in zip(*values, strict=True)]

    return type(features[0])(**{name: merge(name, [own[name] for own in features]) for name in features[0]})
