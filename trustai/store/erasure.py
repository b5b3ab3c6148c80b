"""Removing all that a store has made from one person's data."""

import shutil

lazy import polars as pl

from trustai.store.files import read_json
from trustai.store.manifest import Manifest
from trustai.store.run_folder import RunFolder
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
    for path in store.root.glob("*/run.json"):
        try:
            manifest, own = Manifest.from_json(read_json(path)), set[str]()
        except KeyError, TypeError, ValueError:  # someone else's file, which must not stop an erasure
            continue
        for key, stage in manifest.stages.items():
            if (
                key in keys
                or not own.isdisjoint(stage.inputs)
                or manifest.blocks[stage.settings].get("sha256") in digests
            ):
                own.add(key)
        if own:
            for launch in RunFolder(path.parent).launches():
                launch.cancel()
            keys |= own
            runs.append(path.parent)
    # The runs go last, since they are the only record of what came of what.
    for key in keys:
        shutil.rmtree(store.stage(key).path, ignore_errors=not store.stage(key).path.exists())
    for run in runs:
        for report in store.root.glob(f"reports/*{run.name[-8:]}*.html"):
            report.unlink()
        shutil.rmtree(run)
    return [run.name for run in runs]
