"""Replays text prompts with transformers alone, one `generate` at a time: plain_chat.py JOB"""

import json
import sys
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer


def main(job_file: str) -> None:
    job = json.loads(Path(job_file).read_text())
    source = {} if Path(job["model"]).is_dir() else {"revision": job["revision"]}
    model = AutoModelForCausalLM.from_pretrained(job["model"], dtype=job["dtype"], **source)
    model.to("cuda" if torch.cuda.is_available() else "cpu")
    tokenizer = AutoTokenizer.from_pretrained(job["model"], **source)
    for call in job["calls"]:
        messages = [
            {"role": role, "content": call[key]} for role, key in (("system", "system"), ("user", "text")) if call[key]
        ]
        text = tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True) + call["start"]
        inputs = tokenizer(text, add_special_tokens=False, return_tensors="pt").to(model.device)
        model.generate(**inputs, min_new_tokens=call["tokens"], max_new_tokens=call["tokens"], do_sample=False)
    print(f"{job['dtype']}, {len(job['calls'])} calls, {sum(call['tokens'] for call in job['calls'])} tokens")


if __name__ == "__main__":
    main(sys.argv[1])
