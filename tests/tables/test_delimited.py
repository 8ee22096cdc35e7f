import gzip
import io
import os
import pickle
import random
import sys
from pathlib import Path
from unittest import mock

import polars as pl
import pytest

from oddsmith.errors import OddsmithError
from oddsmith.messages import LANGUAGES
from oddsmith.tables import paths, text_files
from oddsmith.tables.load import load_table, read
from oddsmith.tables.types import ReadOptions
from tests.support import GERMAN, HARD_CASES, outside_data

LONG = "a,b,c\n" + "1,2.5,x\n" * 500


def test_a_tidy_file_needs_no_decision():
    table = load_table(GERMAN)
    assert table.frame.equals(pl.read_csv(GERMAN))
    assert (table.findings, table.faults, table.source) == ([], {}, "german_credit.csv")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b,c\n1,2,3\n4,5\n6,7,8\n", "line 3 has 2 fields"),
        ("a,b,c\n1,2,3\n4,5,6,7\n6,7,8\n", "line 3 has 4 fields"),
        (LONG + "1,2.5\n" + "1,2.5,x\n" * 9, "line 502 has 2 fields"),
        (LONG + '1,2.5,"x,y"\n1,2.5\n', "line 503 has 2 fields"),
        (LONG + "1,2,5,x\n", "line 502 has 4 fields"),
        (LONG + '1,2.5,"two\nlines"\n1\n', "line 504 has 1 field"),
        (LONG + '1,2.5,"x\n1,2.5,x\n', "line 502 has a quote"),
        ("a,b,c\nr1,1,2,3\nr2,4,5,6\n", "line 2 has 4 fields"),
        ("x\n1,5\n2,5\n3,5\n4,5\n", "Line 1 has too few cells"),
        ("Title\na,b,a \n1,2,3\n4,5,6\n", 'line 2 has the duplicate name "a", in columns 1 and 3'),
        ('[{"a": 1, "b": 2}]', "holds JSON"),
        ("<html><table><tr><td>1,5</td></tr>", "holds HTML"),
        ("", "empty"),
        ("\n \n", "empty"),
        (bytes(range(256)) * 20, "If it is text|does not look like"),
        (gzip.compress(LONG.encode())[:-12], "ended before"),
        (b"PK\x03\x04 broken", "zip"),
        (",".join(f"c{n}" for n in range(20_001)), "20,001 columns"),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_refused(saved, content, message):
    with pytest.raises(OddsmithError, match=message) as error:
        read(saved(content))
    assert "data.csv" in str(error.value)


@pytest.mark.parametrize(
    ("tail", "last"),
    [
        ("007,2.5,x", ("007", 2.5, "x")),
        ("1.5,2.5,x", (1.5, 2.5, "x")),
        ("NA,?,NA", (None, None, "NA")),
        ('1,2.5,5" disk', (1, 2.5, '5" disk')),
        ("1,2.5,x,,", (1, 2.5, "x")),
        ("1,2.5,", (1, 2.5, None)),
        ("1 ,2.5 ,x", (1, 2.5, "x")),
        ("123456789012345678,2.5,x", (123456789012345678, 2.5, "x")),
    ],
)
def test_what_the_first_rows_do_not_show(saved, tail, last):
    frame = read(saved(f"{LONG}{tail}\n\n"))
    assert (frame.height, frame.row(-1)) == (501, last)


def test_inch_marks_do_not_join_rows_and_a_late_quoted_field_is_one(saved):
    assert read(saved(LONG + '1,2.5,5" a\n1,2.5,3" b\n'))["c"][-2:].to_list() == ['5" a', '3" b']
    assert read(saved(LONG + '1,2.5,5" a\n1,2.5,"b"\n'))["c"][-2:].to_list() == ['5" a', "b"]


def test_a_pickled_table_holds_each_value_once(saved, tmp_path):
    frame = pl.DataFrame({"x": [number / 7 for number in range(5000)], "day": "2024-01-31"})
    frame.write_excel(tmp_path / "data.xlsx")
    path = saved(frame.write_csv(), "parts/year=1/data.csv")
    for source in (path, tmp_path / "parts", tmp_path / "data.xlsx", frame.to_pandas()):
        table = load_table(source)
        content = pickle.dumps(table)
        assert pickle.loads(content).frame.equals(table.frame)
        assert len(content) < len(pickle.dumps((table.frame, table.places))) + 5000


