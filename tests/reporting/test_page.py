"""The report, in Chromium."""

import polars as pl

import trustai

HOSTILE = "</div><script>document.title='run'</script><img src=x onerror=alert(1)> {{ 7*7 }} [bold]"
JUDGED = "judge:\n  model: ${model}\n"


def test_the_report_shows_the_table_the_charts_and_each_task(recipe, script, browse):
    run = trustai.launch(recipe(JUDGED + "sweep: {grid: {solver.steps: [CRV, R]}}"))
    plan = run.table("plans").row(0, named=True)
    with browse(run.folder.report) as page:
        assert page.locator(".metrics").first.locator("thead th").all_inner_texts() == ["Metric", "CRV", "R"]
        assert "1.00 0.68 to 1.00" in page.locator(".metrics tr", has_text="win_rate overall").first.inner_text()
        assert page.locator(".chart").first.locator(".mark-symbol path").count() == 2 * 5
        assert {"0.25", "0.75"} <= set(page.locator(".chart").first.locator("text").all_text_contents())
        assert page.locator("#tests tbody tr").count() > 0
        assert page.evaluate("[...document.images].map(image => image.naturalWidth)") == [400] * 8
        texts = page.locator("article").first.locator(".text")
        assert texts.all_inner_texts()[:3] == [plan["draft"], plan["critiques"], plan["final"]]
        lefts = [texts.nth(index).bounding_box()["x"] for index in range(3)]
        assert lefts == sorted(set(lefts))
        page.set_viewport_size({"width": 390, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_text_from_users_and_models_stays_text(recipe, script, browse, scenes):
    pl.DataFrame({"id": ["<b>", "2"], "image": [str(scenes / "toys.png")] * 2, "request": [HOSTILE, "b"]}).write_csv(
        "t.csv"
    )
    script.choose = lambda request: request.options[0]
    overrides = {"name": HOSTILE, "data.path": "t.csv", "sweep.grid.judge.wording.overall": [HOSTILE, "<i>x"]}
    with browse(trustai.launch(recipe(JUDGED), overrides).folder.report) as page:
        assert page.locator("script, [onerror], i, article h3 b").count() == 0
        assert page.locator("h1").inner_text() == HOSTILE
        assert page.locator("article .text").first.inner_text() == f"1. {HOSTILE}"
        assert "<i>x" in page.locator(".chart").first.text_content()
        assert "no better than chance" in page.locator("#results [role=alert]").first.inner_text()


def test_several_runs_are_compared(recipe, script, browse):
    runs = [trustai.launch(recipe(JUDGED + f"solver: {{kind: {kind}}}", name=kind)) for kind in ("refine", "baseline")]
    with browse(trustai.report(*runs)) as page:
        assert page.locator(".metrics").first.locator("thead th").all_inner_texts() == ["Metric", "refine", "baseline"]
        assert page.locator("#tests tbody tr").first.locator("td").all_inner_texts()[:4] == [
            "win_rate overall",
            "refine",
            "baseline",
            "1.00",
        ]
