"""Slurm's commands."""

import os
import subprocess
import tempfile
from collections.abc import Collection
from dataclasses import dataclass
from functools import cache
from typing import Any

lazy import submitit
lazy from submitit.core.utils import FailedJobError, FailedSubmissionError
lazy from submitit.helpers import clean_env
lazy from submitit.slurm.slurm import SlurmInfoWatcher

from trustai.errors import WorkError

ANSWER_WITHIN = 120

ENDED = frozenset(
    {"BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED", "NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED", "TIMEOUT"}
)


class SlurmError(WorkError):
    """A command is missing, has failed or has not answered."""


@dataclass(frozen=True)
class Queued:
    """One task, as the controller knows it. It forgets a task some minutes after its end."""

    array: str
    index: int
    state: str
    restarts: int
    reason: str
    name: str


def ask(*command: str) -> str:
    # A user's SQUEUE_STATES or SACCT_FORMAT would change the answer.
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith(("SQUEUE_", "SACCT_", "SCANCEL_"))
    }
    try:
        answer = subprocess.run(
            command, capture_output=True, text=True, errors="replace", env=environment, timeout=ANSWER_WITHIN
        )
    except FileNotFoundError:
        raise SlurmError(f"There is no {command[0]} here. Run this on the cluster's login node.") from None
    except subprocess.TimeoutExpired:
        raise SlurmError(f"{command[0]} has not answered within {ANSWER_WITHIN} s.") from None
    if answer.returncode:
        raise SlurmError(f"{command[0]} failed: {answer.stderr.strip()}")
    return answer.stdout


def queue(user: str) -> list[Queued]:
    columns = "ArrayJobID:|,ArrayTaskID:|,State:|,RestartCnt:|,Reason:|,Name:"
    listing = ask("squeue", "--all", "--array", "--noheader", "--states=all", f"--user={user}", f"--Format={columns}")
    rows = [row for line in listing.splitlines() if len(row := line.split("|", 5)) == 6]
    return [
        Queued(array, int(index) if index.isdigit() else -1, state, int(restarts), reason, name.strip())
        for array, index, state, restarts, reason, name in rows
    ]


def accounted(arrays: Collection[str]) -> dict[str, str]:
    """The last state of each task of these arrays, by `array_index`. Empty at a site with no accounting."""
    try:
        listing = ask("sacct", "--allocations", "--parsable2", "--format=JobID,State", f"--jobs={','.join(arrays)}")
    except SlurmError:
        return {}
    return {task: row["State"].split()[0] for task, row in SlurmInfoWatcher().read_info(listing).items()}


def script(parameters: dict[str, Any], command: str) -> str:
    """The text that `submit` sends, for the parameters of submitit's SlurmExecutor."""
    return str(_executor(tempfile.gettempdir(), parameters)._make_submission_file_text(command, ""))


def submit(parameters: dict[str, Any], command: str) -> str:
    """Returns the job's id. Submitit's own `submit` writes a pickle after sbatch, which a dying launcher would lose."""
    kept = {name: os.environ[name] for name in ("SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_JWT") if name in os.environ}
    # From inside an allocation, its settings would become the new job's.
    with tempfile.TemporaryDirectory() as folder, clean_env(["CUDA_VISIBLE_DEVICES"]):
        os.environ.update(kept)
        try:
            return str(_executor(folder, parameters)._submit_command(command).job_id)
        except FileNotFoundError:
            raise SlurmError("There is no sbatch here. Run this on the cluster's login node.") from None
        except (FailedJobError, FailedSubmissionError) as error:
            raise SlurmError(
                f"Slurm refused a job: {' '.join(dict.fromkeys(map(str.strip, str(error).splitlines())))}"
            ) from None


def _executor(folder: str, parameters: dict[str, Any]) -> Any:
    executor = _executor_class()(folder)
    executor.update_parameters(**parameters)
    return executor


@cache
def _executor_class() -> Any:
    class Executor(submitit.SlurmExecutor):
        @classmethod
        def affinity(cls) -> int:
            return 1  # scripts can be shown where there is no Slurm

    return Executor
