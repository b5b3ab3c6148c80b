"""The `data`, `queries`, `model` and `analysis` blocks of an influence recipe."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from trustai.spec import NOT_IN_KEY, Analysis, Columns, Data, Spec
from trustai.spec.data import Header
from trustai.spec.model import Checkpoint
from trustai.spec.paths import FilePath
from trustai.spec.training import Lora, Training

MAX_QUERIES = 1000

Share = Annotated[float, Field(gt=0, lt=1)]


class Roles(Columns):
    """The header of the column that plays each role. Letter case, spaces and underscores do not matter."""

    target: Header | None = Field(
        None, description="What is predicted: a number, a class, or a text. A causal model needs none."
    )
    features: list[Header] | None = Field(None, description="For a regression. Default: every other column but `id`.")
    categorical: list[Header] = Field([], description="Features that get a coefficient for each level but the first.")
    weights: Header | None = Field(None, description="Each row's weight in a regression, above 0.")
    cluster: Header | None = Field(None, description="For clustered standard errors.")
    text: Header = Field("text", description="What a transformer reads.")


class Table(Data[Roles]):
    """The rows that the model is fitted to."""

    kind: Literal["table"] = Field("table", description="A file.")
    missing: Literal["refuse", "drop"] = Field("refuse", description="What becomes of a regression's incomplete rows.")
    decimal: Literal[".", ","] | None = Field(None, description="The decimal mark. Default: as the numbers show.")


class Simulation(Spec):
    """The paper's simulation: standard normal features, and noise of which a share is far wider."""

    kind: Literal["simulation"] = Field(description="Rows drawn from the regression's own family.")
    rows: int = Field(200_000, ge=2, le=10**9, description="How many.")
    features: int = Field(9, ge=1, le=4999, description="How many.")
    contamination: float = Field(0.1, ge=0, le=1, description="The share of rows with wide noise.")
    outlier_variance: float = Field(10, gt=0, description="Of the wide noise. The rest has 1.")
    seed: int = Field(0, ge=0, description="Seeds the coefficients and the rows.")


class Queries(Spec):
    """The cases whose loss or prediction is to be explained: a table with the data's columns, or rows of the data."""

    path: Annotated[FilePath | None, NOT_IN_KEY] = Field(
        None, description="A table, relative to the file that names it."
    )
    sheet: str | None = Field(None, description="A workbook's sheet.")
    limit: int | None = Field(None, ge=1, le=MAX_QUERIES, description="Use only the table's first rows.")
    rows: list[Annotated[int, Field(ge=0)]] | None = Field(
        None, min_length=1, max_length=MAX_QUERIES, description="Rows of the data, counted from 0."
    )
    measure: Literal["loss", "prediction"] = Field(
        "loss",
        description="A prediction is a regression's fitted mean, or a classifier's log-odds of the query's class.",
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.path is None) == (self.rows is None):
            raise ValueError("Give either path or rows")
        return self


class Regression(Spec):
    ridge: float = Field(
        0, ge=0, description="Adds ridge / 2 times the squared coefficients, but the intercept, to the mean loss."
    )
    intercept: bool = Field(True, description="Fit a constant.")
    errors: Literal["classical", "robust", "clustered"] | None = Field(
        None,
        description="Standard errors. Default: clustered with a cluster column, robust with weights, or classical.",
    )


class Linear(Regression):
    """Least squares. A row's loss is half its squared residual."""

    kind: Literal["linear"] = Field("linear", description="Linear regression.")


class Logistic(Regression):
    """For a target from 0 to 1."""

    kind: Literal["logistic"] = Field(description="Logistic regression.")


class Poisson(Regression):
    """For counts."""

    kind: Literal["poisson"] = Field(description="Poisson regression.")


