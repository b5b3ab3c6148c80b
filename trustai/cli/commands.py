"""The commands. Exit status: 0 done, 1 work failed, 2 the input is wrong."""

import gc
import io
import json
import os
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated
lazy from importlib.metadata import version

import typer

from trustai import api
from trustai.cli import study
from trustai.cli.arguments import AsJson, Cluster, Host, Overrides, Port, RecipeFile, RunName, Wait
from trustai.errors import InputError, TrustaiError
lazy from trustai.cli.tables import print_garbage, print_plan, print_results, print_status
lazy from trustai.recipe.reference import reference
lazy from trustai.recipe.registry import find_method, method_names
lazy from trustai.store.files import write_bytes

app = typer.Typer(
    help="Trustworthy-AI experiments from typed recipes. Results are kept under $TRUSTAI_ROOT (default ./runs).",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

app.add_typer(study.app, name="study")


@app.callback(invoke_without_command=True)
def options(show: Annotated[bool, typer.Option("--version", help="Print the version.")] = False) -> None:
    if show:
        print(f"trustai {version('trustai')}")
        raise typer.Exit


@app.command()
def launch(recipe: RecipeFile, overrides: Overrides = None, cluster: Cluster = None, wait: Wait = False) -> None:
    """Run a recipe, here or on a cluster. Only what the store lacks is computed."""
    _show_outcome(lambda: api.launch(recipe, overrides or (), cluster=cluster, wait=wait))


@app.command()
def plan(
    recipe: RecipeFile,
    overrides: Overrides = None,
    cluster: Cluster = None,
    as_json: AsJson = False,
    scripts: Annotated[bool, typer.Option("--scripts", help="Print the sbatch scripts.")] = False,
) -> None:
    """Show a recipe's points, stages, jobs and memory. Runs nothing."""
    gc.disable()  # the process is about to end
    planned = api.plan(recipe, overrides or (), cluster=cluster)
    if as_json:
        print(json.dumps(planned.to_json() | ({"scripts": api.scripts(planned)} if scripts else {}), indent=2))
    elif scripts:
        print(*api.scripts(planned), sep="\n")
    else:
        print_plan(planned)


@app.command()
def validate(
    arguments: Annotated[list[str], typer.Argument(metavar="RECIPE... [KEY=VALUE]...", help="Recipes, and overrides.")],
) -> None:
    """Check every point of recipes, and their data and models."""
    recipes = [arguments[0], *(argument for argument in arguments[1:] if "=" not in argument)]
    for recipe in recipes:
        points = len(api.validate(recipe, [argument for argument in arguments[1:] if "=" in argument]).points)
        print(f"{recipe} is valid: {points:,} point{'s' * (points != 1)}.")


@app.command()
def status(run: RunName = None, as_json: AsJson = False) -> None:
    """Show where a run stands. Exits with 1 if a point failed."""
    gc.disable()
    found = api.status(run)
    if as_json:
        print(json.dumps(found.to_json(), indent=2 if len(found.stages) < 1000 else None))  # indenting is slow
    else:
        print_status(found)
    raise typer.Exit(int(found.failed))


@app.command()
def logs(run: RunName = None) -> None:
    """Print a run's log."""
    print(api.logs(run), end="")


@app.command()
def cancel(run: RunName = None) -> None:
    """Stop a run. Its finished rows are kept."""
    found = api.Run(run)
    print(f"Cancelled {found.id}." if api.cancel(found) else f"{found.id} is not running.")


@app.command()
def resume(run: RunName = None, cluster: Cluster = None, wait: Wait = False) -> None:
    """Finish a run as it was planned, where it last ran, and retry its failed rows."""
    _show_outcome(lambda: api.resume(run, cluster=cluster, wait=wait))


@app.command()
def report(
    runs: Annotated[list[str] | None, typer.Argument(metavar="[RUN]...", help="Default: the latest run.")] = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Default: in the store.")] = None,
) -> None:
    """Write an HTML report. Several runs are compared."""
    print(api.report(*runs or (), output=output))


@app.command()
def export(
    table: Annotated[str, typer.Argument(metavar="TABLE", help="Such as plans, metrics, summary or comparisons.")],
    output: Annotated[
        Path,
        typer.Option(
            "--output", "-o", help="A .csv, .jsonl or .parquet file, or a folder for `model` and `documents`."
        ),
    ],
    run: RunName = None,
) -> None:
    """Write a result table, with the swept keys as columns."""
    found = api.Run(run)
    rows = api.export(table, found, output=output)
    print(
        f"Copied to {output}." if output.is_dir() else f"Wrote {len(rows):,} row{'s' * (len(rows) != 1)} to {output}."
    )


@app.command()
def rate(
    run: RunName = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Rate a random sample of so many items.")] = None,
    host: Host = "127.0.0.1",
    port: Port = 8000,
) -> None:
    """Serve a page on which people rate a run's outputs, blind. `trustai report` then shows the agreement."""
    api.rate(run, limit=limit, host=host, port=port)


@app.command()
def sync(
    run: RunName = None,
    online: Annotated[bool, typer.Option("--online", help="Upload, whatever the recipe's mode.")] = False,
) -> None:
    """Write a run to W&B, in its recipe's mode."""
    where = api.sync(run, online=online)
    print(f"W&B: {where}" if where else "The recipe disables W&B. `trustai sync --online` uploads it all the same.")


@app.command("gc")
def collect(
    runs: Annotated[list[str] | None, typer.Argument(metavar="[RUN]...", help="Runs to remove as well.")] = None,
    delete: Annotated[bool, typer.Option("--delete", help="Delete it. Without this, it is only shown.")] = False,
) -> None:
    """Show the stored results that no run uses."""
    print_garbage(api.gc(*runs or (), delete=delete), delete)


@app.command()
def init(
    method: Annotated[str, typer.Argument(metavar="METHOD", help="Such as selfrevision or influence.")],
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="Where to write it.")] = Path(),
) -> None:
    """Write a starter recipe, with its data."""
    recipe = api.init(method, folder)
    print(f"Wrote {recipe}. Run it with: trustai {find_method(method).command} {recipe}")


