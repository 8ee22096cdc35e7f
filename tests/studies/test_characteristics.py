import numpy as np
import polars as pl
import pytest
from scipy import stats

import oddsmith
from oddsmith.studies.group_tests import fisher_test
from tests.studies.samples import SURVEY, R, pima

COLUMNS = ["bp", "ped", "glu", "parity", "older", "untied"]


def row(table, term):
    return table.filter(term=term).row(0, named=True)


def result(table, term):
    return [row(table, term)[name] for name in ("statistic", "p_value")]


def test_two_groups_as_r():
    table, expected = (
        oddsmith.table_one(pima(), "y", features=COLUMNS, summaries={"glu": "median"}),
        R["table_one"],
    )
    assert table.select("overall", "0", "1").row(0) == ("332", "223", "109")
    assert result(table, "bp") == pytest.approx(expected["welch"])
    assert row(table, "bp")["smd"] == pytest.approx(expected["smd"])
    assert row(table, "bp")["1"] == "{:.1f} ± {:.1f}".format(*expected["mean_sd"])
    assert row(table, "glu")["1"] == "{:.1f} ({:.1f}, {:.1f})".format(*expected["quartiles"])
    assert row(table, "ped")["summary"] == "median"
    assert row(table, "ped")["p_value"] == pytest.approx(expected["mann_whitney"])
    assert result(table, "parity") == pytest.approx(expected["chi_square"])


def test_a_flag_is_one_count_with_the_usual_smd():
    table = oddsmith.table_one(pima(), "y", features="older").filter(term="older")
    low, high = pima().group_by("y").agg(pl.col("older").mean()).sort("y")["older"]
    assert table.select("level", "1").rows() == [("1", f"{109 * high:.0f} ({100 * high:.1f})")]
    assert table["smd"].item() == pytest.approx(
        (high - low) / np.sqrt((low * (1 - low) + high * (1 - high)) / 2)
    )


def test_three_groups_as_r():
    table = oddsmith.table_one(pima(), "parity", features=["bp", "ped"])
    assert result(table, "bp") == pytest.approx(R["table_one"]["anova"])
    assert result(table, "ped") == pytest.approx(R["table_one"]["kruskal"])


def test_small_counts_take_fishers_test():
    small = pima().head(40).with_columns(band=(pl.col("bp") > 65).cast(int) + (pl.col("bp") > 75))
    for by, case in (("y", "fisher"), ("band", "fisher_three")):
        found = row(oddsmith.table_one(small, by, features="parity", safeguards=False), "parity")
        assert (found["test"], found["p_value"]) == ("fisher", pytest.approx(R["table_one"][case]))


def test_a_table_too_large_to_enumerate_is_simulated():
    table = np.random.default_rng(0).poisson(60, (5, 4))
    found = fisher_test(table)
    assert found.test == "fisher_simulated"
    assert found.p_value == pytest.approx(stats.chi2_contingency(table).pvalue, abs=0.02)


def test_a_survey_as_r():
    expected = R["survey_table_one"]
    table = oddsmith.table_one(pima(), "y", features=COLUMNS, summaries={"glu": "median"}, **SURVEY)
    assert row(table, "bp")["p_value"] == pytest.approx(expected["mean"])
    assert row(table, "untied")["p_value"] == pytest.approx(expected["rank"])
    assert result(table, "parity") == pytest.approx(expected["rao_scott"])
    assert row(table, "bp")["1"] == "{:.1f} ± {:.1f}".format(*expected["mean_sd"])
    assert row(table, "glu")["1"] == "{:.1f} ({:.1f}, {:.1f})".format(*expected["quartiles"])
    assert row(table, "older")["1"] == f"{pima().filter(y=1)['older'].sum()} ({expected['share']:.1f})"
    three = oddsmith.table_one(pima(), "parity", features="bp", **SURVEY)
    assert row(three, "bp")["p_value"] == pytest.approx(expected["anova"])
    plain = oddsmith.table_one(
        pima(), "y", features="parity", weights="w", weight_type="sampling", safeguards=False
    )
    assert result(plain, "parity") == pytest.approx(expected["no_clusters"])


def test_frequency_weights_are_repeated_rows():
    data, options = pima().select("y", "w", *COLUMNS), {"features": COLUMNS, "safeguards": False}
    weighted = oddsmith.table_one(data, "y", weights="w", weight_type="frequency", **options)
    repeated = oddsmith.table_one(data[np.repeat(np.arange(332), data["w"])], "y", **options)
    assert weighted["1"].equals(repeated["1"])
    assert weighted["p_value"][1:].to_list() == pytest.approx(repeated["p_value"][1:].to_list())


def test_gaps_and_codes_are_counted_as_missing_and_kept_out_of_the_mean():
    gappy = pima("Pima.tr2").select("y", "skin", "bp")
    blank = oddsmith.table_one(gappy, "y", safeguards=False)
    assert row(blank, "skin")["missing"] == 98
    assert row(oddsmith.table_one(gappy.fill_null(-999), "y"), "bp")["overall"] == row(blank, "bp")["overall"]


def test_a_number_is_cut_at_its_quartiles():
    table = oddsmith.table_one(pima(), "bmi", features="y")
    assert [int(size) for size in table.row(0)[4:8]] == R["trend"]["rows"]


@pytest.mark.parametrize(
    ("by", "options", "code"),
    [
        ("one", {}, "nothing_to_compare"),
        ("site", {"categorical": "site"}, "too_many_groups"),
        ("y", {"summaries": {"parity": "mean"}}, "summary_of_category"),
        ("y", {"summaries": {"bq": "mean"}}, "unknown_name"),
    ],
)
def test_refusals(by, options, code):
    with pytest.raises(oddsmith.OddsmithError) as caught:
        oddsmith.table_one(pima().with_columns(one=1), by, features=COLUMNS, **options)
    assert caught.value.code == code


def test_a_subpopulation_of_a_stratified_survey_as_r():
    data, expected = pima().with_columns(region=pl.col("site") % 4), R["stratified_table_one"]
    table = oddsmith.table_one(
        data, "y", features=["bp", "parity"], strata="region", subpopulation="older", **SURVEY
    )
    assert row(table, "bp")["p_value"] == pytest.approx(expected["mean"])
    assert result(table, "parity") == pytest.approx(expected["rao_scott"])


def test_the_quartiles_of_a_large_table_are_exact():
    rng = np.random.default_rng(0)
    income = rng.lognormal(13, 1, 200_001).round()
    table = oddsmith.table_one(pl.DataFrame({"income": income, "g": rng.integers(0, 2, len(income))}), "g")
    assert table["overall"][1] == "{:.0f} ({:.0f}, {:.0f})".format(*np.quantile(income, [0.5, 0.25, 0.75]))
