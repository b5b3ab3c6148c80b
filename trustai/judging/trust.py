"""Win rates, and the checks that say whether the judge behind them can be believed."""

from collections.abc import Sequence

import polars as pl

from trustai.stats.intervals import scores

NOTICES = pl.Schema({"metrics": pl.List(pl.String), "message": pl.String})
"""A warning, and the metrics beside which it is shown."""

OUTCOME, CRITERION = pl.col("outcome"), pl.col("criterion")
WON, LOST = OUTCOME == "win", OUTCOME == "loss"


def planted(groups: Sequence[str]) -> list[int | None]:
    """For each row, another row from a different group, whose answer is planted as a wrong one.

    Unless one group has most of the rows, each row is planted exactly once, so a taste for long answers gains nothing.
    """
    members: dict[str, list[int]] = {}
    for row, group in enumerate(groups):
        members.setdefault(group, []).append(row)
    ring = [row for rows in members.values() for row in rows]
    step = max(map(len, members.values()), default=0)
    donors = {row: ring[(at + step) % len(ring)] for at, row in enumerate(ring)}
    return [donors[row] if groups[donors[row]] != group else None for row, group in enumerate(groups)]


def verdict_scores(verdicts: pl.DataFrame, controls: pl.DataFrame, rubric: bool) -> pl.DataFrame:
    """Both tables have a `Verdict` and an `id` in each row. `verdicts` also has `longer`: the candidate's extra length."""
    if rubric:
        results = {"rating": pl.col("score"), "rating_gain": pl.col("score") - pl.col("opponent_score")}
    else:
        improvement = WON.cast(pl.Int8) - LOST.cast(pl.Int8)
        results = {"win_rate": WON, "tie_rate": OUTCOME == "tie", "loss_rate": LOST, "improvement": improvement}
    frames = [scores(verdicts, metric, value, CRITERION) for metric, value in results.items()]
    frames.append(scores(controls, "control_accuracy", WON))
    if not rubric:
        # Equal texts tie without a call, and say nothing about the judge.
        asked = pl.concat([verdicts, controls], how="diagonal").filter(pl.col("answers").ne_missing(""))
        frames.append(scores(asked, "position_consistency", pl.col("consistent")))
    decided = verdicts.filter(OUTCOME != "tie", pl.col("longer") != 0)
    return pl.concat([*frames, scores(decided, "longer_wins", (pl.col("longer") > 0) == WON)])


def notices(metrics: pl.DataFrame) -> pl.DataFrame:
    """A warning unless the interval of control_accuracy lies above one half."""
    control = metrics.filter(metric="control_accuracy").to_dicts()
    if not control or not control[0]["n"]:
        message = "The judge is unchecked: no planted pair could be judged. That takes two different requests."
    elif (check := control[0])["low"] <= 0.5:
        message = (
            f"The judge is no better than chance on this evidence: it picked the right one in "
            f"{round(check['estimate'] * check['n'])} of {check['n']} planted pairs "
            f"(interval {check['low']:.2f} to {check['high']:.2f}). Do not rely on its verdicts."
        )
    else:
        return pl.DataFrame(schema=NOTICES)
    judged = ["win_rate", "tie_rate", "loss_rate", "improvement", "rating", "rating_gain"]
    return pl.DataFrame([{"metrics": judged, "message": message}], schema=NOTICES)
