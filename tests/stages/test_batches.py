import polars as pl
import pytest

from trustai.models.group import Group
from trustai.stages.batches import map_batches


def test_a_kill_costs_one_batch(tmp_path):
    rows, seen = pl.DataFrame({"x": range(7)}), []

    def double(batch):
        seen.append(batch["x"][0])
        if seen == [0, 3]:
            raise KeyboardInterrupt
        return batch * 2

    with pytest.raises(KeyboardInterrupt):
        map_batches(rows, double, 3, tmp_path, Group(), lambda *_: None)
    assert map_batches(rows, double, 3, tmp_path, Group(), lambda *_: None).equals(rows * 2)
    assert seen == [0, 3, 3, 6]