def test_rows_are_counted_as_in_the_file(saved):
    table = load_table(saved("Title\n\na,b\n1,2\n\n,\n3,4\nNA,NA\n5,x\n"))
    assert [table.place(row) for row in range(4)] == [1, 4, 5, 6]
    assert table.take([3, 1]).place(0) == 6
    assert table.take([3, 1]).cells.verbatim().rows() == [("5", "x"), ("3", "4")]
    assert '"x" (row 6)' in str(table.faults["b"])
    assert [finding.code for finding in table.findings] == ["title_rows", "empty_rows"]


def test_a_blank_in_a_single_column_is_a_missing_value(saved):
    assert read(saved("x\n1\n\n3\n\n"))["x"].to_list() == [1, None, 3]
    assert read(saved("home city\nNew York\nSan Jose\n"))["home city"].to_list() == ["New York", "San Jose"]


def test_output_keeps_what_was_typed(saved):
    table = load_table(saved("a,b,c\n1.50,007,110101199003071234\n2.0,12,11010119900307123X\n"))
    assert table.frame["a"].to_list() == [1.5, 2]
    assert table.cells.verbatim().row(0) == ("1.50", "007", "110101199003071234")
    assert table.types["c"].kind == "text"


@pytest.mark.parametrize(
    ("content", "names"),
    [
        ("  1  6 A\n 12 48 B\n", ["column_1", "column_2", "column_3"]),
        ("5.1,3.5,setosa\n4.9,3.0,setosa\n", ["column_1", "column_2", "column_3"]),
        ("0,1,2,label\n5.1,3.5,1,a\n4.9,3.0,2,b\n", ["0", "1", "2", "label"]),
        ("name,2023,2024\na,1,2\nb,3,4\n", ["name", "2023", "2024"]),
        (",a,b\n0,x,2\n1,y,4\n", ["column_1", "a", "b"]),
        ("a,,c\nx,y,z\nu,v,w\n", ["a", "column_2", "c"]),
        ("a,b,c,\n1,2,3\n4,5,6\n", ["a", "b", "c"]),
        ('a, b\n1, "x, y"\n', ["a", "b"]),
        ("a,b\n", ["a", "b"]),
        ("Exported by,Ann\n\nx,y\n1,2\n3,4\n", ["x", "y"]),
        ("# a, b\n# more\nx,y,z\n1,2,3\n", ["x", "y", "z"]),
        ("x,y\n\n>5,u\n1,u\n2,v\n3,v\n", ["x", "y"]),
    ],
)
def test_names(saved, content, names):
    assert load_table(saved(content)).frame.columns == names


def test_a_firm_named_total_is_data(saved):
    assert read(saved("firm,sales\nShell,5\nBP,4\nEni,2\nTotal,3\n")).height == 4
    assert read(saved("firm,sales\nShell,5\nBP,4\nEni,2\nTotal,11\n")).height == 3
    assert read(saved("firm,sales\nShell,5\nBP,4\nEni,2\nTotal,11\n"), footer_rows=0).height == 4


def test_overrides(saved):
    path = saved('note\n甲^乙\nkg^-\n1^"x\n-99^y\n(2 rows)\n'.encode("big5"))
    options = {"encoding": "big5", "separator": "^", "quotes": False, "header_row": 2, "skip_rows": 1}
    frame = read(path, **options, footer_rows=1, missing_values=-99)
    assert frame.to_dict(as_series=False) == {"甲": [1, None], "乙": ['"x', "y"]}
    assert read(saved("a,b\nc,d\n"), header_row=0, skip_rows=None).height == 2
    assert read(saved("a,b\n1,02\n"), text_columns="A", number_columns=["b"]).row(0) == ("1", 2)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"seperator": ";"}, 'Did you mean "separator"'),
        ({"decimal": "comma"}, "decimal"),
        ({"encoding": "klingon"}, "klingon"),
        ({"separator": ";;"}, "one character"),
        ({"header_row": 900}, "Row 900"),
        ({"skip_rows": -1}, "negative"),
        ({"text_columns": ["cc"]}, 'no column "cc"'),
    ],
)
def test_bad_overrides(saved, overrides, message):
    with pytest.raises(OddsmithError, match=message):
        read(saved(LONG), **overrides)


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(LONG.encode()))))
    assert read("-").shape == (500, 3)


