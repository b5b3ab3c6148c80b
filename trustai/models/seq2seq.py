"""Batched generation with an encoder-decoder model, such as a paraphraser or a translator."""

from collections.abc import Sequence
from typing import Any

import torch

from trustai.models.network import Network


def reply_limit(source: int, context: int) -> int:
    """The most tokens that a rewrite of so many may take."""
    return min(2 * source + 16, context)


@torch.inference_mode()
def generate(network: Network, prompts: Sequence[str], beams: int, **options: Any) -> list[str | None]:
    """None for a prompt that does not fit the context, and for a reply that is cut off."""
    rows, replies = network.tokens(prompts, special=True), dict[int, str]()
    ends = torch.tensor(network.module.generation_config.eos_token_id, device=network.module.device)
    for batch in network.batches(rows, cost=beams):
        if batch := [index for index in batch if len(rows[index]) <= network.context]:
            inputs, limit = (
                network.padded([rows[index] for index in batch]),
                reply_limit(len(rows[batch[-1]]), network.context),
            )
            output = network.module.generate(**inputs, num_beams=beams, max_new_tokens=limit, **options)
            texts = network.tokenizer.batch_decode(
                output[:, 1 + ("forced_bos_token_id" in options) :], skip_special_tokens=True
            )
            ended = torch.isin(output[:, 2:], ends).any(1).tolist()
            replies |= {index: text for index, text, whole in zip(batch, texts, ended, strict=True) if whole}
    return [*map(replies.get, range(len(rows)))]
