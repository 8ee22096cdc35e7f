"""Rewrites the two pages that list what the code defines. Run it as `python -m docs.generate`."""

import re
from pathlib import Path

from oddsmith.cli.main import COMMANDS, app
from oddsmith.messages import phrases

FINDINGS = """# Findings

A finding is something that was decided for you, or something that is wrong with the data or the model. Each has a
`code`, a `severity` (`serious`, `warning` or `info`), the `columns` that it concerns, and a `message`. They appear in
the summary and the report, and are kept in the model file. `finding.text("zh")` gives the message in Chinese.

```python
import oddsmith

for finding in oddsmith.fit("heart_disease.csv", target="disease").findings:
    print(finding.severity, finding.code, finding.message)
```

Words in *italics* are filled in. A code with several rows has several wordings.

| Code | What it says | What to do |
| --- | --- | --- |
"""

COMMAND_LINE = """# Command line

Results go to standard output; progress and notes go to standard error. `--json` prints the result for programs.
Files are written whole or not at all, replaced only with `--force`, and never over an input. With no `--out`, a
fresh name is chosen. A flag that takes several values takes them one after another, so put the file first.

| Exit status | Meaning |
| --- | --- |
| 0 | Done |
| 2 | Bad input. The message says what to change, and nothing was written |
| 3 | `monitor` raised an alarm |
| 130 | Interrupted |
"""


def cell(text):
    return " ".join(text.replace("|", "\\|").replace("<", "&lt;").replace("[", "\\[").split())


def findings_page():
    def worded(key):
        text = re.sub(r"\{(\w+)[^}]*\}", lambda field: f"*{field[1].replace('_', ' ')}*", phrases()[key])
        return cell(text)

    rows, shown = [], (None, None)
    for key in sorted(key.removeprefix("finding.") for key in phrases() if key.startswith("finding.")):
        code = key.split(".")[0]
        remedy = worded(f"remedy.{key}" if f"remedy.{key}" in phrases() else f"remedy.{code}")
        said = "As above." if remedy and shown == (code, remedy) else remedy or "Nothing."
        rows.append(f"| {f'`{code}`' if code != shown[0] else ''} | {worded(f'finding.{key}')} | {said} |\n")
        shown = (code, remedy)
    return FINDINGS + "".join(rows)


def command_line_page():
    """A group of flags that several commands share is listed once, under the first."""
    page, listed = [COMMAND_LINE], {}
    for name, summary in COMMANDS.items():
        arguments = [own for own in app[name].assemble_argument_collection(parse_docstring=True) if own.show]
        positional = " ".join(own.name for own in arguments if not own.name.startswith("-"))
        page.append(f"\n## {name}\n\n`oddsmith {name} {positional}`. {summary}\n")
        groups = {}
        for own in arguments:
            choices = (
                f" One of {', '.join(f'`{choice}`' for choice in choices)}."
                if (choices := own.get_choices())
                else ""
            )
            title = own.parameter.group[0].name if own.name.startswith("-") else "Parameters"
            groups.setdefault(title, []).append(
                f"| `{own.name}` | {cell(own.parameter.help or '')}{choices} |\n"
            )
        for title, rows in groups.items():
            first = listed.setdefault("".join(rows), name)
            table = (
                f"\n| {'Argument' if title == 'Parameters' else title} | |\n| --- | --- |\n{''.join(rows)}"
            )
            page.append(table if first == name else f"\n{title}: as for [{first}](#{first}).\n")
    return "".join(page)


PAGES = {"findings.md": findings_page, "command-line.md": command_line_page}

if __name__ == "__main__":
    for file, write in PAGES.items():
        Path(__file__).with_name(file).write_text(write(), encoding="utf-8")
