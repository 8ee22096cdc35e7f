import datetime as dt

import numpy as np
import polars as pl
import pyreadstat
import pytest

import oddsmith
from oddsmith.cli.flags import ReadFlags
from oddsmith.errors import OddsmithError, OddsmithWarning
from oddsmith.tables.batches import table_batches
from oddsmith.tables.load import load_table, read
from oddsmith.tables.overrides import read_options
from oddsmith.tables.types import ColumnType

FRAME = pl.DataFrame({"a": [0, 1, 9], "b": [0, 9, 2]})
LAYOUT = {"header_row": 1, "skip_rows": 1, "footer_rows": 1}
OPTIONS = {"encoding": "gbk", "separator": ",", "quotes": False, "sheet": 1, "value_labels": False} | LAYOUT
APPLICABLE = {
    "csv": {"encoding", "separator", "quotes", *LAYOUT},
    "xlsx": {"sheet", *LAYOUT},
    "sav": {"encoding", "value_labels"},
    "por": {"value_labels"},
    "parquet": set(),
    "frame": set(),
    "lazy": set(),
}


def source(kind, folder):
    path = folder / f"data.{kind}"
    if kind in ("frame", "lazy"):
        return FRAME.lazy() if kind == "lazy" else FRAME
    if kind in ("sav", "por"):
        getattr(pyreadstat, f"write_{kind}")(FRAME.to_pandas(), str(path))
    else:
        getattr(FRAME, f"write_{kind}".replace("xlsx", "excel"))(path)
    return path


@pytest.mark.parametrize("kind", APPLICABLE)
@pytest.mark.parametrize("load", [load_table, lambda *arguments: list(table_batches(*arguments))])
def test_an_option_applies_or_is_named(tmp_path, kind, load):
    data = source(kind, tmp_path)
    for name, value in OPTIONS.items():
        if name in APPLICABLE[kind]:
            load(data, read_options({name: value}))
        elif name in ("skip_rows", "footer_rows"):
            with pytest.raises(OddsmithError, match=f"{name} does not apply"):
                load(data, read_options({name: value}))
        else:
            with pytest.warns(OddsmithWarning, match=f"{name} was ignored"):
                load(data, read_options({name: value}))


@pytest.mark.parametrize("kind", APPLICABLE)
def test_missing_values_by_column(tmp_path, kind):
    data = source(kind, tmp_path)
    assert read(data, missing_values={"A": 0}).rows() == [(None, 0), (1, 9), (9, 2)]
    assert read(data, missing_values={"a": [0.0], "*": ["9"]}).rows() == [(None, 0), (1, None), (None, 2)]
    with pytest.raises(OddsmithError, match='no column "aa"'):
        read(data, missing_values={"aa": [0]})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"missing_values": [1, {"a": 0}]}, "or a mapping from columns"),
        ({"text_columns": {"a": 1}}, "text_columns"),
        ({"text_columns": "a", "number_columns": "A"}, "named in both"),
    ],
)
def test_refused(options, message):
    with pytest.raises(OddsmithError, match=message):
        read(FRAME, **options)


def test_an_option_cannot_change_a_stored_type():
    with pytest.raises(OddsmithError, match="text_columns cannot change"):
        load_table(FRAME, read_options({"text_columns": "a"}), types={"a": ColumnType("number")})


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["-99", "<=5", "a,b"], ["-99", "<=5", "a,b"]),
        (["bp=0,999", "-99", "bp=-1", "x=<=5"], {"bp": ["0", "999", "-1"], "*": ["-99"], "x": ["<=5"]}),
    ],
)
def test_the_flag(texts, expected):
    assert ReadFlags(missing_values=texts).keywords() == {"missing_values": expected}


@pytest.mark.parametrize(
    ("column", "declared"),
    [
        (pl.Series([dt.date(1900, 1, 1), dt.date(2024, 1, 2)]), "1900-01-01"),
        (pl.Series([dt.date(9999, 12, 31), dt.date(2024, 1, 2)]), "31/12/9999"),
        (pl.Series([dt.datetime(1900, 1, 1, 8), dt.datetime(2024, 1, 2)]), dt.date(1900, 1, 1)),
        (pl.Series([dt.datetime(1900, 1, 1, 8), dt.datetime(1900, 1, 1)]), dt.datetime(1900, 1, 1, 8)),
        (
            pl.Series([dt.datetime(1970, 1, 1), dt.datetime(2024, 1, 2)]).dt.replace_time_zone("CET"),
            "1970-01-01",
        ),
        (pl.Series(["01.01.1900", "31.01.2024"]), "1900-01-01"),
        (pl.Series([99.9, 1.5], dtype=pl.Float32), 99.9),
        (pl.Series(["-99.0", "a"]), -99),
        (pl.Series([True, False]), ["TRUE", 0]),
    ],
)
def test_declared_values_of_every_type(column, declared):
    assert read({"x": column}, missing_values={"x": declared})["x"].is_null().to_list() == [True, False]


def test_a_labelled_code_can_be_declared(tmp_path):
    labels = {"a": {0: "no", 1: "yes", 9: "refused"}}
    pyreadstat.write_sav(FRAME.to_pandas(), str(tmp_path / "data.sav"), variable_value_labels=labels)
    for declared in (9, "refused"):
        assert read(tmp_path / "data.sav", missing_values={"a": declared})["a"].to_list() == [
            "no",
            "yes",
            None,
        ]


def test_a_fit_keeps_the_codes_of_each_column_for_scoring(tmp_path):
    rng = np.random.default_rng(0)
    frame = pl.DataFrame({"bp": rng.integers(-9, 80, 300).clip(0), "n": rng.poisson(1, 300)})
    frame = frame.with_columns(y=rng.integers(0, 2, 300))
    blank = frame.with_columns(pl.col("bp").replace(0, None))
    fit, expected = oddsmith.fit(frame, "y", missing_values={"bp": [0]}), oddsmith.fit(blank, "y")
    assert fit.coefficients().equals(expected.coefficients())
    fit.save(tmp_path / "model.json")
    model = oddsmith.load(tmp_path / "model.json")
    assert model.predict(frame).equals(expected.predict(blank))
    assert model.predict({"bp": 0, "n": 0}).equals(expected.predict({"bp": None, "n": 0}))
