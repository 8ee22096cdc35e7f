"""The package as a user gets it: built, and installed away from the checkout."""

import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from tests.support import GERMAN, require

ROOT = Path(__file__).parents[1]


def run(*command, cwd):
    return subprocess.run(command, cwd=cwd, check=True, capture_output=True, text=True).stdout


@pytest.mark.slow
def test_a_wheel_and_a_git_url_both_run_the_main_job(tmp_path):
    require(shutil.which("git") and (ROOT / ".git").exists(), "A git checkout")
    run(sys.executable, "-m", "build", "--outdir", tmp_path / "dist", cwd=ROOT)
    venv.create(tmp_path / "venv", with_pip=True)
    tools, (wheel,) = tmp_path / "venv" / "bin", (tmp_path / "dist").glob("*.whl")
    for name, source in {
        "wheel": [wheel],
        "git": ["--force-reinstall", "--no-deps", f"git+{ROOT.as_uri()}"],
    }.items():
        run(tools / "pip", "install", "-c", ROOT / "constraints.txt", *source, cwd=tmp_path)
        run(tools / "oddsmith", "demo", "--out", f"{name}-demo", cwd=tmp_path)
        run(
            tools / "oddsmith",
            "fit",
            GERMAN,
            "--target",
            "creditability",
            "--event",
            "bad",
            "--out",
            name,
            cwd=tmp_path,
        )
        for folder in (name, f"{name}-demo"):
            assert "duration_in_month" in (tmp_path / folder / "report.html").read_text(encoding="utf-8")
    assert list((tmp_path / "venv").rglob("oddsmith/py.typed"))
