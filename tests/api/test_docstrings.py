"""Every public docstring says what comes back, and has an example that runs."""

import copy
import doctest
import inspect
import re
import shutil
from functools import cached_property

import pytest

import oddsmith
from oddsmith import data
from oddsmith.api import checks
from tests.support import BUNDLED


def is_ours(value):
    return getattr(value, "__module__", "").startswith("oddsmith.")


def public_objects():
    """By name: the public functions and classes, and their public methods and properties, inherited or not."""
    found = {}
    for module in (oddsmith, checks, data):
        for name in getattr(module, "__all__", vars(module)):
            value = getattr(module, name)
            if (inspect.isclass(value) or inspect.isfunction(value)) and is_ours(value):
                found[name] = value
    classes = [base for value in found.values() if inspect.isclass(value) for base in value.__mro__]
    for owner in filter(is_ours, classes):
        for name, member in vars(owner).items():
            if (
                not name.startswith("_")
                and inspect.isfunction(function_of(member))
                and is_ours(function_of(member))
            ):
                found[f"{owner.__name__}.{name}"] = member
    return found


def function_of(member):
    if isinstance(member, property):
        return member.fget
    return member.func if isinstance(member, cached_property) else getattr(member, "__func__", member)


PUBLIC = public_objects()
WITH_EXAMPLES = [name for name, value in PUBLIC.items() if ">>>" in (value.__doc__ or "")]


class ShownOutputOnly(doctest.OutputChecker):
    def check_output(self, want, got, optionflags):
        return not want or super().check_output(want, got, optionflags)


@pytest.fixture(scope="module")
def shared_fit():
    fit = oddsmith.fit(data.HEART_DISEASE, target="disease")
    assert fit.validation and fit.findings
    return fit


@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_the_example_runs(name, shared_fit, tmp_path, monkeypatch):
    for path in BUNDLED.glob("*.csv"):
        shutil.copy(path, tmp_path)
    monkeypatch.chdir(tmp_path)
    # An example may change the fit, so it gets a copy, which shares what has been computed.
    fit = copy.copy(shared_fit)
    fit._state = copy.copy(shared_fit._state)
    namespace = {"oddsmith": oddsmith, "fit": fit}
    example = doctest.DocTestParser().get_doctest(PUBLIC[name].__doc__, namespace, name, None, None)
    failures = []
    doctest.DocTestRunner(ShownOutputOnly(), verbose=False).run(example, out=failures.append)
    assert not failures, "".join(failures)


def test_each_has_an_example_and_says_what_comes_back():
    lacking = []
    for name, value in PUBLIC.items():
        if not function_of(value).__module__.startswith("oddsmith.api."):
            continue
        is_call = not (inspect.isclass(value) or isinstance(value, property | cached_property))
        sections = ["Example:", "Returns:"] if is_call else ["Example:"]
        lacking += [(name, section) for section in sections if section not in (value.__doc__ or "")]
    assert lacking == []


def test_every_class_that_a_public_call_names_is_importable_from_oddsmith():
    annotations = " ".join(
        str(annotation)
        for value in PUBLIC.values()
        if function_of(value).__module__.startswith("oddsmith.api.") and not inspect.isclass(value)
        for annotation in function_of(value).__annotations__.values()
    )
    sources = " ".join(path.read_text(encoding="utf-8") for path in BUNDLED.parent.rglob("*.py"))
    classes = set(re.findall(r"^class (\w+)", sources, re.MULTILINE)) & set(re.findall(r"\w+", annotations))
    assert classes - set(oddsmith.__all__) == {"ReadKeywords"}  # Which only types keywords.


def test_no_language_is_fixed_in_a_signature():
    parameters = {
        name: inspect.signature(value).parameters
        for name, value in PUBLIC.items()
        if inspect.isfunction(value)
    }
    defaults = {name: known["language"].default for name, known in parameters.items() if "language" in known}
    assert {name for name, default in defaults.items() if default is not None} == {"set_language"}
