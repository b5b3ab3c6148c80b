"""A Qwen2.5-VL or Gemma 3 of a published shape, with random weights and a toy tokenizer, so that nothing downloads."""

import json
import sys
from pathlib import Path

import torch
import transformers

PROJECT = Path(__file__).resolve().parent.parent
SHAPES = json.loads((PROJECT / "recipes/paper/shapes.json").read_text())


def build(name: str, dtype: str, device: str, layers: int | None) -> tuple:
    """The module and its processor. `layers` cuts the language model and the vision encoder short."""
    sys.path.append(str(PROJECT))
    from tests.support import tiny_models

    shape = SHAPES[name]
    tiny, processor = getattr(tiny_models, shape["model_type"])(transformers)
    config = {key: value for key, value in tiny.config.to_dict().items() if "_token_" in key}
    text = shape.get("text_config") or {key: value for key, value in shape.items() if "_" in key}
    text = {key: value for key, value in text.items() if key not in ("model_type", "vision_config")}
    text |= {"pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
    text["num_hidden_layers"], vision = layers or text["num_hidden_layers"], dict(shape["vision_config"])
    if shape["model_type"] == "gemma3":
        vision |= {"image_size": 896, "patch_size": 14, "num_hidden_layers": layers or vision["num_hidden_layers"]}
        images = transformers.Gemma3ImageProcessor(size={"height": 896, "width": 896})
        processor = transformers.Gemma3Processor(images, processor.tokenizer, processor.chat_template)
    else:
        vision["depth"] = layers or vision["depth"]
        text["rope_parameters"] = {"rope_type": "default", "rope_theta": 1e6, "mrope_section": [16, 24, 24]}
        processor.image_processor = transformers.Qwen2VLImageProcessor()
    with torch.device(device):
        module = transformers.AutoModelForImageTextToText.from_config(
            type(tiny.config)(**config, text_config=text, vision_config=vision), dtype=dtype
        )
    return module.eval().requires_grad_(False), processor
