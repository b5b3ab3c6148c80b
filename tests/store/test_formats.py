"""format_1 is a store as the first release wrote it. Never write it again: later releases must open it as it is."""

import shutil
from pathlib import Path

import pytest

import trustai
from trustai.errors import InputError


@pytest.fixture
def stored(root):
    return shutil.copytree(Path(__file__).with_name("format_1"), root)


def test_a_store_of_format_1_opens_whole(stored):
    run = trustai.Run("snowball")
    assert trustai.status(run).state == "done"
    lengths = {name: len(run.table(name)) for name in run.results.names()}
    assert lengths.items() >= {"answers": 8, "metrics": 26, "summary": 26, "ratings": 2}.items()
    assert run.summary.filter(metric="error_rate")["estimate"].to_list() == [0.5, 0.5]
    assert run.table("agreement")["between", "n"].rows() == [("human-judge", 1)]
    assert "prime number" in trustai.report(run).read_text()
    assert trustai.gc() == []
    assert trustai.resume(run).metrics.equals(run.metrics)


def test_a_later_format_is_refused(stored):
    (stored / "store.json").write_text('{"format": 2}')
    for operation in (trustai.status, trustai.gc):
        with pytest.raises(InputError, match=r"has format 2.*Upgrade trustai"):
            operation()
