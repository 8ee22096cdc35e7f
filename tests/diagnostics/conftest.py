import pytest

import oddsmith
from tests.support import GERMAN


@pytest.fixture(scope="module")
def german():
    return oddsmith.fit(GERMAN, "creditability", event="bad")
