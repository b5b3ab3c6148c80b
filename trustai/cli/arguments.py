"""Arguments that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

RecipeFile = Annotated[Path, typer.Argument(metavar="RECIPE", help="A YAML recipe.")]
Overrides = Annotated[list[str] | None, typer.Argument(metavar="[KEY=VALUE]...", help="Such as data.limit=4.")]
RunName = Annotated[
    str | None,
    typer.Argument(metavar="[RUN]", help="A run's id, or a name for its latest run. Default: the latest run."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Cluster = Annotated[Path | None, typer.Option(metavar="PROFILE", help="A Slurm cluster, such as slurm/a100.yaml.")]
Wait = Annotated[bool, typer.Option("--wait", help="On a cluster, follow the jobs to their end.")]
Host = Annotated[str, typer.Option(help="The address to listen on. Only this machine reaches the default.")]
Port = Annotated[int, typer.Option(min=0, max=65535, help="0 is any free one.")]
