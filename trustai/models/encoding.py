"""From prompts to tokens and pixels, through the model's own chat template and processor."""

import re
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import takewhile
from pathlib import Path
from typing import Any

import torch
from PIL.Image import Image

from trustai.data.images import read_image
from trustai.errors import RowError
from trustai.models.requests import Prompt
from trustai.spec.model import ImageBudget

TILING_FLAGS = ("do_image_splitting", "crop_to_patches", "do_pan_and_scan")
READ_AHEAD = 16


@dataclass(frozen=True)
class Encoded:
    """A prompt whose images are still one placeholder each."""

    text: str
    tokens: list[int]
    options: tuple[int, ...] = ()
    """The first token that tells each option from the others."""
    surplus: int = 0
    """The tokens of the first option, with which `text` ends."""


class Encoder:
    def __init__(self, processor: Any, budget: ImageBudget, encoder_decoder: bool = False) -> None:
        self.processor = processor
        self.tokenizer = getattr(processor, "tokenizer", processor)
        self.multimodal = processor is not self.tokenizer
        self.encoder_decoder = encoder_decoder
        self.budget = budget
        if self.multimodal and not budget.tiles:
            for flag in TILING_FLAGS:
                if getattr(processor.image_processor, flag, None):
                    setattr(processor.image_processor, flag, False)
        special = [token.content for token in self.tokenizer.added_tokens_decoder.values() if token.special]
        self._control = re.compile("|".join(re.escape(token) for token in special if len(token) > 1) or "(?!)")
        self.opening = cache(self._opening)
        self._readers = ThreadPoolExecutor(min(8, torch.get_num_threads()), "images")
        self._reading: dict[Path, Future[Image]] = {}

    def read_ahead(self, paths: Iterable[Path]) -> None:
        """Decode the first of these images while the model works, in the place of those that were named before."""
        soon = [*dict.fromkeys(paths)][:READ_AHEAD]
        self._reading = {path: self._read(path) for path in soon}

    def encode(self, prompt: Prompt, options: tuple[str, ...] = ()) -> Encoded:
        """For an encoder-decoder model, `text` is the encoder's input and `tokens` are the decoder's."""
        if prompt.images and not self.multimodal:
            raise RowError("the model cannot see images")
        turn = self._render(prompt)
        replies = [self._inert(prompt.start + option) for option in options or ("",)]
        if self.encoder_decoder:
            tokens = self.tokenizer(replies, add_special_tokens=False)["input_ids"]
        else:
            texts = [turn + (reply and self._joiner + reply) for reply in replies]
            tokens = self.tokenizer(texts, add_special_tokens=self._adds_special(turn))["input_ids"]
        shared = common_prefix(tokens)
        firsts = tuple(row[len(shared)] for row in tokens if len(row) > len(shared))
        if len(set(firsts)) < len(options):
            raise RowError(f"the options {options} do not begin with different tokens")
        return Encoded(turn if self.encoder_decoder else texts[0], shared, firsts, len(tokens[0]) - len(shared))

    def inputs(self, prompt: Prompt, encoded: Encoded) -> dict[str, Any]:
        """The arguments of the model's own forward pass, for this prompt alone."""
        if not prompt.images and not self.encoder_decoder:
            return {"input_ids": torch.tensor([encoded.tokens])}
        options = {"return_tensors": "pt", "add_special_tokens": self._adds_special(encoded.text)}
        if prompt.images:
            options["images"] = [[self._read(path).result() for path in prompt.images]]
        try:
            inputs = dict(self.processor(text=[encoded.text], **options))
        except ValueError as error:  # as for an image that is too thin
            raise RowError(f"the model's processor refuses this input: {error}") from None
        return inputs if self.encoder_decoder else without_last(inputs, encoded.surplus)

    def ends(self, module: Any) -> list[int]:
        """The tokens that end a reply."""
        named = torch.tensor(module.generation_config.eos_token_id or []).view(-1).tolist()
        return sorted({*named, self.tokenizer.eos_token_id} - {None})

    def closing(self, ends: list[int]) -> int:
        """The one of them that the chat template puts after a reply."""
        after = self.plain(self._render(Prompt("Hello"), reply="REPLY").partition("REPLY")[2])
        return next(token for token in [*after, self.tokenizer.eos_token_id, *ends] if token in ends)

    def decode(self, tokens: list[int]) -> str:
        return str(self.tokenizer.decode(tokens, skip_special_tokens=True))

    def plain(self, text: str) -> list[int]:
        return list(self.tokenizer(text, add_special_tokens=False)["input_ids"])

    @cached_property
    def pieces(self) -> list[str]:
        return token_texts(self.tokenizer)

    def _read(self, path: Path) -> Future[Image]:
        return self._reading.get(path) or self._readers.submit(read_image, path, self.budget.longest_side)

    def _opening(self, system: str | None, images: int) -> list[int]:
        """The tokens before the user's text: the same for every prompt with this system text and image count."""
        blank = Prompt("", (Path(),) * images, system=system)
        return common_prefix([self.encode(replace(blank, text=text)).tokens for text in ("Yes", "No")])

    def _render(self, prompt: Prompt, reply: str | None = None) -> str:
        text = self._inert(prompt.text)
        if not self.processor.chat_template:
            placeholders = str(getattr(self.processor, "image_token", "")) * len(prompt.images)
            return placeholders + "\n\n".join(filter(None, [*(self._inert(own) for _, own in prompt.earlier), text]))
        messages = [self._message(role, self._inert(own)) for role, own in prompt.earlier]
        messages.append(self._message("user", text, len(prompt.images)))
        if reply:
            messages.append(self._message("assistant", reply))
        return str(self.processor.apply_chat_template(messages, tokenize=False, add_generation_prompt=not reply))

    def _message(self, role: str, text: str, images: int = 0) -> dict[str, Any]:
        parts = [*[{"type": "image"}] * images, {"type": "text", "text": text}]
        return {"role": role, "content": parts if self.multimodal else text}

    @cached_property
    def _joiner(self) -> str:
        """What the template puts between the request for a reply and the reply, such as a space."""
        if not self.processor.chat_template:
            return "\n"
        asked = self._render(Prompt("Hello"))
        answered = self._render(Prompt("Hello"), reply="REPLY").partition("REPLY")[0]
        return answered.removeprefix(asked) if answered.startswith(asked) else ""

    def _adds_special(self, text: str) -> bool:
        """The rule of transformers' `apply_chat_template`."""
        if not self.processor.chat_template:
            return True
        return self.multimodal and not (self.tokenizer.bos_token and text.startswith(self.tokenizer.bos_token))

    def _inert(self, text: str) -> str:
        """A zero-width space keeps "<image>" or "<|im_end|>" in a user's text from acting as a control token."""
        return self._control.sub(lambda match: f"{match[0][0]}\u200b{match[0][1:]}", text)


def without_last(inputs: dict[str, Any], count: int) -> dict[str, Any]:
    """A forward pass's arguments, less the last tokens of each that has an entry for every token."""
    shape = inputs["input_ids"].shape
    return {
        name: value[:, : shape[1] - count] if getattr(value, "shape", None) == shape else value
        for name, value in inputs.items()
    }


def common_prefix(rows: list[list[int]]) -> list[int]:
    return [first for first, _ in takewhile(lambda pair: pair[0] == pair[1], zip(min(rows), max(rows), strict=False))]


def token_texts(tokenizer: Any) -> list[str]:
    """The text that each token adds in the middle of a reply, where a leading space is kept."""
    anchor = tokenizer("a", add_special_tokens=False)["input_ids"][-1:]
    rows, skip = [[*anchor, token] for token in range(len(tokenizer))], len(tokenizer.decode(anchor))
    return [text[skip:] for text in tokenizer.batch_decode(rows, skip_special_tokens=True)]
