"""What the source imports is what the package declares."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

from oddsmith.errors import missing_extra
from oddsmith.messages import Message

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
EXTRAS = {
    name: needs for name, needs in PROJECT["optional-dependencies"].items() if name not in ("all", "dev")
}
REQUIREMENTS = [*PROJECT["dependencies"], *(need for needs in EXTRAS.values() for need in needs)]


def name_of(requirement):
    return re.match(r"[\w-]+", requirement)[0].lower()


def imported_packages():
    for path in (ROOT / "src").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield node.module.partition(".")[0]


def test_every_import_is_declared():
    # Dask's own extra brings `distributed`.
    declared = {*map(name_of, REQUIREMENTS), *re.findall(r"\w+", EXTRAS["dask"][0].partition("]")[0])}
    providers = packages_distributions()
    foreign = set(imported_packages()) - sys.stdlib_module_names - {"oddsmith"}
    assert {name for name in foreign if declared.isdisjoint(map(name_of, providers[name]))} == set()


def test_the_lowest_constraints_are_the_declared_floors():
    pins = (ROOT / "constraints-lowest.txt").read_text(encoding="utf-8").splitlines()
    floors = [f"{name_of(need)}=={need.partition('>=')[2]}" for need in REQUIREMENTS]
    assert sorted(pin for pin in pins if not pin.startswith("#")) == sorted(floors)


@pytest.mark.parametrize("extra", EXTRAS)
def test_the_hint_for_an_extra_names_its_packages(extra):
    hint = str(missing_extra(Message("feature.cluster"), extra)).partition("pip install ")[2]
    assert [name_of(word.strip('"')) for word in hint.split()] == list(map(name_of, EXTRAS[extra]))
