"""From logits to tokens and choices. A reply's token depends on its own logits and seed, never on the batch."""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain

import numpy as np
import torch
from torch import Tensor

from trustai.errors import WorkError
from trustai.models.constraints import Rule
from trustai.models.encoding import Encoder
from trustai.models.reply import Reply
from trustai.models.requests import Choice
from trustai.spec import Decoding

SHORTLIST = 128


def sample(logits: Tensor, replies: Sequence[Reply]) -> list[int]:
    """The next token of each reply. `logits` is [replies, vocabulary] in float32, and is overwritten."""
    _constrain(logits, [reply.rule() for reply in replies])
    best = logits.gather(1, (chosen := _likeliest(logits))[:, None])
    _require_finite(best)
    if rows := [row for row, reply in enumerate(replies) if reply.request.decoding.temperature > 0]:
        settings = [
            (reply.request.decoding.temperature, reply.request.decoding.top_p, reply.random.random())
            for reply in (replies[row] for row in rows)
        ]
        temperature, top_p, uniform = logits.new_tensor(settings).T[..., None]  # each [rows, 1]
        scaled = logits.sub_(best).index_select(0, torch.tensor(rows, device=logits.device))
        probabilities = scaled.div_(temperature.clamp_min(1e-6)).softmax(-1)
        chosen[rows] = _nucleus(probabilities, top_p, uniform, SHORTLIST)
    return chosen.tolist()


def drawn(logits: Tensor, decoding: Decoding, uniforms: Sequence[float]) -> Tensor:
    """As `sample`, for rows with the same settings and no constraints. Each row brings its own random number."""
    _require_finite(logits.gather(1, (best := _likeliest(logits))[:, None]))
    if not decoding.temperature:
        return best
    uniform = logits.new_tensor(uniforms)[:, None]
    probabilities = (logits / max(decoding.temperature, 1e-6)).softmax(1)
    return _nucleus(probabilities, torch.full_like(uniform, decoding.top_p), uniform, SHORTLIST)


def choices(logits: Tensor, asked: Sequence[tuple[tuple[int, ...], int]], encoder: Encoder) -> list[Choice]:
    """From each row of [requests, vocabulary] logits, given its options' tokens and its prompt's length."""
    total, width = logits.logsumexp(1, keepdim=True), max(len(options) for options, _ in asked)
    _require_finite(total)
    tokens = torch.tensor([(options * width)[:width] for options, _ in asked], device=logits.device)
    logs, answers = (logits.gather(1, tokens) - total).cpu(), []
    for own, likeliest, (options, length) in zip(logs, _likeliest(logits).tolist(), asked, strict=True):
        among, text = own[: len(options)], str(encoder.tokenizer.decode([likeliest]))
        answers.append(Choice(tuple(among.softmax(0).tolist()), float(among.exp().sum()), text, length))
    return answers


def _likeliest(logits: Tensor) -> Tensor:
    """torch's `argmax` is not vectorised on a CPU."""
    return torch.as_tensor(logits.numpy().argmax(1)) if logits.is_cpu else logits.argmax(1)


def _constrain(logits: Tensor, rules: Sequence[Rule]) -> None:
    """Rows that have a set of tokens in common are changed together."""
    allowed, banned = defaultdict(list), defaultdict(list)
    for row, rule in enumerate(rules):
        if rule.only is not None:
            allowed[rule.only].append(row)
        for tokens in filter(None, rule.banned if rule.only is None else ()):
            banned[tokens].append(row)
    if banned:
        logits.view(-1).index_fill_(0, _cells(banned, logits), -torch.inf)
    if allowed:
        kept, rows = logits.take(cells := _cells(allowed, logits)), [*chain(*allowed.values())]
        logits.index_fill_(0, torch.tensor(rows, device=logits.device), -torch.inf).view(-1)[cells] = kept


def _cells(rows: dict[tuple[int, ...], list[int]], logits: Tensor) -> Tensor:
    """Where these tokens of these rows are among the flattened logits."""
    cells = [np.add.outer(np.multiply(own, logits.shape[1]), _array(tokens)).ravel() for tokens, own in rows.items()]
    return torch.as_tensor(np.concatenate(cells), device=logits.device)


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
def _array(tokens: tuple[int, ...]) -> np.ndarray:
    return np.array(tokens, np.int64)


def _require_finite(values: Tensor) -> None:
    if not values.isfinite().all():
        raise WorkError("The model's logits are not finite. Try model.dtype=float32 or bfloat16.")
