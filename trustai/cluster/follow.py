"""Waiting for a run's tasks, and ending them."""

import time
from collections import Counter
from collections.abc import Callable

from trustai.cluster import slurm
from trustai.cluster.records import Submission
from trustai.cluster.states import placed_tasks, queue_of, task_states
from trustai.cluster.submit import Submitter
from trustai.run.status import Status
from trustai.store.run_folder import RunFolder
from trustai.store.store import Store

LONGEST_PAUSE = 30.0
"""Seconds between questions to Slurm, which serves everybody."""


def follow(run: RunFolder, store: Store, submitter: Submitter, say: Callable[[str], None]) -> Status:
    """Until no task is left in the queue. What the queue had no room for is submitted as room comes free."""
    began, shown = time.monotonic(), ""
    while True:
        if submitter.left_over and not run.launches()[-1].cancelled():
            submitter.advance()
        status = Status.of(run, store, task_states(run))
        waiting = submitter.left_over and status.state != "cancelled"
        if status.state not in ("pending", "running", "unknown") and not waiting:
            return status
        states = Counter(
            f"{task.state} ({task.detail})" if task.state in ("pending", "requeued") and task.detail else task.state
            for task in status.jobs
        )
        tasks = ", ".join(f"{count} {state}" for state, count in states.items())
        stages, rows = sum(stage.state == "done" for stage in status.stages), sum(s.rows_done for s in status.stages)
        if shown != (line := f"  tasks: {tasks}; {stages:,} of {len(status.stages):,} stages and {rows:,} rows done"):
            say(shown := line)
        time.sleep(min(LONGEST_PAUSE, 1 + (time.monotonic() - began) / 60))


def cancel_tasks(run: RunFolder) -> bool:
    """Ask Slurm to end the run's tasks. Returns whether any is still in the queue."""
    submissions = Submission.all_of(run)
    live = [task for task in placed_tasks(submissions, queue_of(submissions)) if task.live]
    for submission in {task.submission.path: task.submission for task in live}.values():
        submission.launch.cancel()  # for the tasks that start because those before them end
    if arrays := sorted({task.array_id for task in live}, key=int, reverse=True):
        slurm.ask("scancel", "--quiet", *arrays)
    return bool(live)
