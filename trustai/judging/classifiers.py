"""A classifier's probabilities: of a text's class, and of one text's entailing another."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from trustai.data.prose import paragraphs, plain, sentences, words
from trustai.errors import InputError
from trustai.models.network import Network, pooled

CLOSEST = 3
"""The sentences of an original, by shared words, among which a rewritten sentence looks for its premise."""


def class_index(network: Network, label: str, numbered: bool = True) -> int:
    """Of the class with this name, in any letter case. A published model's classes are also `numbered`."""
    names = {name.casefold(): index for index, name in network.module.config.id2label.items()}
    if (index := ({str(own): own for own in names.values() if numbered} | names).get(label.casefold())) is None:
        owner = network.name if numbered else "The table"
        raise InputError(f"{owner} has no class {label!r}. Its classes are {', '.join(names)}; name one as `label`.")
    return int(index)


def probabilities(network: Network, texts: Sequence[str], worst: bool = False) -> np.ndarray:
    """[texts, classes]. A text longer than the context gets the mean of its windows, or the `worst` of them."""
    rows, owners = network.windows(texts)
    each = _probabilities(network, rows)
    if worst:
        highest = each.new_zeros(len(texts), each.shape[1])
        return highest.scatter_reduce_(0, owners[:, None].expand_as(each), each, "amax").numpy()
    return pooled(each, owners, torch.tensor([*map(len, rows)]), len(texts)).numpy()


def pair_probabilities(network: Network, premises: Sequence[str], claims: Sequence[str]) -> np.ndarray:
    """[pairs, classes]. NaN for a pair that does not fit the context."""
    found = np.full((len(premises), network.module.config.num_labels), np.nan)
    if premises:
        pairs = network.tokenizer([*premises], [*claims], return_attention_mask=False)
        fit = [at for at, row in enumerate(pairs["input_ids"]) if len(row) <= network.context]
        inputs = {name: [rows[at] for at in fit] for name, rows in pairs.items()}
        found[fit] = _probabilities(network, inputs.pop("input_ids"), **inputs)
    return found


def entailment(network: Network, premises: Sequence[str], claims: Sequence[str], label: str) -> np.ndarray:
    return pair_probabilities(network, premises, claims)[:, class_index(network, label)]


def text_entailment(network: Network, originals: Sequence[str], rewrites: Sequence[str], label: str) -> np.ndarray:
    """The mean, over a rewrite's sentences, of the most that a sentence of the original entails it."""
    pairs: dict[tuple[str, str], int] = {}
    wanted = [
        [[pairs.setdefault((premise, claim), len(pairs)) for premise in own] for claim, own in _premises(*texts)]
        for texts in zip(originals, rewrites, strict=True)
    ]
    found = entailment(network, [premise for premise, _ in pairs], [claim for _, claim in pairs], label)
    return np.array([np.mean([found[own].max() for own in text]) if text else math.nan for text in wanted])


def _premises(original: str, rewrite: str) -> list[tuple[str, list[str]]]:
    """Each of the rewrite's sentences with its possible premises, from its own paragraph if that can be told."""
    before, after = paragraphs(original), paragraphs(rewrite)
    if len(before) != len(after):
        before, after = [sentences(original)], [sentences(rewrite)]
    found = []
    for old, new in zip(before, after, strict=True):
        premises = [(text, set(words(text))) for text in plain(original, old)]
        for at, claim in enumerate(plain(rewrite, new) if old else []):
            own, middle = set(words(claim)), at * len(old) // len(new)
            near = sorted(premises[max(0, middle - 100) : middle + 100], key=lambda other: -len(other[1] & own))
            found.append((claim, [text for text, _ in near[:CLOSEST]]))
    return found


@torch.inference_mode()
def _probabilities(network: Network, rows: list[list[int]], **more: list[list[int]]) -> Tensor:
    config = network.module.config
    logits = torch.zeros(len(rows), config.num_labels)
    for batch in network.batches(rows):
        others = {name: [own[index] for index in batch] for name, own in more.items()}
        logits[batch] = (
            network.module(**network.padded([rows[index] for index in batch], **others)).logits.float().cpu()
        )
    apart = config.problem_type == "multi_label_classification" or config.num_labels == 1
    return logits.sigmoid() if apart else logits.softmax(1)
