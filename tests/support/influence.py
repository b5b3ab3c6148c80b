"""A few texts for tiny transformers, of which the last two are the queries."""

import polars as pl

TEXTS = [
    "Pick up the red cup.",
    "Put it on the table.",
    "Yes",
    "Answer: A B Tie",
    "the red table, the plan",
    "No cup on it",
    "Steps: 1. Pick up the plan.",
    "user assistant",
    "Put the cup up, or not at all",
    "Tie it on.",
    "Pick up the red plan",
    "Put it on the cup.",
]


def texts_and_queries(targets=None):
    rows = pl.DataFrame({"text": TEXTS} | ({"target": targets} if targets else {}))
    rows.head(-2).write_csv("texts.csv")
    rows.tail(2).write_csv("queries.csv")
    columns = {"columns": {"target": "target"}} if targets else {}
    return {"data": {"path": "texts.csv"} | columns, "queries": {"path": "queries.csv"}}


def scores_of(run):
    return run.table("query_influence").select("^query .*$").to_numpy()
