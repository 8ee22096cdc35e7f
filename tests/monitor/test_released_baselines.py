"""The baselines that release 0.1.0 saved are still monitored."""

import polars as pl
import pytest

import oddsmith
from tests.released.cases import MODEL_CASES, MODELS, members, stored_rows


@pytest.mark.parametrize("name", list(MODEL_CASES)[::4])
def test_the_training_rows_raise_no_alarm_and_other_units_do(name, tmp_path):
    (path := tmp_path / "model.json").write_bytes(members(MODELS)[f"{name}/model.json"])
    model, rows = oddsmith.load(path), stored_rows(MODELS, MODEL_CASES[name].training_rows)
    assert not model.monitor(rows).columns["alarm"].any()
    result = model.monitor(rows.with_columns(pl.col("age") * 12))
    assert result.columns.filter("alarm")["column"].to_list() == ["age"]
    assert "Alarm. age is far outside" in str(result)
