"""The slow path, for architectures that cannot be packed: one request at a time through transformers' `generate`."""

from typing import Any

import torch
from torch import Tensor

from trustai.models import sampling
from trustai.models.encoding import Encoder
from trustai.models.reply import Reply
from trustai.models.requests import Choice, Completion


def generate(module: Any, inputs: dict[str, Any], reply: Reply, prompt_tokens: int) -> Completion:
    def decide(_tokens: Tensor, logits: Tensor) -> Tensor:
        (token,) = sampling.sample(logits.float(), [reply])
        reply.add(token)
        return torch.full_like(logits, -torch.inf).index_fill_(1, torch.tensor([token], device=logits.device), 0)

    def finished(tokens: Tensor, _logits: Tensor, **_: Any) -> Tensor:
        return torch.tensor([reply.finished], device=tokens.device)

    limit = reply.request.decoding.max_new_tokens
    module.generate(**inputs, max_new_tokens=limit, logits_processor=[decide], stopping_criteria=[finished])
    return reply.completion(prompt_tokens)


def choose(
    module: Any, inputs: dict[str, Any], options: tuple[int, ...], encoder: Encoder, prompt_tokens: int
) -> Choice:
    return sampling.choice(module(**inputs).logits[0, -1].float(), options, encoder, prompt_tokens)
