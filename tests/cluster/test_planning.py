"""Jobs, arrays, scripts and profiles. None of it needs Slurm."""

import itertools
import json
import re
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import trustai
from trustai.cluster.arrays import pack_arrays
from trustai.cluster.records import Task
from trustai.cluster.spending import Spending
from trustai.planning.jobs import Job
from trustai.recipe.profile import read_profile
from trustai.spec.profile import Profile

PROFILES = Path(__file__).parents[2] / "slurm"
A100 = PROFILES / "a100.yaml"
TWO_MODELS = "sweep: {grid: {model.name: [./model, ./other], solver.steps: [CRV, R]}}\n"


def jobs(path, *overrides, cluster=A100):
    planned = trustai.plan(path, overrides, cluster=cluster).to_json()["jobs"]
    return [([Path(name).name for name in job["models"]], job["gpus"], job["after"]) for job in planned]


def profile(text):
    Path("site.yaml").write_text(f"extends: {A100}\n{text}")
    return Path("site.yaml")


def options(script):
    return dict(re.findall(r"^#SBATCH --([\w-]+)=?(.*)$", script, re.MULTILINE))


def test_points_that_share_a_model_share_a_job_and_the_rest_needs_no_gpu(recipe):
    assert jobs(recipe(TWO_MODELS + "judge: {model: '${model}'}")) == [
        ([], 0, []),
        (["model"], 1, [0]),
        (["other"], 1, [0]),
        ([], 0, [1, 2]),
        ([], 0, [0, 1, 2, 3]),
    ]


def test_a_judge_that_also_writes_plans_loads_once(recipe):
    planned = jobs(recipe(TWO_MODELS + "judge: {model: {name: ./model}}"))
    assert planned[1:3] == [(["other"], 1, [0]), (["model"], 1, [0, 1])]
    assert len(planned) == 5


def test_a_large_table_is_split(recipe, scenes):
    rows = "".join(f"{scenes}/toys.png,task {row}\n" for row in range(2500))
    Path("many.csv").write_text(f"image,request\n{rows}")
    assert [gpus for _, gpus, _ in jobs(recipe(), "data.path=many.csv")] == [0, 3, 0, 0]
    assert jobs(recipe(), "data.path=many.csv", cluster=profile("limits: {running: 2}"))[1][1] == 2
    assert jobs(recipe(), "resources={shards: 5, gpus: 2}")[1][1] == 10


def test_finished_work_gets_no_job_and_a_laptops_results_count(recipe, script):
    trustai.launch(recipe(), ["model.dtype=bfloat16"])
    assert jobs(recipe()) == []
    assert jobs(recipe(), "analysis.confidence=0.9") == [([], 0, []), ([], 0, [0])]


def test_scripts_ask_for_what_the_profile_and_the_recipe_say(recipe, cli, root):
    site = profile("account: lab\nsbatch: {mail_type: FAIL, exclusive: true}\nsetup: ['echo ${HOME}']\ngpu: {qos: big}")
    asked = "resources={gpus: 16, time: 72:00:00, memory: 200G}"
    shown = json.loads(cli("plan", recipe(), asked, "--cluster", site, "--scripts", "--json").stdout)
    read, model, _, report = map(options, shown["scripts"])
    assert model.items() >= {
        "partition": "gpu", "account": "lab", "qos": "big", "nodes": "2", "gres": "gpu:a100:8", "cpus-per-task": "64",
        "mem": "204800M", "time": "2880", "mail-type": "FAIL", "exclusive": "", "dependency": "afterany:ID_OF_0",
    }.items()  # fmt: skip
    assert (read["partition"], read["time"], read.keys() & {"gres", "qos", "wckey"}) == ("cpu", "240", set())
    assert report["dependency"].count("ID_OF") == 3
    for script in shown["scripts"]:
        assert "\necho ${HOME}\n" in script
        assert subprocess.run(["bash", "-n"], input=script, text=True).returncode == 0
    assert not root.exists()


