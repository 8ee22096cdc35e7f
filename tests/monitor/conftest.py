import pytest

import oddsmith
from tests.monitor.books import book


@pytest.fixture(scope="session")
def training():
    return book(4000, 0)


@pytest.fixture(scope="session")
def model_file(training, tmp_path_factory):
    path = tmp_path_factory.mktemp("monitor") / "model.json"
    oddsmith.fit(training, "y").save(path)
    return path


@pytest.fixture(scope="session")
def model(model_file):
    return oddsmith.load(model_file)
