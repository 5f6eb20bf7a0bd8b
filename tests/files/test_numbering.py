"""Names keep their ids from block to block."""

import numpy as np
import polars as pl
import pytest

from loadfuse.results.numbering import Numbering


@pytest.mark.parametrize("distinct", [1, 20, 200_000])
def test_ids_count_up_in_order_of_first_appearance(distinct):
    numbering, expected = Numbering(), {}
    for block in np.random.default_rng(0).integers(distinct, size=(3, 100_000)):
        names = [f"/item/{number}" for number in block]
        ids = [expected.setdefault(name, len(expected)) for name in names]
        assert numbering.ids(label=pl.Series(names), engine=pl.Series(["one"])).tolist() == ids
    assert numbering.names["label"].to_list() == list(expected)
