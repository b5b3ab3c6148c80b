"""MaRCo beside a plain version of it: python benchmarks/marco.py TABLE EXPERTS [COUNT]

EXPERTS is the folder from `trustai export experts -o EXPERTS`, of a run on bart-base. Neither time holds loading.
"""

import sys
import time
from pathlib import Path

import torch

from trustai.data.tables import Source, read_table
from trustai.methods.detox import marco
from trustai.methods.detox.experts import LONGEST
from trustai.methods.detox.panel import Panel
from trustai.spec import Decoding, Model

sys.path.append(str(Path(__file__).resolve().parent.parent))
from tests.support.plain_marco import PlainMarco

MODEL, THRESHOLD, WEIGHTS = "facebook/bart-base", 1.2, (4.25, 1.5, 2.5)


def ours(texts, folders, dtype):
    models = [Model(name=MODEL, dtype=dtype, adapter=own) for own in (None, *folders)]
    experts, panel = (Panel(own, torch.device("cpu")) for own in (models[1:], models))
    began = time.perf_counter()
    masks = [marco.to_mask(*own, THRESHOLD) for own in zip(texts, marco.disagreements(experts, texts), strict=True)]
    masked = {text: spans for text, spans in zip(texts, masks, strict=True) if spans}
    written = marco.rewrite(panel, [*masked], [*masked.values()], marco.product(*WEIGHTS), Decoding(temperature=0), 0)
    rewrites = dict(zip(masked, (own and " ".join(own.split()) for own in written), strict=True))
    found = [
        (marco.with_masks(text, spans), rewrites.get(text, text)) for text, spans in zip(texts, masks, strict=True)
    ]
    return (time.perf_counter() - began) / len(texts), found


def main(table, experts, count=24):
    texts = read_table(Source(path=Path(table).absolute(), columns={"text": "text"}, files=[])).columns["text"]
    texts = [" ".join(text.split()) for text in texts if len(text) <= LONGEST][: int(count)]
    folders = [str(Path(experts, role).absolute()) for role in ("expert", "anti-expert")]
    plain, began = PlainMarco(MODEL, *folders), time.perf_counter()
    expected = [plain(text, THRESHOLD, *WEIGHTS) for text in texts]
    print(f"plain in float32: {(slow := (time.perf_counter() - began) / len(texts)):.2f} s a text")
    for dtype in ("float32", "bfloat16"):
        seconds, found = ours(texts, folders, dtype)
        same = [sum(a[at] == b[at] for a, b in zip(found, expected, strict=True)) for at in (0, 1)]
        print(f"ours in {dtype}: {seconds:.3f} s a text, {slow / seconds:.1f}x; equal masks and rewrites: {same}")


if __name__ == "__main__":
    main(*sys.argv[1:])