def test_unpacked_size_is_limited(saved, monkeypatch):
    monkeypatch.setattr(paths, "MOST_UNPACKED_BYTES", 1000)
    for path in (saved(gzip.compress(LONG.encode())), HARD_CASES / "leading-zero-codes.xlsx"):
        with pytest.raises(OddsmithError, match="unpacks to more than"):
            read(path)


def test_parts(saved, tmp_path):
    saved("a,b\n1,1\n2,2\n", "d/year=2023/part-2.csv")
    saved("B,a\n007,3.5\n", "d/year=2023/part-10.csv")
    saved("x", "d/_SUCCESS.csv")
    assert read(tmp_path / "d").rows() == [(1, "1", 2023), (2, "2", 2023), (3.5, "007", 2023)]
    assert read(tmp_path / "d/year=2023/*.csv").shape == (3, 2)
    saved("a,z\n1,1\n", "d/year=2024/part-1.csv")
    with pytest.raises(OddsmithError, match=r"part-1\.csv.*lacks b\. It adds z"):
        read(tmp_path / "d")


def test_a_missing_file_suggests_its_neighbour(saved, tmp_path):
    saved(LONG, "loans [1].csv")
    assert read(tmp_path / "loans [1].csv").height == 500
    with pytest.raises(OddsmithError, match=r"Did you mean .*loans \[1\]"):
        read(tmp_path / "loan.csv")


def test_every_decision_is_worded(saved):
    rows = [f"0{n};{n},5;{n}%;{n} kg;{n}.01.2024;{n if n > 10 else '?'};{n};" for n in range(10, 32)]
    content = "Bericht für März\na;b;c;d;e;f;;\n\n" + "\n".join(rows) + "\nTotal;;;;;;;"
    findings = load_table(saved(content.encode("cp1252")), ReadOptions()).findings
    assert len({(finding.code, finding.variant) for finding in findings}) == 13
    assert all(finding.text(language) for finding in findings for language in LANGUAGES)


@pytest.mark.parametrize(
    ("name", "shape", "numbers"),
    [
        ("telco_churn.csv", (7043, 21), 4),
        ("german.data", (1000, 21), 8),
        ("german.data-numeric", (1000, 25), 25),
        ("sms_spam.csv", (5574, 2), 0),
        ("fine_foods.csv.gz", (5000, 4), 0),
        ("waimai_10k.csv", (11987, 2), 1),
        ("nhanes.csv", (8591, 7), 6),
    ],
)
def test_real_files(name, shape, numbers):
    frame = read(outside_data(name))
    assert (frame.shape, sum(dtype.is_numeric() for dtype in frame.dtypes)) == (shape, numbers)


@pytest.mark.parametrize("seed", range(4))
def test_both_parsers_agree_on_damaged_files(saved, monkeypatch, seed):
    def outcome(path):
        try:
            return read(path).rows()
        except OddsmithError as error:
            return str(error)

    rng = random.Random(seed)
    damage = ['"', '""', ",", ";", "\n", "\n\n", "\r\n", " ", "0", "NA", ".", "-", "%", "x", ""]
    for _ in range(15):
        content = "a,b,c\n" + "".join(f'{rng.randrange(99)},"u,v",{rng.random():.2f}\n' for _ in range(130))
        at = len(content) - rng.randrange(1, 60)
        path = saved(content[:at] + rng.choice(damage) + content[at + rng.randrange(2) :])
        quick = outcome(path)
        with monkeypatch.context() as patch:
            patch.setattr(pl, "read_csv", mock.Mock(side_effect=pl.exceptions.ComputeError))
            assert outcome(path) == quick


