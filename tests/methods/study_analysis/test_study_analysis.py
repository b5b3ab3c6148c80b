import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import trustai
from tests.support.metrics import notices
from trustai.errors import InputError


@pytest.fixture
def analyse(monkeypatch):
    monkeypatch.setattr("trustai.api.publish", lambda *_: None)

    def run(table, analysis, action=trustai.launch, data=None, **more):
        if isinstance(table, pl.DataFrame):
            table.write_csv(table := Path("table.csv"))
        recipe = {"method": "study_analysis", "analysis": analysis, "data": table and {"path": table} | (data or {})}
        Path("a.yaml").write_text(json.dumps(recipe | more, default=str))
        return action("a.yaml")

    return run


def case(shared, name):
    return shared / "data/stats" / name / "input.csv", json.loads(
        (shared / "data/stats" / name / "expected.json").read_text()
    )


def assert_as_polr(run, expected, rename, **group):
    rows, cuts = (run.table(name).filter(pl.lit(True), **group) for name in ("coefficients", "thresholds"))
    for column, key in {"estimate": "coef", "se": "se", "t": "t", "p": "p_normal"}.items():
        found = {rename(term): value for term, value in rows["term", column].iter_rows()}
        assert found == pytest.approx(expected[key], abs=1e-6, rel=2e-5)
    assert cuts["estimate"].to_list() == pytest.approx([*expected["thresholds"].values()], abs=2e-6)
    assert cuts["log_likelihood"][0] == pytest.approx(expected["loglik"], abs=1e-7)


@pytest.mark.parametrize("link", ["logit", "probit"])
@pytest.mark.parametrize("name", ["study_simulated_300", "study_simulated_empty_levels"])
def test_a_studys_regressions_are_rs(analyse, shared, name, link):
    path, expected = case(shared, name)
    run = analyse(path, {"link": link, "by": ["party", "topic"]}, data={"columns": {"before": "pre", "after": "post"}})
    assert len(run.table("coefficients")) == 2 * len(expected["fits"])
    for fit in expected["fits"]:
        assert_as_polr(run, fit[link]["polr_tight"], "condition".__add__, party=fit["party"], topic=fit["topic"])


@pytest.mark.parametrize("link", ["logit", "probit"])
@pytest.mark.parametrize("name", ["ordinal_housing", "ordinal_wine"])
def test_regressions_with_covariates_are_rs(analyse, shared, name, link):
    path, expected = case(shared, name)
    (condition, control), *factors = expected["reference"].items()
    data = {
        "columns": {"condition": condition, "before": None, "after": expected["formula"].split()[0]},
        "scale": expected["levels"],
    }
    run = analyse(path, {"link": link, "control": control, "factors": [name for name, _ in factors]}, data=data)
    assert_as_polr(
        run, expected[link]["polr_tight"], lambda own: own.replace(": ", "") if ": " in own else condition + own
    )


@pytest.mark.parametrize("name", ["anorexia", "litter", "recovery"])
def test_anova_and_dunnett_are_rs(analyse, shared, name):
    path, expected = case(shared, f"dunnett_{name}")
    analysis, data = (
        {"kind": "anova", "control": expected["control"]},
        {"columns": {"condition": "group", "before": None, "after": "y"}},
    )
    run, anova = analyse(path, analysis, data=data), expected["anova"]
    assert run.table("anova")["f", "p", "df", "residual_df"].row(0) == pytest.approx(
        (anova["F"], anova["p"], *anova["df"])
    )
    found = run.table("contrasts").rows_by_key("term", named=True, unique=True)
    for wanted in expected["dunnett"]:
        own = found[wanted["contrast"].split()[0]]
        assert [own["estimate"], own["se"], own["t"]] == pytest.approx([wanted["estimate"], wanted["se"], wanted["t"]])
        assert own["p"] == pytest.approx(wanted["p"], abs=5e-4)
        assert [own["low"], own["high"]] == pytest.approx([wanted["lower"], wanted["upper"]], abs=5e-3 * own["se"])
    if adjusted := expected.get("anova_with_covariate_type1"):
        table = analyse(path, analysis | {"covariates": ["covariate"]}, data=data).table("anova")
        assert [*table["f"], *table["p"]] == pytest.approx(adjusted["F"] + adjusted["p"])


