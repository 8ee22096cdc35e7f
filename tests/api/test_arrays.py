"""`fit(X, y)`, models as bytes, and what scikit-learn's habits are told."""

import io

import numpy as np
import pytest
import statsmodels.api as sm
from sklearn.metrics import roc_auc_score

import oddsmith
from oddsmith import OddsmithError
from tests.limits import COLUMNS, credit

DATA = credit()
FRAME = DATA.to_pandas().set_axis(np.arange(1000)[::-1])
X, Y = FRAME[COLUMNS], FRAME["y"]
FIT = oddsmith.fit(DATA, "y", features=COLUMNS)


@pytest.mark.parametrize(
    ("rows", "y"),
    [
        (X, Y),
        (X, FRAME[["y"]]),
        (X, DATA["y"]),
        (X, DATA["y"].alias("")),
        (X.assign(y=Y), Y),
        (DATA[COLUMNS], Y.tolist()),
        (X.to_numpy(), Y.to_numpy()),
        (X.to_numpy().tolist(), Y.map({0: "no", 1: "yes"})),
    ],
)
def test_x_and_y_give_the_fit_of_the_whole_table(rows, y):
    fit = oddsmith.fit(rows, y)
    np.testing.assert_allclose(fit.coefficients()["estimate"], FIT.coefficients()["estimate"])
    np.testing.assert_allclose(fit.predict(rows)["probability"], FIT.predict(DATA)["probability"])
    assert fit.evaluate(rows, y).estimates["auc"] == pytest.approx(FIT.evaluate(DATA).estimates["auc"])
    assert X.columns.tolist() == COLUMNS


def test_other_roles_may_be_arrays_and_a_taken_name_is_not_overwritten():
    rows = X.rename(columns={COLUMNS[0]: "y"})
    fit = oddsmith.fit(rows, Y.to_numpy(), offset=FRAME["prior"])
    named = oddsmith.fit(DATA, "y", features=COLUMNS, offset="prior")
    np.testing.assert_allclose(fit.coefficients()["estimate"], named.coefficients()["estimate"])


@pytest.mark.parametrize(
    ("rows", "y"),
    [
        (X.assign(y=Y), Y.map({0: "no", 1: "yes"})),
        (X.assign(y=Y.map({0: "good", 1: "bad"})), Y.to_frame()),
        (X.assign(y=Y + np.linspace(0, 0.9, 1000)), Y == 1),
        (DATA[[*COLUMNS, "y"]], DATA["y"].replace_strict({0: "no", 1: "yes"})),
    ],
)
def test_an_outcome_is_not_predicted_from_the_column_that_it_was_recoded_from(rows, y):
    fit = oddsmith.fit(rows, y)
    np.testing.assert_allclose(fit.coefficients()["estimate"], FIT.coefficients()["estimate"])
    assert [finding.columns for finding in fit.findings if finding.variant == "outcome_source"] == [["y"]]
    assert fit.evaluate(rows, y).estimates["auc"] == pytest.approx(FIT.evaluate(DATA).estimates["auc"])


@pytest.mark.parametrize(
    ("column", "y"),
    [(Y, 1 - Y), (Y, Y == 0), (Y == 1, 1 - Y), (Y.map({0: "no", 1: "yes"}), Y.map({0: "Yes", 1: "No"}))],
)
def test_a_column_that_was_reversed_is_not_read_as_the_outcome_of_new_rows(column, y):
    rows = X.assign(y=column)
    fit = oddsmith.fit(rows, y)
    np.testing.assert_allclose(fit.coefficients()["estimate"], -FIT.coefficients()["estimate"])
    auc = roc_auc_score(1 - Y, fit.predict(rows)["probability"])
    assert fit.evaluate(rows, y).estimates["auc"].value == pytest.approx(auc)
    with pytest.raises(OddsmithError, match="y_"):
        fit.evaluate(rows)


