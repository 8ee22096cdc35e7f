import datetime as dt

import polars as pl
import pytest

import oddsmith
from tests.monitor.books import book, finding


def dated(days, rows=100):
    return book(rows * len(days), 1).with_columns(
        day=pl.Series(days).gather(pl.int_range(rows * len(days), eager=True) // rows)
    )


@pytest.mark.parametrize(
    ("every", "expected"),
    [
        ("day", ["2024-12-30", "2025-01-02", "2025-04-01"]),
        ("week", ["2025-W01", "2025-W14"]),
        (None, ["2024-12", "2025-01", "2025-04"]),
        ("quarter", ["2024-Q4", "2025-Q1", "2025-Q2"]),
        ("year", ["2024", "2025"]),
    ],
)
@pytest.mark.parametrize("spell", [lambda day: day, dt.datetime.date, lambda day: f"{day:%d/%m/%Y}"])
def test_dates_fall_into_periods_in_order(model, every, expected, spell):
    days = [dt.datetime(2025, 4, 1, 9), dt.datetime(2024, 12, 30, 23), dt.datetime(2025, 1, 2)]
    periods = model.monitor(dated([*map(spell, days)]).drop("y"), by="day", every=every).periods
    assert (periods["period"].to_list(), periods["rows"].sum()) == (expected, 300)


@pytest.mark.parametrize(
    "days", [["2025-03", "2025-10"], [202503, 202510], [20250331, 20251001], ["2025年3月", "2025年10月"]]
)
def test_months_may_be_written_short(model, days):
    assert model.monitor(dated(days), by="day", every="quarter").periods["period"].to_list() == [
        "2025-Q1",
        "2025-Q4",
    ]


def test_any_other_column_names_the_periods_itself(model):
    result = model.monitor(dated(["wave 10", None, "wave 9"]), by="day")
    assert result.periods["period"].to_list() == ["wave 9", "wave 10"]
    assert (result.rows, finding(result, "rows_undated").values) == (300, {"rows": 100})


def test_rows_without_weight_do_not_move_the_rest_into_other_periods(model):
    batch = dated(["a", "b"]).with_columns(count=(pl.int_range(200) >= 30).cast(int))
    assert model.monitor(batch, by="day", weights="count").periods["rows"].to_list() == [70, 100]


def test_one_bad_month_raises_the_alarm_though_the_whole_hides_it(model):
    months = [
        book(600, month, age=float(month == 11)).with_columns(day=dt.date(2025, month, 1))
        for month in range(1, 12)
    ]
    result = model.monitor(
        pl.concat([*months, months[0][:10].with_columns(day=dt.date(2025, 12, 1))]), by="day"
    )
    assert result.alarm
    assert not result.columns["alarm"].any()
    assert result.periods["status"].to_list() == ["stable"] * 10 + ["alarm", "too_small"]
    november, alone = result.periods.row(10, named=True), model.monitor(months[10])
    assert (november["cause"], november["cause_psi"]) == ("age", alone.columns["psi"][0])
    assert (november["auc"], november["observed"]) == pytest.approx(
        (alone.metrics["estimate"][0], months[10]["y"].sum())
    )
    assert result.period_columns.filter("alarm").select("period", "column").rows() == [("2025-11", "age")]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"every": "month"}, "needs a column of dates"),
        ({"by": "plan", "every": "decade"}, "must be one of"),
        ({"by": "plan", "every": "month"}, 'Column "plan" should hold dates'),
        ({"by": "age"}, "more than 1,000 periods"),
        ({"by": "day"}, 'no column "day"'),
        ({"weights": "count"}, 'no column "count"'),
    ],
)
def test_bad_options_are_refused(model, training, options, message):
    with pytest.raises(oddsmith.OddsmithError, match=message):
        model.monitor(training, **options)


@pytest.mark.parametrize(
    "names", [["09/2024", "12/2024", "01/2025"], ["Q3 2024", "Q4 2024", "Q1 2025"], ["Feb", "March", "Apr"]]
)
def test_periods_that_are_text_run_by_the_calendar(model, names):
    assert model.monitor(dated(names[::-1]), by="day").periods["period"].to_list() == names
