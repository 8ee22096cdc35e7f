import json

import pytest

import oddsmith
from tests.synthetic import FEATURES, loans


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.json"
    oddsmith.fit(loans(), "y", features=FEATURES).save(path)
    return path.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "damage",
    [
        lambda model: model["coefficients"][0].pop(),
        lambda model: model["coefficients"][0].__setitem__(1, None),
        lambda model: model["uncertainty"]["covariance"].pop(),
        lambda model: model["design"]["variables"]["plan"]["levels"].pop(),
        lambda model: model["design"]["variables"].pop("age"),
        lambda model: model["design"]["variables"]["age"].pop("low"),
        lambda model: model["design"]["terms"][0]["factors"][0].update(function="eval"),
        lambda model: model["findings"].append({"code": "made_up", "severity": "info"}),
        lambda model: model.update(threshold={"value": 7}),
        lambda model: model.pop("outcome"),
        lambda model: model["outcome"]["classes"].append("a third"),
        lambda model: model["outcome"].update(link="ovr"),
        lambda model: model["baseline"].update(cluster_size=0),
    ],
)
def test_a_damaged_file_is_refused(saved, damage, tmp_path):
    model = json.loads(saved)
    damage(model)
    (tmp_path / "model.json").write_text(json.dumps(model))
    with pytest.raises(oddsmith.OddsmithError, match="damaged"):
        oddsmith.load(tmp_path / "model.json")


@pytest.mark.parametrize("content", [b"", b"[]", b"\x80\x04pickle", b'{"format": 1, "package_'])
def test_another_kind_of_file_is_refused(content, tmp_path):
    (tmp_path / "model.json").write_bytes(content)
    with pytest.raises(oddsmith.OddsmithError, match="not an oddsmith model"):
        oddsmith.load(tmp_path / "model.json")


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "model.json").write_text('{"format": 99, "package_version": "9.0", "anything": []}')
    with pytest.raises(oddsmith.OddsmithError, match=r"newer version, oddsmith 9\.0"):
        oddsmith.load(tmp_path / "model.json")


def test_an_unknown_family_is_refused(tmp_path):
    """Its equations are as many as a softmax model's, which it must not be taken for."""
    path = tmp_path / "model.json"
    oddsmith.fit(loans(), "grade", features=FEATURES, multiclass="softmax").save(path)
    model = json.loads(path.read_bytes())
    model["outcome"]["link"] = "stereotype"
    path.write_text(json.dumps(model))
    with pytest.raises(oddsmith.OddsmithError, match='the family "stereotype"') as caught:
        oddsmith.load(path)
    assert caught.value.code == "model_unknown_family"


def test_the_fingerprint_follows_the_values_and_not_their_order(saved, tmp_path):
    def fingerprint(data):
        oddsmith.fit(data, "y", features=FEATURES).save(tmp_path / "model.json")
        return json.loads((tmp_path / "model.json").read_text(encoding="utf-8"))["source"]["fingerprint"]

    changed = loans()
    changed[5, "age"] += 1
    assert (
        fingerprint(loans().reverse()) == json.loads(saved)["source"]["fingerprint"] != fingerprint(changed)
    )


def test_the_file_does_not_grow_with_the_rows(saved, tmp_path):
    oddsmith.fit(loans(30_000), "y", features=FEATURES).save(tmp_path / "model.json")
    assert (tmp_path / "model.json").stat().st_size < 2 * len(saved)