@pytest.mark.parametrize("options", [{}, {"cluster": "patient_id"}, {"exclude": "other"}])
def test_an_outcome_that_was_looked_up_by_patient_keeps_the_clusters(options):
    rows = X.assign(patient_id=np.arange(1000) // 4, **({"other": 1} if "exclude" in options else {}))
    y = rows["patient_id"].map(dict(enumerate(Y)))
    clustered = {"cov_type": "cluster", "cov_kwds": {"groups": rows["patient_id"], "use_correction": False}}
    reference = sm.Logit(y, sm.add_constant(X)).fit(disp=False, **clustered)
    errors = oddsmith.fit(rows, y, **options).coefficients()["std_error"]
    np.testing.assert_allclose(errors, reference.bse * np.sqrt(250 / 249), rtol=1e-6)


@pytest.mark.parametrize("earlier", [np.roll(Y, 1), Y + np.linspace(0, 2.1, 1000)])
def test_an_earlier_measurement_with_the_outcomes_name_stays_a_predictor(earlier):
    fit = oddsmith.fit(X.assign(y=earlier), Y)
    assert "y" in fit.coefficients()["term"]


def test_a_test_set_may_be_a_pair():
    fit = oddsmith.fit(X[:700], Y[:700])
    auc = fit.validate(test=(X[700:], Y[700:])).metrics.filter(metric="auc")["estimate"].item()
    assert auc == pytest.approx(roc_auc_score(Y[700:], fit.predict(X[700:])["probability"]))


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: oddsmith.fit(X, Y[:10]), "has 10 values, but the table has 1,000"),
        (lambda: oddsmith.fit(X, Y.sort_index()), "another index"),
        (lambda: oddsmith.fit(X, np.ones((1000, 2))), "one column"),
        (lambda: oddsmith.fit(X.to_numpy(), Y).predict(FRAME.to_numpy()), "8 columns, but .* of 5"),
        (lambda: FIT.predict(X.to_numpy()), "by name"),
        (lambda: oddsmith.fit(X, Y, C=1.0), "C= is scikit-learn's. Write penalty="),
        (lambda: oddsmith.fit(X, Y, random_state=1), "Write seed="),
        (lambda: oddsmith.fit(X, Y, penalty="l2"), 'Write penalty="ridge"'),
        (lambda: FIT.validate(random_state=1), "Write seed="),
        (lambda: oddsmith.fit(Y, X), r"write fit\(X, y\)"),
        (lambda: oddsmith.fit("y ~ .", FRAME), 'formula="y ~ ."'),
        (lambda: oddsmith.fit(FRAME, "y ~ ."), 'formula="y ~ ."'),
        (lambda: oddsmith.fit(X, Y, family="binomial"), "always logistic"),
        (lambda: oddsmith.fit(X, Y, test_size=0.2), r"Write validate\(test_size="),
        (lambda: FIT.predict(X, threshold=0.2), r"Write set_threshold\("),
        (lambda: oddsmith.fit(X[COLUMNS[0]], Y), "to_frame"),
        (lambda: oddsmith.fit(X.to_numpy()[:, 0], Y), "reshape"),
        (lambda: oddsmith.fit(X.to_numpy(), Y).predict(X.to_numpy()[0]), "reshape"),
        (lambda: (FIT.save(buffer := io.BytesIO()), oddsmith.load(buffer)), "seek"),
        (lambda: oddsmith.load(io.BytesIO()), "is damaged"),
        (lambda: oddsmith.load(3), "not from int"),
        (lambda: FIT.save(b"model.json"), "not to bytes"),
    ],
)
def test_refusals(call, words):
    with pytest.raises(OddsmithError, match=words):
        call()


def test_scikit_learns_attributes_name_ours():
    with pytest.raises(AttributeError, match=r"Write \.predict\(data\)"):
        FIT.predict_proba(X)
    with pytest.raises(AttributeError, match="has no attribute 'coefs'"):
        _ = FIT.coefs
    assert not hasattr(FIT, "coef_")


def test_what_is_advised_for_statsmodels_attributes_gives_their_values():
    theirs = sm.Logit(Y, sm.add_constant(X)).fit(disp=0)
    names = (
        "params bse tvalues pvalues aic bic llf llnull nobs llr llr_pvalue prsquared resid_pearson resid_dev"
    )
    for name in names.split():
        with pytest.raises(AttributeError, match="statsmodels") as refusal:
            getattr(FIT, name)
        ours = eval("FIT" + str(refusal.value).partition("Write ")[2].removesuffix("."))
        np.testing.assert_allclose(ours, getattr(theirs, name), rtol=1e-5, err_msg=name)


def test_a_model_goes_to_and_from_bytes_text_and_open_files(tmp_path):
    data = DATA.select("y", 年龄="age_in_years")
    fit, path = oddsmith.fit(data, "y"), tmp_path / "model.json"
    fit.save(path)
    fit.save(buffer := io.BytesIO())
    assert buffer.getvalue() == path.read_bytes()
    with (tmp_path / "text.json").open("w", encoding="cp1252") as file:
        fit.save(file)
    with path.open("rb") as file:
        sources = [file, buffer.getvalue(), buffer.getvalue().decode(), tmp_path / "text.json"]
        assert all(oddsmith.load(source).predict(data).equals(fit.predict(data)) for source in sources)


def test_damaged_bytes_are_not_quoted():
    FIT.save(buffer := io.BytesIO())
    for content in (buffer.getvalue()[:-9], buffer.getvalue().decode()[:-9], b"\xff" * 9000):
        with pytest.raises(OddsmithError, match="is damaged") as caught:
            oddsmith.load(content)
        assert len(str(caught.value)) < 300
