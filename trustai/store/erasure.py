"""Removing all that a store has made from one person's data."""

import shutil

lazy import polars as pl

from trustai.errors import InputError
from trustai.store.store import Store

PEOPLE = "people"
"""A stage that reads people's data writes this table, with their pseudonyms in `participant`."""


def erase(store: Store, participant: str, digests: set[str]) -> list[str]:
    """Delete the stages that hold the person or read a file with one of these digests, and all that came of them.

    Returns the runs that went with them.
    """
    tables = store.root.glob(f"stages/*/*/{PEOPLE}-*.parquet")
    keys = {path.parent.name for path in tables if participant in pl.read_parquet(path, glob=False)["participant"]}
    runs = []
    for run in store.runs():
        try:
            manifest, own = run.manifest, set[str]()
        except InputError, KeyError, TypeError, ValueError:  # someone else's file, which must not stop an erasure
            continue
        for key, stage in manifest.stages.items():
            if (
                key in keys
                or not own.isdisjoint(stage.inputs)
                or manifest.blocks[stage.settings].get("sha256") in digests
            ):
                own.add(key)
        if own:
            for launch in run.launches():
                launch.cancel()
            keys |= own
            runs.append(run)
    # The runs go last, since they are the only record of what came of what.
    for key in keys:
        shutil.rmtree(store.stage(key).path, ignore_errors=not store.stage(key).path.exists())
    for report in store.comparisons_of(runs):
        report.unlink()
    for run in runs:
        shutil.rmtree(run.path)
    return [run.id for run in runs]