@pytest.mark.parametrize("name", ["birthwt_2x2", "cars93_sparse", "survey_smoke_exercise"])
def test_chi_square_is_rs(analyse, shared, name):
    path, expected = case(shared, f"chisq_{name}")
    cells = pl.read_csv(path)
    rows = cells[np.repeat(np.arange(len(cells)), cells["count"].to_numpy())].rename({"column": "condition"})
    found = analyse(rows, {"kind": "chi_square", "of": "row"}).table("tests").row(0, named=True)
    assert found["statistic"] == pytest.approx(expected["statistic"])
    assert found["p"] == pytest.approx(expected["p_monte_carlo"], abs=4 * 11**0.5 * expected["mc_se"])


def test_the_acceptance_recipe_has_its_table_and_a_forest_plot(shared):
    run = trustai.launch(shared / "acceptance/study_ordinal.yaml", {"tracking.wandb.mode": "disabled"})
    assert run.table("coefficients").columns[:6] == ["party", "topic", "term", "estimate", "se", "p"]
    assert "democrat · conservative_supported · liberal</text>" in run.folder.report.read_text()


def people(count=90, seed=0):
    draw, arms = np.random.default_rng(seed), np.resize(["control", "left", "right"], count)
    before, after = draw.choice([-3, -2, -1, 1, 2, 3], (2, count))
    return pl.DataFrame({"participant": range(count), "condition": arms, "before": before, "after": after})


def test_answers_in_words_and_untidy_files_give_the_clean_result(analyse):
    words = {
        -3: "STRONGLY DISAGREE",
        -2: "disagree",
        -1: "Moderately  Disagree",
        1: "somewhat agree",
        2: " Agree",
        3: "Strongly Agree",
    }
    clean = analyse(rows := people(), {}).table("coefficients")
    shouted = pl.when(pl.col("participant") > 40).then(pl.col("condition").str.to_uppercase()).otherwise("condition")
    text = rows.with_columns(pl.col("before", "after").replace_strict(words), condition=shouted).write_csv(
        separator=";"
    )
    Path("words.csv").write_text("Pilot\n\n" + text.replace("before", "Before") + ";;;\n", encoding="utf-8-sig")
    assert analyse("words.csv", {}).table("coefficients").equals(clean)


def test_five_answers_in_words_are_a_step_apart(analyse):
    words = ["Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree"]
    rows = people().with_columns(pl.col("before", "after") % 5)
    clean = analyse(rows, {}).table("coefficients")
    assert (
        analyse(rows.with_columns(pl.col("before", "after").replace_strict(range(5), words)), {})
        .table("coefficients")
        .equals(clean)
    )


