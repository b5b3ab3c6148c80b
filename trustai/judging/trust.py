"""Win rates, and the checks that say whether the judge behind them can be believed."""

from collections.abc import Sequence
from functools import partial

import polars as pl

from trustai.stats.intervals import scores

NOTICES = pl.Schema({"metrics": pl.List(pl.String), "message": pl.String()})
"""A warning, and the metrics beside which it is shown."""

JUDGED = ["win_rate", "tie_rate", "loss_rate", "improvement", "rating", "rating_gain"]
"""The ends of the names of the metrics that rest on the judge."""
OUTCOME, CRITERION = pl.col("outcome"), pl.col("criterion")
WON, LOST = OUTCOME == "win", OUTCOME == "loss"

FEW = 0.1
"""The share of responses or verdicts that may be left out without a warning."""
Doubt = tuple[object, list[str], str]
"""Whether there is cause for it, the metrics that it concerns, and the message."""


def warnings(*doubts: Doubt) -> pl.DataFrame:
    return pl.DataFrame([doubt[1:] for doubt in doubts if doubt[0]], NOTICES, orient="row")


def cut_off(share: float, metrics: list[str]) -> Doubt:
    """Leaving out the long responses favours whatever the short ones do."""
    message = (
        f"{share:.0%} of the responses reached the token limit, and are not judged. Raise decoding.max_new_tokens."
    )
    return share > FEW, metrics, message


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
    """Each row of both tables has an `id`, a `Verdict`, and `longer`: the candidate's extra characters."""
    score = partial(scores, verdicts, group=CRITERION)
    if rubric:
        gain = pl.col("score") - pl.col("opponent_score")
        frames = [score("rating", pl.col("score"), bounds=(1, 5)), score("rating_gain", gain, bounds=(-4, 4))]
    else:
        frames = [score("win_rate", WON), score("tie_rate", OUTCOME == "tie"), score("loss_rate", LOST)]
        frames.append(score("improvement", WON.cast(pl.Int8) - LOST.cast(pl.Int8), bounds=(-1, 1)))
    frames.append(scores(controls, "control_accuracy", WON))
    if not rubric:
        # Equal texts tie without a call, and say nothing about the judge.
        asked = pl.concat([verdicts, controls], how="diagonal").filter(pl.col("answers").ne_missing(""))
        frames.append(scores(asked, "position_consistency", pl.col("consistent")))
    decided = verdicts.filter(OUTCOME != "tie", pl.col("longer") != 0)
    return pl.concat([*frames, scores(decided, "longer_wins", (pl.col("longer") > 0) == WON)])


def doubts_of_judge(metrics: pl.DataFrame) -> list[Doubt]:
    """Warns unless control_accuracy is surely above one half, and if position_consistency is below it."""
    checks = {row["metric"]: row for row in metrics.filter(pl.col("n") > 0).iter_rows(named=True)}
    found: list[Doubt] = []
    judged = [*dict.fromkeys([*JUDGED, *(name for name in metrics["metric"] if name.endswith((*JUDGED,)))])]
    if not (control := checks.get("control_accuracy")):
        cause = "planted pairs take two different requests"
        if len(metrics.filter(metric="control_accuracy")):
            cause = "none of its verdicts on planted pairs could be read; the table `controls` has the causes"
        found.append((True, judged, f"The judge is unchecked: {cause}."))
    elif control["low"] <= 0.5:
        message = (
            "The judge is no better than chance on this evidence: it picked the right one in "
            f"{round(control['estimate'] * control['n'])} of {control['n']} planted pairs "
            f"(interval {control['low']:.2f} to {control['high']:.2f}). Do not rely on its verdicts."
        )
        found.append((True, judged, message))
    if (consistency := checks.get("position_consistency")) and consistency["estimate"] < 0.5:
        message = (
            "The judge mostly goes by position. Asking in both orders cancels that, "
            "but leaves only its slight preferences to decide."
        )
        found.append((True, ["position_consistency"], message))
    return found
