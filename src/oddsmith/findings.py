"""Something that the user should know: a decision made for them, or a fault in the data or the model."""

from collections.abc import Iterable
from typing import Any, Literal, TypeAlias, get_args

import msgspec

from oddsmith.language import resolve_language
from oddsmith.messages import Language, Message, Option, phrases

Severity: TypeAlias = Literal["serious", "warning", "info"]


class Finding(msgspec.Struct, frozen=True, omit_defaults=True):
    """A code plus plain JSON values, worded at display.

    The phrase is `finding.CODE`, or `finding.CODE.VARIANT` where one code has several wordings. What to do
    about it is `remedy.CODE`. Both may use `{columns}` and any key of `values`.
    """

    code: str
    severity: Severity
    columns: list[str] = []
    values: dict[str, Any] = {}
    variant: str | None = None

    @property
    def message(self) -> str:
        """The statement and its remedy, in the language that `set_language` or the locale chose."""
        return self.text()

    def text(self, language: Language | None = None) -> str:
        """The statement followed by its remedy, in "en" or "zh"."""
        return self.as_message("finding", self.as_message("remedy")).text(resolve_language(language))

    def statement(self, language: Language | None = None) -> str:
        """What was found, as text."""
        return self.as_message("finding").text(resolve_language(language))

    def remedy(self, language: Language | None = None) -> str:
        """What to do about it, as text, which is empty where there is nothing to do."""
        return self.as_message("remedy").text(resolve_language(language))

    @property
    def remedies(self) -> list[Option]:
        """The changes of options that the remedy suggests."""
        return self.as_message("remedy").remedies

    def as_message(self, part: Literal["finding", "remedy"], *advice: Message) -> Message:
        """One part, still unworded, to stand within another message."""
        general = f"{part}.{self.code}"
        specific = f"{general}.{self.variant}"
        return Message(
            specific if specific in phrases() else general, *advice, columns=self.columns, **self.values
        )

    def __repr__(self) -> str:
        return f"Finding({self.code}, {self.severity}: {self.message})"


def by_severity(findings: Iterable[Finding]) -> list[Finding]:
    """The most severe first; otherwise in the order given."""
    return sorted(findings, key=lambda finding: get_args(Severity).index(finding.severity))
