import sqlite3
from functools import cache
from xml.etree import ElementTree

import polars as pl
import pytest

import oddsmith
from oddsmith import OddsmithError
from tests.export.engines import assert_same
from tests.scorecards.samples import loans

pytestmark = pytest.mark.thorough

LOANS = loans().rename({"home": "住房"})
ROWS = pl.concat(
    [LOANS.head(150), LOANS.head(2).with_columns(住房=pl.lit("boat"), age=pl.Series([30, None]))]
)


@cache
def card():
    """With few points, so that ties are common."""
    binning = {"merges": {"income": {-999: "safest"}}}
    fit = oddsmith.scorecard(LOANS, "y", scaling={"pdo": 4}, binning=binning)
    return fit.set_cutoff(583).set_reasons({"age": "O'1", "住房": ("住房", "Housing")})


def test_every_export_decides_by_the_cutoff(engine):
    expected = card().predict(ROWS, unseen="null", intervals=False)
    assert 583 in expected["score"] and 582 in expected["score"]
    assert_same(engine(card(), ROWS), expected)


@pytest.mark.parametrize("engine", ["sqlite", "duckdb", "postgres", "mariadb", "jpmml"], indirect=True)
def test_sql_and_pmml_give_the_same_reason_codes(engine):
    """Not by pypmml, which puts ties in an order of its own."""
    assert_same(engine(card(), ROWS), card().reasons(ROWS, unseen="null").select(pl.col("^reason_code.*$")))


def test_pmml_is_a_scorecard_with_the_table_of_points():
    model = ElementTree.fromstring(card().export("pmml")).find("{*}Scorecard")
    points = card().points()
    assert int(model.get("initialScore")) == points["points"][0]
    for part in model.iterfind(".//{*}Characteristic"):
        earned = {int(attribute.get("partialScore")) for attribute in part}
        assert earned == set(points.filter(term=part.get("name"))["points"])


@pytest.fixture
def from_sql():
    connection = sqlite3.connect(":memory:")
    ROWS.to_pandas().to_sql("data", connection)

    def run(change=lambda query: query):
        cursor = connection.execute(change(card().export("sql")))
        names = [column[0] for column in cursor.description]
        return ROWS.hstack(pl.DataFrame(cursor.fetchall(), names, orient="row", infer_schema_length=None))

    return run


def test_sql_has_a_line_for_each_bin_and_its_results_are_verified(from_sql):
    query = card().export("sql")
    for row in card().points().filter(term="age", kind="range").drop_nulls("high").to_dicts():
        assert f"WHEN in_age < {row['high']:.0f} THEN {row['points']}\n" in query
    result = card().verify(from_sql())
    assert (
        result.agrees and {"score", "probability", "points_住房", "reason_code_4"} <= result.compared.keys()
    )


def test_a_limit_on_the_wrong_side_is_found_and_traced_to_its_column(from_sql, tmp_path):
    scored = from_sql(lambda query: query.replace("in_age < ", "in_age <= ")).select(
        *ROWS.columns, theirs="score"
    )
    scored.write_csv(tmp_path / "scored.csv")
    result = card().verify(tmp_path / "scored.csv", {"score": "theirs"})
    wrong = scored["theirs"].ne_missing(card().predict(ROWS, unseen="null")["score"]).arg_true() + 1
    assert result.mismatches["row"].to_list() == wrong.to_list() != []
    assert (
        not result.agrees
        and result.suspect in ("age", None)
        and f"{len(wrong)} of the 152 rows" in repr(result)
    )
    flat = from_sql().select(*ROWS.columns, score=pl.col("score") - pl.col("points_income"))
    assert card().verify(flat).suspect == "income"


def test_mistyped_points_are_traced_to_their_column_and_a_wrong_base_to_none(from_sql):
    scored = from_sql()
    is_best = pl.col("points_age") == pl.col("points_age").max()
    assert card().verify(scored.with_columns(score=pl.col("score") + 50 * is_best)).suspect == "age"
    assert card().verify(scored.with_columns(score=pl.col("score") + 50)).suspect is None


def test_rounded_probabilities_pass_only_within_the_tolerance(from_sql):
    rounded = from_sql().with_columns(pl.col("probability").round(3))
    assert set(card().verify(rounded).mismatches["column"]) == {"probability"}
    assert card().verify(rounded, tolerance=5e-4).agrees
    with pytest.raises(OddsmithError, match="none of the model's results"):
        card().verify(ROWS)


def test_rounded_probabilities_are_told_from_wrong_ones(from_sql):
    exact = from_sql()
    rounded = exact.with_columns(pl.col("probability").round(4))
    result = card().verify(rounded)
    assert result.largest_gap == pytest.approx((exact["probability"] - rounded["probability"]).abs().max())
    assert "tolerance" in repr(result) and card().verify(rounded, tolerance=5e-5).agrees
    for wrong in (pl.col("score") + 1, pl.col("probability") / 2, pl.col("probability").shift()):
        assert "tolerance" not in repr(card().verify(rounded.with_columns(wrong)))


@pytest.mark.parametrize(
    ("rows", "code"), [("", "file_has_no_rows"), ("age,A1\n,A2\n,A3\n", "reasons_file_blank")]
)
def test_a_file_of_reasons_that_names_no_column_is_refused(rows, code, tmp_path):
    (path := tmp_path / "reasons.csv").write_text("column,code\n" + rows)
    with pytest.raises(oddsmith.OddsmithError) as raised:
        card().set_reasons(path)
    assert raised.value.code == code


@pytest.mark.parametrize("awkward", ["住" * 30, "%"])
def test_sql_keeps_a_chinese_name_that_has_brackets(awkward):
    names = {"income": "月收入（元）", "age": "年龄(岁)", "住房": awkward}
    loans = LOANS.rename(names)
    fit = oddsmith.scorecard(loans, "y")
    query, connection = fit.export("sql"), sqlite3.connect(":memory:")
    assert 'END AS "points_月收入_元"' in query and 'WHEN "in_年龄_岁" <' in query
    loans.to_pandas().to_sql("data", connection)
    scored = pl.read_database(query, connection, infer_schema_length=None)
    assert scored["score"].to_list() == fit.predict(loans)["score"].to_list()


@pytest.mark.parametrize("engine", ["sqlite"], indirect=True)
@pytest.mark.parametrize("kind", [pl.String, pl.Int64])
def test_a_new_level_earns_the_points_of_those_that_were_pooled(engine, kind):
    rows = LOANS.select("y", branch=(pl.col("age") // 3).clip(upper_bound=15).cast(kind))
    fit = oddsmith.scorecard(rows, "y", categorical="branch", pool_rare=0.05)
    new = pl.DataFrame({"branch": [15, 6, 99, None]}).cast(kind)
    expected = fit.predict(new, unseen="null", intervals=False)
    assert expected["score"].is_null().to_list() == [False, False, False, True]
    assert_same(engine(fit, new), expected)
