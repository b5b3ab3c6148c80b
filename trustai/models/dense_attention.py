"""Attention by torch's fused kernel, or by oneDNN's products where that is slow: it uses MKL, which is on AMD."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward

from trustai.models.linear import product

ENCODER = "trustai_encoder"
SLOW_MKL = "AMD" in torch.cpu.get_capabilities().get("cpu_name", "") and torch.backends.mkldnn.is_available()
LEAST_SCORES, MOST_SCORES = 1 << 15, 1 << 20
"""Of one head at once. Fewer are not worth a call, and more leave the processor's cache."""


def attend(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, scale: float) -> Tensor:
    """Each is [batch, heads, tokens, size], but the additive mask, [batch, 1, queries, keys]."""
    if not (SLOW_MKL and query.is_cpu and query.shape[2] * key.shape[2] >= LEAST_SCORES):
        return scaled_dot_product_attention(query, key, value, mask, scale=scale)
    q, k, v = (
        own.to(torch.float32, copy=True, memory_format=torch.contiguous_format) for own in (query, key, value.mT)
    )
    output, size = value.new_empty(*query.shape[:3], value.shape[3]), max(256, MOST_SCORES // key.shape[2])
    q *= scale
    for member in range(len(q)):
        for head in range(q.shape[1]):
            for rows in (slice(start, start + size) for start in range(0, q.shape[2], size)):
                scores = product(q[member, head, rows], k[member, head])
                if mask is not None:
                    scores += mask[member, 0, rows]
                output[member, head, rows] = product(torch.softmax(scores, 1, out=scores), v[member, head])
    return output


def encoder_attention(
    module: Any, query: Tensor, key: Tensor, value: Tensor, attention_mask: Tensor | None, **options: Any
) -> tuple[Tensor, None]:
    """For a vision encoder. Anything but plain two-way attention goes to transformers' own function."""
    others = any(options.get(name) is not None for name in ("softcap", "position_bias"))
    causal = getattr(module, "is_causal", True) if options.get("is_causal") is None else options["is_causal"]
    if attention_mask is not None or causal or others or query.shape[1] != key.shape[1]:
        return sdpa_attention_forward(module, query, key, value, attention_mask, **options)
    output = attend(query, key, value, None, options.get("scaling") or query.shape[3] ** -0.5)
    return output.transpose(1, 2).contiguous(), None


def use_in_encoder(module: Any) -> None:
    if SLOW_MKL and getattr(getattr(module.config, "vision_config", None), "_attn_implementation", None) == "sdpa":
        module.set_attn_implementation({"vision_config": ENCODER})


AttentionInterface.register(ENCODER, encoder_attention)
AttentionMaskInterface.register(ENCODER, AttentionMaskInterface()["sdpa"])
