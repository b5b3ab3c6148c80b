"""`trustai doctor --cluster`: whether a profile is true of its cluster, and whether two nodes can work together."""

import getpass
import re
import shutil
import time
import uuid
from collections.abc import Iterator
from pathlib import Path

from trustai.cluster import slurm
from trustai.cluster.scripts import allocation, on_each_node, parameters
from trustai.models.footprint import gib
from trustai.planning.fit import USABLE, Fit
from trustai.planning.jobs import Job
from trustai.run.checks import Check
from trustai.spec.profile import Profile
from trustai.spec.resources import size_in_bytes
from trustai.store.files import read_json, write_bytes
from trustai.store.store import Store

MINUTES = 10


def check_cluster(profile: Profile, store: Store, timeout: float) -> Iterator[Check]:
    try:
        settings = dict(re.findall(r"^(\w+) += (.*)$", slurm.ask("scontrol", "show", "config"), re.MULTILINE))
    except slurm.SlurmError as error:
        yield Check("Slurm", "FAILED", str(error))
        return
    yield Check("Slurm", "ok", f"{settings.get('SLURM_VERSION')}, cluster {settings.get('ClusterName')}")
    if "slurmdbd" not in settings.get("AccountingStorageType", ""):
        yield Check("accounting", "note", "there is none, so a task that ends with no word is shown as lost")
    most = int(settings.get("MaxArraySize", 0))
    detail = f"limits.array is {profile.limits.array}, and Slurm allows {most}"
    yield Check("arrays", "ok" if profile.limits.array <= most else "FAILED", detail)
    whole = profile.gpu.per_node if profile.gpu else 0
    fits = {"CPU job": Fit()} | ({"job on a whole GPU node": Fit(whole, 1, whole)} if whole else {})
    accepted = [_accepted(name, fit, profile) for name, fit in fits.items()]
    yield from accepted
    if all(check.outcome == "ok" for check in accepted):
        yield from _collective(profile, store.root / "doctor" / uuid.uuid4().hex[:8], timeout)


def _accepted(name: str, fit: Fit, profile: Profile) -> Check:
    options = allocation(Job([], fit=fit), profile)
    flags = [f"--{key}" if value is True else f"--{key}={value}" for key, value in options.items()]
    try:
        slurm.ask("sbatch", "--test-only", *flags, "--wrap=true")
    except slurm.SlurmError as error:
        return Check(name, "FAILED", f"{' '.join(str(error).split())} ({' '.join(flags)})")
    return Check(name, "ok", " ".join(flags))


def _collective(profile: Profile, folder: Path, timeout: float) -> Iterator[Check]:
    nodes, gpu = min(2, profile.limits.nodes), profile.gpu
    name, log = f"a collective on {nodes} node{'s' * (nodes > 1)}", folder / "log.txt"
    options = allocation(Job([], fit=Fit(nodes if gpu else 0, nodes, nodes), resources={"time": MINUTES}), profile)
    device = "cuda" if gpu and not gpu.fake else "cpu"
    command = on_each_node(options, profile, "trustai.cluster.probe", str(folder), device)
    write_bytes(log, b"")
    try:
        job = slurm.submit(parameters(options, profile, "trustai-doctor", log, None), command)
        yield Check("test job", "ok", f"submitted as {job}; waiting for up to {timeout:g} s")
        unfinished = _wait(job, timeout)
    except slurm.SlurmError as error:
        yield Check(name, "FAILED", str(error))
        return
    reports = [report for node in range(nodes) if (report := read_json(folder / f"{node}.json"))]
    if len(reports) < nodes:
        last = [line for line in log.read_text(errors="replace").splitlines() if not line.startswith("srun:")][-1:]
        cause = unfinished or "".join(last) or "it wrote nothing; can the nodes reach the store?"
        yield Check(name, "FAILED", f"{cause} (see {log})")
        return
    shutil.rmtree(folder)
    speed = min(report["gigabytes_per_second"] for report in reports)
    yield Check(
        name,
        "ok",
        f"{' and '.join(r['node'] for r in reports)} add up over {reports[0]['backend']} at {speed:.2g} GB/s",
    )
    if gpu and device == "cuda":
        memory, fast = min(report["memory"] for report in reports), all(report["bfloat16"] for report in reports)
        true = memory >= USABLE * size_in_bytes(gpu.memory) and (fast or not gpu.bfloat16)
        detail = f"{reports[0]['gpu']} has {gib(memory)} GiB, and {'is' if fast else 'is not'} fast at bfloat16"
        yield Check("GPU", "ok" if true else "FAILED", detail if true else f"{detail}, unlike the profile's")


def _wait(job: str, timeout: float) -> str | None:
    """Returns what the job was waiting for, if time ran out. It is never left in the queue."""
    deadline = time.monotonic() + timeout
    try:
        while found := [task for task in slurm.queue(getpass.getuser()) if task.array == job]:
            if found[0].state in slurm.ENDED:
                break
            if time.monotonic() > deadline:
                return f"after {timeout:g} s the job was still {found[0].state.lower()} ({found[0].reason})"
            time.sleep(2)
        return None
    finally:
        slurm.ask("scancel", "--quiet", job)
