import csv

import polars as pl
import pytest

import trustai

SWEEP = "judge:\n  model: ${model}\nsweep: {grid: {solver.kind: [refine, baseline], seed: [0, 1, 2]}}"


def test_seeds_are_pooled_and_settings_are_compared_in_pairs(recipe, script):
    run = trustai.launch(recipe(SWEEP))
    overall = {"metric": "win_rate", "group": "overall"}
    assert run.metrics.columns == ["solver.kind", "seed", "metric", "group", "estimate", "low", "high", "n", "missing"]
    assert run.summary.filter(**overall).select("solver.kind", "estimate", "n").rows() == [
        ("refine", 1, 24),
        ("baseline", 0, 24),
    ]
    assert run.summary.filter(**overall)["low"][0] == pytest.approx(run.metrics.filter(**overall)["low"][0])
    test = run.comparisons.filter(**overall).select("a", "b", "difference", "n", "p").row(0)
    assert test == ("refine", "baseline", 1, 8, pytest.approx(2 / 2**8))


def test_rows_of_different_data_are_never_paired(toy):
    assert trustai.launch(toy("sweep: {grid: {data.limit: [3, 4]}}")).comparisons.is_empty()


def test_swept_values_of_mixed_types_become_text(toy):
    metrics = trustai.launch(
        toy("sweep: {grid: {resources.time: [5, '01:00:00', null], error_budget: [0, 0.5]}}")
    ).metrics
    assert metrics["resources.time"].unique(maintain_order=True).to_list() == ["5", "01:00:00", None]
    assert metrics["error_budget"].dtype == pl.Float64


def test_exports_keep_text_as_text(toy, tmp_path):
    path, words = toy(), ["=cmd()", "+1+1", "-2+3", "@x", 'a "b",\nc', "-5"]
    pl.DataFrame({"word": words}).write_csv("words.csv")
    trustai.launch(path)
    for suffix in ("csv", "jsonl", "parquet"):
        frame = trustai.export("shouts", output=f"out/shouts.{suffix}")
    assert pl.read_parquet("out/shouts.parquet").equals(frame)
    assert pl.read_ndjson("out/shouts.jsonl")["word"].to_list() == words
    with (tmp_path / "out" / "shouts.csv").open(newline="") as file:
        assert [row["word"] for row in csv.DictReader(file)] == [*(f"'{word}" for word in words[:4]), *words[4:]]


def test_every_table_exports_to_csv(recipe, script):
    script.choose = lambda request: request.options[0]
    run = trustai.launch(recipe(SWEEP))
    assert run.results.names() == [
        "calls",
        "comparisons",
        "controls",
        "metrics",
        "notices",
        "plans",
        "scores",
        "summary",
        "verdicts",
    ]
    for name in run.results.names():
        assert len(trustai.export(name, run, output="t.csv")) == len(pl.read_csv("t.csv", infer_schema=False)) > 0


def test_a_wrong_table_or_format_is_named(toy):
    trustai.launch(toy())
    with pytest.raises(trustai.InputError, match="Did you mean 'shouts'"):
        trustai.export("shout")
    with pytest.raises(trustai.InputError, match=r"should end in \.csv"):
        trustai.export("shouts", output="t.xls")
