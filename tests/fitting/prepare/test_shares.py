"""With trials, the outcome may be the share of them that were events."""

import polars as pl
import pytest

import oddsmith
from oddsmith import OddsmithError
from tests.support import DATA

TRAP = DATA / "traps" / "proportion-outcome.csv"


def test_shares_are_fitted_as_r_does():
    table = oddsmith.fit(TRAP, "share", trials="n").coefficients()
    assert table.filter(term="dose")["estimate"].item() == pytest.approx(0.382927, abs=1e-6)


def test_a_share_that_no_count_gives_is_refused():
    data = pl.read_csv(TRAP).with_columns(n=3)
    with pytest.raises(OddsmithError, match="not a whole number of events"):
        oddsmith.fit(data, "share", trials="n")


def test_shares_in_one_part_and_counts_in_another_are_refused(tmp_path):
    data = pl.concat([pl.read_csv(TRAP)] * 100)
    data.write_parquet(tmp_path / "a.parquet")
    data.with_columns(share=(pl.col("share") * pl.col("n")).round()).write_parquet(tmp_path / "b.parquet")
    for memory in (None, "20kB"):
        with pytest.raises(OddsmithError, match='"share"'):
            oddsmith.fit(tmp_path, "share", trials="n", memory=memory)
