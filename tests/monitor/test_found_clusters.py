"""An identifier that the fit found for itself asks nothing of new rows."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import oddsmith
from tests.support import DATA

PANEL = pl.read_csv(DATA / "traps" / "panel-repeated-id.csv").rename({"patient_id": "subject"})
WITH_BLANKS = PANEL.with_columns(subject=pl.when(pl.int_range(pl.len()) % 50 != 7).then("subject"))
DRIFT = pl.col("x1") + 3


@pytest.mark.parametrize("training", [PANEL, WITH_BLANKS], ids=["whole", "blanks"])
@pytest.mark.parametrize("batch", [PANEL, WITH_BLANKS], ids=["whole", "blanks"])
def test_a_refit_finds_the_clusters_again(training, batch):
    model = oddsmith.fit(training, "y")
    assert model.monitor(batch).status == "stable"
    result = model.monitor(batch := batch.with_columns(DRIFT), refit=True)
    assert result.challenger.statistics()["clusters"] == 80 + batch["subject"].null_count()
    assert_frame_equal(result.challenger.coefficients(), oddsmith.fit(batch, "y").coefficients())


def test_an_identifier_with_few_values_does_not_become_a_predictor():
    batch = PANEL.with_columns(DRIFT, pl.col("subject") % 10)
    challenger = oddsmith.fit(PANEL, "y").monitor(batch, refit=True).challenger
    assert "subject" not in challenger.coefficients()["term"]


def test_a_named_cluster_may_not_be_blank():
    with pytest.raises(oddsmith.OddsmithError, match="subject"):
        oddsmith.fit(PANEL, "y", cluster="subject").monitor(WITH_BLANKS)
