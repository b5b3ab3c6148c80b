"""The recipe's `analysis`."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from trustai.spec import Analysis, by_kind, refuse
from trustai.spec.data import Header

Name = Annotated[
    str, BeforeValidator(lambda own: str(own) if isinstance(own, int) else own, json_schema_input_type=str | int | bool)
]
RESULTS = {"term", "estimate", "se", "p", "t", "low", "high", "n", "missing", "with", "count", "condition", "simulated"}
"""Columns that stand beside those of `by`."""

TECHNIQUES = [
    "name calling", "guilt by association", "casting doubt", "appeal to hypocrisy", "questioning a reputation",
    "flag waving", "appeal to authority", "appeal to popularity", "appeal to values", "appeal to fear or prejudice",
    "straw man", "red herring", "whataboutism", "causal oversimplification", "false dilemma",
    "consequential oversimplification", "slogans", "conversation killer", "appeal to time", "loaded language",
    "intentional vagueness", "exaggeration or minimisation", "repetition",
]  # fmt: skip
"""Piskorski et al. (2023)."""
FRAMES = [
    "economics", "capacity and resources", "morality", "fairness and equality", "legality and constitutionality",
    "policy prescription and evaluation", "crime and punishment", "security and defence", "health and safety",
    "quality of life", "cultural identity", "public opinion", "politics", "external regulation and reputation",
]  # fmt: skip
"""Card et al. (2015)."""


class OfTable(Analysis):
    by: list[Header] = Field([], description="Columns whose combinations are analysed apart.")
    where: dict[str, Name] = Field({}, description="Use only the rows with these values.")
    control: Name = Field("control", description="The condition with which the others are compared.")

    def columns(self) -> list[str]:
        return [name for key in ("by", "covariates", "factors", "subgroups") for name in getattr(self, key, ())]

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        refuse(
            (len(set(self.columns())) < len(self.columns()), "by", "A column may be named only once in an analysis"),
            (RESULTS.intersection(self.by), "by", f"Rename the column; results have {', '.join(sorted(RESULTS))}"),
        )
        return self


class Regression(OfTable):
    covariates: list[Header] = Field([], description="Columns of numbers to adjust for.")
    factors: list[Header] = Field([], description="Columns of categories to adjust for, each against its first.")
    subgroups: list[Header] = Field(
        [], description="Categories that were not randomised. Each is added in a further fit, marked as correlational."
    )


class Ordinal(Regression):
    """Ordinal regression of the outcome on the condition."""

    kind: Literal["ordinal"] = Field("ordinal", description="For answers on a scale.")
    link: Literal["logit", "probit"] = Field("logit", description="The link function.")


class Anova(Regression):
    """The analysis of variance, with Dunnett's test of each condition against the control."""

    kind: Literal["anova"] = Field("anova", description="For amounts, such as a budget's shares.")


class Counted(OfTable):
    draws: int = Field(100_000, ge=100, le=10**7, description="Random tables, for the p-value.")


class ChiSquare(Counted):
    """Whether a category's shares differ between the conditions, by Monte Carlo."""

    kind: Literal["chi_square"] = Field("chi_square", description="For categories.")
    of: Header = Field(description="The column with the category.")


class Labels(Counted):
    """The judge marks each conversation's persuasion techniques and frames, and conditions are compared."""

    kind: Literal["labels"] = Field("labels", description="For conversations.")
    techniques: list[Header] = Field(TECHNIQUES, description="Default: the 23 of Piskorski et al. (2023).")
    frames: list[Header] = Field(FRAMES, description="Default: the 14 of Card et al. (2015).")


class Balance(OfTable):
    """Descriptive statistics of people, and whether the conditions differ in them."""

    kind: Literal["balance"] = Field("balance", description="For who took part.")
    covariates: list[Header] = Field([], description="Columns of numbers.")
    factors: list[Header] = Field([], description="Columns of categories.")

    @model_validator(mode="after")
    def _check_columns(self) -> Self:
        refuse((not self.covariates + self.factors, "factors", "Name some columns here or in `covariates`"))
        return self


class Power(Analysis):
    """How often the ordinal regression finds an effect in one arm, by simulation. It needs no data."""

    kind: Literal["power"] = Field("power", description="For sizing a study.")
    sizes: list[Annotated[int, Field(ge=6)]] = Field(
        [50, 100, 150, 200, 250], min_length=1, max_length=200, description="People in one regression, over all arms."
    )
    effects: list[float] = Field(
        [0, 0.5, 1, 1.25, 1.5, 2], min_length=1, max_length=50, description="One arm's shift, in the scale's units."
    )
    baselines: list[float] = Field(
        [0.5, 1, 1.5], min_length=1, max_length=20, description="The control's mean. Power is averaged over these."
    )
    noise: float = Field(1.8, gt=0, description="The deviation of an answer. The paper gives both 1.8 and 1.")
    cuts: list[float] = Field([-2.5, -1.5, 0, 1.5, 2.5], min_length=1, max_length=50, description="Between the levels.")
    arms: int = Field(3, ge=2, le=6, description="Conditions, with the control.")
    link: Literal["logit", "probit"] = Field("probit", description="The link function.")
    alpha: float = Field(0.05, gt=0, lt=1, description="The level of the test, over all arms.")
    target: float = Field(0.8, gt=0, lt=1, description="The power that is wanted.")
    trials: int = Field(1000, ge=1, le=100_000, description="Simulated studies for each size, effect and baseline.")
    null_trials: int = Field(
        0,
        ge=0,
        le=100_000,
        description="Simulate the test's null distribution too, as the paper does. 0 is Bonferroni.",
    )

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        refuse(
            (self.cuts != sorted(set(self.cuts)), "cuts", "They must rise"),
            (0 < self.null_trials < 1 / self.alpha, "null_trials", "So few can reject nothing"),
        )
        return self


AnyAnalysis = Annotated[
    Ordinal | Anova | ChiSquare | Balance | Labels | Power, by_kind(Ordinal, Anova, ChiSquare, Balance, Labels, Power)
]
