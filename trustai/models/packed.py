"""The fast path: the model's own forward pass over a packed row, with our attention and cache."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from transformers import DynamicCache
from transformers.cache_utils import DynamicLayer, DynamicSlidingWindowLayer

from trustai.models.attention import PACKED, Step
from trustai.models.slot_cache import SlotCache, Span

log = logging.getLogger(__name__)


def forward(module: Any, cache: SlotCache, spans: list[Span], rows: list[int]) -> Tensor:
    """Compute the spans' keys and values, and return the logits, [rows, vocabulary], at these packed rows."""
    tokens = [token for span in spans for token in span.tokens]
    positions = [span.position + index for span in spans for index in range(len(span.tokens))]
    with _packed_attention(module):
        output = module(
            input_ids=torch.tensor([tokens], device=module.device),
            position_ids=torch.tensor([positions], device=module.device),
            logits_to_keep=rows or [0],  # a list, since the last layer may be on another GPU
            use_cache=False,
            step=Step(spans, cache),
        )
    logits: Tensor = output.logits[0]
    return logits


def trial(module: Any) -> SlotCache | None:
    """Try the fast path on a few tokens. Returns the small cache that it filled if it matches the stock forward."""
    config = module.config.get_text_config(decoder=True)
    # What a few tokens cannot reveal: chunked attention, and rotary frequencies that depend on the longest sequence.
    kinds = set(getattr(config, "layer_types", None) or ())
    if kinds - {"full_attention", "sliding_attention"} or "longrope" in str(getattr(config, "rope_parameters", "")):
        return None
    if module.config.is_encoder_decoder or config._attn_implementation != "sdpa":
        return None
    layers: list[Any] = DynamicCache(config=module.config).layers
    if any(type(layer) not in (DynamicLayer, DynamicSlidingWindowLayer) for layer in layers):
        return None
    cache = SlotCache(9, [getattr(layer, "sliding_window", None) for layer in layers])
    tokens = [(37 * index + 101) % config.vocab_size for index in range(9)]

    def packed() -> Tensor:
        forward(module, cache, [Span(tokens[7:], 0, [7, 8]), Span(tokens[:5], 0, [*range(5)])], [])
        return forward(module, cache, [Span(tokens[5:7], 5, [*range(7)])], [1])[0]

    stock = module(input_ids=torch.tensor([tokens[:7]], device=module.device)).logits[0, -1]
    return cache if agrees(packed, stock) else None


def agrees(packed: Callable[[], Tensor], stock: Tensor) -> bool:
    """Whether the fast path runs, and gives the stock logits up to rounding."""
    try:
        logits = packed()
    except torch.OutOfMemoryError:
        raise
    except Exception:
        log.debug("The fast path does not fit this architecture", exc_info=True)
        return False
    return bool((logits.float() - stock).std() <= (1e-3 if stock.dtype == torch.float32 else 0.1) * stock.float().std())


@contextmanager
def _packed_attention(module: Any) -> Iterator[None]:
    """transformers builds no mask for an attention function that it has no mask function for."""
    config = module.config.get_text_config(decoder=True)
    stock, config._attn_implementation_internal = config._attn_implementation, PACKED
    try:
        yield
    finally:
        config._attn_implementation_internal = stock
