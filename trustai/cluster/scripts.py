"""What a job asks of Slurm, and the bash around its Python."""

import shlex
import sys
from pathlib import Path
from typing import Any

from trustai.errors import InputError
from trustai.planning.jobs import Job
from trustai.spec.profile import Profile
from trustai.spec.resources import minutes, size_in_bytes

STOPPED = 75
"""The exit status of a task that was told to stop before it had finished."""

PROCESS_MEMORY = 2 << 30
"""What Python, torch and a job's tables take beside a model."""

AFTERWARDS = """\
status=$?
task=${{SLURM_ARRAY_JOB_ID}}_$SLURM_ARRAY_TASK_ID
# A task that was stopped or killed goes on where it was, unless Slurm is ending or requeueing it already.
if (( status == {stopped} || status > 128 )) && (( ${{SLURM_RESTART_COUNT:-0}} < {requeues} )) &&
  [[ $(squeue --noheader --jobs="$task" --format=%T) == RUNNING ]]; then
  scontrol requeue "$task"
fi
# Shards that are still waiting when their job's work is done would only hold up the next job.
spare={spare}_$SLURM_ARRAY_TASK_ID.spare
if [[ -s $spare ]]; then xargs scancel --quiet --state=PENDING <"$spare"; fi
exit $status"""


def allocation(job: Job, profile: Profile) -> dict[str, Any]:
    """sbatch's options for one task of the job."""
    fit, cpu = job.fit, profile.cpu
    nodes = profile.gpu if fit.gpus and profile.gpu else cpu
    options: dict[str, Any] = {
        name: getattr(nodes, name) or getattr(profile, name) for name in ("partition", "account", "qos")
    }
    local_ranks = fit.ranks // fit.nodes
    if (gpu := profile.gpu) and (count := fit.gpus // fit.nodes):
        options |= {
            "gres": f"gpu:{gpu.type}:{count}" if gpu.type else f"gpu:{count}",
            "cpus-per-task": gpu.cores * count,
        }
        share, whole = size_in_bytes(gpu.host_memory) * count, size_in_bytes(gpu.host_memory) * gpu.per_node
        memory = max(share, min(whole, fit.on_host + 2 * PROCESS_MEMORY * count)) if fit.on_host else share
    else:
        options["cpus-per-task"] = max(cpu.cores, local_ranks)
        model = int(1.5 * fit.host_need) + PROCESS_MEMORY * local_ranks if job.models or fit.ranks > 1 else 0
        memory = max(size_in_bytes(cpu.memory), model)
    if asked := job.resources.get("memory"):
        memory = size_in_bytes(asked)
    time = minutes(job.resources.get("time") or profile.time)
    time = min(time, minutes(profile.limits.time or time))
    options |= {"nodes": fit.nodes, "ntasks-per-node": 1, "mem": f"{max(1, memory >> 20)}M", "time": time}
    options["signal"] = f"USR2@{min(profile.warning, 60 * time // 4)}"
    extra = profile.sbatch | nodes.sbatch
    options |= extra | {"gres": ",".join(str(own["gres"]) for own in (options, extra) if "gres" in own) or None}
    return {name: value for name, value in options.items() if value is not None and value is not False}


def parameters(options: dict[str, Any], profile: Profile, name: str, log: Path, code: Path | None) -> dict[str, Any]:
    """For submitit's SlurmExecutor. In `log`'s name, and only there, %a stands for the task's index."""
    if "\\" in str(log) or not str(log).isprintable():
        raise InputError(f"Slurm cannot write to {log.parent}. Choose a TRUSTAI_ROOT with no backslash or line break.")
    setup = [
        *profile.setup,
        "set +eu  # the lines above may have set them",
        *["export HF_HUB_OFFLINE=1"] * profile.offline,
    ]
    if code:
        setup.append(f"export PYTHONPATH={shlex.quote(str(code))}${{PYTHONPATH:+:$PYTHONPATH}}")
    output = f"{str(log.parent).replace('%', '%%')}/{log.name}"
    extra = options | {"output": output, "requeue": True}
    fixed = {"job_name": name, "wckey": None, "stderr_to_stdout": True, "use_srun": False}
    return fixed | {"setup": setup, "additional_parameters": extra}


def on_each_node(options: dict[str, Any], profile: Profile, *arguments: str) -> str:
    """The command that starts a module of trustai's on every node. The batch script stays outside any container."""
    # srun has not inherited --cpus-per-task since Slurm 22.05. With --wait, no node outlives a dead one for long.
    srun = f"srun --cpus-per-task={options['cpus-per-task']} --kill-on-bad-exit=0 --wait=20 --export=ALL"
    return f"{srun} {profile.python or shlex.quote(sys.executable)} -u -P -m {shlex.join(arguments)}"


def task_command(options: dict[str, Any], profile: Profile, launch: Path, array: int) -> str:
    start = on_each_node(options, profile, "trustai.cluster.task", str(launch), str(array))
    spare = shlex.quote(str(launch / "tasks" / str(array)))
    return f"{start}\n{AFTERWARDS.format(stopped=STOPPED, requeues=profile.requeues, spare=spare)}"
