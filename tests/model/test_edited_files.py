"""An edited model file works or is refused in words, and a model file names no rare level."""

import contextlib
import json

import numpy as np
import polars as pl
import pytest

import oddsmith
from tests.synthetic import loans


def places(content, path=()):
    """Every field, and the first item of every list."""
    keys = content if isinstance(content, dict) else [0] if isinstance(content, list) and content else []
    for key in keys:
        yield (*path, key)
        yield from places(content[key], (*path, key))


def edited(text, path, is_deleted):
    content = parent = json.loads(text)
    for key in path[:-1]:
        parent = parent[key]
    value = parent[path[-1]]
    if is_deleted:
        del parent[path[-1]]
    else:
        parent[path[-1]] = "mine" if isinstance(value, str) else 0 if value is None else type(value)()
    return json.dumps(content)


@pytest.mark.parametrize("is_scorecard", [False, True])
def test_no_edit_ends_in_a_traceback(is_scorecard, tmp_path):
    data = loans(400).filter((pl.col("region") != "west") | (pl.col("plan") != "pro"))
    is_blank = (pl.col("y") == 1) & (pl.col("trials") == 2)
    data = data.with_columns(
        age=pl.when(is_blank).then(None).when(pl.col("count") == 3).then(-999).otherwise("age")
    )
    if is_scorecard:
        fit = oddsmith.scorecard(data, "y", features=["age"])
    else:
        fit = oddsmith.fit(data, formula="y ~ age + region * plan", imputations=2)
    fit.validate(folds=2, repeats=1)
    fit.save(tmp_path / "model.json")
    content = json.loads((tmp_path / "model.json").read_bytes())
    for name in ("baseline", "findings"):
        content[name] = None if name == "baseline" else []
    content["validated"]["metrics"] = {"auc": content["validated"]["metrics"]["auc"]}
    opened = []
    for path in places(content):
        for is_deleted in (True, False):
            (tmp_path / "edited.json").write_text(edited(json.dumps(content), path, is_deleted))
            with contextlib.suppress(oddsmith.OddsmithError):
                model = oddsmith.load(tmp_path / "edited.json")
                model.predict(data.head(20), unseen="average")
                opened.append(str(model.summary()))
    assert 0 < len(opened) < 2 * len(list(places(content)))


@pytest.mark.parametrize("build", [oddsmith.fit, oddsmith.scorecard])
def test_pooled_levels_are_not_named(build, tmp_path):
    rng = np.random.default_rng(0)
    employers = [f"Sole trader no. {number}" for number in range(40)] + [*rng.choice(["Acme", "Globex"], 400)]
    data = pl.DataFrame(
        {"employer": employers, "y": rng.random(440) < np.where(np.arange(440) < 40, 0.7, 0.2)}
    )
    fit = build(data, "y", pool_rare=5)
    fit.save(tmp_path / "model.json")
    assert "trader" not in (tmp_path / "model.json").read_text(encoding="utf-8")
    rows = pl.DataFrame({"employer": ["Sole trader no. 3", "Never seen"]})
    scored = oddsmith.load(tmp_path / "model.json").predict(rows)
    assert scored["probability"].to_list() == pytest.approx([data.head(40)["y"].mean()] * 2, abs=0.005)
    assert scored["notes"].str.contains("rare or new level").all()
