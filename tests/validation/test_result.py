import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

import oddsmith
from oddsmith import OddsmithError

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=120)
ROWS = pl.DataFrame(
    {
        "x": X + np.tile([1, 0, 0], 40),
        "case": np.tile([1, 0, 0], 40),
        "set": np.repeat(np.arange(40), 3),
        "grade": np.digitize(X + RANDOM.logistic(size=120), [-1, 1]),
    }
)


def evaluate(target, **options):
    return oddsmith.fit(ROWS, target, features="x", safeguards=False, **options).evaluate(ROWS)


def test_a_measure_asked_for_as_an_attribute_is_pointed_to():
    result = evaluate("case")
    with pytest.raises(AttributeError, match='metric="auc"'):
        _ = result.auc
    assert not hasattr(result, "anything_else")


def test_matched_sets_have_no_risks_to_reclassify_and_no_measures_like_a_plain_fits():
    matched, plain = evaluate("case", matched="set"), evaluate("case")
    with pytest.raises(OddsmithError, match="absolute probability"):
        matched.reclassification(matched)
    for method, other in (
        (plain.reclassification, matched),
        (plain.compare, matched),
        (matched.compare, plain),
    ):
        with pytest.raises(OddsmithError, match="cannot be compared"):
            method(other)


def test_an_ordinal_model_and_a_softmax_are_compared_by_one_auc():
    fits = [oddsmith.fit(ROWS, "grade", features="x", multiclass=kind) for kind in ("ordinal", "softmax")]
    compared = fits[0].evaluate(ROWS).compare(fits[1].evaluate(ROWS)).row(0, named=True)
    risks = (fit.predict(ROWS).select(f"probability_{grade}" for grade in range(3)) for fit in fits)
    expected = [roc_auc_score(ROWS["grade"], table.to_numpy(), multi_class="ovr") for table in risks]
    assert [compared["estimate"], compared["other"]] == pytest.approx(expected)


def test_named_samples_print_side_by_side():
    fit = oddsmith.fit(ROWS, "case", features="x", safeguards=False)
    lines = repr(fit.validate(test={"early": ROWS[:60], "late": ROWS[60:]})).splitlines()
    areas = [roc_auc_score(rows["case"], rows["x"]) for rows in (ROWS, ROWS[:60], ROWS[60:])]
    assert next(line for line in lines if " auc " in line).split()[3::2] == [f"{area:.4f}" for area in areas]


def test_a_cutoff_is_in_the_time_zone_of_its_column():
    hours = pl.datetime(2024, 1, 1, time_zone="Asia/Shanghai") + pl.duration(hours=pl.int_range(pl.len()))
    fit = oddsmith.fit(ROWS.with_columns(opened=hours), "case", features="x", safeguards=False)
    assert fit.validate(date="opened", cutoff="2024-01-05").rows == 24
