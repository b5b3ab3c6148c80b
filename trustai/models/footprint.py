"""The memory that a model takes, from its config and its weight index, without its weights and without torch."""

import math
from dataclasses import astuple, dataclass
from typing import Any, Self

from trustai.models.checkpoints import pin, read_config, stored_weights
from trustai.models.placement import Sharding
from trustai.spec import Model
from trustai.spec.resources import size_in_bytes

BYTES = {"float32": 4, "bfloat16": 2, "float16": 2}

TENSOR_PARALLEL = frozenset(
    {"llama", "mistral", "gemma", "gemma2", "gemma3_text", "qwen2", "qwen3"}
    | {"qwen2_vl", "qwen2_vl_text", "qwen2_5_vl", "qwen2_5_vl_text", "qwen3_vl_text"}
)
"""Decoders whose projections all split by columns or by rows."""

UNWRITTEN: dict[str, dict[str, Any]] = {
    "gemma3_text": {"num_attention_heads": 8, "num_key_value_heads": 4, "head_dim": 256, "vocab_size": 262208},
    "llama": {
        "hidden_size": 4096,
        "intermediate_size": 11008,
        "num_hidden_layers": 32,
        "num_attention_heads": 32,
        "vocab_size": 32000,
    },
}
"""transformers' defaults, for the families whose published configs leave them out."""

GATHERED_TOKENS = 1 << 18
"""The most context that one attention call gathers on a GPU."""


@dataclass(frozen=True)
class Need:
    """Bytes on one GPU, or in one process on a CPU."""

    weights: int = 0
    cache: int = 0
    workspace: int = 0
    training: int = 0

    def __add__(self, other: Need) -> Need:
        return Need(*map(sum, zip(astuple(self), astuple(other), strict=True)))

    @property
    def total(self) -> int:
        return sum(astuple(self))

    def __str__(self) -> str:
        names = "weights", "keys and values", "workspace", "training state"
        parts = [f"{name} {gib(size)}" for name, size in zip(names, astuple(self), strict=True) if size]
        return f"{gib(self.total)} GiB ({', '.join(parts)})"


def gib(size: float) -> str:
    return f"{size / 2**30:,.{1 if size >= 2**30 else 2}f}"


