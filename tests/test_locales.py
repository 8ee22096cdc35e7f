import re
import string
import tomllib
from collections import Counter
from pathlib import Path

import oddsmith
from oddsmith.locales import LANGUAGES, phrases

SOURCE = Path(oddsmith.__file__).parent


def fields(template):
    return {name for _, name, _, _ in string.Formatter().parse(template) if name}


def test_every_phrase_has_the_same_fields_in_every_language():
    assert not [
        key
        for key, own in phrases().items()
        if set(own) != set(LANGUAGES) or fields(own["en"]) != fields(own["zh"])
    ]


def test_no_phrase_is_defined_twice():
    keys = Counter(
        key
        for path in SOURCE.glob("locales/*.toml")
        for key in tomllib.loads(path.read_text(encoding="utf-8"))
    )
    assert not [key for key, count in keys.items() if count > 1]


def test_every_finding_has_a_remedy():
    findings = [key.removeprefix("finding.") for key in phrases() if key.startswith("finding.")]
    assert not [
        key for key in findings if not {f"remedy.{key}", f"remedy.{key.split('.')[0]}"} & phrases().keys()
    ]


def test_every_flag_that_a_message_names_exists(capsys, monkeypatch):
    from oddsmith.cli.main import COMMANDS, run

    monkeypatch.setenv("COLUMNS", "300")
    for command in [[], *([name] for name in COMMANDS)]:
        run([*command, "--help"])
    flag = re.compile(r"(?<![\w-])--[a-z][a-z0-9-]*[a-z0-9](?![\w-])")
    existing = set(flag.findall(capsys.readouterr().out))
    texts = [
        path.read_text(encoding="utf-8")
        for pattern in ("**/*.py", "locales/*.toml")
        for path in SOURCE.glob(pattern)
    ]
    assert {name for text in texts for name in flag.findall(text)} - existing == set()
