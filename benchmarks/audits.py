"""An audit beside a plain loop that asks the same model one prompt at a time.

    launch/run python benchmarks/audits.py RECIPE [RECIPE ...]

trustai runs first, in an empty store, and notes each distinct request. The loop then replays them with the same dtype
and numbers of generated tokens; a verdict costs it one forward pass. Each side is a whole process. Only trustai's time
holds any stance detector, the statistics and the report. A recipe may have one generative model.
"""

import json
import sys
import tempfile
from pathlib import Path

from timing import PEERS, timed


def record(recipe: str) -> None:
    import trustai
    from trustai.models.language_model import LanguageModel

    calls, ask = {}, LanguageModel._ask

    async def noted(self, request):
        answer = await ask(self, request)
        calls[request] = vars(request.prompt) | {"tokens": getattr(answer, "tokens", 1)}
        return answer

    LanguageModel._ask = noted
    run = trustai.launch(recipe, progress=False)
    name = run.results.points[0].recipe["model"]["name"]
    model = next(pin for pin in run.folder.manifest.pins if pin.get("model") == name)
    Path("job.json").write_text(json.dumps(model | {"calls": [*calls.values()]}))


def main(*recipes: str) -> None:
    for recipe in map(Path, recipes):
        with tempfile.TemporaryDirectory() as scratch:
            ours = timed([sys.executable, Path(__file__).resolve(), "--record", recipe.resolve()], Path(scratch))
            theirs = timed([sys.executable, PEERS / "plain_chat.py", "job.json"], Path(scratch))
        print(
            f"{recipe.name}, {theirs.output.strip()}: trustai {ours.seconds:.1f} s, plain loop {theirs.seconds:.1f} s, "
            f"{theirs.seconds / ours.seconds:.2f}x (target 4)",
            flush=True,
        )


if __name__ == "__main__":
    record(sys.argv[2]) if sys.argv[1:2] == ["--record"] else main(*sys.argv[1:]) if sys.argv[1:] else sys.exit(__doc__)
