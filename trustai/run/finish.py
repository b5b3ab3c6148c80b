"""What follows a run's last stage: its report, and W&B."""

import logging
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

from trustai.reporting import tracking
from trustai.reporting.page import render
from trustai.reporting.results import Results
from trustai.store.files import write_bytes

log = logging.getLogger(__name__)


def publish(results: Results, problems: Iterable[str]) -> None:
    with ThreadPoolExecutor(1) as background:
        tracked = background.submit(tracking.sync, results)
        write_bytes(results.runs[0].report, render(results, problems).encode())
    if error := tracked.exception():  # W&B is only a view, so its failure is never the experiment's
        log.warning("%s", error)
