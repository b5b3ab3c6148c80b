"""From a pinned model spec to a running engine."""

import logging
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers import AutoConfig, AutoProcessor, AutoTokenizer, GenerationConfig

from trustai.errors import WorkError
from trustai.models.checkpoints import folder_digest
from trustai.models.encoding import Encoder
from trustai.models.engine import Engine
from trustai.models.linear import prepack
from trustai.spec import Model
from trustai.spec.model import is_folder

log = logging.getLogger(__name__)


def load_engine(spec: Model, gpus: int) -> Engine:
    """An engine whose model is spread over this many of the visible GPUs, or is on the CPU."""
    if gpus and not torch.cuda.is_available():
        raise WorkError("This machine has a GPU, but this build of torch cannot use it. Set resources.gpus=0.")
    module, processor = load(spec, gpus)
    if not gpus:
        prepack(module)
    log.info("Loaded %s as %s on %s", spec.name, module.dtype, module.device)
    return Engine(module, Encoder(processor, spec.image, module.config.is_encoder_decoder), spec.batching)


def load(spec: Model, gpus: int = 0) -> tuple[Any, Any]:
    """The model's torch module, and its processor or tokenizer."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()  # the hub's too; they would garble ours
    source = _source(spec.name, spec.revision) | {"trust_remote_code": spec.trust_remote_code}
    config = AutoConfig.from_pretrained(spec.name, **source)
    multimodal = type(config) in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING
    auto: Any = transformers.AutoModelForCausalLM
    if multimodal:
        auto = transformers.AutoModelForImageTextToText
    elif config.is_encoder_decoder:
        auto = transformers.AutoModelForSeq2SeqLM
    device_map = {0: "cpu", 1: "cuda:0"}.get(gpus, "auto")
    module = auto.from_pretrained(spec.name, dtype=spec.dtype, device_map=device_map, **source)
    processor = (AutoProcessor if multimodal else AutoTokenizer).from_pretrained(spec.name, **source)
    if spec.adapter:
        from peft import PeftModel

        adapter = _source(spec.adapter, spec.adapter_revision)
        module = PeftModel.from_pretrained(module, spec.adapter, **adapter).merge_and_unload()
    # The recipe is the only source of decoding settings, so the checkpoint keeps only its special tokens.
    tokens = {key: value for key, value in module.generation_config.to_diff_dict().items() if key.endswith("token_id")}
    module.generation_config = GenerationConfig(**{k: v for k, v in tokens.items() if not k.startswith("forced")})
    return module.eval().requires_grad_(False), processor


def _source(name: str, revision: str | None) -> dict[str, Any]:
    if not is_folder(name):
        return {"revision": revision}
    if revision and folder_digest(Path(name)) != revision:
        raise WorkError(f"{name} has changed since this run was planned. Launch the recipe again.")
    return {}
