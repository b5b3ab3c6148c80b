"""Replays calls with transformers alone, one `generate` at a time, encoding the image in each: plain_loop.py JOB"""

import json
import sys
import time
from pathlib import Path

import torch
from PIL import Image
from transformers import AutoModelForImageTextToText, AutoProcessor

VERDICT_TOKENS = 8
"""The most. A verdict that ends sooner, as a letter and a full stop does, stops there."""


def main(job_file: str) -> None:
    job = json.loads(Path(job_file).read_text())
    source = {} if Path(job["model"]).is_dir() else {"revision": job["revision"]}
    model = AutoModelForImageTextToText.from_pretrained(job["model"], dtype=job["dtype"], **source)
    model.to("cuda" if torch.cuda.is_available() else "cpu")
    processor = AutoProcessor.from_pretrained(job["model"], **source)
    processor.image_processor.do_image_splitting = False
    tokens, solving = 0, 0.0
    for call in (call for chain in job["chains"] for call in chain):
        began, image = time.perf_counter(), Image.open(call["image"]).convert("RGB")
        image.thumbnail((job["longest_side"], job["longest_side"]))
        messages = [
            {"role": "user", "content": [{"type": "image", "image": image}, {"type": "text", "text": call["prompt"]}]},
            {"role": "assistant", "content": [{"type": "text", "text": call["start"]}]},
        ]
        inputs = processor.apply_chat_template(
            messages, continue_final_message=True, tokenize=True, return_dict=True, return_tensors="pt"
        ).to(model.device)
        if "tokens" in call:
            assert inputs["input_ids"].shape[1] == call["prompt_tokens"]
            options = {"min_new_tokens": call["tokens"], "max_new_tokens": call["tokens"], "do_sample": call["sampled"]}
        else:
            options = {"max_new_tokens": VERDICT_TOKENS, "do_sample": False}
        sampling = {"temperature": 0.5, "top_p": 0.92} if options["do_sample"] else {}
        tokens += model.generate(**inputs, **options, **sampling).shape[1] - inputs["input_ids"].shape[1]
        solving += (time.perf_counter() - began) * ("tokens" in call)
    Path("solving.json").write_text(json.dumps(solving))
    print(tokens, "tokens")


if __name__ == "__main__":
    main(sys.argv[1])
