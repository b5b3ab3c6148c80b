"""What a causal language model makes of a text: its tokens' probabilities, its perplexity and its fluency."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from scipy.special import expit
lazy from wordfreq import word_frequency
lazy from wordfreq.tokens import tokenize

from trustai.models.network import Network

LOGIT_ROWS = 64
"""Positions whose logits are held at once."""
RAREST = 1e-8
"""The frequency of a word that is not in the word list."""
MIDPOINT, SLOPE = 1.37, 0.86
"""Of the logistic curve that tells real sentences from ones with some words swapped, by gpt2's SLOR."""


@torch.inference_mode()
def log_probabilities(network: Network, rows: Sequence[Sequence[int]]) -> list[np.ndarray]:
    """Of each token, given those before it. A row longer than the context is read in windows."""
    size, module = network.context - 1, network.module
    starts = [(index, start) for index, row in enumerate(rows) for start in range(0, len(row), size)]
    windows = [[network.opening, *rows[index][start : start + size]] for index, start in starts]
    found = [np.zeros(len(row)) for row in rows]
    for batch in network.batches(windows, cost=3):  # its logits are most of its memory
        inputs = network.padded([windows[at] for at in batch])
        targets, real = inputs["input_ids"][:, 1:], inputs["attention_mask"][:, 1:].bool()
        logits = module(inputs["input_ids"][:, :-1], use_cache=False).logits.flatten(0, 1)
        totals = torch.cat([own.float().logsumexp(1) for own in logits.split(LOGIT_ROWS)])
        logs = (logits.gather(1, targets.reshape(-1, 1))[:, 0].float() - totals).view_as(targets)
        for at, own in zip(batch, logs[real].cpu().split(real.sum(1).tolist()), strict=True):
            found[starts[at][0]][starts[at][1] :][: len(own)] = own
    return found


def log_perplexity(network: Network, texts: Sequence[str]) -> np.ndarray:
    return np.array(
        [-own.mean() if len(own) else math.nan for own in log_probabilities(network, network.tokens(texts))]
    )


def slor(network: Network, texts: Sequence[str]) -> np.ndarray:
    """How much likelier a text is, in nats a word, than its English words' frequencies say (Pauls and Klein, 2012)."""
    found = []
    for text, logs in zip(texts, log_probabilities(network, network.tokens(texts)), strict=True):
        alone = [math.log(word_frequency(word, "en", minimum=RAREST)) for word in tokenize(text, "en")]
        found.append((logs.sum() - sum(alone)) / len(alone) if alone else math.nan)
    return np.array(found)


def fluency(network: Network, texts: Sequence[str]) -> np.ndarray:
    return np.asarray(expit(SLOPE * (slor(network, texts) - MIDPOINT)))
