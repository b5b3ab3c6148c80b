"""The operations of `trustai study`, for Python: `from trustai import study`."""

lazy import asyncio
lazy import shutil
lazy from concurrent.futures import ThreadPoolExecutor
lazy from contextlib import closing
lazy from pathlib import Path
lazy from typing import cast

from trustai.api import Overrides, Root, plan
from trustai.errors import InputError
lazy from trustai.planning.graph import Stages
lazy from trustai.planning.on_machine import placements
lazy from trustai.planning.planner import Plan
lazy from trustai.recipe.points import Recipe
lazy from trustai.run.display import Display
lazy from trustai.run.preflight import check_surroundings
lazy from trustai.store.files import write_bytes
lazy from trustai.store.store import Store
lazy from trustai.web import serving
lazy from trustai.web.study import export as exporting
lazy from trustai.web.study import simulation, withdrawal
lazy from trustai.web.study.assistant import Assistant
lazy from trustai.web.study.design import Chat, Limits, Study
lazy from trustai.web.study.flow import Flow
lazy from trustai.web.study.records import Records
lazy from trustai.web.study.site import Site

SIMULATED = "simulated"
"""The folder of a dry run, within the study's."""


def serve(
    recipe: str | Path, overrides: Overrides = (), *, host: str = "127.0.0.1", port: int = 8000, root: Root = None
) -> None:
    """Run the study's site until it is interrupted."""
    study, planned = _study(recipe, overrides), plan(recipe, overrides, root=root)
    assistant = _assistant(study, planned)
    with closing(Records(study.folder, planned.store, create=True)) as records:
        site = Site(Flow(study, records, assistant), planned.store)

        def announce(address: str) -> str:
            return (
                f"Participants: {address}?{study.id_parameter}=THEIR_ID\n"
                f"Progress and export: {address}researcher, with any user name and the password {site.token}"
            )

        serving.serve(site.app(), host, port, announce)


def simulate(
    recipe: str | Path, overrides: Overrides = (), *, participants: int = 30, root: Root = None, progress: bool = True
) -> int:
    """A dry run, in the place of any earlier one. Returns how many choices had to be drawn at random."""
    study, planned = _study(recipe, overrides), plan(recipe, overrides, root=root)
    limits = Limits(characters=study.limits.characters, messages_per_minute=10**9, participants=participants)
    with closing(Records(folder := study.folder / SIMULATED, planned.store, create=True)) as earlier:
        if earlier.value("SELECT count(*) FROM participants") and not earlier.fact("simulated"):
            raise InputError(f"{folder} holds a real study's data. Give this study another `folder`.")
    shutil.rmtree(folder)
    with closing(Records(folder, planned.store, create=True)) as records, ThreadPoolExecutor(1) as thread:
        flow = Flow(study.model_copy(update={"limits": limits}), records, _assistant(study, planned))
        return thread.submit(
            asyncio.run, simulation.simulate(flow, participants, Display(progress).say)
        ).result()  # a notebook has a loop


def export(
    recipe: str | Path, output: str | Path, overrides: Overrides = (), *, simulated: bool = False, root: Root = None
) -> list[str]:
    """Write the tables into a new folder. Returns the earlier exports that hold someone who has since withdrawn."""
    if (output := Path(output).absolute()).exists() and (not output.is_dir() or any(output.iterdir())):
        raise InputError(f"{output} already exists. Name a new folder.")
    if output.resolve().is_relative_to((store := Store(root)).root.resolve()):
        raise InputError(f"An export must be outside the store, {store.root}.")
    folder = _study(recipe, overrides).folder
    with closing(Records(folder / SIMULATED if simulated else folder, store, create=False)) as records:
        for name, content in exporting.export(records, str(output)).items():
            write_bytes(output / name, content)
        return withdrawal.outdated_exports(records)


def withdraw(
    recipe: str | Path, participant: str, overrides: Overrides = (), *, root: Root = None
) -> tuple[list[str], list[str]]:
    """Erase someone, by the platform's id or their pseudonym. Returns the runs removed, and the exports to delete."""
    with closing(Records(_study(recipe, overrides).folder, store := Store(root), create=False)) as records:
        if not (person := records.with_id(participant) or records.with_pseudonym(participant)):
            raise InputError("No participant has that id or pseudonym.")
        return withdrawal.withdraw(records, store, person), withdrawal.outdated_exports(records)


def _study(recipe: str | Path, overrides: Overrides) -> Study:
    first, *others = (loaded := Recipe(recipe, overrides)).points
    if not isinstance(first.method, Study):
        raise loaded.error(("method",), "should be study.")
    if others:
        raise loaded.error(("sweep",), "A study has no sweep. Its arms are its `conditions`.")
    return first.method


def _assistant(study: Study, planned: Plan) -> Assistant:
    check_surroundings(planned)
    (job,), (key,) = planned.jobs, planned.manifest.stages
    return Assistant(study, cast(Chat, Stages(planned.manifest)[key]).model, placements(job, planned.gpus))