@app.command()
def schema(
    method: Annotated[str | None, typer.Argument(metavar="[METHOD]", help="Default: every installed method.")] = None,
    folder: Annotated[Path | None, typer.Option("--output", "-o", help="Write METHOD.json into this folder.")] = None,
    page: Annotated[Path | None, typer.Option("--reference", help="Write all keys to this Markdown file.")] = None,
) -> None:
    """Print the JSON Schema with which editors check recipes."""
    if page:
        write_bytes(page, reference([method] if method else method_names()).encode())
        if not folder:
            return
    if len(names := [method] if method else method_names()) > 1 and not folder:
        raise InputError(f"Name one of {', '.join(names)}, or a folder for all with -o.")
    for name in names:
        text = json.dumps(api.schema(name), indent=2)
        if folder:
            write_bytes(folder / f"{name}.json", f"{text}\n".encode())
        print(folder / f"{name}.json" if folder else text)


@app.command()
def doctor(
    cluster: Cluster = None,
    timeout: Annotated[int, typer.Option(metavar="SECONDS", min=1, help="How long the test job may take.")] = 600,
) -> None:
    """Check the set-up. With a cluster, that includes a short job on two nodes. Exits with 1 if a check fails."""
    failed = False
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    for check in api.doctor(cluster=cluster, timeout=timeout):
        print(f"{check.outcome:7} {check.name}: {check.detail}", flush=True)
        failed |= check.outcome == "FAILED"
    raise typer.Exit(int(failed))


def _show_outcome(work: Callable[[], api.Run]) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        if (run := work()).queued:
            print(f"Follow it with: trustai status {run.id}\nIts report will be {run.folder.report}")
        else:
            print_results(run)
    except api.RunFailedError as failure:
        print_results(failure.run)
        raise
    except KeyboardInterrupt:
        _leave(
            "Interrupted. Finished rows are kept, submitted jobs go on, and the same command finishes the work.", 130
        )


def _leave(message: object, status: int) -> None:
    """Exit without waiting for an engine that is in the middle of a step or a download."""
    sys.stdout.flush()
    print(message, file=sys.stderr, flush=True)
    os._exit(status)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a batch job's locale may be ASCII
    try:
        app(prog_name="trustai")
    except TrustaiError as error:
        _leave(f"error: {error}", 2 if isinstance(error, InputError) else 1)
    finally:
        if "triton" not in sys.modules:  # its bindings would report what is frozen as leaked
            gc.freeze()  # Python's last collection would walk every object of a large sweep
