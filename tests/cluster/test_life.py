"""What befalls jobs on a real Slurm. No row may be lost, and none computed twice."""

import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import psutil
import pytest

import trustai
from tests.support.steering import WORDS, calls, committed, hold, release, until

pytestmark = pytest.mark.slurm

PARKED = "partition: parked\n"


def states(status):
    return [task.state for task in status.jobs]


def processes(module):
    """Those of this test's jobs."""
    found = psutil.process_iter(["cmdline", "cwd", "environ", "name"])
    return [
        process
        for process in found
        if module in (process.info["cmdline"] or ())
        and process.info["cwd"] == str(Path.cwd())
        and process.info["name"].startswith("python")
    ]


def assert_each_row_once(slurm):
    release()
    assert slurm.finish().state == "done", trustai.logs()
    assert (calls(), len(trustai.Run().table("counts"))) == (WORDS, 10)
    assert trustai.Run().folder.report.exists()


@pytest.fixture
def stuck(slurm, toy):
    """Launches a job that stores eight rows and waits for two."""

    def launch(recipe="", profile=""):
        hold("w3", "w7")
        trustai.launch(toy(recipe), cluster=slurm.profile(profile))
        return slurm.until(lambda status: status.stages[1].rows_done == 8).jobs

    return launch


def test_a_job_survives_its_time_limit_twice(slurm, stuck):
    stuck("resources: {time: 1}", "setup: [set -euo pipefail]")
    assert "time limit" in slurm.until(lambda status: states(status)[0] == "requeued").jobs[0].detail
    slurm.until(lambda status: status.jobs[0].detail == "restart 1")
    slurm.until(lambda status: "restart 2" in (status.jobs[0].detail or ""))
    assert_each_row_once(slurm)


def test_a_job_survives_a_requeue_a_kill_and_preemption(slurm, stuck):
    def back(restart):
        slurm.until(lambda status: (states(status)[0], status.jobs[0].detail) == ("running", f"restart {restart}"))
        until(lambda: trustai.logs().count("Started shout") == restart + 1)

    slurm("scontrol", "requeue", stuck()[0].id)
    back(1)
    os.kill(processes("trustai.cluster.task")[0].pid, signal.SIGKILL)
    back(2)
    slurm("sbatch", "--partition=urgent", "--nodes=2", "--exclusive", "--output=/dev/null", "--wrap=sleep 1")
    back(3)
    assert_each_row_once(slurm)


def test_a_sharded_job_survives_a_killed_rank_and_a_node_going_down(slurm, stuck, tiny, toy):
    recipe = f"model: {{name: {tiny('llama')}}}\nresources: {{gpus: 2, nodes: 2}}\n"
    stuck(recipe)
    (far,) = [rank for rank in processes("trustai.models.rank") if rank.info["environ"]["RANK"] == "1"]
    assert far.info["environ"]["SLURMD_NODENAME"] == "n2"
    far.kill()
    Path("hold-w3").unlink()
    slurm.until(lambda status: status.stages[1].rows_done == 9)
    assert "Rank 1 of the model ended by SIGKILL" in trustai.logs()
    slurm("scontrol", "update", "NodeName=n2", "State=DOWN", "Reason=test")
    try:
        slurm.until(lambda status: states(status)[1] == "requeued")
    finally:
        subprocess.run(["scontrol", "update", "NodeName=n2", "State=RESUME"])  # it may have come back by itself
    assert_each_row_once(slurm)
    assert not processes("trustai.models.rank")
    alone = trustai.launch(toy(f"model: {{name: {tiny('llama')}, dtype: float32}}"), root="alone")
    assert trustai.Run().table("shouts").equals(alone.table("shouts"))


@pytest.mark.parametrize("moment", ["kill -9 $PPID; exit 1", '"$real" "$@"; kill -9 $PPID'], ids=["before", "after"])
def test_the_launcher_may_die_around_sbatch(slurm, toy, cli, moment):
    hold("w3")
    shim = slurm.shim("sbatch", moment)
    assert cli("launch", toy(), "--cluster", slurm.profile()).returncode == -9
    shim.unlink()
    assert states(trustai.status())[1] == "not submitted"
    again = cli("launch", toy(), "--cluster", slurm.profile())
    assert f"Submitted {1 if '$real' in moment else 2} task" in again.stderr
    assert len(slurm.queue()) == 2
    assert_each_row_once(slurm)


