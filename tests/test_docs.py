"""Every code sample in the manual runs, and the manual keeps up with the code."""

import re
import shlex
import shutil
import tomllib
from pathlib import Path

import pytest

import oddsmith
from docs import generate
from oddsmith.cli.main import run
from oddsmith.cli.output import ALARM
from tests.support import BUNDLED

ROOT = Path(__file__).parents[1]
SAMPLE = re.compile(r"^```(python|bash)\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = sorted([*ROOT.glob("README*.md"), *ROOT.glob("docs/**/*.md")])


def samples(page):
    """Scripts that a page includes are left to the tests of the examples."""
    for language, code in SAMPLE.findall(page.read_text(encoding="utf-8")):
        if language == "bash":
            yield from (
                ("bash", line)
                for line in code.replace("\\\n", " ").splitlines()
                if line.startswith("oddsmith ")
            )
        elif "--8<--" not in code:
            yield language, code


def case(page):
    marks = () if page.parent == ROOT else pytest.mark.thorough
    return pytest.param(page, marks=marks, id=str(page.relative_to(ROOT)))


@pytest.mark.parametrize("page", [case(page) for page in PAGES if any(samples(page))])
def test_samples_run(page, tmp_path, monkeypatch):
    for path in BUNDLED.glob("*.csv"):
        shutil.copy(path, tmp_path)
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for language, code in samples(page):
        if language == "python":
            exec(compile(code, page.name, "exec"), namespace)
        else:
            assert run(shlex.split(code, comments=True)[1:]) in (0, ALARM), code


@pytest.mark.parametrize("name", generate.PAGES)
def test_generated_pages_are_current(name):
    current = (ROOT / "docs" / name).read_text(encoding="utf-8") == generate.PAGES[name]()
    assert current, "Run python -m docs.generate"


def test_the_reference_has_every_public_name():
    page = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    assert set(oddsmith.__all__) - set(re.findall(r"^::: .*\.(\w+)$", page, re.MULTILINE)) == {"__version__"}


def test_the_lowest_constraints_are_the_declared_floors():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    declared = [
        *project["dependencies"],
        *(requirement for extra in project["optional-dependencies"].values() for requirement in extra),
    ]
    floors = {re.sub(r"(\[.*\])?>=", "==", requirement) for requirement in declared if ">=" in requirement}
    assert floors <= set((ROOT / "constraints-lowest.txt").read_text(encoding="utf-8").split())
