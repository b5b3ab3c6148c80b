"""Teaching a model the classes of texts."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from trustai.models.network import Network


class Classes:
    def __init__(self, network: Network, texts: Sequence[str], targets: Sequence[int]) -> None:
        self._network, self._targets = network, torch.tensor(targets)
        self._weights = len(targets) / (len(counts := self._targets.bincount()) * counts)
        windows, owners = network.windows(texts)
        self._windows: list[list[list[int]]] = [[] for _ in texts]
        for window, owner in zip(windows, owners.tolist(), strict=True):
            self._windows[owner].append(window)

    def losses(self, rows: Sequence[int]) -> Tensor:
        """Weighted, so that each class counts the same. Of a text longer than the context, a window is drawn."""
        drawn = [own[int(torch.randint(len(own), ()))] for own in (self._windows[row] for row in rows)]
        logits = self._network.module(**self._network.padded(drawn)).logits.float()
        targets, weights = self._targets[[*rows]].to(logits.device), self._weights.to(logits.device)
        return cross_entropy(logits, targets, weights, reduction="none")
