"""The planner's memory estimate beside measured use, on the CPU: launch/run python benchmarks/memory_fit.py

Measured use is a rank's peak of private memory, less that of a rank that holds a model of almost no size. It is
taken twice: with glibc made to return freed blocks at once, which leaves what is really held; and as a launch runs.
"""

import os
import random
import sys
import tempfile
import threading
import time
from contextlib import closing
from pathlib import Path
from unittest import mock

import psutil
from transformers import AutoProcessor

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.support import tiny_models
from trustai.models.checkpoints import pin
from trustai.models.encoding import Encoder
from trustai.models.engine_process import EngineProcess
from trustai.models.footprint import Footprint
from trustai.models.placement import Placement
from trustai.models.requests import Generate, Prompt
from trustai.spec import Decoding, Model

CASES = [
    ("HuggingFaceTB/SmolLM2-135M-Instruct", None, 1),
    ("HuggingFaceTB/SmolLM2-360M-Instruct", None, 1),
    ("HuggingFaceTB/SmolVLM-500M-Instruct", None, 1),
    ("HuggingFaceTB/SmolLM2-135M-Instruct", "tensor", 3),
    ("HuggingFaceTB/SmolLM2-360M-Instruct", "tensor", 5),
    ("HuggingFaceTB/SmolLM2-360M-Instruct", "zero3", 2),
    ("HuggingFaceTB/SmolVLM-500M-Instruct", "zero3", 2),
]


def measure(model: Model, placement: Placement) -> tuple[int, int]:
    """The largest rank's peak in bytes, and the tokens that it cached."""
    generator, peak, ended = random.Random(0), 0, threading.Event()
    texts = [" ".join(str(generator.randrange(1000)) for _ in range(14)) for _ in range(64)]
    requests = [(ticket, Generate(Prompt(text), Decoding(max_new_tokens=4))) for ticket, text in enumerate(texts)]

    def watch() -> None:
        nonlocal peak
        while not ended.is_set():
            for child in psutil.Process().children():
                try:
                    memory = child.memory_info()
                except psutil.Error:
                    continue
                peak = max(peak, memory.rss - memory.shared)  # mapped files are shared, and can be dropped
            time.sleep(0.02)

    processor = AutoProcessor.from_pretrained(model.name)
    threading.Thread(target=watch).start()
    with closing(EngineProcess(model, placement)) as engine:
        answers = [*engine.step(requests)]
        while len(answers) < len(requests):
            answers += engine.step([])
        ended.set()
    prompts = [Encoder(processor, model.image).encode(request.prompt).tokens for _, request in requests]
    prefixes = {tuple(tokens[: end + 1]) for tokens in prompts for end in range(len(tokens))}
    return peak, len(prefixes) + sum(answer.tokens for _, answer in answers)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        tiny_models.save("llama", Path(folder))
        empty = pin(Model(name=folder, dtype="float32"))
        floors = {
            sharding: measure(empty, Placement(sharding=sharding, ranks=2 if sharding else 1))[0]
            for sharding in (None, "tensor", "zero3")
        }
    print("| Model, in float32 | Ranks | Whole weights | Estimate | Held | Estimate / held | With freed blocks |")
    print("|---" * 7 + "|")
    for name, sharding, ranks in CASES:
        model, placement = pin(Model(name=name, dtype="float32")), Placement(sharding=sharding, ranks=ranks)
        with mock.patch.dict(os.environ, MALLOC_MMAP_THRESHOLD_="131072"):
            held, tokens = measure(model, placement)
        footprint, floor, usual = Footprint.of(model), floors[sharding], measure(model, placement)[0]
        estimate = footprint.need(ranks, sharding, tokens, 0, on_gpu=False).total
        sizes = [f"{size / 2**20:,.0f}" for size in (footprint.weights, estimate, held - floor, usual - floor)]
        sizes.insert(3, f"{estimate / (held - floor):.2f}")
        print(f"| {name.partition('/')[2]} | {ranks}{f', {sharding}' if sharding else ''} | {' | '.join(sizes)} |")


if __name__ == "__main__":
    main()
