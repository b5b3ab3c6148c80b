"""The local executor: a plan's jobs, one after another, on every GPU of this machine or on its CPU."""

import contextlib
import logging
from collections.abc import Iterator
from pathlib import Path

from trustai.planning.on_machine import placements
from trustai.planning.planner import Plan
from trustai.run.display import Display
from trustai.run.environment import describe_machine, describe_origin
from trustai.run.worker import Worker
from trustai.store.files import writing
from trustai.store.run_folder import Launch

log = logging.getLogger(__name__)


@contextlib.contextmanager
def launching(plan: Plan, display: Display) -> Iterator[Launch]:
    """Records a launch, and for its duration holds its lease and writes its log."""
    plan.store.create()
    launch = plan.store.run(plan.manifest.id).begin(plan.manifest, describe_origin() | describe_machine(plan.gpus))
    launch.lease.acquire()
    try:
        with _logging_to(launch.log, display):
            yield launch
    finally:
        launch.lease.release()


def execute(plan: Plan, launch: Launch, display: Display) -> tuple[dict[str, str], bool]:
    """Returns the cause of each stage that failed, and whether wrong input is the cause of all.

    The other stages have run, unless they needed one of those.
    """
    manifest, store = plan.manifest, plan.store
    left = len(manifest.stages) - len(plan.done)
    summary = f"{manifest.id}: {manifest.size}, {left} to compute"
    log.info(summary)
    display.say(summary)
    if not plan.jobs:
        return {}, False
    worker = Worker(store, manifest, launch.id, display)
    with display:
        display.expect(left)
        for job in plan.jobs:
            if job.models:
                copies = f", in {job.copies} copies" if job.copies > 1 else ""
                display.say(f"{', '.join(job.models)} on {job.fit}{copies}")
            worker.run(job, placements(job, plan.gpus), launch.cancelled)
    return worker.failures, worker.only_wrong_input


class _LaunchLog(logging.FileHandler):
    """Keeps everything, and shows warnings as well."""

    def __init__(self, path: Path, display: Display) -> None:
        super().__init__(path, encoding="utf-8", errors="backslashreplace")
        self.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
        self._display = display

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.WARNING:
            self._display.say(record.getMessage())
        super().emit(record)

    def handleError(self, record: logging.LogRecord) -> None:
        """A full disk is reported once, by the store, not for every line of the log."""


@contextlib.contextmanager
def _logging_to(path: Path, display: Display) -> Iterator[None]:
    logger = logging.getLogger("trustai")
    with writing(path):
        handler = _LaunchLog(path, display)
    before = logger.level, logger.propagate
    logger.addHandler(handler)
    logger.setLevel(logging.DEBUG)
    logger.propagate = False
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(before[0])
        logger.propagate = before[1]
        with contextlib.suppress(OSError):
            handler.close()
