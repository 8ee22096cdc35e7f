from unittest import mock

import pytest

import oddsmith
from oddsmith.messages import audience
from tests.support import GERMAN, command


@pytest.mark.parametrize(
    ("arguments", "english", "chinese"),
    [
        ("fitt", 'Unknown command "fitt". Did you mean "fit"?', "没有名为“fitt”的命令"),
        ("--json", "Unknown option: --json. The command comes first", "命令应写在最前面"),
        ("fit a.csv --taget y", 'Unknown option: --taget. Did you mean "--target"?', "是否想输入“--target”"),
        ("fit", "needs the argument FILE", "缺少参数 FILE"),
        ("score model.json", "needs the argument FILE", "缺少参数 FILE"),
        ("fit a.csv --target", "--target needs a value", "--target 后面缺少取值"),
        ("fit a.csv --seed 1 --seed 2", "--seed is given more than once", "--seed 重复出现"),
        ("fit a.csv --seed x", '--seed takes a whole number, not "x"', "--seed 需要一个整数"),
        ("fit a.csv --strength x", '--strength takes a number, not "x"', "--strength 需要一个数值"),
        ("explain m.json a.csv --row 1 x", '--row takes a whole number, not "x"', "--row 需要一个整数"),
        ("fit a.csv --json=maybe", "--json is a switch", "--json 是开关"),
        ("fit a.csv --penalty rige", '"elasticnet". Did you mean "ridge"?', "--penalty 不能是“rige”"),
        ("fit a.csv --effects odds all", 'Invalid value "all" for --effects', "--effects 不能是“all”"),
        ("fit a.csv b.csv", "Too many arguments: b.csv", "参数过多：b.csv"),
        ("fit a.csv --level 95", "--level must lie between 0 and 1", "--level 必须介于 0 和 1 之间"),
        ("fit a.csv --at age=40", "--at needs --effects odds", "--at 需要与 --effects odds"),
        ("score a.csv m.json", "not an oddsmith model but data", "是数据文件"),
    ],
)
def test_a_slip_is_refused_in_either_language(arguments, english, chinese, capsys):
    status, out, error = command(capsys, *arguments.split())
    assert (status, out) == (2, "")
    assert error.startswith("Error: ") and english in error
    error = command(capsys, "--language", "zh", *arguments.split())[2]
    assert error.startswith("错误：") and chinese in error


@pytest.mark.parametrize(
    ("flags", "message"),
    [(["--language", "fr"], 'Choose from: "en", "zh"'), (["--language"], "needs a value")],
)
def test_a_language_is_checked(flags, message, capsys):
    status, _, error = command(capsys, "demo", *flags)
    assert status == 2 and message in error


def test_the_flag_comes_before_the_locale(capsys, monkeypatch):
    monkeypatch.setenv("LANGUAGE", "zh_CN")
    assert command(capsys, "fit")[2].startswith("错误：")
    assert command(capsys, "fit", "--language", "en")[2].startswith("Error: ")


def test_errors_name_flags_and_the_audience_is_restored(capsys, tmp_path):
    oddsmith.set_language("zh")
    flags = "--target", "creditability", "--event", "bad", "--memory", "lots", "--out", tmp_path
    assert "--memory option must be a size" in command(capsys, "fit", GERMAN, *flags)[2]
    assert (audience.language, audience.command_line) == ("zh", False)


@pytest.mark.parametrize(
    ("fault", "status", "words"), [(KeyboardInterrupt, 130, "已中止。"), (MemoryError, 2, "调低 --memory")]
)
def test_an_early_end_is_worded(fault, status, words, capsys):
    with mock.patch("oddsmith.load", side_effect=fault):
        result = command(capsys, "export", "model.json", "--format", "sql", "--language", "zh")
    assert result[0] == status and words in result[2]