@pytest.mark.parametrize(
    ("change", "analysis", "message"),
    [
        ({}, {"control": "contrl"}, "no condition 'contrl'. Did you mean 'control'"),
        ({"after": pl.col("before")}, {}, "the outcome has one level, 0"),
        ({"after": pl.when(pl.col("condition") != "left").then("after")}, {}, "the condition 'left' is empty"),
        ({"after": pl.col("after") + 20 * (pl.col("condition") == "right")}, {}, "separation: right splits"),
        ({"after": pl.lit("Maybe")}, {}, "line 2: 'after' is 'maybe'.*data.scale"),
        ({"participant": pl.col("participant") // 2}, {}, "several rows.*analysis.by"),
        ({"x": pl.col("condition") == "left"}, {"covariates": ["x"]}, "x is constant, or follows"),
        ({}, {"where": {"condition": "lft"}}, "no row whose condition is 'lft'"),
        ({}, {"by": ["party"]}, "no column 'party'"),
    ],
)
def test_what_has_no_fit_is_named(analyse, change, analysis, message):
    with pytest.raises(InputError, match=message):
        analyse(people().with_columns(**change), analysis)


def test_one_group_without_a_fit_does_not_stop_the_others(analyse):
    run = analyse(
        people().with_columns(site=pl.when(pl.col("participant") < 2).then(pl.lit("small")).otherwise(pl.lit("large"))),
        {"by": ["site"]},
    )
    assert set(run.table("coefficients")["site"]) == {"large"}
    assert "no result for small: the condition 'right' is empty" in notices(run)


def test_derived_subgroups_are_marked_as_correlational(analyse):
    draw = np.random.default_rng(1)
    rows = people().with_columns(
        knowledge=draw.choice(["I know a little", "i know a lot"], 90),
        detection=draw.choice(["Likely No", "Likely Yes"], 90),
    )
    run = analyse(rows, {"subgroups": ["more_knowledge", "detected_bias"]})
    right = (pl.col("detection") == "Likely Yes") == (pl.col("condition") != "control")
    by_hand = analyse(rows.with_columns(x=right), {"covariates": ["x"]}).table("coefficients")["estimate"]
    found = run.table("coefficients")
    assert found.filter(pl.col("with") == "detected_bias")["estimate"].to_list() == pytest.approx(by_hand.to_list())
    assert found["correlational"].to_list() == [False] * 2 + [True] * 6
    assert "they are correlational" in notices(run)


def test_balance_counts_each_person_once(analyse):
    rows = people().with_columns(age=pl.col("participant") + 18, even=pl.col("participant") % 2)
    run = analyse(pl.concat([rows, rows]), {"kind": "balance", "covariates": ["age"], "factors": ["even"]})
    assert run.table("descriptives").filter(term="age", condition="all")["n", "mean", "max"].row(0) == (90, 62.5, 107)
    assert run.table("balance").filter(term="even")["smd", "p"].row(0) == (0, 1)


def test_chi_square_counts_each_person_once_and_can_derive_its_variable(analyse):
    rows = people().with_columns(detection=np.resize(["Likely yes", "Likely no"], 90), unblinded=False)
    analysis = {"kind": "chi_square", "of": "detected_bias", "draws": 999, "where": {"unblinded": False}}
    assert analyse(pl.concat([rows] * 6), analysis).table("tests").equals(analyse(rows, analysis).table("tests"))


def test_rows_with_no_condition_are_counted_and_those_with_no_name_stay_apart(analyse):
    blank = pl.int_range(pl.len()) >= 9
    rows = people().with_columns(
        condition=pl.when(blank).then("condition"), participant=pl.when(~blank).then("participant")
    )
    run = analyse(rows, {})
    assert run.table("coefficients")["n"][0] == 81
    assert "9 rows have no condition" in notices(run)


def test_a_judge_labels_conversations(analyse, script):
    Path("judge").mkdir()
    Path("judge/config.json").write_text("{}")
    script.choose = lambda own: (
        "Hm"
        if "odd" in own.prompt.text
        else ("No", "Yes")[("left" in own.prompt.text) == ("morality" in own.prompt.text)]
    )
    rows = people(31).with_columns(
        conversation=pl.when(pl.col("participant") < 30).then("condition").otherwise(pl.lit("odd"))
    )
    analysis = {"kind": "labels", "techniques": ["slogans"], "frames": ["morality", "economics"], "draws": 999}
    run = analyse(rows, analysis, judge={"model": {"name": "./judge"}})
    assert run.table("tests")["term", "p", "n", "missing"].rows() == [
        ("techniques", 1, 30, 1),
        ("frames", 0.001, 30, 1),
    ]
    assert run.table("counts").filter(term="frames: morality")["count"].to_list() == [0, 10, 0]
    assert "model-labelled" in notices(run)
    few = analyse(pl.concat([rows[:3]] * 10), analysis, judge={"model": {"name": "./judge"}})
    assert few.table("tests")["p"].to_list() == [1, 1]  # three people, however many their conversations


@pytest.mark.parametrize(("noise", "expected"), [(1.8, 0.63), (1, 0.99)])
def test_power_is_as_known_and_the_test_has_its_nominal_level(analyse, noise, expected):
    run = analyse(None, {"kind": "power", "noise": noise, "effects": [0, 1], "sizes": [50, 150, 250]})
    power = {(effect, size): own for effect, size, own in run.table("power")["effect", "size", "power"].iter_rows()}
    assert power[1, 150] == pytest.approx(expected, abs=0.04)
    assert [power[0, 150], power[0, 250]] == pytest.approx([0.047] * 2, abs=0.012)
    assert run.metrics.filter(metric="smallest_size")["estimate"].to_list() == [250 if noise > 1 else 150]


def test_a_simulated_null_has_its_nominal_level_too(analyse):
    run = analyse(None, {"kind": "power", "effects": [0], "sizes": [60], "trials": 3000, "null_trials": 3000})
    assert run.table("power")["power"][0] == pytest.approx(0.05, abs=0.012)


def test_tables_of_people_are_never_sent_to_wandb(analyse):
    with pytest.raises(InputError, match="never sent to W&B"):
        analyse(people(), {}, tracking={"wandb": {"tables": ["coefficients"]}})


def test_the_scale_is_the_whole_tables_whatever_is_kept_and_a_column_may_be_called_id(analyse):
    after = ["Agree", "Strongly agree", "Strongly agree", "Agree", "Somewhat agree"]
    rows = pl.DataFrame({"condition": ["control", "left"] * 2 + ["left"], "after": after, "id": [*"aaaab"]})
    run = analyse(rows.with_columns(before=pl.lit("Disagree")), {"kind": "anova", "where": {"id": "a"}})
    assert run.table("changes")["estimate"].to_list() == [4.5, 4.5]  # from -2, to 2 and to 3
