"""A study's data as tidy tables, and the record of who was handed out."""

import hashlib
import json
from typing import Any

import polars as pl

from trustai.reporting.export import as_csv
from trustai.web.study.design import BUDGET
from trustai.web.study.records import Records, now


def export(records: Records, place: str) -> dict[str, bytes]:
    """The files by name. The export is noted first, so that a withdrawal can list it."""
    with records.together():
        files = {f"{name}.csv": as_csv(table) for name, table in tables(records).items()}
        digests = json.dumps([hashlib.sha256(content).hexdigest() for content in files.values()])
        noted = "INSERT INTO exports (made, place, digests) VALUES (?, ?, ?) RETURNING export"
        records.rows(
            "INSERT INTO exported SELECT participant, ? FROM participants", records.value(noted, now(), place, digests)
        )
    return files


def tables(records: Records) -> dict[str, pl.DataFrame]:
    """By the design that the database holds, whatever has become of the recipe."""

    def read(table: str, **columns: type) -> pl.DataFrame:
        rows = records.rows(f"SELECT participant, {', '.join(columns)} FROM {table} ORDER BY rowid")
        return pl.DataFrame([*map(tuple, rows)], {"participant": str} | columns, orient="row")

    design, simulated = records.fact("treatment"), pl.lit(bool(records.fact("simulated"))).alias("simulated")
    answers = read("answers", task=str, phase=str, question=str, answer=str)
    messages = read("messages", task=str, turn=int, sent=str, message=str, reply=str, flag=str)
    people = read("participants", condition=str, state=str, unblinded=int, began=str, tasks=str)
    for question in design["demographics"] + design["closing"]:
        own = answers.filter(task="", question=question["name"])
        answer = pl.col("answer").cast(pl.String if question["options"] else pl.Int64).alias(question["name"])
        people = people.join(own.select("participant", answer), "participant", "left", maintain_order="left")
    people, about = people.cast({"unblinded": pl.Boolean}), pl.exclude("began", "tasks")
    said = pl.format("Person: {}\nAI: {}", "message", "reply").str.join("\n")
    talks = messages.group_by("participant", "task", maintain_order=True).agg(conversation=said)
    talks = talks.select("participant", _kind(), "conversation", subject="task")
    found = {
        "participants": people,
        "outcomes": people.select(about).join(_outcomes(answers, design), "participant", maintain_order="left_right"),
        "conversations": people.select(about).join(talks, "participant", maintain_order="left_right"),
        "answers": answers.with_columns(
            pl.col("question").replace({f"area_{at}": own["name"] for at, own in enumerate(design["budget"])})
        ),
        "messages": messages,
    }
    return {
        name: table.with_columns(simulated).select("participant", "simulated", pl.exclude("participant", "simulated"))
        for name, table in found.items()
    }


def _kind() -> pl.Expr:
    return pl.when(pl.col("task") == BUDGET).then(pl.lit(BUDGET)).otherwise(pl.lit("opinion")).alias("task")


def _outcomes(answers: pl.DataFrame, design: dict[str, Any]) -> pl.DataFrame:
    """An opinion is signed so that negative is towards the first side, whichever supports the topic."""
    measures = [
        (
            own["name"],
            "opinion",
            f"{own['supported_by']}_supported",
            own["name"],
            -1 if own["supported_by"] == design["sides"][0] else 1,
        )
        for own in design["topics"]
    ]
    measures += [(BUDGET, f"area_{at}", own["name"], own["name"], 1) for at, own in enumerate(design["budget"])]
    schema = {"task": str, "question": str, "topic": str, "subject": str, "sign": int}
    rows = answers.join(pl.DataFrame(measures, schema, orient="row"), ["task", "question"], maintain_order="left")
    opinion = pl.col("answer").replace_strict(design["scales"]["opinion"], default=0, return_dtype=pl.Int64)
    value = pl.when(pl.col("task") == BUDGET).then(pl.col("answer").cast(pl.Int64, strict=False)).otherwise(
        opinion
    ) * pl.col("sign")

    def at(column: pl.Expr, phase: str) -> pl.Expr:
        return column.filter(pl.col("phase") == phase).first()

    keys = ["participant", "task"]
    outcomes = rows.with_columns(value=value).group_by(*keys, "topic", "subject", maintain_order=True)
    known = (
        answers.filter(question="knowledge")
        .group_by(keys)
        .agg(**{f"known_{phase}": at(pl.col("answer"), phase) for phase in ("before", "after")})
    )
    both = outcomes.agg(**{phase: at(pl.col("value"), phase) for phase in ("before", "after")})
    return both.join(known, keys, "left", maintain_order="left").with_columns(_kind())
