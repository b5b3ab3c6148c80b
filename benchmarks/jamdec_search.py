"""JAMDEC's constrained search beside transformers' plain beam search: python benchmarks/jamdec_search.py TABLE [COUNT]

Both have 10 beams on gpt2 and the same left contexts. The peer runs as the paper's authors ran theirs: one sentence at
a time, to twice its length. Loading is left out of both; our time holds the keywords too.
"""

import sys
import time
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM

from trustai.data.prose import plain, sentences
from trustai.data.tables import Source, read_table
from trustai.methods.obfuscation.jamdec.generation import Writer
from trustai.methods.obfuscation.jamdec.keywords import Sentence, unlikely_next
from trustai.methods.obfuscation.jamdec.stages import Variant
from trustai.models.network import Network
from trustai.spec import Model

MODEL, BEAMS = "openai-community/gpt2", 10
VARIANT = Variant(alternatives="none", ordered=True, sampled=False, penalty=5000.0)


def ours(pairs, dtype):
    network = Network.load(Model(name=MODEL, dtype=dtype), "causal").for_inference(torch.device("cpu"))
    writer, began = Writer(network, {}), time.perf_counter()
    pairs = sorted(pairs, key=lambda pair: len(pair[1]))
    parsed, searches = [Sentence.of(source) for _, source in pairs], []
    for (context, source), own, keys in zip(pairs, parsed, unlikely_next(network, parsed, 0.5), strict=True):
        keywords = [word for word, key in zip(own.words, keys, strict=True) if key]
        searches.append(writer.request(source, context, keywords, VARIANT, 1.25, 0))
    assert all(writer.write(searches, BEAMS))
    return (time.perf_counter() - began) / len(pairs), network.tokenizer


def peer(pairs, dtype, tokenizer):
    module, began = AutoModelForCausalLM.from_pretrained(MODEL, dtype=dtype), time.perf_counter()
    for context, source in pairs:
        options = {"num_beams": BEAMS, "num_return_sequences": BEAMS, "no_repeat_ngram_size": 3, "early_stopping": True}
        length = 2 * len(tokenizer(source)["input_ids"])
        module.generate(**tokenizer(context, return_tensors="pt"), max_new_tokens=length, **options)
    return (time.perf_counter() - began) / len(pairs)


def main(table, count=24):
    texts = read_table(Source(path=Path(table).absolute(), columns={"text": "text"}, files=[])).columns["text"]
    pairs = [
        (" ".join(own[max(0, at - 2) : at]) or source, source)
        for own in (plain(text, sentences(text)) for text in texts)
        for at, source in enumerate(own)
        if len(source.split()) > 2
    ]
    pairs, seconds = pairs[:: max(1, len(pairs) // int(count))][: int(count)], {}
    for dtype in ("float32", "bfloat16"):
        seconds["ours", dtype], tokenizer = ours(pairs, dtype)
        seconds["transformers", dtype] = peer(pairs, dtype, tokenizer)
    for (who, dtype), own in seconds.items():
        ratios = (
            f"{seconds['transformers', other] / own:.1f}x transformers in {other}" for other in ("float32", dtype)
        )
        print(f"{who} in {dtype}: {own:.3f} s a sentence,", ", ".join(dict.fromkeys(ratios)))


if __name__ == "__main__":
    main(*sys.argv[1:])
