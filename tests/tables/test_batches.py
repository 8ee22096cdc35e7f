import gzip
import pickle

import numpy as np
import polars as pl
import pytest

from oddsmith.errors import OddsmithError
from oddsmith.tables.batches import check_stamps, estimated_bytes, stamps, table_batches, table_shares
from oddsmith.tables.types import ReadOptions

START = "n,x,word\n" + "12,2.5,a\n" * 5000


def batches(data, **options):
    return list(table_batches(data, ReadOptions(**options), batch_bytes=20_000))


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    return pl.DataFrame({"x": rng.normal(size=9000), "word": rng.choice(["a", 'two\n"lines"', "c,d"], 9000)})


@pytest.mark.parametrize("source", ["csv", "parquet", "folder", "lazy"])
def test_sources(tmp_path, frame, source):
    frame.write_csv(tmp_path / "data.csv")
    frame.write_parquet(tmp_path / "data.parquet")
    (tmp_path / "data.folder").mkdir()
    for number, part in enumerate([frame.clear(), *frame.iter_slices(800)]):
        part.write_parquet(tmp_path / "data.folder" / f"part-{number}.parquet")
    data = frame.lazy() if source == "lazy" else tmp_path / f"data.{source}"
    tables = batches(data)
    assert len(tables) > 5
    assert pl.concat(table.frame for table in tables).equals(frame)
    assert [table.place(row) for table in tables for row in range(table.frame.height)] == list(range(1, 9001))
    assert 0.5 < estimated_bytes(data) / (9000 * 24) < 2


def test_estimates(saved, frame):
    assert estimated_bytes(frame) is None
    assert estimated_bytes(saved(gzip.compress(START.encode()), "a.gz")) == pytest.approx(
        estimated_bytes(saved(START)), rel=0.01
    )


def test_counts_may_go_on_as_fractions(saved):
    last = batches(saved(START + "1.5,2.5,7\n"))[-1]
    assert (last.frame.row(-1), last.faults) == ((1.5, 2.5, "7"), {})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (START + "many,2.5,a\n", r'"many" \(row 5001\).*text_columns='),
        (START + "007,2.5,a\n", r"written otherwise from row.*text_columns="),
        ("n,x\n" + "1.234,1\n" * 5000 + '"1.234,5",1\n' * 5000, "written otherwise|missing_values="),
        (START + "1,2\n" + "1,2,a\n" * 9, "line 5002 has 2 fields"),
    ],
    ids=["word", "code", "mark", "ragged"],
)
def test_a_late_contradiction_is_never_silent(saved, content, message):
    with pytest.raises(OddsmithError, match=message):
        [table.column("n") for table in batches(saved(content))]


def test_late_chinese_and_a_footer(saved):
    tables = batches(
        saved((START + "1,2.5,乌鲁木齐市天山区\n(5001 rows)\n").encode("gbk")), footer_rows=1, encoding="gbk"
    )
    assert tables[-1].frame.row(-1) == (1, 2.5, "乌鲁木齐市天山区")


def test_a_table_without_rows_still_gives_its_columns(saved):
    assert [table.frame.columns for table in batches(saved("a,b\n"))] == [["a", "b"]]


def test_a_part_with_other_columns(saved, tmp_path):
    saved(START, "1.csv")
    saved("n,x\n1,2\n", "2.csv")
    with pytest.raises(OddsmithError, match=r"2\.csv.*lacks word"):
        batches(tmp_path / "*.csv")


def test_a_file_that_changes(saved):
    tables = table_batches(saved(START), batch_bytes=20_000)
    next(tables)
    saved(START + "1,2.5,a\n")
    with pytest.raises(OddsmithError, match="changed while"):
        list(tables)


def test_shares_give_the_same_rows(tmp_path, frame):
    for year, part in enumerate([frame.clear(), frame, frame.select("word", "x")]):
        (tmp_path / f"year={year}").mkdir()
        part.write_parquet(tmp_path / f"year={year}" / "part.parquet", row_group_size=500)
    shares = pickle.loads(pickle.dumps(table_shares(tmp_path, batch_bytes=10_000)))
    tables = [table for share in shares for table in share()]
    assert len(shares) > 6
    assert pl.concat(table.frame for table in tables).equals(pl.concat(t.frame for t in batches(tmp_path)))
    assert [table.place(row) for table in tables for row in range(table.frame.height)] == [
        *range(1, 9001)
    ] * 2


def test_shares_follow_the_first_batch_and_notice_changes(saved, tmp_path):
    saved("n,code\n1,007\n", "1.csv")
    saved("n,code\nmany,12\n", "2.csv")
    saved("n\n1\n", "3.csv")
    versions = stamps(tmp_path)
    _, second, third = table_shares(tmp_path)
    (table,) = second()
    assert table.column("code").to_list() == ["12"]
    assert str(table.faults["n"]).startswith('In "2.csv"')
    with pytest.raises(OddsmithError, match="lacks code"):
        list(third())
    saved("n,code\n2,12\n", "2.csv")
    for read_again in (lambda: list(second()), lambda: check_stamps(versions)):
        with pytest.raises(OddsmithError, match="changed while"):
            read_again()
