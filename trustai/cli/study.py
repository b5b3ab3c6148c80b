"""The commands of `trustai study`."""

from pathlib import Path
from typing import Annotated

import typer

from trustai.cli.arguments import Host, Overrides, Port, RecipeFile
lazy from trustai import study

app = typer.Typer(help="Run a study in participants' browsers.", no_args_is_help=True, rich_markup_mode=None)


@app.command()
def serve(recipe: RecipeFile, overrides: Overrides = None, host: Host = "127.0.0.1", port: Port = 8000) -> None:
    """Run the study's site. It goes on where it was stopped."""
    study.serve(recipe, overrides or (), host=host, port=port)


@app.command()
def simulate(
    recipe: RecipeFile,
    overrides: Overrides = None,
    participants: Annotated[int, typer.Option(min=1, help="How many the model plays.")] = 30,
) -> None:
    """A dry run, with participants that the model plays. Their data is kept apart, and marked."""
    guesses = study.simulate(recipe, overrides or (), participants=participants)
    print(f"Simulated {participants:,} participants. {guesses:,} choices could not be read, and were drawn at random.")
    print(f"Export them with: trustai study export {recipe} --simulated -o FOLDER")


@app.command()
def export(
    recipe: RecipeFile,
    output: Annotated[Path, typer.Option("--output", "-o", help="A new folder.")],
    overrides: Overrides = None,
    simulated: Annotated[bool, typer.Option("--simulated", help="The dry run's data.")] = False,
) -> None:
    """Write the study's data as tidy tables."""
    outdated = study.export(recipe, output, overrides or (), simulated=simulated)
    print(f"Wrote {output}.")
    _list(outdated)


@app.command()
def withdraw(
    recipe: RecipeFile,
    participant: Annotated[str, typer.Argument(metavar="ID", help="The platform's id, or the pseudonym.")],
    overrides: Overrides = None,
) -> None:
    """Erase a participant, and every result in the store that was made from their data."""
    runs, outdated = study.withdraw(recipe, participant, overrides or ())
    print(f"Erased{', with the runs ' * bool(runs)}{', '.join(runs)}.")
    _list(outdated)


def _list(exports: list[str]) -> None:
    if exports:
        print("These exports hold people who have withdrawn. Delete them, and every copy:", *exports, sep="\n  ")
