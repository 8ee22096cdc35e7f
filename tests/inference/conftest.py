import pytest

import oddsmith
from tests.support import GERMAN, r_data


@pytest.fixture(scope="session")
def german():
    return oddsmith.fit(GERMAN, "creditability", event="bad")


@pytest.fixture(scope="session")
def birthwt():
    return r_data("MASS", "birthwt").drop("bwt")


@pytest.fixture(scope="session")
def housing():
    return oddsmith.fit(
        r_data("MASS", "housing"), "Sat", weights="Freq", weight_type="frequency", multiclass="softmax"
    )
