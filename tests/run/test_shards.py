"""Tasks that share a job, as threads. The result must not depend on how many there are, or on when they run."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import trustai
from tests.support.steering import calls, hold, release, until
from trustai.models.placement import Placement
from trustai.run.display import Display
from trustai.run.worker import StoppedError, Worker
from trustai.stages.sharing import Shard

ROWS = 24
WORDS = sorted(f"w{row}" for row in range(ROWS))


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr("trustai.run.worker.LOOK_AGAIN", 0.02)
    monkeypatch.setattr("trustai.stages.rows.WAIT", 0.02)


class Tasks:
    def __init__(self, recipe, count):
        self.plan, self.count, self.stopped = trustai.plan(recipe), count, set()
        self.plan.store.run(self.plan.manifest.id).begin(self.plan.manifest, {})
        self.pool = ThreadPoolExecutor(count)

    def start(self, index):
        worker = Worker(self.plan.store, self.plan.manifest, "launch", Display(False), Shard(index, self.count))
        return self.pool.submit(
            lambda: worker.run(self.plan.jobs[0], [Placement()], lambda: index in self.stopped) or worker
        )

    def claims(self):
        return len([*self.plan.store.root.glob("stages/*/*/claims/*")])


@pytest.mark.parametrize("running", [[0, 1, 2], [2]])
def test_any_of_the_tasks_give_one_processs_bytes(toy, running):
    hold(*WORDS)
    tasks = Tasks(toy(rows=ROWS), 3)
    workers = [tasks.start(index) for index in running]
    until(lambda: tasks.claims() == 4 * len(running))
    release()
    (digests,) = {tuple(sorted(result.digest for result in worker.result(60).results.values())) for worker in workers}
    assert (calls(), len(calls("count")), tasks.claims()) == (WORDS, ROWS, 0)
    alone = trustai.launch(toy(rows=ROWS), root="alone")
    assert digests == tuple(
        sorted(result.digest for result in alone.store.results(tasks.plan.manifest.stages).values())
    )


@pytest.mark.parametrize("leaving", [0, 1], ids=["holder", "helper"])
def test_the_rows_of_a_task_that_stops_go_to_another(toy, leaving):
    hold(*WORDS)
    tasks = Tasks(toy(rows=ROWS), 2)
    workers = [tasks.start(0)]
    until(lambda: tasks.claims() == 4)
    workers.append(tasks.start(1))
    until(lambda: tasks.claims() == 8)
    tasks.stopped.add(leaving)
    assert isinstance(workers.pop(leaving).exception(60), StoppedError)
    release()
    assert not workers[0].result(60).failures
    assert (calls(), len(trustai.Run().table("counts"))) == (WORDS, ROWS)


@pytest.mark.parametrize(("broken", "state"), [(["w1", "w20"], "done"), (["w1", "w2", "w20"], "failed")])
def test_failed_rows_are_tried_once_and_count_against_one_budget(toy, caplog, broken, state):
    caplog.set_level("INFO", "trustai")
    hold(*WORDS)
    for word in broken:
        Path(f"break-{word}").touch()
    tasks = Tasks(toy(rows=ROWS), 2)
    workers = [tasks.start(0), tasks.start(1)]
    until(lambda: tasks.claims() == 8)
    release()
    assert [bool(worker.result(60).failures) for worker in workers] == [state == "failed"] * 2
    assert (trustai.status().state, trustai.status().stages[1].rows_failed) == (state, len(broken))
    assert caplog.text.count("Failed row") == len(broken)


def test_a_task_whose_model_cannot_load_leaves_the_work_to_the_others(toy, script, monkeypatch):
    def broken(spec, placement):
        raise RuntimeError("this GPU has fallen off the bus")

    Path("model").mkdir()
    Path("model/config.json").write_text("{}")
    tasks = Tasks(toy("model: {name: ./model}", rows=ROWS), 2)
    with monkeypatch.context() as node:
        node.setattr("trustai.models.replicas.open_engine", broken)
        assert "fallen off the bus" in str(tasks.start(0).exception(60))
    script.write = lambda request: "fine"
    assert (tasks.start(1).result(60).failures, calls()) == ({}, WORDS)
