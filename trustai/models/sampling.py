"""From logits to tokens and choices. A reply's token depends on its own logits and seed, never on the batch."""

from collections.abc import Sequence
from functools import lru_cache

import torch
from torch import Tensor

from trustai.errors import WorkError
from trustai.models.encoding import Encoder
from trustai.models.reply import Reply
from trustai.models.requests import Choice

SHORTLIST = 128


def sample(logits: Tensor, replies: Sequence[Reply]) -> list[int]:
    """The next token of each reply. `logits` is [replies, vocabulary] in float32, and is overwritten."""
    for row, reply in zip(logits, replies, strict=True):
        rule = reply.rule()
        if rule.only is not None:
            allowed = _index(rule.only, logits.device)
            kept = row[allowed]
            row.fill_(-torch.inf)[allowed] = kept
        else:
            for tokens in filter(None, rule.banned):
                row.index_fill_(0, _index(tokens, logits.device), -torch.inf)
    best, chosen = logits.max(-1)
    _require_finite(best)
    if rows := [row for row, reply in enumerate(replies) if reply.request.decoding.temperature > 0]:
        settings = [
            (reply.request.decoding.temperature, reply.request.decoding.top_p, reply.random.random())
            for reply in (replies[row] for row in rows)
        ]
        temperature, top_p, uniform = logits.new_tensor(settings).T[..., None]  # each [rows, 1]
        probabilities = ((logits[rows] - best[rows, None]) / temperature.clamp_min(1e-6)).softmax(-1)
        chosen[rows] = _nucleus(probabilities, top_p, uniform, SHORTLIST)
    return chosen.tolist()


def choice(logits: Tensor, options: tuple[int, ...], encoder: Encoder, prompt_tokens: int) -> Choice:
    """Reads the options' probabilities from one position's logits, [vocabulary]."""
    total, among = logits.logsumexp(0), logits[list(options)]
    _require_finite(total)
    mass = float((among.logsumexp(0) - total).exp())
    likeliest = str(encoder.tokenizer.decode([int(logits.argmax())]))
    return Choice(tuple(among.softmax(0).tolist()), mass, likeliest, prompt_tokens)


def _nucleus(probabilities: Tensor, top_p: Tensor, uniform: Tensor, size: int) -> Tensor:
    """Inverts each row's top-p distribution at `uniform`, sorting no more of the vocabulary than that takes."""
    size = min(size, probabilities.shape[1])
    top, tokens = probabilities.topk(size)
    cumulative = top.cumsum(-1)
    last = torch.searchsorted(cumulative, top_p.contiguous()).minimum((top > 0).sum(-1, keepdim=True) - 1)
    target = uniform * torch.where(top_p < 1, cumulative.gather(1, last), 1.0)
    chosen = tokens.gather(1, torch.searchsorted(cumulative, target).minimum(last))[:, 0]
    beyond = (cumulative[:, -1:] < torch.where(top_p < 1, top_p, target))[:, 0]
    if size < probabilities.shape[1] and beyond.any():
        chosen[beyond] = _nucleus(probabilities[beyond], top_p[beyond], uniform[beyond], size * 32)
    return chosen


@lru_cache(maxsize=1024)
def _index(tokens: tuple[int, ...], device: torch.device) -> Tensor:
    return torch.tensor(tokens, dtype=torch.long, device=device)


def _require_finite(values: Tensor) -> None:
    if not values.isfinite().all():
        raise WorkError("The model's logits are not finite. Try model.dtype=float32 or bfloat16.")
