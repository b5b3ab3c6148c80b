"""How near the engine comes to this machine's rate of matrix products, and its gain on `generate` with one model.

    launch/run python benchmarks/engine_limit.py [MODEL] [LAYERS]

A MODEL in recipes/paper/shapes.json gets random weights, and maybe fewer LAYERS. It runs on the first GPU if there is
one. Nothing is guessed ahead, since random weights repeat themselves.
"""

import random
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import random_model
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from trustai.models.checkpoints import pin
from trustai.models.encoding import Encoder
from trustai.models.hardware import fast_dtype, gpus
from trustai.models.linear import Product
from trustai.models.loading import load, sped_up_engine
from trustai.models.requests import Generate, Prompt
from trustai.spec import Decoding, Model

IMAGES = sorted((random_model.PROJECT / "recipes/scenes").glob("*.png"))
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
PROMPTS, WORDS, TOKENS = (256 if DEVICE == "cuda" else 48), 60, 32


def seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    torch.get_device_module(DEVICE).synchronize()
    return time.perf_counter() - began


def peak_rate(dtype: torch.dtype) -> float:
    """The best of torch's product and the engine's, on large square matrices."""
    size = 8192 if DEVICE == "cuda" else 2048
    layer = torch.nn.Linear(size, size, bias=False, dtype=dtype, device=DEVICE)
    ways = [layer, partial(Product([layer], pack=DEVICE == "cpu").output, 0)]
    return 2 * size**3 / min(seconds(partial(way, layer.weight.clone())) for way in ways * 8)


def operations(work: Callable[[], object]) -> int:
    """Of the stock forward pass's matrix products, attention's included."""
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        work()
    return counter.get_total_flops()


def requests(count: int, tokens: int, images: list[Path]) -> list[Generate]:
    """Prompts that share no text."""
    draw, words = random.Random(0), ["pick", "up", "the", "red", "cup", "put", "it", "on", "table", "plan"]
    texts = [" ".join([str(index), *draw.choices(words, k=WORDS)]) for index in range(count)]
    prompts = [Prompt(text, tuple(images[index % len(IMAGES) :][:1])) for index, text in enumerate(texts)]
    return [Generate(prompt, Decoding(temperature=0, max_new_tokens=tokens)) for prompt in prompts]


@torch.inference_mode()
def main(name: str = "HuggingFaceTB/SmolVLM-256M-Instruct", layers: str = "0") -> None:
    spec = Model(name=name, dtype=fast_dtype(gpus()))
    if name in random_model.SHAPES:
        module, processor = random_model.build(name, spec.dtype, DEVICE, int(layers))
    else:
        module, processor = load(pin(spec), gpus=int(DEVICE == "cuda"))
    encoder, about_images = Encoder(processor, spec.image), requests(2 * len(IMAGES), TOKENS, IMAGES)

    def inputs(request: Generate) -> dict:
        given = encoder.inputs(request.prompt, encoder.encode(request.prompt)).items()
        return {key: own.to(DEVICE, module.dtype if own.is_floating_point() else None) for key, own in given}

    def loop(some: list[Generate]) -> None:
        for request in some:
            module.generate(**inputs(request), min_new_tokens=TOKENS, max_new_tokens=TOKENS, do_sample=False)

    pixels = {key: own for key, own in inputs(about_images[0]).items() if key.startswith(("pixel_", "image_"))}
    see, text = partial(module.get_image_features, **pixels), inputs(requests(1, 1, [])[0])["input_ids"]
    for_image, for_reply_token = operations(see), operations(lambda: module(input_ids=text[:, :1]))
    for_prompt_token = operations(lambda: module(input_ids=text, logits_to_keep=1)) / text.shape[1]
    loop(about_images[:1])
    plain, peak = seconds(partial(loop, about_images)), peak_rate(module.dtype)

    engine = sped_up_engine(module, processor, spec)
    engine.pass_cost, engine.vocabulary.ends = 0, ()

    def answer(some: list[Generate]) -> None:
        engine.step(enumerate(some))
        while engine.busy:
            engine.step()

    def show(phase: str, work: Callable[[], object], count: int, each: float, unit: str) -> None:
        before, time_taken = engine.counts["tokens"], seconds(work)
        count = count or engine.counts["tokens"] - before
        rate = count * each / time_taken
        print(f"{phase}: {count / time_taken:,.1f} {unit}/s, {rate / 1e9:,.0f} GFLOP/s, {rate / peak:.0%}", flush=True)

    print(f"{name}, {spec.dtype}, {DEVICE}. Peak: {peak / 1e9:,.0f} GFLOP/s")
    show("Vision encoder", lambda: [see() for _ in range(4)], 4, for_image, "images")
    show(
        f"Prefill, {text.shape[1]} tokens each",
        partial(answer, requests(PROMPTS, 1, [])),
        0,
        for_prompt_token,
        "tokens",
    )
    for batch in (1, 12, PROMPTS):  # their prompts are cached now
        show(f"Decode, {batch} at once", partial(answer, requests(batch, TOKENS, [])), 0, for_reply_token, "tokens")
    ours = seconds(partial(answer, about_images))
    assert engine.packs_images
    print(f"Two replies for each image: {ours:.1f} s, generate {plain:.1f} s, {plain / ours:.2f}x")


if __name__ == "__main__":
    main(*sys.argv[1:])
