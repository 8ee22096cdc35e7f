import datetime as dt
import sqlite3
from contextlib import closing

import numpy as np
import polars as pl
import pytest
import sqlglot
from msgspec.structs import replace
from sqlglot import exp

import oddsmith
from oddsmith.api.model import Model
from oddsmith.export.dialects import DIALECTS
from oddsmith.measures.calibrators import Isotonic
from tests.export import engines
from tests.export.cases import case, intercept_only, training

databases = pytest.mark.parametrize("engine", ["sqlite", "duckdb", "postgres", "mariadb"], indirect=True)


def assert_scores(engine, model, rows):
    engines.assert_same(engine(model, rows), model.predict(rows, unseen="null", intervals=False))


@pytest.mark.parametrize("dialect", DIALECTS)
def test_every_dialect_parses_back_with_its_text_intact(dialect):
    model, _ = case("awkward_text")
    (query,) = sqlglot.parse(model.export("sql", dialect=dialect), read=dialect)
    texts = {literal.name for literal in query.find_all(exp.Literal, exp.National)}
    assert {name.lower() for name in model._record.design.variables['it\'s "x"'].levels} <= texts
    # BigQuery allows no dot in a column's name.
    assert model._record.design.variables.keys() - {"a.b"} <= {
        column.name for column in query.find_all(exp.Column)
    }


@pytest.mark.parametrize("dialect", [name for name, dialect in DIALECTS.items() if dialect.date])
def test_dates_parse_in_each_dialect_that_takes_them(dialect):
    query = sqlglot.parse_one(case("times")[0].export("sql", dialect=dialect), read=dialect)
    assert query.named_selects == ["probability", "decision"]


def test_dates_are_refused_by_name_elsewhere():
    with pytest.raises(oddsmith.OddsmithError, match=r'date column "moment".*teradata'):
        case("times")[0].export("sql", dialect="teradata")


def test_tsql_has_national_literals():
    assert "N'北京'" in case("awkward_text")[0].export("sql", dialect="tsql")


@pytest.mark.slow
@databases
def test_more_terms_than_an_expression_may_be_deep(engine):
    random = np.random.default_rng(0)
    frame = pl.DataFrame(random.normal(size=(60, 1100)).astype(np.float32)).with_columns(
        y=random.integers(0, 2, 60)
    )
    assert_scores(engine, oddsmith.fit(frame, "y", penalty=oddsmith.Penalty("ridge", 5.0)), frame.head(3))


@databases
def test_long_chains_of_steps_stay_small(engine):
    frame = training()
    record = oddsmith.fit(
        frame, formula="y ~ poly(x, 14) + spline(z, 8)", penalty=oddsmith.Penalty("ridge", 0.01)
    )._record
    knots = np.linspace(-4, 4, 300)
    model = Model(replace(record, calibration=[Isotonic(knots.tolist(), np.sinh(knots / 2).tolist())]))
    assert_scores(engine, model, frame.head(20))


@pytest.mark.parametrize("engine", ["sqlite", "postgres", "python", "pmml"], indirect=True)
def test_a_model_with_only_an_intercept(engine):
    assert_scores(engine, *intercept_only())


def test_too_many_columns_are_refused_with_the_alternative():
    model, _ = case("plain")
    with pytest.raises(oddsmith.OddsmithError, match=r"1,705 columns.*1,664.*duckdb") as caught:
        model.export("sql", dialect="postgres", keep=[f"c{number}" for number in range(1700)])
    assert caught.value.remedies == [oddsmith.Option("dialect", "duckdb")]


@pytest.mark.parametrize("engine", ["duckdb", "postgres", "mariadb"], indirect=True)
def test_a_float32_at_a_cut_is_not_below_it(engine):
    model, rows = case("scorecard")
    rows = rows.head(3).with_columns(z=pl.Series([-0.7, 1.1, 0.5], dtype=pl.Float32), shift=0.0)
    assert_scores(engine, model, rows.with_columns(amount=pl.Series([0.7, 2.0, 0.1], dtype=pl.Float32)))


