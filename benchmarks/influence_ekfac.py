"""EK-FAC on distilgpt2 beside kronfluence and bergson: launch/run python benchmarks/influence_ekfac.py [PEER ...]

200 texts of 16 tokens, 8 queries, the last block's linear layers, the empirical Fisher matrix and each tool's default
damping, a tenth of the mean eigenvalue. Each is a whole process.
"""

import json
import re
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from peer_libraries import python_with
from timing import PEERS, launch, timed
from transformers import AutoModelForCausalLM, AutoTokenizer

import trustai

NAME, TEXTS, QUERIES, TOKENS = "distilbert/distilgpt2", 200, 8, 16


def write_texts(folder: Path) -> None:
    """Runs of sixteen tokens from this project's manual."""
    AutoModelForCausalLM.from_pretrained(NAME)  # so that nobody is timed on the download
    tokenizer, prose = (
        AutoTokenizer.from_pretrained(NAME),
        " ".join(map(Path.read_text, sorted(PEERS.parents[1].glob("docs/*.md")))),
    )
    words = [word for word in re.findall(r"(?<= )[a-z]+(?= )", prose) if len(tokenizer.encode(f" {word}")) == 1]
    runs = [" ".join(words[start : start + TOKENS]) for start in range(0, len(words), TOKENS)]
    runs = [*dict.fromkeys(text for text in runs if len(tokenizer.encode(text)) == TOKENS)][: TEXTS + QUERIES]
    assert len(runs) == TEXTS + QUERIES
    for name, own in (("text", runs[QUERIES:]), ("query", runs[:QUERIES])):
        pl.DataFrame({"text": own}).write_csv(folder / f"{name}.csv")
        tokens = [[tokenizer.bos_token_id, *tokenizer.encode(text)] for text in own]
        (folder / f"{name}_tokens.json").write_text(json.dumps(tokens))
    recipe = {"method": "influence", "data": {"path": "text.csv"}, "queries": {"path": "query.csv"}}
    recipe |= {
        "model": {"kind": "causal", "name": NAME, "layers": 1},
        "solver": {"kind": "ekfac", "fisher": "empirical"},
    }
    (folder / "recipe.yaml").write_text(json.dumps(recipe))


def main() -> None:
    needs = [
        "kronfluence==1.0.*",
        "datasets",
        "jaxtyping",
        "ml_dtypes",
        "natsort",
        "petname",
        "simple-parsing",
        "torchopt",
    ]
    python = python_with("ekfac", needs, ["bergson==2.5.*"])
    with tempfile.TemporaryDirectory() as name:
        write_texts(folder := Path(name))
        whole, memory, _ = launch(folder)
        ours = trustai.Run(root=folder / "runs").table("query_influence").drop("row", "converged").to_numpy()
        print(f"trustai: {whole:.1f} s, {memory:.1f} GB", flush=True)
        for peer in sys.argv[1:] or ["kronfluence", "bergson"]:
            seconds, memory, _ = timed([python, PEERS / "ekfac.py", peer, folder], folder)
            theirs = np.load(folder / f"{peer}.npy")
            gap, correlation = (
                np.linalg.norm(theirs - ours) / np.linalg.norm(ours),
                np.corrcoef(theirs.ravel(), ours.ravel()),
            )
            print(
                f"{peer}: {seconds:.1f} s ({seconds / whole:.1f}x), {memory:.1f} GB; "
                f"differs by {gap:.1e}, correlation {correlation[0, 1]:.4f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