@dataclass(frozen=True)
class Footprint:
    model: Model
    weights: int
    """In bytes, as they are loaded."""
    decoder: Decoder

    @classmethod
    def of(cls, model: Model) -> Self | None:
        """For a pinned model. None if neither its config nor its files tell its size."""
        config = read_config(model)
        decoder, size = Decoder.of(config), BYTES[model.dtype]
        stored = BYTES.get(config.get("dtype") or config.get("torch_dtype") or "", 2)
        if found := stored_weights(model, stored, ask_hub=not 0 < decoder.parameters < 1e9):
            parameters, stored_bytes = found
            return cls(model, stored_bytes if "quantization_config" in config else parameters * size, decoder)
        if not decoder.layers:
            return None
        weights = size * (decoder.parameters + _tower(config.get("vision_config"), decoder.hidden))
        if isinstance(quantised := config.get("quantization_config"), dict):
            bits = _number(quantised, "bits") or (4 if quantised.get("load_in_4bit") else 8)
            weights -= int(decoder.layers * decoder.layer * (size - (bits + 0.5) / 8))  # half a bit for the scales
        return cls(model, weights, decoder)

    @classmethod
    def before_planning(cls, model: Model) -> Self | None:
        """Where the planner has yet to settle `dtype: auto`, it leaves room for the wider type."""
        return cls.of(pin(model).model_copy(update={"dtype": model.dtype.replace("auto", "float32")}))

    def on_host(self, ranks: int, nodes: int, sharding: Sharding | None) -> int:
        """The bytes of each node's own memory that a sharded copy holds, at least while it loads."""
        # transformers fuses the experts as it loads them, so each rank has a copy of its own before it can cut any.
        fused = self.weights * ranks // nodes if sharding and self.decoder.experts else 0
        return fused + (self.weights // nodes if self.model.offload else 0)

    @property
    def tower(self) -> int:
        """About the bytes of its vision tower."""
        return BYTES[self.model.dtype] * _tower(read_config(self.model).get("vision_config"), self.decoder.hidden)

    @property
    def image_tokens(self) -> int:
        """About the most that an image becomes. Without a fixed size, it is one for each 28 pixels squared."""
        config, budget = read_config(self.model), self.model.image
        side, patch = (_number(config.get("vision_config") or {}, name) for name in ("image_size", "patch_size"))
        tile = (
            _number(config, "mm_tokens_per_image")
            or (side // (patch or 14) // (_number(config, "scale_factor") or 1)) ** 2
        )
        return tile * (17 if budget.tiles else 1) or (budget.longest_side // 28) ** 2

    @property
    def token_bytes(self) -> int:
        """At most, of a token's keys and values in all layers."""
        return self.decoder.layers * self.decoder.key_heads * self.decoder.head_size * (4 + BYTES[self.model.dtype])

    def adapter_share(self, rank: int) -> float:
        """A LoRA on all the decoder's projections, as a share of the weights."""
        size = self.decoder.layers * rank * (11 * self.decoder.hidden + 3 * self.decoder.intermediate)
        return min(1.0, size * BYTES[self.model.dtype] / self.weights)

    def backward(self, tokens: int, learnt: int, recompute: bool) -> int:
        """The bytes that a training pass over so many tokens holds, with logits for the learnt ones."""
        decoder, size = self.decoder, BYTES[self.model.dtype]
        layer = 4 * (12 * decoder.hidden + 2 * decoder.intermediate) + size * 3 * decoder.intermediate
        held = decoder.layers * size * decoder.hidden + 2 * layer if recompute else decoder.layers * layer
        return tokens * held + learnt * 3 * 4 * decoder.vocabulary

    def splits_among(self, ranks: int) -> bool:
        """Whether tensor parallelism gives every rank the same number of whole heads."""
        return self.decoder.tensor_parallel and math.gcd(self.decoder.heads, self.decoder.key_heads) % ranks == 0

    def need(
        self,
        ranks: int,
        sharding: Sharding | None,
        tokens: int,
        trained_share: float,
        on_gpu: bool,
        parallel: bool = False,
    ) -> Need:
        """On each of the GPUs or processes that hold a copy, with room for the keys and values of so many tokens."""
        decoder, size, batching = self.decoder, BYTES[self.model.dtype], self.model.batching
        layer, embedding = size * decoder.layer, size * decoder.vocabulary * decoder.hidden
        heads_split = ranks if sharding == "tensor" else 1
        if sharding == "tensor":
            weights = self.weights - decoder.layers * layer * (ranks - 1) // ranks
        elif sharding == "zero3":  # what runs is gathered whole, through a buffer of its size
            weights = 2 * max(layer, embedding) + (
                0 if self.model.offload and on_gpu and not parallel else self.weights // ranks
            )
        else:
            weights = self.weights if parallel else self.weights // ranks
        key = size if on_gpu else 4  # a CPU's keys are float32
        entry = decoder.key_heads * decoder.head_size * (key + size) // heads_split
        # ZeRO-3 splits only the weights: every rank computes every token.
        cache = tokens * entry * decoder.layers // (ranks if sharding is None else 1)
        sequences, step = batching.limits(on_gpu)
        activations = step * size * (6 * decoder.hidden + 3 * decoder.intermediate // heads_split)
        logits = 4 * 4 * sequences * decoder.vocabulary  # sampling holds four float32 copies
        workspace = max(activations + entry * (GATHERED_TOKENS if on_gpu and tokens else tokens), logits)
        # AdamW: a gradient and two float32 moments, and a float32 copy of a 16-bit weight.
        training = int(trained_share * self.weights / size * (size + 8 + 4 * (size < 4))) // ranks
        return Need(weights, size_in_bytes(batching.cache) if batching.cache else cache, workspace, training)


@dataclass(frozen=True)
class Decoder:
    """The sizes of a language model. Those that its config does not tell are 0."""

    layers: int
    hidden: int
    intermediate: int
    heads: int
    key_heads: int
    head_size: int
    vocabulary: int
    layer: int
    """The parameters of one layer's projections."""
    tied: bool
    tensor_parallel: bool
    experts: int

    @classmethod
    def of(cls, config: dict[str, Any]) -> Self:
        text = next((own for key in ("text_config", "llm_config") if isinstance(own := config.get(key), dict)), config)
        family = str(text.get("model_type") or config.get("model_type"))
        text = UNWRITTEN.get(family, {}) | text
        hidden = _number(text, "hidden_size", "n_embd", "d_model")
        heads = _number(text, "num_attention_heads", "n_head", "num_heads") or 1
        key_heads = _number(text, "num_key_value_heads", "num_kv_heads") or heads
        head_size = _number(text, "head_dim", "d_kv") or hidden // heads
        intermediate = _number(text, "intermediate_size", "n_inner", "d_ff", "ffn_dim") or 4 * hidden
        gated = "rms_norm_eps" in text or family in TENSOR_PARALLEL or "gated" in str(text.get("feed_forward_proj"))
        width = intermediate
        if experts := _number(text, "num_local_experts", "num_experts", "n_routed_experts"):
            width = experts * (_number(text, "moe_intermediate_size") or intermediate)
        layer = hidden * (2 * head_size * (heads + key_heads) + (3 if gated else 2) * width)
        layers = _number(text, "num_hidden_layers", "n_layer", "num_layers") + _number(text, "num_decoder_layers")
        tied = bool(
            text.get("tie_word_embeddings", config.get("tie_word_embeddings", family.startswith(("gemma", "gpt2"))))
        )
        splits = family in TENSOR_PARALLEL and "quantization_config" not in config
        vocabulary = _number(text, "vocab_size") or _number(config, "vocab_size")
        return cls(layers, hidden, intermediate, heads, key_heads, head_size, vocabulary, layer, tied, splits, experts)

    @property
    def parameters(self) -> int:
        return self.layers * self.layer + (1 if self.tied else 2) * self.vocabulary * self.hidden


def _tower(vision: Any, output: int) -> int:
    """A vision transformer's parameters, with a projector that merges four patches."""
    if not isinstance(vision, dict):
        return 0
    hidden = _number(vision, "embed_dim", "hidden_size") or 1280
    intermediate, depth = (
        _number(vision, "intermediate_size") or 4 * hidden,
        _number(vision, "depth", "num_hidden_layers"),
    )
    matrices = (
        3 if vision.get("hidden_act", "silu" if "qwen2_5" in str(vision.get("model_type")) else "") == "silu" else 2
    )
    return (depth or 32) * hidden * (4 * hidden + matrices * intermediate) + 4 * hidden * output


def _number(settings: dict[str, Any], *names: str) -> int:
    return next((value for name in names if type(value := settings.get(name)) is int), 0)
