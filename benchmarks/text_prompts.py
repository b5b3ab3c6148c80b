"""500 text prompts of mixed length, beside transformers and llama-server.

    launch/run python benchmarks/text_prompts.py [generate] [generate_batch] [server] [PROMPTS.json]

Each side is a whole process that replies greedily, with up to 64 tokens. The peers are given the prompts as tokens.
Without a JSON list of prompts, they are instructions about passages of 4 to 256 words from Python's own help.
"""

import asyncio
import json
import random
import sys
import tempfile
from pathlib import Path
from pydoc_data.topics import topics

from timing import PEERS, timed

from trustai.models.checkpoints import pin
from trustai.models.collector import rare_collection
from trustai.models.hardware import fast_dtype, gpus
from trustai.models.language_model import LanguageModel
from trustai.models.placement import Placement
from trustai.models.replicas import Replicas
from trustai.models.requests import Prompt
from trustai.spec import Decoding, Model

NAME, PROMPTS, TOKENS = "HuggingFaceTB/SmolLM2-135M-Instruct", 500, 64
TARGETS = {"generate": 2, "generate_batch": 2, "server": 1}
ASKS = ["Summarise this:", "Explain this to a child:", "Write a quiz question on this:", "What is this about?"]


def passages() -> list[str]:
    draw, words = random.Random(0), " ".join(topics.values()).split()
    starts = draw.sample(range(len(words) - 256), PROMPTS)
    return [" ".join([draw.choice(ASKS), *words[at : at + round(2 ** draw.uniform(2, 8))]]) for at in starts]


async def answer(job: dict) -> None:
    backend = Replicas(pin(Model(name=NAME, dtype=job["dtype"])), [Placement(gpus=tuple(gpu.id for gpu in gpus()[:1]))])
    model, decoding = LanguageModel(backend), Decoding(temperature=0, max_new_tokens=TOKENS)
    replies = await asyncio.gather(*(model.generate(Prompt(text), decoding) for text in job["prompts"]))
    print(sum(reply.tokens for reply in replies), "tokens")
    await backend.close()


def main(*words: str) -> None:
    import llama_cpp_build
    from transformers import AutoModel, AutoTokenizer

    AutoModel.from_pretrained(NAME)  # so that nobody is timed on the download
    prompts = next((json.loads(Path(word).read_text()) for word in words if word not in TARGETS), None) or passages()
    chats, tokenizer = [[{"role": "user", "content": text}] for text in prompts], AutoTokenizer.from_pretrained(NAME)
    ids = tokenizer.apply_chat_template(chats, add_generation_prompt=True)["input_ids"]
    job = {"model": NAME, "dtype": fast_dtype(gpus()), "max_new_tokens": TOKENS, "prompts": prompts, "slots": 32}
    job["chains"], peers = [[{"ids": own}] for own in ids], [word for word in words if word in TARGETS] or [*TARGETS]
    if "server" in peers:
        job["server"] = llama_cpp_build.command(NAME, job["dtype"])
    with tempfile.TemporaryDirectory() as name:
        (folder := Path(name)).joinpath("job.json").write_text(json.dumps(job))
        ours = timed([sys.executable, Path(__file__).resolve(), "--answer"], folder)
        print(f"{len(ids)} prompts, {sum(map(len, ids))} tokens, {job['dtype']}")
        print(f"trustai: {ours.seconds:.1f} s, {ours.output.strip()}", flush=True)
        for peer in peers:
            script = PEERS / ("llama_server.py" if peer == "server" else "batched_generate.py")
            theirs = timed([sys.executable, script, "job.json", peer], folder)
            ratio = f"{theirs.seconds / ours.seconds:.2f}x (target {TARGETS[peer]})"
            print(f"{peer}: {theirs.seconds:.1f} s, {theirs.output.strip()}, {ratio}", flush=True)


if __name__ == "__main__":
    if sys.argv[1:] == ["--answer"]:
        with rare_collection():  # as in a launch
            asyncio.run(answer(json.loads(Path("job.json").read_text())))
    else:
        main(*sys.argv[1:])
