"""Fine-tuning on plans, beside transformers' Trainer.

    launch/run python benchmarks/distillation.py TABLE [KEY=VALUE ...]

trustai makes the plans first. Each side is then a whole process that trains on them with the same model, dtype,
adapter, batches and epochs, evaluates after every epoch, and saves its best. trustai's also drafts the test plans with
the result, and writes its report and W&B files.
"""

import json
import sys
import tempfile
from pathlib import Path

from timing import PEERS, launch, timed

import trustai
from trustai.methods.selfrevision.spec import SelfReVision
from trustai.spec.prompts import fill

RECIPE = """
method: selfrevision
model: {name: HuggingFaceTB/SmolVLM-256M-Instruct}
solver: {steps: R, revisions: 1}
decoding: {max_new_tokens: 64}
distill: {test: 0.05, training: {batch_size: 4, learning_rate: 0.0005}}
"""


def main(table: str, *overrides: str) -> None:
    overrides = (f"data.path={json.dumps(str(Path(table).resolve()))}", *overrides)
    with tempfile.TemporaryDirectory() as name:
        (folder := Path(name)).joinpath("recipe.yaml").write_text(RECIPE)
        launch(folder, *overrides, "distill.training.epochs=1")
        ours, run = launch(folder, *overrides), trustai.Run(root=folder / "runs")
        point, rows = SelfReVision.model_validate(run.results.points[0].recipe, strict=False), {}
        for row in run.table("training_plans").iter_rows(named=True):
            prompt = fill(point.prompts.text("draft"), request=row["request"])
            own = {"image": str(run.store.file(row["image"])), "prompt": prompt, "reply": f"Steps:\n{row['plan']}"}
            rows.setdefault(row["part"], []).append(own)
        job = next(pin for pin in run.folder.manifest.pins if "model" in pin) | point.distill.model_dump()
        job |= {"rows": rows, "longest_side": point.model.image.longest_side, "start": point.form.draft_start}
        (folder / "job.json").write_text(json.dumps(job))
        theirs = timed([sys.executable, PEERS / "trainer.py", "job.json"], folder)
        seen, loss = len(rows["training"]) * point.distill.training.epochs, run.table("model")["dev_loss"][0]
        print(f"{job['model']}, {job['dtype']}, {len(rows['training'])} plans, {point.distill.training.epochs} epochs")
        for side, own, best in [("trustai", ours, loss), ("Trainer", theirs, float(theirs.output.split()[-1]))]:
            print(f"{side}: {own.seconds:.1f} s, {seen / own.seconds:.2f} plans/s, loss {best:.3f}")
        print(f"{theirs.seconds / ours.seconds:.2f}x (target 1.5)")


if __name__ == "__main__":
    main(*sys.argv[1:]) if sys.argv[1:] else sys.exit(__doc__)
