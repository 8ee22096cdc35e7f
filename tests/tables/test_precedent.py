"""Batches give the values and types that the whole table has in memory, or the same refusal."""

import datetime as dt
import random
from functools import partial

import polars as pl
import pytest

from oddsmith.errors import OddsmithError
from oddsmith.tables import representative
from oddsmith.tables.batches import table_batches, table_shares, whole_precedent
from oddsmith.tables.levels import labels_of, numbers_of
from oddsmith.tables.load import load_table
from oddsmith.tables.precedent import with_settled_types
from oddsmith.tables.types import ColumnType

ROWS = 300
WAYS = {
    "whole": lambda n: f"{n}",
    "point": lambda n: f"{n}.25",
    "comma": lambda n: f"{n},25",
    "three after a point": lambda n: f"{n}.250",
    "three after a comma": lambda n: f"{n},250",
    "grouped": lambda n: f"{n},250.5",
    "percent": lambda n: f"{n}%",
    "dollars": lambda n: f"${n}",
    "euros": lambda n: f"€{n}",
    "kilograms": lambda n: f"{n} kg",
    "few kilograms": lambda n: f"{n % 9} kg",
    "other few kilograms": lambda n: f"{n % 15 + 20} kg",
    "pounds": lambda n: f"{n} lb",
    "below": lambda n: "<5" if n < 9 else f"{n}",
    "above": lambda n: ">80" if n > 80 else f"{n}",
    "small": lambda n: f"{n % 3}",
    "top category": lambda n: ["0", "1", "2", "3+"][n % 4],
    "codes": lambda n: f"{n:03}",
    "blank": lambda n: None,
    "question marks": lambda n: "?",
    "words": lambda n: ["red", "green"][n % 2],
    "truth": lambda n: ["true", "false"][n % 2],
    "iso": lambda n: f"2024-01-{n % 28 + 1:02}",
    "either order": lambda n: f"{n % 12 + 1:02}/03/2024",
    "day first": lambda n: f"{n % 28 + 1:02}/03/2024",
    "month first": lambda n: f"03/{n % 28 + 1:02}/2024",
}
STORED = {
    "integers": lambda n: n,
    "floats": lambda n: n / 8,
    "booleans": lambda n: n % 2 == 0,
    "dates": lambda n: dt.date(2024, 1, n % 28 + 1),
    "times": lambda n: dt.datetime(2024, 1, n % 28 + 1, 12),
}


def reading(tables):
    """The type and values of column z, or its error's code."""
    values = []
    for table in tables:
        column, found = table.column("z"), table.types["z"]
        if found.kind == "text":
            labels = labels_of(column)
            values += [(*labels.names, None)[code] for code in labels.codes]
        else:
            values += pl.Series(numbers_of(column)).fill_nan(None).to_list()
    return found, values


def outcome(read):
    try:
        return read()
    except OddsmithError as error:
        return error.values.get("cause", error).code


def in_batches(data, precedent):
    return reading(table_batches(data, batch_bytes=6000, precedent=precedent))


def in_shares(data, precedent):
    return reading(table for share in table_shares(data, precedent=precedent) for table in share())


def assert_alike(data, read=in_batches):
    whole = partial(whole_precedent, data, batch_bytes=6000)
    expected = outcome(lambda: reading([load_table(data)]))
    assert outcome(lambda: with_settled_types(partial(read, data), whole)) == expected


def parts(ways, seed):
    rng = random.Random(seed)
    columns = ([(WAYS | STORED)[way](rng.randrange(1, 90)) for _ in range(ROWS)] for way in ways)
    return [pl.DataFrame({"x": range(ROWS), "z": column}) for column in columns]


@pytest.mark.thorough
@pytest.mark.parametrize("layout", ["csv", "csv parts", "parquet parts", "shares"])
@pytest.mark.parametrize("seed", range(30))
def test_any_run_of_spellings(tmp_path, layout, seed):
    rng = random.Random(f"{layout}{seed}")
    ways = rng.choices(rng.sample(list(WAYS | STORED if layout == "parquet parts" else WAYS), 2), k=3)
    frames = parts(ways, seed)
    if layout == "csv":
        frames = [pl.concat(frames, how="vertical_relaxed")]
    for number, frame in enumerate(frames):
        suffix = "parquet" if layout == "parquet parts" else "csv"
        getattr(frame, f"write_{suffix}")(tmp_path / f"{number}.{suffix}")
    assert_alike(tmp_path, in_shares if layout == "shares" else in_batches)


@pytest.mark.parametrize(
    "ways",
    [
        ("percent", "whole"),
        ("whole", "dollars", "euros"),
        ("whole", "dollars"),
        ("few kilograms", "other few kilograms"),
        ("whole", "below", "above"),
        ("blank", "words"),
        ("whole", "codes"),
        ("either order", "month first"),
        ("three after a comma", "comma"),
    ],
    ids=", ".join,
)
@pytest.mark.parametrize("sampled", [10_000, 200])
def test_what_only_later_rows_show(tmp_path, monkeypatch, ways, sampled):
    monkeypatch.setattr(representative, "_LEAST_ROWS", sampled)
    for number, frame in enumerate(parts(ways, 0)):
        frame.write_csv(tmp_path / f"{number}.csv")
    assert_alike(tmp_path)


@pytest.mark.parametrize("last", ["<5", "007", "many", "1,5"])
def test_one_late_cell_is_in_the_sample(saved, monkeypatch, last):
    monkeypatch.setattr(representative, "_LEAST_ROWS", 300)
    assert_alike(saved("x,z\n" + "".join(f"1,{n}\n" for n in range(3000)) + f'1,"{last}"\n'))


def test_a_tidy_table_and_an_unused_column_are_read_once(saved):
    rows = (f"{n}.5,{n % 2 * 24 + 36} months,{n % 4}{'+' * (n % 4 == 3)},{n:04},{n}\n" for n in range(3000))
    tables = list(
        table_batches(
            saved("x,term,children,zip,z\n" + "".join(rows) + "1,36 months,1,1,?!"), batch_bytes=9000
        )
    )
    assert {name for table in tables for name in table.faults} == {"z"}


def test_how_a_models_column_was_read_is_said_even_if_only_a_late_batch_shows_it(tmp_path):
    path = tmp_path / "rows.csv"
    path.write_text("x,z\n" + "1.5,2\n" * 5000 + "n/a,2\n")
    batches = list(table_batches(path, types={"x": ColumnType("number")}, batch_bytes=8000))
    said = [(found.variant, found.columns) for batch in batches for found in batch.findings]
    assert len(batches) > 2 and said == [("missing_words", ["x"])]
