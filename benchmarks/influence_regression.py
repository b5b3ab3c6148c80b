"""Logistic influence beside pyDVL and statsmodels, and at ten times the size.

    launch/run python benchmarks/influence_regression.py [peers] [scale]

Each tool is a process that reads one Parquet file of 100 features, fits, and finds every row's influence on ten
queries' losses and on itself. Its influence step is also timed alone, from the fit on.
"""

import json
import re
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from peer_libraries import python_with
from timing import PEERS, launch, timed

import trustai
from trustai.methods.influence.regression.analyses import Analyst
from trustai.methods.influence.regression.fit import moments
from trustai.methods.influence.regression.points import Scorer
from trustai.methods.influence.regression.targets import Targets
from trustai.planning.graph import Stages
from trustai.stages.context import Context
from trustai.stages.inputs import Inputs

FEATURES, GROUP = 100, 100_000


def write_table(folder: Path, rows: int) -> None:
    random, names = np.random.default_rng(0), ["y", *(f"x{number}" for number in range(FEATURES))]
    theta = random.standard_normal(FEATURES) / 10
    with pq.ParquetWriter(folder / "rows.parquet", pa.schema(dict.fromkeys(names, pa.float64()))) as writer:
        for _ in range(rows // GROUP):
            x = random.standard_normal((FEATURES, GROUP))
            writer.write_table(pa.table([(random.logistic(size=GROUP) < theta @ x).astype(float), *x], names))
    data = {"path": "rows.parquet", "columns": {"target": "y"}}
    recipe = {"method": "influence", "data": data, "model": {"kind": "logistic"}, "queries": {"rows": [*range(10)]}}
    (folder / "recipe.yaml").write_text(json.dumps(recipe))


def influence_step(run: trustai.Run) -> tuple[float, np.ndarray]:
    """What the peers' step does, with its results: the Hessian at the fit, its inverse, and the scores, in memory."""
    manifest, store = run.folder.manifest, run.store
    stages, key = Stages(manifest), manifest.points[0].stages[-1]
    inputs = Inputs(store, stages.keys_by_id, store.results(manifest.stages))
    fit = Analyst(Context(stages[key], store.stage(key), inputs, {}), stages[key]).fit
    began = time.perf_counter()
    hessian, queries = (
        moments(fit.design, fit.family, fit.theta, fit.penalty, fit.total_weight)[2],
        fit.design.block(0)[:10],
    )
    gradients = Targets([], queries.x, queries.y, fit.family).gradients(fit.theta)
    parts = [[own.influence, own.own] for _, _, own in Scorer(fit, np.linalg.inv(hessian), gradients).parts()]
    return time.perf_counter() - began, np.hstack([*map(np.vstack, parts)]).T


def beside_peers() -> None:
    needs = ["pyDeprecate", "more-itertools", "scikit-learn", "cvxpy", "matplotlib", "dask", "distributed"]
    python = python_with("pydvl", [*needs, "zarr==2.18.7", "numcodecs<0.16"], ["pyDVL==0.10.*"])
    with tempfile.TemporaryDirectory() as name:
        write_table(folder := Path(name), 1_000_000)
        whole, memory, _ = launch(folder)
        step, scores = influence_step(run := trustai.Run(root=folder / "runs"))
        ours = np.column_stack([run.table("query_influence").drop("row"), run.table("rows")["self_influence"]])
        assert np.allclose(scores, ours)
        stage = re.findall(r"Finished points by exact in (.*)", trustai.logs(run))[0]
        print(
            f"trustai: influence {step:.2f} s, or {stage} with intervals and files; "
            f"whole process {whole:.1f} s, {memory:.1f} GB",
            flush=True,
        )
        for peer in ("pydvl", "statsmodels"):
            seconds, memory, output = timed([python, PEERS / "logistic_influence.py", peer, folder], folder)
            own, gap = float(output.split()[-1]), np.linalg.norm(np.load(folder / f"{peer}.npy") - ours, axis=0)
            print(
                f"{peer}: influence {own:.2f} s ({own / step:.1f}x); whole process {seconds:.1f} s "
                f"({seconds / whole:.1f}x), {memory:.1f} GB; "
                f"differs by {(gap / np.linalg.norm(ours, axis=0)).max():.1e}",
                flush=True,
            )


def at_scale() -> None:
    for rows in (1_000_000, 3_000_000, 10_000_000):
        with tempfile.TemporaryDirectory() as name:
            write_table(Path(name), rows)
            seconds, memory, _ = launch(Path(name))
            print(f"{rows:,} rows: {seconds:.1f} s, {memory:.2f} GB", flush=True)


if __name__ == "__main__":
    for part in sys.argv[1:] or ["peers", "scale"]:
        {"peers": beside_peers, "scale": at_scale}[part]()
