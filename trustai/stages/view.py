"""How a method asks for its results to be shown, so that the report need know no method."""

from typing import Annotated, Literal

from pydantic import Strict

from trustai.spec import Spec

VARIANT = " · "
"""In a metric's group, it stands before the name of a variant of the setting's model."""


class Chart(Spec):
    """One metric's estimates and intervals for every setting, with a panel for each group."""

    metric: str
    title: str
    ticks: list[float] | None = None
    """The axis, from end to end. Default: from the data."""
    reference: float | None = None
    """Where to draw a line, such as at chance."""
    forest: bool = False
    """Whether the groups are the rows instead, with a panel for each setting."""


class Examples(Spec):
    """Rows of a result table, each with every point's answer side by side."""

    table: str
    heading: str | None = None
    """The column that introduces a row."""
    image: str | None = None
    """The column with the digest of a stored image."""
    shared: list[str] = []
    """Text columns that are shown once, beside the image, if all points agree on them."""
    columns: list[str] = []
    """Text columns that are shown for each setting."""
    changes: dict[str, str] = {}
    """Columns that are shown with their words' differences from another column."""
    folded: str | None = None
    """What a reader must click on to see a row."""


class TradeOff(Spec):
    """Each setting as a dot at two metrics' estimates, with a panel for each group of `y`."""

    title: str
    x: str
    y: str
    best: Literal["high", "low"]
    """Of `y`; of `x`, high is best. A line joins the settings that no other beats in both."""
    caption: str = ""


class Plot(Spec):
    """Lines through two columns of a result table. A run without the table has no such plot."""

    table: str
    title: str
    x: str
    y: str
    line: str | None = None
    """The column with a line for each of its values."""
    panel: str | None = None
    band: Annotated[tuple[str, str], Strict(False)] | None = None
    """The columns with the ends of an interval."""
    guide: str | None = None
    """A column to draw dashed."""
    reference: float | None = None
    log: bool = False
    """Of both axes."""
    tracked: bool = False
    """Whether W&B gets its lines too."""
    caption: str = ""


class Listing(Spec):
    """The first rows of a result table, as they are."""

    table: str
    title: str
    heading: list[str] = []
    """Columns that divide the rows into groups, and stand above each."""
    caption: str = ""


class Gallery(Spec):
    """The pictures that the first rows of a result table name, in strips."""

    table: str
    title: str
    heading: list[str]
    """Columns that divide the rows into strips, and stand above each."""
    picture: str
    """The column with the digest of a stored image."""
    text: list[str]
    """Columns that stand below it."""
    caption: str = ""


class Compass(Spec):
    """Each setting as a dot between 0 and 100 on two axes. The metric's groups are the axes, each with any VARIANT."""

    title: str
    table: str
    """It has `axis`, and what its `low` and `high` end stand for."""
    metric: str
    baseline: str
    """The metric to mark with a cross."""
    caption: str = "Lines are intervals. The cross is where agreeing with everything leads."


class Shares(Spec):
    """Rates that sum to one, as a bar for each setting, with a panel for each group."""

    title: str
    parts: dict[str, str]
    """A name for each metric."""
    rest: dict[str, str]
    """Those to draw in grey."""
    table: str
    """It has the columns `group` and `note`, which stands beside that group's name."""
    group: str
    note: str
    caption: str = ""


class Diversity(Spec):
    """How often a sweep's models differ in a column of a table with `id` and `prompt`. It is the table `diversity`."""

    table: str
    value: str
    group: str
    cluster: str
    same: list[str]
    """The blocks of the recipe that the models must share."""
    caption: str = ""


class Ask(Spec):
    """A question for raters."""

    text: str
    options: dict[str, str] = {"win": "A", "tie": "Neither", "loss": "B"}
    """Each answer as it is stored, and as it is shown. The default is for a pair."""


class Rating(Spec):
    """Rows of a result table as things for people to rate. They see only the columns that are named here."""

    title: str
    table: str
    questions: dict[str, Ask]
    shown: dict[str, str] = {}
    """A column for each heading."""
    pair: list[str] = []
    """The columns of a candidate and its opponent, which are shown as A and B in either order."""
    picture: str | None = None
    beside: str | None = None
    """A table with further columns, by `id`."""
    parts: list[str] = []
    """Columns that tell rows with one `id` apart. Answers are counted for each value of the first."""
    question: str | None = None
    """The column that names a row's one question. Default: each row is asked all."""
    verdict: str | None = None
    """The column with the judge's answer."""
    unless: str | None = None
    """A table whose rating takes this one's place."""


class View(Spec):
    digits: int | None = None
    """Significant digits of a number. Default: two decimals, which suits rates."""
    headline: list[str] = []
    """The metrics that the comparison table shows, as `metric` or `metric/group`. Empty means all."""
    compared: list[str] = []
    """The metrics whose paired tests are shown, named in the same way."""
    meanings: dict[str, str] = {}
    """A sentence for each metric."""
    charts: list[Chart] = []
    trade_offs: list[TradeOff] = []
    compass: Compass | None = None
    shares: Shares | None = None
    diversity: Diversity | None = None
    plots: list[Plot] = []
    listings: list[Listing] = []
    galleries: list[Gallery] = []
    examples: Examples | None = None
    ratings: list[Rating] = []
