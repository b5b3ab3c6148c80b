"""The loss of a row of tokens."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from trustai.models.network import logits_at


def row_losses(module: Any, labels: Tensor, counted: Tensor, /, **inputs: Any) -> Tensor:
    """Each row's mean cross-entropy over its counted places. Both tensors are [rows, tokens]."""
    with logits_at(module, counted):
        logits = module(**inputs).logits[0]
    each = cross_entropy(logits.float(), labels[counted], reduction="none")
    return torch.stack([own.mean() for own in each.split(counted.sum(1).tolist())])
