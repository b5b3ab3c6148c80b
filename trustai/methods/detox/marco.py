"""MaRCo's two steps: mask the words on which the experts disagree, and rewrite by their product."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

from trustai.data.pieces import free_words
from trustai.data.prose import Span, replaced
from trustai.methods.detox.panel import Mix, Panel
from trustai.spec import Decoding
from trustai.training.infilling import mask_token, masked


def disagreements(experts: Panel, texts: Sequence[str]) -> list[list[float]]:
    """For each word: the symmetric KL between the experts' guesses at it, over the mean of those of its text.

    The slides call it Jensen-Shannon, and give this formula. A text that does not fit the context has none.
    """
    network, mask = experts.network, mask_token(experts.network)
    located = [network.locate(text, free_words(text), special=True) for text in texts]
    located = [(tokens, words if len(tokens) <= experts.context else []) for tokens, words in located]
    inputs = [masked(tokens, [word], mask) for tokens, words in located for word in words]
    written = [[experts.start[0], *tokens[: word.start]] for tokens, words in located for word in words]
    found = torch.zeros(len(inputs))
    # The decoder reads only what comes before the word, so copies are grouped by that length as well.
    for batch in network.batches(inputs, cost=4, within=[*map(len, written)]):
        logits = experts.next_logits([inputs[at] for at in batch], [written[at] for at in batch])
        good, bad = (own.log_softmax(1) for own in logits)
        found[batch] = ((good.exp() - bad.exp()) * (good - bad)).sum(1).cpu() / 2
    return [(own / own.mean()).nan_to_num().tolist() for own in found.split([len(words) for _, words in located])]


def to_mask(text: str, scores: Iterable[float], threshold: float) -> list[Span]:
    return [span for span, score in zip(free_words(text), scores, strict=False) if score >= threshold]


def with_masks(text: str, spans: Sequence[Span]) -> str:
    return replaced(text, spans, ["<mask>"] * len(spans))


def product(expert_weight: float, anti_expert_weight: float, base_temperature: float) -> Mix:
    def mix(base: Tensor, expert: Tensor, anti_expert: Tensor) -> Tensor:
        return (base / base_temperature).add_(expert, alpha=expert_weight).sub_(anti_expert, alpha=anti_expert_weight)

    return mix


def rewrite(
    panel: Panel, texts: Sequence[str], masks: Sequence[Sequence[Span]], mix: Mix, decoding: Decoding, seed: int
) -> list[str | None]:
    """The base model reads the original, and both experts the masked text."""
    located = [panel.network.locate(*own, special=True) for own in zip(texts, masks, strict=True)]
    originals, holed = [own for own, _ in located], [masked(*own, mask_token(panel.network)) for own in located]
    return panel.write([originals, holed, holed], mix, decoding, [f"{seed} {text}" for text in texts])
