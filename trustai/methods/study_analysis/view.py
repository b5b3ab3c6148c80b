"""How a study's statistics are shown."""

from trustai.stages import Chart, Listing, Plot, View

FORESTS = {
    "coefficient": "Ordinal regression: each condition against the control",
    "difference": "Dunnett's comparisons with the control",
    "change": "Mean outcome",
    "correlational_coefficient": "Correlational: ordinal regression with a subgroup",
    "correlational_difference": "Correlational: comparisons with a subgroup",
}
TABLES = {
    "coefficients": "Ordinal regression", "anova": "Analysis of variance", "contrasts": "Dunnett's test",
    "balance": "Balance", "descriptives": "Descriptive statistics", "tests": "Chi-square tests", "counts": "Counts",
}  # fmt: skip
VIEW = View(
    digits=3,
    headline=[
        "coefficient",
        "difference",
        "smd",
        "balance_p",
        "chi_square",
        "chi_square_p",
        "smallest_size",
    ],
    meanings={
        "coefficient": "A positive one means higher outcomes than the control's.",
        "difference": "A condition's mean less the control's. The intervals hold for all conditions at once.",
        "change": "The mean of after less before.",
        "smd": "The standardised mean difference, averaged over pairs of conditions.",
        "power": "The share of simulated studies in which some arm differs significantly from the control.",
        "smallest_size": "The smallest of the simulated sizes whose power reaches the target.",
    },
    charts=[Chart(metric=metric, title=title, reference=0, forest=True) for metric, title in FORESTS.items()],
    plots=[
        Plot(
            table="power",
            title="Power",
            x="size",
            y="power",
            line="effect",
            band=("low", "high"),
            guide="target",
            caption="A line for each effect.",
        )
    ],
    listings=[Listing(table=table, title=title) for table, title in TABLES.items()],
)
