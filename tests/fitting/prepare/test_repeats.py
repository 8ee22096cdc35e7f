"""Rows that repeat an identifier, or each other, are clusters though nobody said so."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from scipy.special import expit

import oddsmith
from oddsmith import OddsmithError, Option
from tests.support import BUNDLED, DATA, GERMAN, outside_data, r_data
from tests.synthetic import assert_same_table, loans

PANEL = pl.read_csv(DATA / "traps" / "panel-repeated-id.csv")
PREDICTORS = ["visit", "x1", "x2", "x3", "x4", "x5", "x6"]
PATIENT = pl.col("patient_id") - 1001
UNNAMED = PANEL.drop("patient_id")
ROUTES = pytest.mark.parametrize("memory", [None, "30kB"])


def peer_errors(data, predictors, groups=None, target="y"):
    """From statsmodels, with G / (G - 1) for clusters."""
    model = sm.GLM(
        data[target].to_numpy(), sm.add_constant(data[predictors].to_numpy()), sm.families.Binomial()
    )
    if groups is None:
        return model.fit(tol=1e-12).bse
    names, codes = np.unique(groups, return_inverse=True)
    fit = model.fit(tol=1e-12, cov_type="cluster", cov_kwds={"groups": codes, "use_correction": False})
    return fit.bse * np.sqrt(len(names) / (len(names) - 1))


def errors(fit):
    return pytest.approx(fit.coefficients()["std_error"].to_numpy(), rel=1e-5)


def finding(fit, code):
    return next((found for found in fit.findings if found.code == code), None)


@pytest.fixture
def fit_file(tmp_path):
    def fit(data, memory, target="y", **options):
        data.write_csv(tmp_path / "rows.csv")
        result = oddsmith.fit(tmp_path / "rows.csv", target, memory=memory, **options)
        assert bool(finding(result, "streamed")) == bool(memory)
        return result

    return fit


@ROUTES
@pytest.mark.parametrize(
    "choice", [{}, {"features": PREDICTORS}, {"exclude": "patient_id"}, {"formula": "y ~ ."}]
)
def test_a_panel(fit_file, memory, choice):
    fit = fit_file(PANEL, memory, **choice)
    assert peer_errors(PANEL, PREDICTORS, PANEL["patient_id"]) == errors(fit)
    assert fit.coefficients()["std_error"][-1] == pytest.approx(0.132, abs=1e-3)
    assert "safeguards=False" in finding(fit, "repeated_identifier").message


@ROUTES
def test_without_safeguards_it_is_only_reported(fit_file, memory):
    fit = fit_file(PANEL, memory, safeguards=False)
    assert peer_errors(PANEL, PREDICTORS) == errors(fit)
    assert finding(fit, "repeated_identifier").remedies == [Option("cluster", "patient_id")]


def test_ohio():
    data = r_data("geepack", "ohio")
    assert peer_errors(data, ["age", "smoke"], data["id"], "resp") == errors(oddsmith.fit(data, "resp"))


@pytest.mark.parametrize(
    "name",
    [
        "subject",
        "Patient",
        "ptid",
        "USUBJID",
        "客户号",
        "患者编号",
        "household_no",
        "custNo",
        "school",
        "id_firm",
    ],
)
@pytest.mark.parametrize("form", [PATIENT + 1, PATIENT * 7919.0, pl.format("K-{}", PATIENT)], ids=str)
def test_other_names_and_forms(name, form):
    data = PANEL.with_columns(form.alias(name)).drop("patient_id").sample(fraction=1, shuffle=True, seed=0)
    assert peer_errors(data, PREDICTORS, data[name]) == errors(oddsmith.fit(data, "y"))


@pytest.mark.parametrize("levels", [["patient_id"], ["patient_id", "visit"]])
def test_an_identifier_in_the_index_of_pandas(levels):
    data = PANEL.to_pandas().set_index(levels)
    fit = oddsmith.fit(data, "y")
    assert peer_errors(PANEL, list(data.columns[:-1]), PANEL["patient_id"]) == errors(fit)
    expected = oddsmith.fit(PANEL, "y", features=list(data.columns[:-1])).evaluate(PANEL).metrics
    assert fit.evaluate(data).metrics.equals(expected) and fit.evaluate(PANEL).metrics.equals(expected)
    assert fit.evaluate(UNNAMED).metrics.height


def test_digests_need_no_name():
    data = PANEL.with_columns(who=pl.format("5f3a9c1e7b2d4f6a8c0e9d7b{}", "patient_id")).drop("patient_id")
    assert oddsmith.fit(data, "y").statistics()["clusters"] == 80


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("state", [f"state {row % 40}" for row in range(960)]),
        ("occupation_code", np.arange(960) % 40),
        ("diagnosis_id", [f"P{row % 40:03d}" for row in range(960)]),
        ("subject", [chr(65 + row % 24) * 3 for row in range(960)]),
        ("patients", np.arange(960) % 40),
        ("paid", np.arange(960) % 40),
        ("school", np.random.default_rng(0).normal(14, 4, 960).round().clip(0)),
        ("account", np.random.default_rng(0).lognormal(7, 1, 960).round()),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_category_or_a_quantity_stays_a_predictor(name, values):
    fit = oddsmith.fit(loans(960).select("age", "income", "y").with_columns(pl.Series(name, values)), "y")
    assert "clusters" not in fit.statistics()
    assert name in fit.coefficients()["term"]


@pytest.mark.parametrize(("count", "clusters"), [(19, None), (20, 20)])
def test_twenty_values_are_needed(count, clusters):
    fit = oddsmith.fit(loans().select("income", "y", site_id=pl.int_range(600) % count), "y")
    assert fit.statistics().get("clusters") == clusters


@ROUTES
def test_a_few_repeats_among_many_unique(fit_file, memory):
    data = loans(3000).select("age", "income", "y", customer_id=pl.int_range(3000) % 2995)
    assert fit_file(data, memory).statistics()["clusters"] == 2995
    assert "clusters" not in fit_file(data[:2995], memory).statistics()


@ROUTES
@pytest.mark.parametrize("form", [PATIENT, pl.format("K{}", PATIENT)], ids=str)
def test_a_row_with_no_identifier_stands_alone(fit_file, memory, form):
    row = pl.int_range(pl.len())
    data = PANEL.with_columns(patient_id=pl.when(row % 50 != 7).then(form))
    groups = data.select(pl.col("patient_id").cast(pl.String).fill_null(pl.format("row {}", row))).to_series()
    fit = fit_file(data, memory)
    assert peer_errors(data, PREDICTORS, groups) == errors(fit)
    assert fit.evaluate(data).metrics.height


@ROUTES
def test_of_nested_identifiers_the_coarsest(fit_file, memory):
    data = PANEL.with_columns(household_id=PATIENT // 2, clinic_id=PATIENT // 20, record_id=pl.int_range(960))
    fit = fit_file(data, memory)
    assert peer_errors(data, PREDICTORS, data["household_id"]) == errors(fit)
    assert finding(fit, "repeated_identifier").values["finer"] == ["patient_id"]


@ROUTES
def test_crossed_identifiers_stop_the_fit(fit_file, memory):
    data = PANEL.with_columns(rater_id=pl.int_range(960) % 31)
    with pytest.raises(OddsmithError, match=r"rater_id, patient_id .* crossed") as refusal:
        fit_file(data, memory)
    assert refusal.value.remedies == [Option("cluster", "rater_id"), Option("safeguards", False)]
    assert peer_errors(data, PREDICTORS, data["rater_id"]) == errors(
        fit_file(data, memory, cluster="rater_id")
    )


@pytest.mark.parametrize(
    "option", [{"select": "aic"}, {"covariance": "HC3"}, {"covariance": "model"}], ids=str
)
@pytest.mark.parametrize(
    "data", [PANEL, pl.concat([loans(200)["income", "age", "y"]] * 2)], ids=["id", "copies"]
)
def test_what_needs_independent_rows_is_refused_with_ways_out(data, option):
    with pytest.raises(OddsmithError, match=r"patient_id|copies") as refusal:
        oddsmith.fit(data, "y", **option)
    for remedy in refusal.value.remedies:
        assert oddsmith.fit(data, "y", **option | {remedy.name: remedy.value}).coefficients().height


def test_the_model_file_keeps_the_cause(tmp_path):
    fit = oddsmith.fit(PANEL, "y")
    fit.save(tmp_path / "model.json")
    model = oddsmith.load(tmp_path / "model.json")
    assert_same_table(model.coefficients(), fit.coefficients())
    for ask in (lambda: model.coefficients(interval="profile"), lambda: fit.model_test("lr")):
        with pytest.raises(OddsmithError, match=r'"patient_id" is an identifier.*safeguards=False'):
            ask()


@pytest.mark.parametrize("fit", [oddsmith.fit, oddsmith.scorecard])
def test_validation_is_that_of_named_clusters(fit):
    # The panel's own columns are noise, of which a scorecard keeps none.
    panel = PANEL.with_columns(signal=pl.col("y") + np.random.default_rng(0).normal(size=len(PANEL)))
    found, named = (
        fit(panel, "y", **option).validate(repeats=1) for option in ({}, {"cluster": "patient_id"})
    )
    assert found.metrics.equals(named.metrics)


def normal_rows(count, width, seed=0, digits=6, slope=1.0):
    random = np.random.default_rng(seed)
    values = random.normal(size=(count, width)).round(digits)
    return pl.DataFrame(values).select(
        pl.all().name.prefix("x_"), y=(random.random(count) < expit(slope * values[:, 0])) * 1
    )


@ROUTES
@pytest.mark.parametrize(("width", "digits"), [(1, 6), (3, 2), (30, 1)])
def test_a_table_appended_to_itself(fit_file, memory, width, digits):
    once = normal_rows(1500, width, digits=digits)
    twice = pl.concat([once, once])
    fit = fit_file(twice.with_row_index("row_id"), memory)
    groups = twice.select(pl.struct(once.columns[:-1]).rank("dense")).to_series()
    assert peer_errors(twice, once.columns[:-1], groups) == errors(fit)
    assert finding(fit, "copied_rows").values["share"] == pytest.approx(0.5, abs=0.02)
    plain = fit_file(twice, memory, safeguards=False)
    assert peer_errors(twice, once.columns[:-1]) == errors(plain)
    assert finding(plain, "copied_rows").variant == "ignored"


@ROUTES
def test_a_join_that_fanned_out(fit_file, memory):
    rows = np.repeat(np.arange(1000), np.random.default_rng(1).choice([1, 1, 1, 1, 2, 5], 1000))
    data = normal_rows(1000, 2)[rows].with_columns(payment=np.random.default_rng(2).lognormal(size=len(rows)))
    assert peer_errors(data, data.columns[:2], rows) == errors(fit_file(data, memory, exclude="payment"))


def test_a_full_design_appended_to_itself():
    assert oddsmith.fit(pl.concat([UNNAMED] * 2), "y").statistics()["clusters"] == len(UNNAMED)


def test_unused_columns_show_that_discrete_rows_are_copies():
    fit = oddsmith.fit(pl.concat([loans(500)] * 3), "y", features=["plan", "region"])
    assert fit.statistics()["clusters"] == 500


@pytest.mark.parametrize("dtype", [pl.Int64, pl.Float64])
def test_whole_numbers_count_alike_as_integers_and_as_floats(dtype):
    once = loans(3000).select("y", "plan", "region", cents=(1e4 * pl.col("income")).round().cast(dtype))
    twice = pl.concat([once, once]).sort("cents")
    numbered = twice.select((3 * pl.row_index("entry")).cast(dtype), pl.all())
    assert oddsmith.fit(numbered, "y", features=["plan", "region"]).statistics()["clusters"] == 3000


def test_copies_in_a_table_that_is_only_sampled():
    once = normal_rows(30_000, 3, digits=2).with_columns(x=np.arange(30_000) % 997)
    assert finding(oddsmith.fit(pl.concat([once, once[:8000]]), "y"), "copied_rows")


def test_copies_do_not_flatter_validation():
    noise = pl.concat([normal_rows(80, 20, slope=0)] * 5)
    aucs = [
        oddsmith.fit(noise, "y", safeguards=on).validate(repeats=1).metrics.filter(metric="auc")
        for on in (True, False)
    ]
    assert aucs[0]["estimate"].item() < 0.6 < 0.7 < aucs[1]["estimate"].item()


def replicates():
    """Ten separate cases at each of 60 settings."""
    settings = normal_rows(60, 3)[np.repeat(np.arange(60), 10)]
    return settings.with_columns(
        y=(np.random.default_rng(3).random(600) < expit(settings[:, 0].to_numpy())) * 1
    )


ALIKE_BY_CHANCE = {
    "categories": lambda: loans(3000)["region", "plan", "y"],
    "ages": lambda: loans(3000)["age", "region", "plan", "y"],
    "rounded": lambda: normal_rows(2000, 2, digits=1),
    "steep": lambda: normal_rows(2000, 1, digits=2, slope=8),
    "replicates": replicates,
    "answers": lambda: (
        r_data("psych", "bfi").select("A1", "A2", "A3", "A4", "A5", y=pl.col("gender") - 1).drop_nulls()
    ),
    "german": lambda: oddsmith.read(GERMAN).rename({"creditability": "y"}).with_columns(pl.col("y") == "bad"),
    "spambase": lambda: (
        oddsmith.read(BUNDLED / "spambase.csv").with_columns(y=pl.col("type") == "spam").drop("type")
    ),
    "titanic": lambda: pl.read_csv(outside_data("titanic.csv")).rename({"Survived": "y"}).drop("Age"),
}


@pytest.mark.parametrize("name", ALIKE_BY_CHANCE)
def test_rows_that_are_alike_by_chance_are_left_alone(name):
    assert "clusters" not in oddsmith.fit(ALIKE_BY_CHANCE[name](), "y").statistics()
