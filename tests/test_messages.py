import ast
import pickle
import re
import string
import tomllib
from collections import Counter
from pathlib import Path

import pytest

import oddsmith
from oddsmith import Finding, OddsmithError, Option
from oddsmith.errors import unknown_name
from oddsmith.messages import LANGUAGES, Message, audience, default_language, phrases, say
from tests.support import GERMAN

SOURCE = Path(oddsmith.__file__).parent
OPTION = re.compile(r"<[a-z][a-z0-9_]*(?:=[^<>]*)?>")


def fields(template):
    return {name for _, name, _, _ in string.Formatter().parse(template) if name}


def test_every_phrase_has_the_same_fields_and_options_in_every_language():
    english, chinese = phrases("en"), phrases("zh")
    assert english.keys() == chinese.keys()
    assert [key for key in english if fields(english[key]) != fields(chinese[key])] == []
    assert [
        key for key in english if set(OPTION.findall(english[key])) != set(OPTION.findall(chinese[key]))
    ] == []


@pytest.mark.parametrize("language", LANGUAGES)
def test_no_phrase_is_defined_twice(language):
    paths = SOURCE.glob(f"locales/{language}/*.toml")
    keys = Counter(key for path in paths for key in tomllib.loads(path.read_text(encoding="utf-8")))
    assert [key for key, count in keys.items() if count > 1] == []


def test_every_finding_has_a_remedy():
    findings = [key.removeprefix("finding.") for key in phrases() if key.startswith("finding.")]
    assert not [
        key for key in findings if not {f"remedy.{key}", f"remedy.{key.split('.')[0]}"} & phrases().keys()
    ]


def messages_in_the_source():
    """The key and the keywords of each error or message that is made with a literal code."""
    for path in SOURCE.rglob("*.py"):
        for call in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            name = getattr(getattr(call, "func", None), "id", "")
            if not (name == "Message" or name.endswith("Error")) or not call.args:
                continue
            code, keywords = getattr(call.args[0], "value", None), {keyword.arg for keyword in call.keywords}
            if isinstance(code, str) and re.fullmatch(r"[\w.]+", code) and None not in keywords:
                yield (code if name == "Message" else f"error.{code}"), keywords


def test_every_message_has_a_phrase_and_gives_its_fields():
    assert [
        key
        for key, keywords in messages_in_the_source()
        if key not in phrases() or fields(phrases()[key]) - keywords
    ] == []


@pytest.mark.parametrize(
    ("option", "python", "command"),
    [
        (Option("exclude"), "exclude", "--exclude"),
        (Option("pool_rare", ...), "pool_rare=", "--pool-rare"),
        (Option("penalty", "ridge"), 'penalty="ridge"', "--penalty ridge"),
        (Option("event", ">50K"), 'event=">50K"', "--event '>50K'"),
        (Option("exclude", ["a", "b c"]), 'exclude=["a", "b c"]', "--exclude a 'b c'"),
        (Option("reference", {"a": "b"}), 'reference={"a": "b"}', "--reference a=b"),
        (Option("cuts", {"a": [1, 2.5]}), 'Binning(cuts={"a": [1, 2.5]})', "--cuts a=1,2.5"),
        (Option("groups", {"a": [["b", "c"]]}), 'Binning(groups={"a": [["b", "c"]]})', "--group 'a=b|c'"),
        (Option("exclude", ["-a", "b"]), 'exclude=["-a", "b"]', "--exclude=-a --exclude=b"),
        (Option("event", "a\x07"), 'event="a\\u0007"', "--event $'a\\U00000007'"),
        (Option("quotes", False), "quotes=False", "--no-quotes"),
        (Option("tests", "wald"), 'test="wald"', "--tests wald"),
        (Option("costs", [1, 5]), "set_threshold(costs=[1, 5])", "--costs 1 5"),
    ],
)
def test_an_option_is_a_keyword_or_a_flag(option, python, command, monkeypatch):
    assert option.text() == python
    monkeypatch.setattr(audience, "command_line", True)
    assert option.text() == command


def test_a_users_text_is_never_taken_for_an_option_or_a_field():
    assert say("advice.nearest", "en", name="<exclude> {name}") == 'Did you mean "<exclude> {name}"?'


def test_an_error_is_worded_when_it_is_shown_and_survives_pickling():
    error = pickle.loads(pickle.dumps(unknown_name("column", "agee", ["age", "sex"])))
    assert (error.code, error.values["name"]) == ("unknown_name", "agee")
    assert str(error) == 'There is no column "agee". Did you mean "age"? Available: age, sex.'
    oddsmith.set_language("zh")
    assert str(error) == "没有名为“agee”的列。是否想输入“age”？可选：age、sex。"


def test_remedies_include_those_of_the_advice():
    advice = Message("advice.nearest", name=Option("penalty", "ridge"))
    assert OddsmithError("invalid_memory", advice, value="x").remedies == [Option("penalty", "ridge")]


def test_a_calls_language_comes_before_the_setting_and_that_before_the_locale(monkeypatch):
    finding = Finding("class_weighted", "info")
    monkeypatch.delenv("LANGUAGE")
    monkeypatch.setenv("LC_ALL", "zh_CN.UTF-8")
    assert default_language() == "zh"
    assert finding.message == finding.text("zh") != finding.text("en")
    oddsmith.set_language("en")
    assert finding.message == finding.text("en") != finding.text("zh")
    with pytest.raises(OddsmithError, match="language must be one of"):
        oddsmith.set_language("fr")


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: oddsmith.load("absent.json"), "没有这个文件"),
        (lambda: oddsmith.read(GERMAN, encoding="foo"), "“foo”不是已知的编码"),
        (lambda: oddsmith.fit(GERMAN, "creditability", seed="x"), "seed 选项的取值无效"),
        (lambda: oddsmith.fit(GERMAN, taget="creditability"), "是否想输入“target”"),
    ],
)
def test_other_libraries_refusals_are_worded_too(call, words):
    oddsmith.set_language("zh")
    with pytest.raises(OddsmithError, match=words) as caught:
        call()
    assert words in repr(caught.value)
