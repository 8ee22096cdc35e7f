"""`--help` in the user's language. cyclopts finds the flags and lays them out, and `help.toml` has the words."""

from __future__ import annotations

import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich.console import Console, ConsoleOptions
from rich.text import Text

from oddsmith.cli.parsing import COMMAND_PANELS, LANGUAGE_FLAG
from oddsmith.messages import LANGUAGES, Language, default_language

if TYPE_CHECKING:
    from cyclopts.help import HelpEntry, HelpPanel


@cache
def help_phrases(language: Language) -> dict[str, str]:
    """This one area, since reading every phrase would slow `--help` by a quarter."""
    path = Path(__file__).parents[1] / "locales" / language / "help.toml"
    return tomllib.loads(path.read_text(encoding="utf-8"))


def flag_help(command: str, flag: str, language: Language) -> str:
    """The phrase `help.COMMAND.FLAG` where a command has one, and else `help.FLAG`, which the commands share."""
    phrases = help_phrases(language)
    return phrases.get(f"help.{command}.{flag}") or phrases[f"help.{flag}"]


def _phrase(key: str) -> str:
    return help_phrases(default_language())[f"help.{key}"]


@dataclass(frozen=True)
class HelpFormatter:
    """The page of one command, or else the list of them. cyclopts calls these methods."""

    command: str = "oddsmith"

    def render_usage(self, console: Console, options: ConsoleOptions, usage: Any) -> None:
        console.print(Text(_phrase("usage").format(usage=usage), style="bold"))

    def render_description(self, console: Console, options: ConsoleOptions, description: Any) -> None:
        console.print(Text(_phrase(self.command) + "\n"))

    def __call__(self, console: Console, options: ConsoleOptions, panel: HelpPanel) -> None:
        from cyclopts.help import DefaultFormatter, HelpEntry

        entries = list(panel.entries)
        # Each command declares the flag for itself.
        if self.command == "oddsmith" and panel.title not in COMMAND_PANELS:
            entries.append(HelpEntry(positive_names=(LANGUAGE_FLAG,), choices=LANGUAGES))
        title = _phrase(f"group.{panel.title}")
        DefaultFormatter()(console, options, panel.copy(title=title, entries=list(map(self._word, entries))))

    def _word(self, entry: HelpEntry) -> HelpEntry:
        """The choices, the default and "required" move into the description, as cyclopts has them in English."""
        text = Text(flag_help(self.command, entry.display_labels[0], default_language()))
        if entry.choices:
            text.append(_phrase("choices").format(choices=", ".join(entry.choices)), "dim")
        if entry.default not in (None, "False"):
            text.append(_phrase("default").format(default=entry.default), "dim")
        if entry.required:
            text.append(_phrase("required"), "red")
        return entry.copy(description=text, choices=None, default=None, required=False)
