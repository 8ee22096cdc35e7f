import pytest
import statsmodels.formula.api as smf

import oddsmith
from tests.support import GERMAN, r_data

LOW_WEIGHT = "low ~ age + C(race) + smoke + lwt"


@pytest.fixture(scope="session")
def german():
    return oddsmith.fit(GERMAN, "creditability", event="bad")


@pytest.fixture(scope="session")
def birthwt():
    return r_data("MASS", "birthwt").drop("bwt")


@pytest.fixture(scope="session")
def housing():
    return oddsmith.fit(
        r_data("MASS", "housing"),
        "Sat",
        weights="Freq",
        weight_type="frequency",
        multiclass="softmax",
        reference=dict.fromkeys(["Sat", "Infl", "Cont"], "High"),
    )


@pytest.fixture(scope="session")
def low_weight(birthwt):
    return oddsmith.fit(birthwt, formula=LOW_WEIGHT)


@pytest.fixture(scope="session")
def peer(birthwt):
    """Its coefficients are the intercept, race 2, race 3, age, smoke and lwt."""
    return smf.logit(LOW_WEIGHT, birthwt.to_pandas()).fit(disp=0, tol=1e-12)