def test_two_launches_at_once_submit_once(slurm, toy, cli):
    hold("w3")
    arguments = "launch", toy(), "--cluster", slurm.profile()
    launches = [cli.start(*arguments), cli.start(*arguments)]
    assert sorted(launch.communicate()[1].count("in the queue already") for launch in launches) == [0, 1]
    assert len(slurm.queue()) == 2
    assert_each_row_once(slurm)


def test_shards_and_another_run_share_the_rows(slurm, toy):
    hold(*WORDS)
    trustai.launch(toy("name: first\nresources: {shards: 2}"), cluster=slurm.profile())
    until(lambda: len(list(Path("store/stages").glob("*/*/claims/*"))) == 8, pause=0.3)
    trustai.launch(toy("name: second"), cluster=slurm.profile())
    until(lambda: "Waiting for another launch" in trustai.logs("second"), pause=0.3)
    release()
    until(lambda: not slurm.queue(), pause=0.3)
    assert (calls(), len(calls("count"))) == (WORDS, 10)
    assert "Helped with shout" in trustai.logs("first")
    assert trustai.Run("first").table("counts").equals(trustai.launch(toy(), root="alone").table("counts"))


def test_a_refused_array_keeps_the_first_and_a_relaunch_submits_the_rest(slurm, toy, cli):
    arguments = "launch", toy("resources: {shards: 10}"), "--cluster", slurm.profile(PARKED + "limits: {array: 4}")
    shim = slurm.shim(
        "sbatch", '[ -e sent ] && { echo "QOSMaxSubmitJobPerUserLimit" >&2; exit 1; }; touch sent; "$real" "$@"'
    )
    refused = cli(*arguments)
    assert (refused.returncode, "QOSMaxSubmit" in refused.stderr, "4 tasks are in" in refused.stderr) == (1, True, True)
    first = slurm.queue()
    shim.unlink()
    assert cli(*arguments).returncode == 0
    arrays = slurm.queue("%F")
    assert [arrays.count(array) for array in dict.fromkeys(arrays)] == [4, 4, 2, 1]
    assert (slurm.queue()[:4], states(trustai.status())) == (first, ["pending"] * 11)
    assert "Cancelled" in cli("cancel").stdout
    assert (slurm.queue(), trustai.status().state, set(states(trustai.status()))) == ([], "cancelled", {"cancelled"})


def test_the_cap_on_running_tasks_and_the_queue_limit_hold(slurm, toy, cli):
    hold("w3")
    profile = slurm.profile("limits: {array: 2, running: 3, queued: 5}")
    waiting = cli.start("launch", toy("resources: {shards: 6}"), "--cluster", profile, "--wait")
    until(lambda: committed() == 9, pause=0.3)
    for _ in range(3):
        until(lambda: slurm.queue("%T").count("RUNNING") >= 2)
        assert (slurm.queue("%T").count("RUNNING") <= 3, len(slurm.queue())) == (True, 5)
    release()
    assert "letters" in waiting.communicate(timeout=120)[0]
    assert (waiting.returncode, calls()) == (0, WORDS)


def test_jobs_run_the_code_and_the_recipe_as_submitted(slurm, toy, cli, project, monkeypatch):
    shutil.copytree(project / "tests/support/toy_plugin", "plugin")
    monkeypatch.setenv("PYTHONPATH", str(Path("plugin").absolute()))
    monkeypatch.setenv("TRUSTAI_ROOT", str(Path("it's 100%x a store").absolute()))
    for name, value in {"SLURM_MEM_PER_CPU": "99999", "SLURM_NTASKS": "7", "SBATCH_PARTITION": "none"}.items():
        monkeypatch.setenv(name, value)  # as inside an allocation
    assert cli("launch", toy(), "--cluster", slurm.profile("sbatch: {hold: true}")).returncode == 0
    Path("plugin/toy_method.py").write_text("raise SystemExit('edited')")
    toy("suffix: edited")
    slurm("scontrol", "release", ",".join(slurm.queue("%F")))
    assert_each_row_once(slurm)
    assert trustai.Run().table("shouts")["shout"][0] == "W0!"
    assert "Finished shout" in trustai.logs()


