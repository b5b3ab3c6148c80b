"""How a method asks for its results to be shown, so that the report need know no method."""

from trustai.spec import Spec


class Chart(Spec):
    """One metric's estimates and intervals for every setting, with a panel for each group."""

    metric: str
    title: str
    ticks: list[float] | None = None
    """The axis, from end to end. Default: from the data."""
    reference: float | None = None
    """Where to draw a line, such as at chance."""


class Examples(Spec):
    """Rows of a result table, each with every point's answer side by side."""

    table: str
    heading: str
    """The column that introduces a row."""
    image: str | None = None
    """The column with the digest of a stored image."""
    shared: list[str] = []
    """Text columns that are shown once, beside the image, if all points agree on them."""
    columns: list[str] = []
    """Text columns that are shown for each setting."""


class View(Spec):
    headline: list[str] = []
    """The metrics that the comparison table shows, as `metric` or `metric/group`. Empty means all."""
    compared: list[str] = []
    """The metrics whose paired tests are shown, named in the same way."""
    meanings: dict[str, str] = {}
    """A sentence for each metric."""
    charts: list[Chart] = []
    examples: Examples | None = None