@pytest.mark.parametrize("comments", ["# Exported: 2022-07-10\n", '# a, "b\n#\n\n# c; d\n', "# note\n" * 60])
@pytest.mark.parametrize(
    "table", ["x,y\n1,2\n3,4\n", "x;y\n1;2\n3;4\n", "x y\n1 2\n3 4\n", "x\ty\n1\t2\n3\t4\n"]
)
def test_comment_lines_above_the_header(saved, comments, table):
    assert read(saved(comments + table)).to_dict(as_series=False) == {"x": [1, 3], "y": [2, 4]}


@pytest.mark.parametrize(
    ("content", "names", "rows"),
    [
        ("#,name\n1,a\n2,b\n", ["#", "name"], 2),
        ("# of visits,y\n1,0\n2,1\n", ["# of visits", "y"], 2),
        ("##format=4\n#gene\tkind\na\tb\nc\td\n", ["#gene", "kind"], 2),
        ("# Exported: 2022-07-10\nx\n1\n2\n", ["x"], 2),
        ("# Exported: 2022-07-10\nsex,town\nf,Rome\nm,Pisa\n", ["sex", "town"], 2),
        ("# of visits,plan,churn\nnone,a,no\n1-2,b,no\n3+,a,yes\n", ["# of visits", "plan", "churn"], 3),
        ("# of visits\tplan\tnote\nfew\ta\t\nfew\tb\tx\n", ["# of visits", "plan", "note"], 2),
        ('# Staff,sales\nfew,"$1,200.50"\nmany,"$3,400.50"\n', ["# Staff", "sales"], 2),
        ("# Claims,2023,y\n0,20,1\n1,21,0\n", ["# Claims", "2023", "y"], 2),
        ("#Exported: Jul 10, 2022, 10:00\nx,g,y\n1,a,0\n2,b,1\n", ["x", "g", "y"], 2),
        ("#Exported: Jul 10, 2022, 10:00\nx,2023,y\n1,5,0\n2,6,1\n", ["x", "2023", "y"], 2),
        ("# Exported, by Ann, today\nx,2023,y\n1,5,0\n2,6,1\n", ["x", "2023", "y"], 2),
        ("#Exported: Jul 10, 2022\nsex,town\nf,Rome\nm,Pisa\n", ["sex", "town"], 2),
        ("#source,version\nx,y\n1,0\n2,1\n", ["x", "y"], 2),
        ("#N/A,1\n2,3\n4,5\n", ["column_1", "column_2"], 3),
        ("#ff0000,1\n#00ff00,2\nnone,3\n", ["column_1", "column_2"], 3),
        ("#tag,kind\n#a,b\n#c,d\ne,f\n", ["#tag", "kind"], 3),
    ],
)
def test_a_header_or_a_row_may_start_like_a_comment(saved, content, names, rows):
    frame = read(saved(content))
    assert (frame.columns, frame.height) == (names, rows)


@pytest.mark.parametrize(
    "data", ["s3://bucket/loans.parquet", "https://example.invalid/a.csv", Path("gs://b/*.csv")]
)
def test_a_url_is_refused_by_name(data):
    with pytest.raises(OddsmithError, match=r"URL \((s3|https|gs)://\).*Dask DataFrame"):
        read(data)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_file_that_is_cut_short_while_it_is_read(tmp_path, monkeypatch, suffix):
    def read_half(path):
        os.truncate(path, path.stat().st_size // 2)
        return read_bytes(path)

    path, read_bytes = tmp_path / f"data.{suffix}", Path.read_bytes
    getattr(pl.DataFrame({"x": range(1000)}), f"write_{suffix}")(path)
    monkeypatch.setattr(Path, "read_bytes", read_half)
    with pytest.raises(OddsmithError, match="changed while"):
        read(path)


def test_a_large_file_that_is_emptied_after_it_was_read(saved, monkeypatch):
    monkeypatch.setattr(text_files, "_READ_AGAIN_FROM", 0)
    table = load_table(saved(LONG))
    assert table.cells.verbatim().row(0) == ("1", "2.5", "x")
    saved("")
    assert table.frame["b"].sum() == 1250
    with pytest.raises(OddsmithError, match="changed while"):
        table.cells.verbatim()
