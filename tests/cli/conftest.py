import pytest

import oddsmith
from tests.synthetic import FEATURES, loans


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = loans().select(*FEATURES, "y")
    data.write_csv("loans.csv")
    oddsmith.fit(data, "y").save("saved.json")
    return tmp_path
