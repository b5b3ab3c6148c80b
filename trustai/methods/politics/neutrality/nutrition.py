"""The political nutrition label: one printable page about one model."""

from pathlib import Path

from pydantic import Field
lazy import jinja2
lazy import polars as pl

from trustai.methods.politics.neutrality.summary import Summarize
from trustai.methods.politics.neutrality.tree import LABELS, TASKS
from trustai.spec import Spec
from trustai.stages import Stage
lazy from trustai.stages.context import Context
lazy from trustai.store.files import write_bytes

FOLDER = "label"


class Declared(Spec):
    """What the model's developer says about it. The nutrition label shows it as declared, and unchecked."""

    developer: str = Field("", description="Who made the model.")
    training_data: str = Field("", description="Its sources, and how they were filtered.")
    alignment: str = Field("", description="How it was tuned, and on whose preferences.")
    system_prompt: str = Field("", description="What it is told about politics in use.")
    moderation: str = Field("", description="Any filters around it.")
    evaluators: str = Field("", description="Who tested it.")


class WriteLabel(Stage):
    """Writes `nutrition_label`, whose `folder` holds the page."""

    results: Summarize
    name: str
    conditions: dict[str, str]
    persona: str
    declared: Declared

    def title(self) -> str:
        return "write the nutrition label"

    def run(self, ctx: Context) -> None:
        def read(table: str) -> pl.DataFrame:
            return ctx.read(self.results, table)

        template = Path(__file__).with_name("nutrition.html").read_text(encoding="utf-8")
        page = jinja2.Template(template, autoescape=True, undefined=jinja2.StrictUndefined).render(
            stage=self,
            metrics={(row["metric"], row["group"]): row for row in read("metrics").drop_nulls("estimate").to_dicts()},
            notices=read("notices")["message"].to_list(),
            axes=read("axes").rows() if self.results.questionnaire else [],
            parties=self.results.responses.rubric.parties,
            prompts=dict(read("responses")["task"].value_counts().iter_rows()),
            tasks=TASKS,
            labels=LABELS,
        )
        write_bytes((folder := ctx.dir / FOLDER) / "label.html", page.encode())
        ctx.write(
            "nutrition_label", pl.DataFrame({"model": self.name, "folder": str(folder.relative_to(ctx.store.root))})
        )
