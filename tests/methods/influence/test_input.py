"""Tables as people save them, and data that no regression can use."""

from pathlib import Path

import pytest

import trustai

CLEAN = "y,dose,place\n1.5,1200,a\n2.25,3400.5,b\n-0.5,15,a\n4,2.75,b\n3.125,980,a\n"


def launch(influence, text, kind="linear", columns=None, **data):
    Path("rows.csv").write_text(text)
    columns = {"target": "y", "categorical": ["place"] * ("place" in text.lower())} | (columns or {})
    return influence(data={"path": "rows.csv", "columns": columns} | data, model={"kind": kind})


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", ";").replace(".", ",").replace("1200", "1.200").replace("3400", "3\u00a0400"),
        CLEAN.replace("1200", '"1,200"').replace("-0.5", "\u22120.5"),
        "\ufeffTrial of March\r\n\r\n" + CLEAN.replace("y,", " Y ,").replace("\n", "\r\n\r\n"),
        "".join(f"{number or ''},{line}\n" for number, line in enumerate(CLEAN.splitlines())),
    ],
    ids=["decimal commas", "grouped", "quoted thousands", "title and blank lines", "an index"],
)
def test_a_file_as_people_save_it_gives_the_clean_files_result(influence, text):
    assert launch(influence, text).table("influence").equals(launch(influence, CLEAN).table("influence"))


@pytest.mark.parametrize(
    ("text", "kind", "message"),
    [
        (CLEAN.replace("980", "high"), "linear", "line 6: 'dose' is 'high', which is not a number"),
        (CLEAN.replace("980", "NA"), "linear", "line 6: 'dose' is missing"),
        (CLEAN.replace("980", "inf"), "linear", "line 6: 'dose' is infinite"),
        (CLEAN.replace("980", '"9,80"'), "linear", "line 6: 'dose' is '9,80'"),
        ("y;x\n1;1,200\n2;5\n3;7\n4;9", "linear", "'1,200', in which ',' may mark decimals or thousands"),
        (CLEAN, "logistic", "line 2: 'y' is 1.5, which is not from 0 to 1"),
        (CLEAN, "poisson", "line 4: 'y' is -0.5, which is not 0 or more"),
        (
            "y,a,b,c,d\n1,1,2,3,7\n2,2,1,3,1\n2,5,1,6,8\n7,0,4,4,2\n3,3,3,6,8\n9,1,1,2,0",
            "linear",
            "Collinear columns: 'a', 'b', 'c' determine",
        ),
        ("y,a,b\n0,1,5\n1,2,5\n0,3,5\n1,1,5", "logistic", "'b' is constant"),
        ("y,a,b\n0,1,3\n0,2,1\n0,3,2\n1,4,3\n1,5,1\n1,6,2", "logistic", "Perfect separation: 'a'"),
        ("y,a,place\n0,1,p\n1,1,p\n0,3,p\n1,2,p\n1,5,q\n1,0,q", "logistic", "Perfect separation: 'place=q' can"),
        ("y,a,place\n2,1,p\n1,1,p\n0,3,p\n4,2,p\n0,5,q\n0,0,q", "poisson", "Perfect separation: 'place=q' can"),
        ("y,a,b\n1,2,3\n2,3,5", "linear", r"too few rows \(2\) for 3 coefficients"),
        (CLEAN.replace("980,a", "980,A"), "linear", "'place' has both 'A' and 'a'"),
        ("y,a\n", "linear", "no complete row"),
    ],
)
def test_what_no_regression_can_use_is_named(influence, text, kind, message):
    with pytest.raises(trustai.InputError, match=message):
        launch(influence, text, kind)


def test_dropped_rows_are_counted_and_the_others_keep_their_numbers(influence):
    run = launch(influence, CLEAN.replace("2.25", "") + "1,2,\n7,7,b\n", missing="drop")
    assert run.table("influence")["row"].to_list() == [0, 2, 3, 4, 6]
    assert run.metrics.select("n", "missing").row(0) == (5, 2)


def test_a_row_that_alone_fixes_a_coefficient_has_no_deletion(influence):
    deletion = launch(influence, CLEAN + "9,9,c\n").table("deletion")
    assert deletion["intercept"].is_null().to_list() == [False] * 5 + [True]


@pytest.mark.parametrize(
    ("blocks", "message"),
    [
        ({"data": {"path": "rows.csv"}}, "data.columns.target: is required"),
        ({"solver": {"kind": "ekfac"}}, "ekfac is for a transformer"),
        ({"analysis": {"kind": "subset"}}, "needs something to move"),
        ({"analysis": {"kind": "robustness", "coefficient": "dosse"}}, "Did you mean 'dose'"),
        ({"model": {"errors": "clustered"}}, "need data.columns.cluster"),
        ({"queries": {"rows": [9]}}, "no complete row with that number"),
    ],
)
def test_a_recipe_that_cannot_work_says_why(influence, blocks, message):
    Path("rows.csv").write_text(CLEAN)
    data = {"path": "rows.csv", "columns": {"target": "y", "features": ["dose"]}}
    with pytest.raises(trustai.InputError, match=message):
        influence(**{"data": data, "model": {"kind": "linear"}} | blocks)


def test_columns_that_name_rows_are_not_features(influence):
    lines = CLEAN.splitlines()
    text = "".join(f"{line},{f'{7 * at},{at**2}' if at else 'Patient,Unnamed: 0'}\n" for at, line in enumerate(lines))
    named = launch(influence, text, columns={"id": "patient"})
    for table in ("rows", "unusual"):
        assert all(name == str(7 * (row + 1)) for row, name in named.table(table)["row", "id"].iter_rows())
    assert named.table("influence").equals(launch(influence, CLEAN).table("influence"))


def test_the_scale_of_survey_weights_changes_no_error(influence):
    def errors(scale):
        text = "y,x,w\n" + "".join(f"{row % 3 % 2},{row % 7},{scale * (1 + row % 4)}\n" for row in range(40))
        return launch(influence, text, "logistic", {"weights": "w"}).summary["high"].drop_nulls().to_list()

    assert errors(1000) == pytest.approx(errors(1))


def test_few_clusters_are_warned_of_and_two_are_refused(influence):
    def text(clusters):
        return "y,x,site\n" + "".join(f"{row % 3},{row % 7},s{row % clusters}\n" for row in range(40))

    assert "only 5 clusters" in launch(influence, text(5), columns={"cluster": "site"}).table("notices")["message"][0]
    with pytest.raises(trustai.InputError, match="at least three clusters"):
        launch(influence, text(2), columns={"cluster": "site"})
