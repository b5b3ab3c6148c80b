"""Rows as tokens, and their losses under a transformer."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy
from torch.nn.utils.rnn import pad_sequence

from trustai.errors import InputError

IGNORED = -100


@dataclass(frozen=True)
class Example:
    tokens: list[int]
    labels: list[int]
    """One for each of the model's outputs: a class, or the next tokens."""


class Examples:
    """Raises InputError for a row that the model cannot take whole."""

    def __init__(self, rows: pl.DataFrame, task: str, tokenizer: Any, config: Any, what: str = "row") -> None:
        self._task, self._pad = task, config.pad_token_id or 0
        texts, targets = rows["text"].to_list(), rows["target"].to_list() if "target" in rows.columns else None

        def encode(texts: list[str] | None, **options: Any) -> list[list[int]]:
            return list(tokenizer(texts, split_special_tokens=True, verbose=False, **options)["input_ids"])

        tokens = encode(texts)
        if task == "classification":
            classes = {name.casefold(): number for name, number in config.label2id.items()}
            classes = {str(number): number for number in range(config.num_labels)} | classes
            if unknown := next((name for name in targets or () if name.casefold() not in classes), None):
                raise InputError(f"The model has no class {unknown!r}. Its classes are {', '.join(config.label2id)}.")
            self._all = [
                Example(own, [classes[name.casefold()]]) for own, name in zip(tokens, targets or (), strict=True)
            ]
        elif task == "seq2seq":
            self._all = [*map(Example, tokens, encode(None, text_target=targets), strict=True)]
        else:
            start = [tokenizer.bos_token_id] if tokenizer.bos_token_id is not None else []
            tokens = [own if own[:1] == start else start + own for own in tokens]
            ends = (
                encode([f" {target}" for target in targets], add_special_tokens=False)
                if targets
                else [[]] * len(tokens)
            )
            self._all = [
                Example((own + end)[:-1], [IGNORED] * (len(own) - 1) + end if end else own[1:])
                for own, end in zip(tokens, ends, strict=True)
            ]
        context = min(getattr(config, "max_position_embeddings", None) or 1 << 30, tokenizer.model_max_length)
        for number, example in enumerate(self._all):
            if not example.tokens or (longest := max(len(example.tokens), len(example.labels))) > context:
                problem = (
                    f"{longest:,} tokens, and the model's context is {context:,}"
                    if example.tokens
                    else "too few tokens"
                )
                raise InputError(
                    f"{what.capitalize()} {rows['row'][number] if 'row' in rows.columns else number} has {problem}."
                )

    def __len__(self) -> int:
        return len(self._all)

    def length(self, row: int) -> int:
        return len(self._all[row].tokens) + len(self._all[row].labels) * (self._task == "seq2seq")

    def logits(self, module: Any, rows: Sequence[int]) -> tuple[Tensor, Tensor]:
        """[rows, outputs, classes], and the labels."""
        chosen, device = [self._all[row] for row in rows], module.device

        def padded(values: list[list[int]], filler: int) -> Tensor:
            return pad_sequence([torch.tensor(own) for own in values], True, filler).to(device)

        tokens, labels = (
            padded([own.tokens for own in chosen], self._pad),
            padded([own.labels for own in chosen], IGNORED),
        )
        inputs = {"input_ids": tokens, "attention_mask": padded([[1] * len(own.tokens) for own in chosen], 0)}
        if self._task == "seq2seq":
            start = torch.full_like(labels[:, :1], module.generation_config.decoder_start_token_id)
            inputs["decoder_input_ids"] = torch.cat(
                [start, labels[:, :-1].masked_fill(labels[:, :-1] < 0, self._pad)], 1
            )
        logits: Tensor = module(**inputs, **({} if self._task == "classification" else {"use_cache": False})).logits
        return logits.view(len(chosen), labels.shape[1], -1), labels

    def losses(self, module: Any, rows: Sequence[int]) -> Tensor:
        return summed_losses(*self.logits(module, rows))

    def margins(self, module: Any, rows: Sequence[int]) -> Tensor:
        """A classifier's log-odds of each row's own class."""
        logits, labels = self.logits(module, rows)
        return logits[:, 0].gather(1, labels)[:, 0] - logits[:, 0].scatter(1, labels, -torch.inf).logsumexp(1)


def summed_losses(logits: Tensor, labels: Tensor) -> Tensor:
    return cross_entropy(logits.flatten(0, 1), labels.flatten(), reduction="none").view(labels.shape).sum(1)
