import datetime as dt
import json
import shutil

import polars as pl
import pytest

import oddsmith
from tests.monitor.books import book
from tests.support import command


@pytest.fixture(autouse=True)
def folder(model_file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "models").mkdir()
    shutil.copy(model_file, "models/loans.json")
    months = [
        book(500, month, debt=month // 3).with_columns(day=dt.date(2025, month, 1)) for month in range(1, 5)
    ]
    months[0].write_csv("clean.csv")
    pl.concat(months).write_csv("moved.csv")
    return tmp_path


def test_the_exit_status_tells_an_alarm_from_bad_input(capsys, folder):
    before = set(folder.rglob("*"))
    status, out, _ = command(capsys, "monitor", "models/loans.json", "clean.csv")
    assert (status, "No alarm" in out) == (0, True)
    status, out, _ = command(
        capsys, "monitor", "models/loans.json", "moved.csv", "--by", "day", "--every", "quarter"
    )
    assert (status, "2025-Q2" in out) == (3, True)
    assert command(capsys, "monitor", "models/loans.json", "absent.csv")[0] == 2
    assert set(folder.rglob("*")) == before


def test_json_holds_every_result(capsys):
    status, out, _ = command(capsys, "monitor", "models/loans.json", "moved.csv", "--by", "day", "--json")
    result = json.loads(out)
    assert (status, result["alarm"], result["rows"], result["columns"][0]["column"]) == (
        3,
        True,
        2000,
        "debt",
    )
    assert [period["alarm"] for period in result["periods"]] == [False, False, True, True]
    assert all(finding["message"] for finding in result["findings"])


@pytest.mark.parametrize(("language", "word"), [("en", "Stability by period"), ("zh", "各期稳定性")])
def test_the_report_has_trends_and_is_not_replaced_unasked(capsys, folder, language, word):
    arguments = (
        "monitor",
        "models/loans.json",
        "moved.csv",
        "--by",
        "day",
        "--language",
        language,
        "--out",
        "drift.html",
    )
    assert command(capsys, *arguments)[0] == 3
    page = (folder / "drift.html").read_text(encoding="utf-8")
    assert word in page
    assert page.count("<svg") >= 5
    assert command(capsys, *arguments)[0] == 2


def test_users_text_stays_text_in_the_report(folder):
    hostile = "<script>$x_{$</script>"
    rows = [book(500, seed, debt=seed).rename({"debt": hostile}) for seed in (0, 1)]
    batch = rows[1].with_columns(pl.col("plan").replace("pro", hostile), wave=pl.lit(hostile))
    oddsmith.fit(rows[0], "y").monitor(batch, by="wave").report("drift.html")
    page = (folder / "drift.html").read_text(encoding="utf-8")
    assert hostile not in page
    assert "&lt;script&gt;$x_{$" in page


def test_a_challenger_goes_beside_the_model_and_over_nothing(capsys, folder, model_file):
    arguments = ("monitor", "models/loans.json", "moved.csv", "--by", "day", "--refit", "--json")
    written = [json.loads(command(capsys, *arguments)[1])["challenger"] for _ in range(2)]
    assert [folder / name for name in written] == [
        folder / "models" / f"loans-challenger{end}.json" for end in ("", "-2")
    ]
    assert (folder / "models" / "loans.json").read_bytes() == model_file.read_bytes()
    status, out, _ = command(capsys, "monitor", written[0], "moved.csv")
    assert (status, "Validated" in out) == (0, True)
