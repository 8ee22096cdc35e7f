import datetime as dt
import json

import polars as pl
import pytest

import oddsmith
from tests.scorecards.samples import by_hand, loans
from tests.support import command

LOANS = loans(800)


@pytest.fixture
def build(capsys, tmp_path):
    LOANS.write_csv(tmp_path / "loans.csv")
    return lambda *flags: command(
        capsys, "scorecard", tmp_path / "loans.csv", "--target", "y", "--out", tmp_path / "card", *flags
    )


def test_the_written_points_add_up_to_what_score_writes(build, capsys, tmp_path):
    status, shown, _ = build("--calibrate", "platt", "--specials", "income=-999")
    assert status == 0 and "Out-of-fold" in shown and "(Missing)" in shown
    folder, out = tmp_path / "card", tmp_path / "scored.csv"
    assert {path.name for path in folder.iterdir()} == {"model.json", "report.html", "points.csv"}
    assert command(capsys, "score", folder / "model.json", tmp_path / "loans.csv", "--out", out)[0] == 0
    points = pl.read_csv(folder / "points.csv").with_columns(levels=pl.concat_list("bin"))
    assert pl.read_csv(out)["score"][:100].to_list() == [
        by_hand(points, row) for row in LOANS[:100].to_dicts()
    ]


def test_flags_mirror_the_keywords(build):
    flags = "--cuts age=30,50 --group home=own|rent home=other --trends income=falling --specials income=-999"
    status, shown, _ = build(*flags.split(), "--max-bins", 3, "--pdo", 40, "--no-report", "--json")
    binning = oddsmith.Binning(
        max_bins=3,
        cuts={"age": [30, 50]},
        groups={"home": [["own", "rent"], ["other"]]},
        trends={"income": "falling"},
        specials={"income": [-999]},
    )
    result, expected = json.loads(shown), oddsmith.scorecard(LOANS, "y", binning=binning, scaling={"pdo": 40})
    assert status == 0
    assert [(row["bin"], row["points"]) for row in result["points"]] == expected.points()[
        "bin", "points"
    ].rows()
    assert result["cutoffs"][0]["basis"] == "apparent"


def test_a_column_of_dates_is_cut_at_dates(capsys, tmp_path):
    rows = [f"2024-0{1 + row % 6}-01,{int(row % 7 < 1 + row % 6)}" for row in range(210)]
    (path := tmp_path / "dated.csv").write_text("\n".join(["opened,bad", *rows]))
    flags = ["--target", "bad", "--features", "opened", "--cuts", "opened=2024-04-01", "--no-report"]
    assert "[2024-04-01, inf)" in command(capsys, "scorecard", path, *flags, "--out", tmp_path / "dated")[1]
    binning = {"cuts": {"opened": [dt.date(2024, 4, 1)]}}
    card = oddsmith.scorecard(path, "bad", features=["opened"], binning=binning)
    assert "[2024-04-01, inf)" in card.points()["bin"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [("--cuts age=young", "takes numbers"), ("--cuts 30", "NAME=VALUE"), ("--min-share 5", "--min-share")],
)
def test_bad_flags_write_nothing(build, tmp_path, flags, message):
    status, _, error = build(*flags.split())
    assert status == 2 and message in error
    assert not (tmp_path / "card").exists()


def test_a_points_file_is_replaced_only_by_force(build, tmp_path):
    (tmp_path / "card").mkdir()
    (tmp_path / "card" / "points.csv").write_text("mine")
    assert build("--no-report")[0] == 2
    assert (tmp_path / "card" / "points.csv").read_text() == "mine"
    assert build("--no-report", "--force")[0] == 0
