"""Teaching a model a corpus by its own objective: the next token, or masked tokens."""

from collections.abc import Sequence

import torch
from torch import Tensor

from trustai.models.network import Network, tokenizer_of
from trustai.spec import Model
from trustai.training.infilling import mask_token
from trustai.training.tokens import row_losses

CHOSEN, MASKED, REPLACED = 0.15, 0.8, 0.1
"""BERT's shares: of the tokens that are predicted, and of those that are masked, or replaced at random."""


def token_rows(model: Model, texts: Sequence[str], most: int) -> list[list[int]]:
    """The texts' tokens, in rows of at most so many, with room in the model's context for its special tokens."""
    most = min(most, (tokenizer := tokenizer_of(model)).model_max_length - 4)
    rows = tokenizer([*texts], add_special_tokens=False, return_attention_mask=False)["input_ids"]
    return [row[start : start + most] for row in rows for start in range(0, len(row), most)]


class Language:
    def __init__(self, network: Network, rows: Sequence[list[int]], masked: bool) -> None:
        self._network, self._rows, self._mask = network, rows, mask_token(network) if masked else None

    def losses(self, rows: Sequence[int]) -> Tensor:
        """Each row's mean cross-entropy."""
        network, prepare = self._network, self._shifted if self._mask is None else self._corrupted
        given, wanted = zip(*map(prepare, rows), strict=True)
        inputs = network.padded(given, labels=[[token + 1 for token in row] for row in wanted])
        labels = inputs.pop("labels") - 1
        return row_losses(network.module, labels, labels >= 0, **inputs)

    def _shifted(self, row: int) -> tuple[list[int], list[int]]:
        """It begins as a prompt does, with a special token only if the tokenizer adds one or the row is too short."""
        tokens = [*self._network.frame[0], *self._rows[row]]
        return (tokens[:-1], tokens[1:]) if len(tokens) > 1 else ([self._network.opening], tokens)

    def _corrupted(self, row: int) -> tuple[list[int], list[int]]:
        """With -1 where nothing is predicted. A held-out row is masked alike each time, so epochs can be compared."""
        draw = torch.Generator().manual_seed(row + int(torch.randint(1 << 31, ())) * torch.is_grad_enabled())
        tokens, (before, after) = torch.tensor(self._rows[row]), self._network.frame
        chosen = torch.randperm(len(tokens), generator=draw) < max(1, round(CHOSEN * len(tokens)))
        fate, others = (
            torch.rand(len(tokens), generator=draw),
            torch.randint(len(self._network.tokenizer), tokens.shape, generator=draw),
        )
        given = others.where(chosen & (fate > 1 - REPLACED), tokens).masked_fill(
            chosen & (fate < MASKED), self._mask or 0
        )
        return [*before, *given.tolist(), *after], [-1] * len(before) + tokens.where(chosen, -1).tolist()
