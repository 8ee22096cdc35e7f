"""Every public docstring says what comes back, and has an example that runs."""

import copy
import doctest
import inspect
import re
import shutil
from functools import cached_property

import pytest
from matplotlib import pyplot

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
            is_exported = module is oddsmith or getattr(value, "__module__", None) == module.__name__
            if (inspect.isclass(value) or inspect.isfunction(value)) and is_exported:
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


@pytest.mark.thorough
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
    pyplot.close("all")
    assert not failures, "".join(failures)


def is_property(member):
    return isinstance(member, property | cached_property)


def example_of(value):
    return (value.__doc__ or "").partition("Examples:")[2]


def class_shows_a_property(owner):
    """`owner` may be a mixin, whose properties are shown by the public class that it is part of."""
    classes = [value for value in PUBLIC.values() if inspect.isclass(value)]
    return any(
        re.search(rf"\.{name}\b", example_of(public))
        for public in classes
        if owner == public.__name__
        or (owner not in PUBLIC and owner in [base.__name__ for base in public.__mro__])
        for name, _ in inspect.getmembers(public, is_property)
    )


def faults_of(name, value):
    text = value.__doc__ or ""
    if not text.strip():
        yield "no docstring"
    if ">>>" not in example_of(value) and not (
        is_property(value) and class_shows_a_property(name.split(".")[0])
    ):
        yield "no example"
    if inspect.isclass(value) or is_property(value):
        return
    gives_nothing = function_of(value).__annotations__.get("return", ...) in (None, "None")
    if not (gives_nothing or text.startswith("Returns ") or "Returns:" in text):
        yield "does not say what comes back"


def test_each_has_an_example_and_says_what_comes_back():
    faults = {name: found for name, value in PUBLIC.items() if (found := list(faults_of(name, value)))}
    assert faults == {}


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
