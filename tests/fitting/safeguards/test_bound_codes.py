"""A code that training only had beside certain values of another column has no effect of its own."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import oddsmith


def applicants(jobless):
    rng = np.random.default_rng(3)
    job = rng.choice(["clerk", "none", "retired", "trade"], 1200)
    has_income, income = ~np.isin(job, jobless), rng.normal(50, 10, len(job))
    y = rng.random(len(job)) < expit(np.where(has_income, (50 - income) / 10 - 1, 1))
    columns = {"income": np.where(has_income, income, -999), "job": job, "earns": has_income * 1}
    return pl.DataFrame(columns | {"y": y})


@pytest.mark.parametrize(
    ("partner", "jobless"),
    [("job", ["none"]), ("job", ["clerk"]), ("job", ["none", "retired"]), ("earns", ["none"])],
    ids=["level", "reference level", "two levels", "flag"],
)
@pytest.mark.parametrize("is_first", [True, False])
def test_without_them_it_is_as_an_unseen_level(partner, jobless, is_first, tmp_path):
    data = applicants(jobless)
    features = ["income", partner] if is_first else [partner, "income"]
    oddsmith.fit(data, "y", features=features).save(tmp_path / "model.json")
    model = oddsmith.load(tmp_path / "model.json")
    assert set(model.predict(data)["notes"]) == {""}
    lone = {"income": -999, "job": "trade", "earns": 1}
    with pytest.raises(oddsmith.OddsmithError, match=f"never had beside this value of {partner}"):
        model.predict(lone)
    assert model.predict(lone, unseen="null")["probability"].item() is None
    assert "counts as average" in model.predict(lone, unseen="average")["notes"].item()
    assert model.explain(lone, unseen="average").filter(term="income")["contribution"].item() == 0
