"""Files of every released format keep opening, whole. They are never rewritten: add new ones beside them."""

import json

import pytest

import oddsmith
from tests.released.cases import in_format_2
from tests.support import BUNDLED, DATA, GERMAN, assert_matches_r, reference

MODELS = DATA / "models"


@pytest.mark.parametrize("path", sorted(MODELS.glob("*.json")), ids=lambda path: path.stem)
def test_nothing_is_lost(path, tmp_path):
    model = oddsmith.load(path)
    model.save(tmp_path / "again.json")
    assert json.loads((tmp_path / "again.json").read_bytes()) == in_format_2(json.loads(path.read_bytes()))
    rows = BUNDLED / json.loads(path.read_bytes())["source"]["name"]
    assert model.evaluate(rows).metrics.filter(metric="accuracy")["estimate"].item() > 0.5
    assert str(model.summary(language="zh"))


@pytest.mark.parametrize("with_baseline", [True, False])
def test_format_1_scores_as_r_does(with_baseline, tmp_path):
    stored = json.loads((MODELS / "format-1-plain.json").read_bytes())
    if not with_baseline:
        del stored["baseline"]
    (tmp_path / "model.json").write_text(json.dumps(stored))
    model = oddsmith.load(tmp_path / "model.json")
    assert_matches_r(model.coefficients(), reference("german_fit")["coefficients"], {"std_error": "se"}, 1e-8)
    scores, columns = (
        model.predict(GERMAN).with_row_index("row", 1),
        {"probability": "probability", "ci_low": "lower"},
    )
    assert_matches_r(scores, reference("german_effects")["predictions"], columns, 1e-7, ["row"])