@st.composite
def graphs(draw):
    count = draw(st.integers(1, 7))
    after = [sorted(draw(st.sets(st.sampled_from(range(job))))) if job else [] for job in range(count)]
    return [
        Job([], key=str(job), after=[*map(str, after[job])], copies=draw(st.integers(1, 6))) for job in range(count)
    ]


@given(graphs(), st.integers(1, 5), st.integers(1, 6))
def test_arrays_keep_order_size_and_the_cap_whichever_run_together(planned, size, cap):
    tasks = [Task(job.key, shard) for job in planned for shard in range(job.copies)]
    arrays = pack_arrays(planned, tasks, Profile(limits={"array": size, "running": cap}))
    assert Counter(task for array in arrays for task in array.tasks) == Counter(tasks)
    earlier = {}
    for array in arrays:
        assert len(array.tasks) <= size
        earlier[array.number] = set(array.after).union(*(earlier[number] for number in array.after))
        inputs = {key for task in array.tasks for key in planned[int(task.job)].after}
        assert {other.number for other in arrays if inputs & {t.job for t in other.tasks}} <= earlier[array.number]

    def most(chosen, rest):
        """The largest sum of throttles among arrays of which none waits for another."""
        free = [array for array in rest if all(own.number not in earlier[array.number] for own in chosen)]
        best = (most([*chosen, array], free[index + 1 :]) for index, array in enumerate(free))
        return max(itertools.chain([sum(array.throttle for array in chosen)], best))

    assert most([], arrays) <= cap


@pytest.mark.parametrize("path", sorted(PROFILES.glob("*.yaml")), ids=lambda path: path.name)
def test_every_shipped_profile_is_valid(path):
    assert read_profile(path).gpu.per_node >= 4


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("partiton: a", r"site\.yaml:2: partiton: unknown key\. Did you mean 'partition'"),
        ("gpu: {memory: 80}", "gpu.memory: should be a size with its unit"),
        ("account: 123", "Put it in quotes"),
        ("time: '4:00'", "HH:MM:SS"),
        ("sbatch: {--time: 5}", "trustai sets --time; use the key time"),
        ('account: "a\\nrm -r x"', "one line"),
        ("time: 72:00:00", "at most limits.time"),
    ],
)
def test_a_wrong_profile_is_explained(recipe, text, message):
    with pytest.raises(trustai.InputError, match=message):
        trustai.plan(recipe(), cluster=profile(text))


def test_nothing_is_submitted_without_weights_or_without_slurm(recipe, toy, root, monkeypatch):
    with pytest.raises(trustai.InputError, match=r"weights of .*model are not here"):
        trustai.launch(recipe(), cluster=A100)
    monkeypatch.setenv("PATH", "")
    with pytest.raises(trustai.WorkError, match="login node"):
        trustai.launch(toy(), cluster=A100)
    assert not root.exists()


def test_tasks_count_each_others_tokens_once(tmp_path):
    first, second, later = {"gpt": Counter(prompt=5)}, {"gpt": Counter(prompt=7)}, {}
    ledgers = [Spending(tmp_path, "a", first), Spending(tmp_path, "b", second)]
    for ledger in ledgers * 2:
        ledger.exchange()
    first["gpt"].update(prompt=1, reply=2)
    for ledger in [*ledgers, *ledgers, Spending(tmp_path, "c", later)]:
        ledger.exchange()
    assert first == second == later == {"gpt": Counter(prompt=13, reply=2)}


def test_a_profile_takes_slurms_own_spellings(recipe):
    site = profile("time: 1-12\ngpu: {partition: [a, b]}\nsbatch: {gres: 'scratch:10'}")
    model = options(trustai.scripts(trustai.plan(recipe(), cluster=site))[1])
    assert (model["time"], model["partition"], model["gres"]) == ("2160", "a,b", "gpu:a100:1,scratch:10")
