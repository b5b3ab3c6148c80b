"""SelfReVision beside a plain `generate` loop and llama-server.

    launch/run python benchmarks/selfrevision.py TABLE [point] [server] [judging] [sweep] [KEY=VALUE ...]

trustai runs first, in an empty store. A peer then replays each call that it made: the same model, dtype, image tokens,
prompt, forced start and number of generated tokens. Each side is a whole process, with its imports and its model load,
and trustai's time includes its store, report and W&B files.
"""

import json
import sys
import tempfile
from pathlib import Path

import llama_cpp_build
import polars as pl
from timing import PEERS, launch, timed

import trustai
from trustai.methods.selfrevision.lists import is_same
from trustai.methods.selfrevision.solvers import ANSWER
from trustai.methods.selfrevision.spec import SelfReVision
from trustai.spec.prompts import fill

RECIPE = """
method: selfrevision
model: {name: HuggingFaceTB/SmolVLM-256M-Instruct}
solver: {steps: CRV, revisions: 2, max_rounds: 1}
decoding: {max_new_tokens: 64}
"""
JUDGE = "judge={model: '${model}'}"
SWEEP = "sweep={grid: {solver.steps: [CRV, CR, RV, R]}}"


def solver_calls(run: trustai.Run) -> list[list[dict]]:
    """For each point and task, the calls that took a forward pass. Verifying a copy takes none, on either side."""
    form, images = run.results.points[0].recipe["form"], image_files(run)
    starts = {"draft": form["draft_start"], "critique": form["critique_start"], "revise": form["revision_start"]}
    chains: list[list[dict]] = []
    for call in run.table("calls").filter(pl.col("prompt_tokens") > 0).iter_rows(named=True):
        chains += [[]] * (call["role"] == "draft")
        chains[-1].append(
            {
                "image": images[call["id"]],
                "prompt": call["prompt"],
                "start": starts.get(call["role"], ANSWER),
                "prompt_tokens": call["prompt_tokens"],
                "tokens": max(1, call["tokens"]),
                "sampled": call["role"] in ("critique", "revise"),
            }
        )
    return chains


def judge_calls(run: trustai.Run) -> list[list[dict]]:
    """Both orders of every point's pairs, and of the planted pairs once. Equal plans are not judged, on either side."""
    method, images = SelfReVision.model_validate(run.results.points[0].recipe, strict=False), image_files(run)
    template, wording, columns = method.prompts.text("pairwise"), dict(method.judge.wording), ["id", "request"]
    columns += ["criterion", "candidate", "opponent"]
    pairs = pl.concat([run.table("verdicts")[columns], run.table("controls")[columns].unique(maintain_order=True)])
    return [
        [
            {
                "image": images[task],
                "prompt": fill(template, request=request, criterion=wording[criterion], a=a, b=b),
                "start": ANSWER,
            }
            for a, b in (plans, plans[::-1])
        ]
        for task, request, criterion, *plans in pairs.drop_nulls().iter_rows()
        if not is_same(*plans)
    ]


def image_files(run: trustai.Run) -> dict[str, str]:
    return {task: str(run.store.file(image)) for task, image in run.table("plans")["id", "image"].iter_rows()}


def beside(work: str, seconds: float, peer: str, run: trustai.Run, chains: list[list[dict]], target: int) -> float:
    manifest, folder = run.folder.manifest, run.store.root.parent
    job = next(pin for pin in manifest.pins if "model" in pin) | {"chains": chains}
    job["longest_side"] = run.results.points[0].recipe["model"]["image"]["longest_side"]
    if peer == "llama_server":
        job["server"] = llama_cpp_build.command(job["model"], job["dtype"])
    (folder / "job.json").write_text(json.dumps(job))
    theirs = timed([sys.executable, PEERS / f"{peer}.py", "job.json"], folder)
    print(
        f"{work}, {job['model']}, {job['dtype']}, {sum(map(len, chains))} calls, {theirs.output.strip()}: "
        f"trustai {seconds:.1f} s, {peer} {theirs.seconds:.1f} s, {theirs.seconds / seconds:.2f}x (target {target})",
        flush=True,
    )
    return theirs.seconds


def main(table: str, *words: str) -> None:
    overrides = [f"data.path={json.dumps(str(Path(table).resolve()))}", *(word for word in words if "=" in word)]
    parts = {word for word in words if "=" not in word} or {"point", "server", "judging", "sweep"}
    with tempfile.TemporaryDirectory() as scratch:

        def ours(store: str, *more: str) -> tuple[float, trustai.Run]:
            (folder := Path(scratch, store)).mkdir(exist_ok=True)
            (folder / "recipe.yaml").write_text(RECIPE)
            return launch(folder, *overrides, *more).seconds, trustai.Run(root=folder / "runs")

        if parts - {"sweep"}:
            seconds, run = ours("point")
        if "point" in parts:
            beside("One CRV point", seconds, "plain_loop", run, solver_calls(run), 6)
        if "server" in parts:
            beside("One CRV point", seconds, "llama_server", run, solver_calls(run), 2)
        if "judging" in parts:
            seconds, run = ours("point", JUDGE)  # the plans are in the store
            beside("Judging one point", seconds, "plain_loop", run, judge_calls(run), 10)
        if "sweep" in parts:
            seconds, run = ours("sweep", JUDGE, SWEEP)
            plain = beside("The sweep", seconds, "plain_loop", run, solver_calls(run) + judge_calls(run), 10)
            plain -= json.loads(Path(scratch, "sweep/solving.json").read_text())
            ours("judged later", SWEEP)
            seconds, run = ours("judged later", JUDGE, SWEEP)
            calls, ratio = sum(map(len, judge_calls(run))), f"{plain / seconds:.2f}x (target 10)"
            print(f"Judging the sweep, {calls} calls: trustai {seconds:.1f} s, plain_loop {plain:.1f} s, {ratio}")


if __name__ == "__main__":
    main(*sys.argv[1:]) if sys.argv[1:] else sys.exit(__doc__)
