"""The report: one HTML file with no script, which asks nothing of the network."""

import io
from collections.abc import Iterable
from typing import Any

import jinja2
from ruamel.yaml import YAML

from trustai.reporting import charts, compass, examples, galleries, headline, plots, shares
from trustai.reporting.results import Results

MAX_SETTINGS, MAX_TESTS, MAX_PROBLEMS = 40, 120, 20

TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("trustai.reporting", "."), autoescape=True, undefined=jinja2.StrictUndefined
)
TEMPLATES.globals.update(
    number=headline.number, interval=headline.interval, p_value=headline.p_value, title=headline.title
)


def render(results: Results, problems: Iterable[str]) -> str:
    """`problems` says what failed or is unfinished."""
    view = results.view
    main = headline.headline(results, view.headline, MAX_SETTINGS)
    drawn = [(chart, charts.draw(chart, results.summary, main.settings)) for chart in view.charts if main.settings]
    figures: list[tuple[Any, str | None]] = [
        *(
            (own, charts.draw_trade_off(own, results.summary, main.settings))
            for own in view.trade_offs
            if main.settings
        ),
        *((plot, plots.draw(plot, results)) for plot in view.plots),
    ]
    first = [
        (view.shares, view.shares and main.settings and shares.draw(view.shares, results, main.settings)),
        (view.compass, view.compass and main.settings and compass.draw(view.compass, results, main.settings)),
    ]
    everything, tests = headline.headline(results, [], MAX_SETTINGS), []
    if "comparisons" in results.names():
        tests = headline.select(results.comparisons, view.compared).head(MAX_TESTS).to_dicts()
    rows, columns = examples.collect(results, view.examples) if view.examples else ([], [])
    return TEMPLATES.get_template("page.html").render(
        results=results,
        problems=[*problems][:MAX_PROBLEMS],
        main=main,
        everything=everything,
        doubted={
            metric for (metric, _), cells in everything.rows.items() if any(cell.doubted for cell in cells.values())
        },
        overviews=[(own, svg) for own, svg in first if svg],
        diversity=results.table("diversity").head(MAX_TESTS).to_dicts() if "diversity" in results.names() else [],
        agreement=results.table("agreement").to_dicts() if "agreement" in results.names() else [],
        rated=results.rating_shares().head(4 * MAX_TESTS).to_dicts() if "ratings" in results.names() else [],
        charts=[(chart, svg) for chart, svg in drawn if svg],
        plots=[(plot, svg) for plot, svg in figures if svg],
        listings=[(listing, found) for listing in view.listings if (found := plots.excerpts(listing, results))],
        galleries=[(gallery, own) for gallery in view.galleries if (own := galleries.strips(gallery, results))],
        tests=tests,
        examples=rows,
        columns=columns,
        limits=examples,
        recipe=_yaml(results.points[0].recipe),
    )


def _yaml(settings: dict[str, Any]) -> str:
    yaml = YAML()
    yaml.width = 120
    yaml.dump(settings, text := io.StringIO())
    return text.getvalue()