class Transformer(Spec):
    name: Checkpoint = Field(description="A name on the Hugging Face hub, or a folder. It is run in float32.")
    revision: str | None = Field(None, description="A branch, tag or commit on the hub.")
    adapter: Checkpoint | None = Field(
        None, description="A trained peft adapter. Influence is then through its weights."
    )
    trust_remote_code: bool = Field(False, description="Run Python code that comes with the model.")
    shapes: Annotated[FilePath | None, NOT_IN_KEY] = Field(
        None, description="Configs by name, for `plan` without the hub."
    )
    layers: Annotated[int, Field(ge=1)] | Annotated[list[str], Field(min_length=1)] | None = Field(
        None,
        description="Whose weights influence goes through, and training changes: so many of the last blocks, or the "
        "modules with these names, which may have `*`. Default: all weights, or the adapter's.",
    )
    lora: Lora | None = Field(None, description="Train an adapter, and take influence through it.")
    training: Training | None = Field(None, description="Fine-tune on the data first.")
    damping: Annotated[float, Field(gt=0)] | Literal["auto"] = Field(
        "auto",
        description="Added to the Hessian's diagonal. `auto` is a tenth more than the least that makes it positive "
        "definite; for ekfac, a tenth of each layer's mean eigenvalue.",
    )
    batch_size: Annotated[int, NOT_IN_KEY] = Field(16, ge=1, description="Rows that a rank computes at once.")
    sharding: Annotated[Literal["auto", "zero3"], NOT_IN_KEY] = Field(
        "auto", description="`auto` gives each rank a whole copy if that fits, and else uses ZeRO-3."
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.lora and not self.training:
            raise ValueError("A new adapter has no influence until it is trained; add `training`, or name an `adapter`")
        if self.adapter and (self.lora or self.training):
            raise ValueError("An `adapter` is trained already; leave out `lora` and `training`")
        return self


class Causal(Transformer):
    """A row's loss is the summed loss of the tokens of its target, or of its text if there is no target."""

    kind: Literal["causal"] = Field(description="A causal language model.")


class Seq2Seq(Transformer):
    """A row's loss is the summed loss of the tokens of its target."""

    kind: Literal["seq2seq"] = Field(description="An encoder and a decoder.")


class Classifier(Transformer):
    """A row's loss is the cross-entropy of its class."""

    kind: Literal["classification"] = Field(description="A text classifier.")


class Points(Analysis):
    """Each row's influence."""

    kind: Literal["points"] = Field("points", description="Which rows made the model say this?")
    top: int = Field(
        10, ge=1, le=1000, description="The most helpful and the most harmful rows to list for each query."
    )
    parameters: bool | None = Field(
        None,
        description="Store each row's influence on each coefficient. Default: if that is at most 20 million numbers.",
    )
    self_influence: bool = Field(
        False, description="For a transformer, where it takes a solve for each row. A regression always has it."
    )


class Subset(Analysis):
    """The most influential fraction of the rows."""

    kind: Literal["subset"] = Field(description="How far can dropping a fraction of the rows move a result?")
    alpha: Share | Annotated[list[Share], Field(min_length=1, max_length=100)] = Field(
        0.01, description="The fraction, or several."
    )
    coefficient: str | None = Field(None, description="Move this coefficient, and not the queries.")
    direction: Literal["raise", "lower"] = Field("raise", description="Which way it is to be moved.")

    @property
    def alphas(self) -> list[float]:
        return sorted(set(self.alpha)) if isinstance(self.alpha, list) else [self.alpha]


class Robustness(Analysis):
    """The fewest rows, to first order, whose removal changes a conclusion about a regression's coefficient."""

    kind: Literal["robustness"] = Field(description="Would the conclusion survive dropping a few rows?")
    coefficient: str = Field(description="A feature, `intercept`, or `column=level`.")
    max_share: float = Field(0.1, gt=0, le=0.5, description="The largest share of the rows that is searched.")


IterativeKind = Literal["cg", "sgd", "lissa", "svrg", "accelerated_svrg", "arnoldi"]


class Convergence(Analysis):
    """How the error of influence falls with the sample size, and with a solver's work. The data is the population."""

    kind: Literal["convergence"] = Field(description="Theorems 1 and 5 by experiment.")
    sizes: list[Annotated[int, Field(ge=2, le=10**7)]] = Field(
        [500, 1000, 2000, 4000, 8000], min_length=2, max_length=100, description="Of the samples."
    )
    repetitions: int = Field(100, ge=2, le=100_000, description="Samples of each size.")
    points: int = Field(5, ge=1, le=MAX_QUERIES, description="Rows, drawn at random, whose influence is followed.")
    alpha: Share = Field(0.1, description="The fraction of the most influential subset.")
    solvers: list[IterativeKind] = Field(
        ["cg", "sgd", "lissa", "svrg", "accelerated_svrg", "arnoldi"],
        description="Those whose error is followed, on a sample of the largest size.",
    )
    products: int = Field(100, ge=1, le=10_000, description="Each one's budget of Hessian products.")
