"""Every pair of options gives a model that can be updated, or says to refit it."""

import numpy as np
import pytest

import oddsmith
from tests.pairs import CORE_WORKING, build, table, weights_of


@pytest.mark.slow
@pytest.mark.parametrize("pair", CORE_WORKING, ids="+".join)
def test_an_update_predicts_as_many_events_as_there_are(pair, tmp_path):
    table(0, pair).write_parquet(tmp_path / "rows.parquet")
    fit, new = build(pair, tmp_path / "rows.parquet"), table(1, pair)
    assert fit.update(new, "refit").statistics()["rows_read"] == len(new)
    for method in ("intercept", "slope"):
        if fit._record.family.supports("groups") or not fit._record.family.supports("calibration"):
            with pytest.raises(oddsmith.OddsmithError, match="refit"):
                fit.update(new, method)
            continue
        fit.update(new, method).save(tmp_path / "model.json")
        model = oddsmith.load(tmp_path / "model.json")
        weights, shares = weights_of(pair, new)
        assert np.average(model.predict(new)["probability"] - shares, weights=weights) == pytest.approx(
            0, abs=1e-8
        )
        assert not model.monitor(new).alarm
        assert str(model.summary()) and str(model.summary(model.evaluate(new)))
