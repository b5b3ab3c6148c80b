"""The peer of crv_round.py: transformers alone, one `generate` call at a time, with the image encoded in each."""

import json
import sys
from pathlib import Path

import torch
from PIL import Image
from transformers import AutoModelForImageTextToText, AutoProcessor


def main(job_file: str) -> None:
    job = json.loads(Path(job_file).read_text())
    source = {} if Path(job["model"]).is_dir() else {"revision": job["revision"]}
    model = AutoModelForImageTextToText.from_pretrained(job["model"], dtype=job["dtype"], **source)
    model.to("cuda" if torch.cuda.is_available() else "cpu")
    processor = AutoProcessor.from_pretrained(job["model"], **source)
    processor.image_processor.do_image_splitting = False
    for call in job["calls"]:
        image = Image.open(call["image"]).convert("RGB")
        image.thumbnail((job["longest_side"], job["longest_side"]))
        messages = [
            {"role": "user", "content": [{"type": "image", "image": image}, {"type": "text", "text": call["prompt"]}]},
            {"role": "assistant", "content": [{"type": "text", "text": call["start"]}]},
        ]
        inputs = processor.apply_chat_template(
            messages, continue_final_message=True, tokenize=True, return_dict=True, return_tensors="pt"
        ).to(model.device)
        sampling = {"do_sample": True, "temperature": 0.5, "top_p": 0.92} if call["sampled"] else {"do_sample": False}
        output = model.generate(**inputs, min_new_tokens=call["tokens"], max_new_tokens=call["tokens"], **sampling)
        if (inputs["input_ids"].shape[1], output.shape[1]) != (
            call["prompt_tokens"],
            call["prompt_tokens"] + call["tokens"],
        ):
            sys.exit("The two sides did not process the same number of tokens.")


if __name__ == "__main__":
    main(sys.argv[1])
