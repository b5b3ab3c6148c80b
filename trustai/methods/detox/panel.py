"""Encoder-decoder models that write the same text together, each from an input of its own."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from random import Random
from typing import Any

import torch
from torch import Tensor

from trustai.errors import InputError
from trustai.models.adapters import Mixture
from trustai.models.network import Network
from trustai.models.sampling import drawn
from trustai.models.seq2seq import reply_limit
from trustai.spec import Decoding, Model

Rows = Sequence[Sequence[int]]
Mix = Callable[..., Tensor]
"""From each model's logits, [rows, vocabulary] in float32, to one set."""


class Panel:
    """Adapters of one base share its weights, and run as parts of one batch."""

    def __init__(self, models: Sequence[Model], device: torch.device) -> None:
        groups: dict[tuple[Any, ...], list[int]] = {}
        for index, model in enumerate(models):
            groups.setdefault((model.name, model.revision, model.dtype), []).append(index)
        self._groups = [(_shared([models[at] for at in own], device), own) for own in groups.values()]
        self.network = first = self._groups[0][0]
        for other, _ in self._groups[1:]:
            if other.tokenizer.get_vocab() != first.tokenizer.get_vocab():
                raise InputError(f"{other.name} and {first.name} have different vocabularies.")
        before, after = first.frame
        self.start, self.end = [first.module.config.decoder_start_token_id, *before], after[-1]
        self.context = min(network.context for network, _ in self._groups)
        self._size = len(first.tokenizer)
        self._never = sorted({*first.tokenizer.all_special_ids} - {self.end})

    @torch.inference_mode()
    def next_logits(self, inputs: Rows, written: Rows) -> list[Tensor]:
        """Of each model, [rows, vocabulary], after the decoder's tokens. All read the same inputs."""
        found: dict[int, Tensor] = {}
        for network, members in self._groups:
            rows, given = [*written] * len(members), network.padded([*inputs] * len(members))
            last = torch.arange(len(rows)), torch.tensor([*map(len, rows)]) - 1
            with network.logits_at(last):
                logits = network.module(
                    **given, decoder_input_ids=network.padded(rows)["input_ids"], use_cache=False
                ).logits
            found.update(zip(members, logits[0, :, : self._size].float().chunk(len(members)), strict=True))
        return [found[index] for index in sorted(found)]

    def write(self, inputs: Sequence[Rows], mix: Mix, decoding: Decoding, seeds: Sequence[str]) -> list[str | None]:
        """`inputs` has each model's rows. None for a text that does not fit the context, or does not end."""
        found: dict[int, str | None] = {}
        for batch in self.network.batches(inputs[0]):
            if batch := [at for at in batch if len(inputs[0][at]) <= self.context]:
                own = [[rows[at] for at in batch] for rows in inputs]
                found.update(zip(batch, self._write(own, mix, decoding, [seeds[at] for at in batch]), strict=True))
        return [*map(found.get, range(len(seeds)))]

    @torch.inference_mode()
    def _write(self, inputs: Sequence[Rows], mix: Mix, decoding: Decoding, seeds: Sequence[str]) -> list[str | None]:
        limits = [
            min(reply_limit(len(row), self.context - len(self.start)), decoding.max_new_tokens) for row in inputs[0]
        ]
        readers = [_Reader.of(own, [row for at in members for row in inputs[at]]) for own, members in self._groups]
        order = sorted(range(len(inputs)), key=[at for _, members in self._groups for at in members].__getitem__)
        written, randoms = [list[int]() for _ in limits], [*map(Random, seeds)]
        rows, open_ = [*range(len(limits))], set(range(len(limits)))
        tokens = torch.tensor([self.start] * len(rows), device=self.network.module.device)
        while open_:
            each = [part for own in readers for part in own.step(tokens)[:, : self._size].split(len(rows))]
            logits = mix(*(each[at].float() for at in order))
            logits[:, self._never] = -torch.inf
            tokens = drawn(logits, decoding, [randoms[row].random() for row in rows])[:, None]
            for row, token in zip(rows, tokens[:, 0].tolist(), strict=True):
                if row in open_:
                    written[row].append(token)
                    if token == self.end or len(written[row]) >= limits[row]:
                        open_.remove(row)
            if 0 < len(open_) < 0.8 * len(rows):  # dropping rows copies the cache, so it is not done for a few
                kept = torch.tensor([row in open_ for row in rows], device=tokens.device)
                rows, tokens = [row for row in rows if row in open_], tokens[kept]
                for own in readers:
                    own.keep(kept)
        return [self.network.tokenizer.decode(own[:-1]) if own[-1] == self.end else None for own in written]


def _shared(models: Sequence[Model], device: torch.device) -> Network:
    if len(models) == 1:
        return Network.load(models[0], "seq2seq").for_inference(device)
    network = Network.load(models[0].model_copy(update={"adapter": None}), "seq2seq").for_inference(device)
    adapters = {str(at): model for at, model in enumerate(models) if model.adapter}
    Mixture(network.module, adapters).set(*({str(at): 1} for at in range(len(models))))
    return network


@dataclass
class _Reader:
    """A module with its encoded inputs and its cache."""

    module: Any
    states: Tensor
    mask: Tensor
    cache: Any = None

    @classmethod
    def of(cls, network: Network, rows: Rows) -> _Reader:
        inputs = network.padded(rows)
        return cls(network.module, network.module.get_encoder()(**inputs).last_hidden_state, inputs["attention_mask"])

    def step(self, tokens: Tensor) -> Tensor:
        output = self.module(
            encoder_outputs=(self.states,),
            attention_mask=self.mask,
            decoder_input_ids=tokens.repeat(len(self.states) // len(tokens), 1),
            cache=self.cache,
            use_cache=True,
        )
        self.cache = output.cache
        logits: Tensor = output.logits[:, -1]
        return logits

    def keep(self, kept: Tensor) -> None:
        rows = kept.repeat(len(self.states) // len(kept)).nonzero()[:, 0]
        self.states, self.mask = self.states[rows], self.mask[rows]
        self.cache.batch_select_indices(rows)