def test_points_fail_alone_and_a_job_is_blocked_by_the_one_that_failed(slurm, toy, tiny, cli):
    sweep = f"model: {{name: {tiny('llama')}}}\nsweep: {{grid: {{suffix: [crash a, crash b]}}}}"
    assert cli("launch", toy(sweep), "--cluster", slurm.profile(), "--wait").returncode == 1
    shown = cli("status", "--json")
    status = json.loads(shown.stdout)
    assert [point["error"] for point in status["points"]] == [f"shout: ValueError: crash {which}" for which in "ab"]
    assert [task["state"] for task in status["jobs"]] == ["done", "failed", "blocked", "done"]
    assert status["jobs"][1]["id"] in status["jobs"][2]["detail"]
    assert (shown.returncode, slurm.queue()) == (1, [])
    assert "Traceback" in Path(status["jobs"][1]["log"]).read_text()


def test_out_of_memory_is_told_apart_and_resume_goes_on(slurm, toy):
    hold("w3")
    trustai.launch(toy("resources: {memory: 20M}"), cluster=slurm.profile())
    status = slurm.finish()
    assert (states(status)[0], status.failed) == ("out of memory", True)
    assert "resources.memory" in status.points[0].error
    release()
    trustai.launch(toy(), cluster=slurm.profile(PARKED))
    trustai.cancel()
    assert len(trustai.resume(cluster=slurm.profile(), wait=True).table("counts")) == 10


def test_without_accounting_a_job_that_vanished_is_lost(slurm, toy):
    trustai.launch(toy(), cluster=slurm.profile(PARKED))
    slurm.shim("sacct", "echo 'Slurm accounting storage is disabled' >&2; exit 1")
    assert states(trustai.status()) == ["pending", "pending"]
    slurm("scancel", lost := slurm.queue("%F")[0])
    slurm.shim("squeue", f'"$real" "$@" | grep -v "^{lost}|" || true')  # as once the controller has forgotten it
    assert (states(trustai.status()), trustai.status().failed) == (["lost", "pending"], True)
    report = slurm.queue()
    trustai.resume()
    assert (len(slurm.queue()), report[0] in slurm.queue()) == (2, False)
    slurm.shim("squeue", "echo 'Unable to contact slurm controller' >&2; exit 1")
    assert trustai.status().state == "unknown"
    with pytest.raises(trustai.WorkError, match="Unable to contact"):
        trustai.resume()


def test_a_job_that_cannot_start_says_why(slurm, toy):
    with pytest.raises(trustai.RunFailedError, match="no-python: No such file"):
        trustai.launch(toy(), cluster=slurm.profile("python: /no-python"), wait=True)


def test_doctor_runs_a_collective_on_two_nodes_and_finds_a_wrong_profile(slurm, cli):
    checked = cli("doctor", "--cluster", slurm.profile())
    assert (checked.returncode, "n1 and n2 add up over gloo" in checked.stdout) == (0, True)
    wrong = trustai.doctor(cluster=slurm.profile("gpu: {type: h100}\nlimits: {array: 5000}"))
    assert [check.name for check in wrong if check.outcome == "FAILED"] == ["arrays", "job on a whole GPU node"]


def test_a_relaunch_moves_waiting_jobs_and_the_report_waits_for_new_shards(slurm, toy):
    with pytest.raises(trustai.WorkError, match="Slurm refused"):
        trustai.launch(toy("resources: {memory: 900G}"), cluster=slurm.profile())
    assert states(trustai.status()) == ["not submitted"] * 2
    hold("w3")
    trustai.launch(toy(), cluster=slurm.profile(PARKED))
    trustai.launch(toy(), cluster=slurm.profile())
    first = slurm.until(lambda status: status.stages[1].rows_done == 9).jobs[0].id
    assert slurm.queue("%P") == ["main", "main"]
    trustai.launch(toy("resources: {shards: 2}"), cluster=slurm.profile())
    slurm("scancel", first)
    slurm.until(lambda status: states(status) == ["cancelled", "running", "pending"])
    assert_each_row_once(slurm)
    assert "not finished" not in trustai.Run().folder.report.read_text()
