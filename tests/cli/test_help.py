"""The flags, their help, and the options that messages name agree with each other."""

import inspect
import re
import tomllib
from pathlib import Path

import pytest
from rich.console import Console

import oddsmith
from oddsmith.cli.help import flag_help, help_phrases
from oddsmith.cli.main import app
from oddsmith.cli.parsing import COMMANDS
from oddsmith.messages import LANGUAGES, Option, phrases
from oddsmith.option_text import shell_parts
from tests.support import command

ARGUMENTS = {
    name: [argument for argument in app[name].assemble_argument_collection() if argument.show]
    for name in COMMANDS
}
FLAGS = {flag for arguments in ARGUMENTS.values() for argument in arguments for flag in argument.names}
CHINESE = re.compile("[一-鿿]")
# These areas' phrases, and these options, are met only in Python.
PYTHON_AREAS = ["estimators"]
PYTHON_OPTIONS = {"points"}


def area(name):
    path = Path(oddsmith.__file__).parent / "locales" / "en" / f"{name}.toml"
    return tomllib.loads(path.read_text(encoding="utf-8")) if path.exists() else {}


def named_options():
    for key, phrase in phrases("en").items():
        for name, value in re.findall(r"<([a-z][a-z0-9_]*)(?:=([^<>]*))?>", phrase):
            yield key, Option(name, False if value == "False" else None)


def keywords_of(call):
    """Those of the class or method of this name or, with None, of any public call."""
    public = {name: getattr(oddsmith, name) for name in oddsmith.__all__}
    calls = [*public.items()]
    for owner in filter(inspect.isclass, public.values()):
        calls += inspect.getmembers(owner, inspect.isfunction)
    return {
        keyword
        for name, value in calls
        if call in (None, name)
        and callable(value)
        and not (inspect.isclass(value) and issubclass(value, Exception))
        for keyword in inspect.signature(value).parameters
    }


def test_each_flag_has_help_in_both_languages_and_no_help_is_left_over():
    used = {"help.--help", "help.--version"}
    for name, arguments in ARGUMENTS.items():
        for argument in arguments:
            assert flag_help(name, argument.name, "en")
            assert CHINESE.search(flag_help(name, argument.name, "zh"))
            used |= {f"help.{argument.name}", f"help.{name}.{argument.name}"}
    assert {key for key in help_phrases("en") if "--" in key} <= used


@pytest.mark.parametrize("language", LANGUAGES)
def test_each_flag_that_is_spelt_out_exists(language):
    spelt = {
        flag for phrase in phrases(language).values() for flag in re.findall(r"--[a-z][a-z0-9-]*", phrase)
    }
    assert spelt - FLAGS <= {"--help"}


def test_each_option_in_a_phrase_is_a_flag():
    python_only = {key for name in PYTHON_AREAS for key in area(name)}
    python_only |= {key.removesuffix("@cli") for key in phrases("en") if key.endswith("@cli")}
    assert [
        (key, option.name)
        for key, option in named_options()
        if key not in python_only
        and option.name not in PYTHON_OPTIONS
        and shell_parts(option.name, option.value)[0] not in FLAGS
    ] == []


def test_each_option_in_a_phrase_is_a_keyword():
    command_line_only = {*area("cli"), *(key for key in phrases("en") if key.endswith("@cli"))}
    options = [(key, option) for key, option in named_options() if key not in command_line_only]
    keywords = {call: keywords_of(call) for call in {option.call for _, option in options}}
    assert [
        (key, option.name) for key, option in options if option.keyword not in keywords[option.call]
    ] == []


@pytest.mark.parametrize("page", [[], *([name] for name in COMMANDS)], ids=str)
def test_a_page_is_wholly_in_one_language(page, capsys, monkeypatch):
    monkeypatch.setattr(app, "console", Console(width=400))
    status, english, _ = command(capsys, *page, "--help")
    assert (status, english.count("--language"), CHINESE.search(english)) == (0, 1, None)
    chinese = command(capsys, "--language", "zh", *page, "--help")[1]
    assert chinese == command(capsys, *page, "--help", "--language=zh")[1]
    assert [
        line for line in chinese.splitlines() if re.search("[a-z]", line) and not CHINESE.search(line)
    ] == []
    assert not re.search(r"Usage|\[(choices|default|required)", chinese)