@pytest.mark.parametrize("engine", ["duckdb", "postgres", "mariadb"], indirect=True)
@pytest.mark.parametrize("dtype", [pl.Float32, pl.Float64])
def test_cuts_of_any_number_of_digits_hold_in_either_width(engine, dtype):
    cuts = [-123456.7, -0.7, 7e-9, 0.7, 0.7654321, 1.2345678, 1234567.0, 7e20]
    frame = training().with_columns(x=np.resize([-1e6, *cuts], 500))
    card = oddsmith.scorecard(frame, "y", features="x", binning=oddsmith.Binning(cuts={"x": cuts}))
    singles = np.float32(cuts)
    near = [np.nextafter(singles, singles * side) for side in (0, 1, 2)]
    assert_scores(
        engine, card, pl.DataFrame({"x": [0.0, *cuts, *np.concatenate(near).tolist()]}, {"x": dtype})
    )


@databases
def test_mixed_case_is_found_beside_letters_that_engines_lower_differently(engine):
    model, rows = case("other_alphabets")
    assert_scores(engine, model, rows.head(3).with_columns(city=pl.Series(["bATh", "zÜrich", "İstanbul"])))


def test_mysql_computes_each_step_once(mariadb):
    model, rows = case("transforms")
    engines.in_mariadb(mariadb, model, rows.head(2))
    query = model.export("sql", dialect="mysql", table=engines.TABLE)
    with mariadb.cursor() as cursor:
        cursor.execute(f"EXPLAIN FORMAT = TRADITIONAL {query}")
        derived = [row for row in cursor.fetchall() if row[1] == "DERIVED"]
    assert len(derived) == len(list(sqlglot.parse_one(query, read="mysql").find_all(exp.CTE)))


def test_sqlite_compares_with_the_very_cut():
    random, dialect = np.random.default_rng(0), DIALECTS["sqlite"]
    cuts = random.normal(size=4000) * 10.0 ** random.integers(-30, 30, 4000)
    with closing(sqlite3.connect(":memory:")) as connection:
        for cut in [*cuts.tolist(), *random.random(4000).round(6).tolist()]:
            assert connection.execute(f"SELECT {dialect.edge(cut).sql('sqlite')}").fetchone() == (cut,)


def test_sqlite_reads_a_table_imported_as_text():
    model, rows = case("softmax")
    texts = rows.head(5).with_columns(
        pl.col("x").cast(pl.String), z=pl.Series(["1.5", " 2 ", "", "NA", "1e-3"])
    )
    assert_scores(engines.in_sqlite, model, texts)
    (result,) = engines.in_sqlite(model, texts.head(1).with_columns(z=pl.lit("high")))
    assert set(result.values()) == {None}


def test_sqlite_reads_time_zones():
    model, rows = case("times")
    zoned = ["2024-02-29T18:00:00.25+08:00", "2024-02-29T10:00:00.25Z", "2024-02-29 05:00:00.25-05:00"]
    rows = pl.concat([rows[1]] * 3)
    expected = model.predict(
        rows.with_columns(moment=dt.datetime(2024, 2, 29, 10, 0, 0, 250_000)), intervals=False
    )
    engines.assert_same(engines.in_sqlite(model, rows.with_columns(moment=pl.Series(zoned))), expected)


def test_sqlite_does_not_take_an_absent_column_for_a_string():
    model, rows = case("plain")
    with pytest.raises(sqlite3.OperationalError, match="no such column"):
        engines.in_sqlite(model, rows.drop("colour"))


@pytest.mark.parametrize(
    ("table", "name"), [("main.round_1", "round_1"), ("round_2", "round_2"), (["a.b"], "a.b")]
)
def test_names_the_table_and_keeps_columns(table, name):
    frame = training()
    model = oddsmith.fit(frame, "y", features="count")
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute(f'CREATE TABLE "{name}" AS SELECT 7 AS p, 3 AS count')
        query = model.export("sql", table=table, keep=["p", "count"])
        probability, decision = model.predict({"count": 3}).select("probability", "decision").row(0)
        assert query.startswith("SELECT")
        assert connection.execute(query).fetchall() == [(7, 3, pytest.approx(probability), decision)]
