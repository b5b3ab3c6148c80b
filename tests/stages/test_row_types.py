import polars as pl
import pytest

from trustai.errors import InputError
from trustai.stages.row_types import parsed


def test_cells_take_their_fields_types():
    rows = pl.DataFrame({"a": ["1", "2"], "b": ["0.5", ""], "c": ["true", "No"], "d": ["1", ""]})
    fields = {"a": int, "b": float | None, "c": bool, "d": str}
    assert parsed(rows, fields).rows() == [(1, 0.5, True, "1"), (2, None, False, "")]


@pytest.mark.parametrize("cell", ["1.5", "one", ""])
def test_a_cell_that_is_not_of_its_type_is_named(cell):
    with pytest.raises(InputError, match=f"The column 'a' holds '{cell}'"):
        parsed(pl.DataFrame({"a": ["1", cell]}), {"a": int})
