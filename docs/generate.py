"""Rewrites the two pages that list what the code defines. Run it as `python -m docs.generate`."""

import ast
import re
from pathlib import Path

from oddsmith.cli.help import flag_help
from oddsmith.cli.main import app
from oddsmith.cli.parsing import COMMANDS
from oddsmith.messages import Option, phrases

FINDINGS = """# Findings

A finding is something that was decided for you, or something that is wrong with the data or the model. Each has a
`code`, a `severity` (`serious`, `warning` or `info`), the `columns` that it concerns, and a `message`. They appear in
the summary and the report, and are kept in the model file. `finding.text("zh")` gives the message in Chinese.
In a loaded model, a remedy that needs the training rows adds that the model must be fitted again.

```python
import oddsmith

for finding in oddsmith.fit("heart_disease.csv", target="disease").findings:
    print(finding.severity, finding.code, finding.message)
```

Words in *italics* are filled in. A code with several rows has several wordings. Options are given here as in Python;
the command line names its flags instead.

| Code | What it says | What to do |
| --- | --- | --- |
"""

COMMAND_LINE = """# Command line

Two commands take a file to a model, a report and scores. `oddsmith --help` lists the commands, and
`oddsmith fit --help` the flags of one.

```bash
oddsmith fit heart_disease.csv --target disease --folds 5 --repeats 1 --out heart
oddsmith score heart heart_disease.csv --out scores.csv
```

Wherever a command takes a model, give its file or the folder that holds `model.json`.

Results go to standard output; progress and notes go to standard error. `--json` prints the result for programs.
Files are written whole or not at all, replaced only with `--force`, and never over an input. A replaced file keeps
its permissions, and a link is followed. Of two runs with one `--out`, the later to finish stops with an error.
With no `--out`, a fresh name is chosen.
A flag that takes several values takes them one after another, so put the file first.

Help, progress, notes, errors and reports are in the language of the locale, English or Simplified Chinese.
`--language en` or `--language zh` chooses, anywhere among the arguments: `oddsmith --language zh --help`.

| Exit status | Meaning |
| --- | --- |
| 0 | Done |
| 2 | Bad input. The message says what to change, and nothing was written |
| 3 | `monitor` raised an alarm, or `verify` found a row that differs |
| 130 | Interrupted |
"""


def escape(text):
    return text.replace("|", "\\|").replace("<", "&lt;").replace("[", "\\[").replace("\n", " ")


def option_text(found):
    name, has_value, value = found[1].partition("=")
    if value and not value.startswith("{"):
        is_word = value.isidentifier() and value.islower()
        return f"`{Option(name, value if is_word else ast.literal_eval(value)).text()}`"
    return f"`{Option(name, ... if has_value else None).text()}`"


def phrase_cell(key):
    """Options as code, and fields in italics."""
    pieces = re.split(r"(<[a-z][a-z0-9_]*(?:=[^<>]*)?>)", phrases()[key])
    pieces[::2] = [escape(re.sub(r"\{(\w+)[^}]*\}", field_text, piece)) for piece in pieces[::2]]
    pieces[1::2] = [re.sub("<(.*)>", option_text, piece) for piece in pieces[1::2]]
    return "".join(pieces)


def field_text(found):
    return f"*{found[1].replace('_', ' ')}*"


def findings_page():
    keys = [key.removeprefix("finding.") for key in phrases() if re.fullmatch(r"finding\.[^@]+", key)]
    rows = []
    previous_code = previous_remedy = None
    for key in sorted(keys):
        code = key.split(".")[0]
        remedy = phrase_cell(f"remedy.{key}" if f"remedy.{key}" in phrases() else f"remedy.{code}")
        is_variant = code == previous_code
        advice = "As above." if is_variant and remedy and remedy == previous_remedy else remedy or "Nothing."
        rows.append(f"| {'' if is_variant else f'`{code}`'} | {phrase_cell(f'finding.{key}')} | {advice} |\n")
        previous_code, previous_remedy = code, remedy
    return FINDINGS + "".join(rows)


def flag_row(command, argument):
    text = escape(flag_help(command, argument.name, "en"))
    if choices := argument.get_choices():
        text += f" One of {', '.join(f'`{choice}`' for choice in choices)}."
    return f"| `{argument.name}` | {text} |\n"


def panel_place(argument):
    """As in `--help`, where the command's own arguments come first."""
    panel = argument.parameter.group[0]
    return -1 if panel.name in ("Arguments", "Parameters") else panel.sort_key


def command_line_page():
    """A group of flags that several commands share is listed once, under the first."""
    page = [COMMAND_LINE]
    first_with = {}
    for command in COMMANDS:
        arguments = [argument for argument in app[command].assemble_argument_collection() if argument.show]
        positional = " ".join(argument.name for argument in arguments if not argument.name.startswith("-"))
        page.append(f"\n## {command}\n\n`oddsmith {command} {positional}`. {phrases()[f'help.{command}']}\n")
        groups = {}
        for argument in sorted(arguments, key=panel_place):
            group = argument.parameter.group[0].name.replace("Parameters", "Arguments")
            groups.setdefault(phrases()[f"help.group.{group}"], []).append(flag_row(command, argument))
        for title, rows in groups.items():
            first = first_with.setdefault("".join(rows), command)
            table = f"\n| {title} | |\n| --- | --- |\n{''.join(rows)}"
            page.append(table if first == command else f"\n{title}: as for [{first}](#{first}).\n")
    return "".join(page)


PAGES = {"findings.md": findings_page, "command-line.md": command_line_page}

if __name__ == "__main__":
    for file, write in PAGES.items():
        Path(__file__).with_name(file).write_text(write(), encoding="utf-8")
