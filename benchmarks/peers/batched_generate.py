"""Greedy replies from transformers alone: batched_generate.py JOB generate|generate_batch"""

import json
import sys
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, ContinuousBatchingConfig, GenerationConfig

BATCH = 32

job = json.loads(Path(sys.argv[1]).read_text())
model = AutoModelForCausalLM.from_pretrained(job["model"], dtype=job["dtype"])
model.to("cuda" if torch.cuda.is_available() else "cpu")
prompts, end = [call["ids"] for (call,) in job["chains"]], model.generation_config.eos_token_id
config = GenerationConfig(max_new_tokens=job["max_new_tokens"], do_sample=False, eos_token_id=end, pad_token_id=end)
tokens = 0
if sys.argv[2] == "generate":
    prompts.sort(key=len)  # so that there is little padding
    for batch in (prompts[start : start + BATCH] for start in range(0, len(prompts), BATCH)):
        width = len(batch[-1])
        ids = torch.tensor([[end] * (width - len(own)) + own for own in batch], device=model.device)
        mask = torch.tensor([[0] * (width - len(own)) + [1] * len(own) for own in batch], device=model.device)
        replies = model.generate(ids, config, attention_mask=mask)[:, width:].tolist()
        tokens += sum(reply.index(end) + 1 if end in reply else len(reply) for reply in replies)
else:
    limits = ContinuousBatchingConfig(num_blocks=256, max_batch_tokens=512, max_requests_per_batch=BATCH)
    tokens = sum(len(reply.generated_tokens) for reply in model.generate_batch(prompts, config, limits).values())
print(tokens, "tokens")
