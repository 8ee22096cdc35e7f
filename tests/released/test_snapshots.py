"""What each release since 0.2.0 saved opens whole, and answers as it did."""

import io
import json
import pickle

import pytest

import oddsmith
from tests.released.cases import assert_close, members, stored_json, stored_rows
from tests.released.snapshot import estimator_answers, model_answers
from tests.support import DATA

SNAPSHOTS = sorted((DATA / "released").glob("*/snapshot.zip"))


def stored(file):
    return [
        pytest.param(archive, name, id=f"{archive.parent.name}-{name}")
        for archive in SNAPSHOTS
        for name in (member.removesuffix(f"/{file}") for member in members(archive) if member.endswith(file))
    ]


def test_this_release_has_its_snapshot():
    assert oddsmith.__version__ in [archive.parent.name for archive in SNAPSHOTS]


@pytest.mark.parametrize(("archive", "name"), stored("model.json"))
def test_a_model_file(archive, name):
    content = members(archive)[f"{name}/model.json"]
    model = oddsmith.load(content)
    found = model_answers(model, stored_rows(archive, "new.parquet"))
    assert_close(found, stored_json(archive, f"{name}/expected.json"), 1e-10, 1e-12)
    model.save(again := io.BytesIO())
    assert json.loads(again.getvalue()) == json.loads(content)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize(("archive", "name"), stored("estimator.pickle"))
def test_a_pickled_estimator(archive, name):
    estimator = pickle.loads(members(archive)[f"{name}/estimator.pickle"])
    found = estimator_answers(estimator, stored_rows(archive, "new.parquet"))
    assert_close(found, stored_json(archive, f"{name}/expected.json"), 1e-10, 1e-12)
