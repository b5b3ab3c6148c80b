"""Teaching an encoder-decoder model a corpus, by having it restore masked spans as BART was taught."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from trustai.data.prose import WORD
from trustai.errors import InputError
from trustai.models.network import Network
from trustai.training.tokens import row_losses

SPAN = 3
"""The mean of the Poisson distribution of a span's words."""


def mask_token(network: Network) -> int:
    if network.tokenizer.mask_token_id is None:
        raise InputError(f"{network.name} has no mask token. Use a model that was trained to fill masks, as BART was.")
    return int(network.tokenizer.mask_token_id)


def masked(tokens: Sequence[int], spans: Sequence[slice], mask: int) -> list[int]:
    """With one mask for each span. They are in order, and an empty one adds a mask."""
    found, done = list[int](), 0
    for span in spans:
        found += [*tokens[done : span.start], mask]
        done = span.stop
    return [*found, *tokens[done:]]


def draw_spans(words: Sequence[slice], share: float, generator: np.random.Generator) -> list[slice]:
    """Spans of whole words that do not overlap, and hold about that share of them."""
    left, lengths = min(len(words), int(share * len(words) + generator.random())), []
    while left:
        lengths.append(min(left, int(generator.poisson(SPAN))))
        left -= lengths[-1]
    gaps = np.sort(generator.integers(len(words) - sum(lengths) + 1, size=len(lengths)))
    starts = gaps + np.cumsum([0, *lengths])[:-1]
    return [
        slice(words[start].start, words[start + length - 1].stop if length else words[start].start)
        for start, length in zip(starts.tolist(), lengths, strict=True)
    ]


class Infilling:
    def __init__(self, network: Network, texts: Sequence[str], share: float | None) -> None:
        """With no `share` of words to mask, the encoder reads nothing, and the decoder becomes a language model."""
        self._network, self._share, self._mask = network, share, mask_token(network) if share else 0
        self._located = [
            network.locate(text, [own.span() for own in WORD.finditer(text)], special=True) for text in texts
        ]

    def losses(self, rows: Sequence[int]) -> Tensor:
        """Each text's mean cross-entropy. A held-out text is masked alike each time, so that epochs can be compared."""
        network = self._network
        labels, counted = network.padded([self._located[row][0][: network.context] for row in rows]).values()
        inputs = network.padded([self._input(row)[: network.context] for row in rows])
        decoder = network.module.prepare_decoder_input_ids_from_labels(labels)
        return row_losses(network.module, labels, counted.bool(), **inputs, decoder_input_ids=decoder, use_cache=False)

    def _input(self, row: int) -> list[int]:
        if not self._share:
            return [token for side in self._network.frame for token in side]
        generator = np.random.default_rng([row, int(torch.randint(1 << 31, ())) * torch.is_grad_enabled()])
        tokens, words = self._located[row]
        return masked(tokens, draw_spans(words, self._share, generator), self._mask)
