"""The rules of docs/architecture.md that import-linter cannot hold."""

import ast
import re
from collections import Counter
from functools import cache
from pathlib import Path

import oddsmith

SOURCE = Path(oddsmith.__file__).parent
FLAG = re.compile(r"(?<![\w-])--[a-z][a-z0-9-]*+(?!{)")
FAMILY_TEST = re.compile(
    r"""\blink (==|!=|in )|is_binary|is_of_one_event|classes\)? (==|!=|>|<=) 2\b"""
    r"""|[=!]= (BERNOULLI|"(binary|softmax|ovr)")"""
    r"|isinstance\([\w.]*family"
)
SHARED_FILE_NAMES = {"__init__.py"}


@cache
def texts():
    return {
        path.relative_to(SOURCE).as_posix(): path.read_text(encoding="utf-8") for path in SOURCE.rglob("*.py")
    }


@cache
def nodes():
    return [(name, node) for name, text in texts().items() for node in ast.walk(ast.parse(text))]


def test_few_files_test_which_family_they_have():
    files = [name for name, text in texts().items() if FAMILY_TEST.search(text)]
    assert len(files) <= 10, files


def test_no_flag_is_spelt_outside_the_command_line():
    assert [name for name, text in texts().items() if not name.startswith("cli/") and FLAG.search(text)] == []


def test_the_command_line_reads_no_private_attribute_of_a_model():
    private = [
        (name, node.attr)
        for name, node in nodes()
        if name.startswith("cli/") and isinstance(node, ast.Attribute) and re.match("_[a-z]", node.attr)
        if getattr(node.value, "id", "") != "self"
    ]
    assert private == []


def test_no_error_is_worded_in_the_source():
    worded = [
        (name, call.lineno)
        for name, call in nodes()
        if isinstance(call, ast.Call) and call.args and getattr(call.func, "id", "") in error_classes()
        for part in ast.walk(call.args[0])
        if isinstance(part, ast.Constant) and " " in str(part.value)
    ]
    assert worded == []


@cache
def error_classes():
    classes = [node for _, node in nodes() if isinstance(node, ast.ClassDef) and node.name.endswith("Error")]
    return {node.name for node in classes}


def test_no_name_is_used_for_two_things():
    files = Counter(Path(name).name for name in texts() if Path(name).name not in SHARED_FILE_NAMES)
    types = [node.name for _, node in nodes() if isinstance(node, ast.ClassDef)]
    types += [
        node.target.id
        for _, node in nodes()
        if getattr(getattr(node, "annotation", None), "id", "") == "TypeAlias"
    ]
    classes = Counter(name.lstrip("_") for name in types)
    assert [name for name, count in (files + classes).items() if count > 1] == []


def test_every_variable_says_what_it_holds():
    names = ((name, getattr(node, "id", None) or getattr(node, "arg", None)) for name, node in nodes())
    assert {name for name, variable in names if variable == "own"} == set()
