"""One CRV round with trustai, beside a plain loop that makes one `generate` call at a time.

    launch/run python benchmarks/crv_round.py TABLE [KEY=VALUE ...]

trustai runs first, in an empty store. The loop then replays each call that it made: the same model, dtype, image
budget, prompt, forced start and number of generated tokens. Each side is a whole process, with its imports and its
model load, and trustai's time includes its store, report and W&B files.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import polars as pl

import trustai

TARGET = 4

RECIPE = """
method: selfrevision
model: {name: HuggingFaceTB/SmolVLM-500M-Instruct}
solver: {steps: CRV, revisions: 2, max_rounds: 1}
decoding: {max_new_tokens: 64}
"""


def timed(*command: str | Path) -> float:
    began = time.perf_counter()
    subprocess.run([sys.executable, *command], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - began


def replay_job(run: trustai.Run) -> dict[str, object]:
    """The calls that took a forward pass. A verification of an exact copy takes none, on either side."""
    manifest = run.folder.manifest
    recipe, pinned = manifest.points[0].recipe, next(pin for pin in manifest.pins if "model" in pin)
    form = recipe["form"]
    starts = {"draft": form["draft_start"], "critique": form["critique_start"], "revise": form["revision_start"]}
    calls = run.table("calls").filter(pl.col("prompt_tokens") > 0).join(run.table("plans")["id", "image"], on="id")
    return pinned | {
        "longest_side": recipe["model"]["image"]["longest_side"],
        "calls": [
            {
                "image": str(run.store.file(call["image"])),
                "prompt": call["prompt"],
                "start": starts.get(call["role"], "Answer:"),
                "prompt_tokens": call["prompt_tokens"],
                "tokens": max(1, call["tokens"]),
                "sampled": call["role"] in ("critique", "revise"),
            }
            for call in calls.iter_rows(named=True)
        ],
    }


def main(table: str, *overrides: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["TRUSTAI_ROOT"] = str(Path(scratch, "store"))
        (recipe := Path(scratch, "crv_round.yaml")).write_text(RECIPE)
        ours = timed("-m", "trustai", "launch", recipe, f"data.path={json.dumps(table)}", *overrides)
        run = trustai.Run()
        job = replay_job(run)
        (job_file := Path(scratch, "calls.json")).write_text(json.dumps(job))
        plain = timed(Path(__file__).with_name("plain_loop.py"), job_file)
        plans = run.table("plans")
    calls, tokens = plans.select("calls", "tokens").sum().row(0)
    print(f"{job['model']}, {job['dtype']}: {len(plans)} tasks, {calls} calls, {tokens} tokens")
    print(f"plain loop {plain:7.1f} s\ntrustai    {ours:7.1f} s\nratio      {plain / ours:7.2f} (target {TARGET})")


if __name__ == "__main__":
    main(*sys.argv[1:]) if sys.argv[1:] else sys.exit(__doc__)
