"""Something that the user should know: a decision made for them, or a fault in the data or the model."""

from collections.abc import Iterable
from typing import Any, Literal, TypeAlias, get_args

import msgspec
from msgspec.structs import astuple

from oddsmith.language import resolve_language
from oddsmith.messages import Language, Message, Option, most_specific

Severity: TypeAlias = Literal["serious", "warning", "info"]

# Remedies that only a fit can follow: by the methods that take their options, or else by their codes.
_CALLS_ON_ROWS = ("validate", "calibrate", "set_threshold")
_CODES_ON_ROWS = ("limits_deferred", "confounding", "unexpected_sign")


class Finding(msgspec.Struct, frozen=True, omit_defaults=True):
    """Something that was decided for you, or that is wrong with the data or the model, worded when it is shown.

    Attributes:
        code: The kind of finding. Its phrase is `finding.CODE`, and what to do about it is `remedy.CODE`.
        severity: "serious", "warning" or "info".
        columns: The columns that it concerns.
        values: Plain JSON values, which fill the phrases along with `columns`.
        variant: Where one code has several wordings, the phrase is `finding.CODE.VARIANT`.

    Examples:
        >>> [(finding.severity, finding.code, finding.message) for finding in fit.findings]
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
        """Returns the statement followed by its remedy, in "en" or "zh".

        Examples:
            >>> fit.findings[0].text("zh")
        """
        return self.as_message("finding", self.as_message("remedy")).text(resolve_language(language))

    def statement(self, language: Language | None = None) -> str:
        """Returns what was found, in words.

        Examples:
            >>> fit.findings[0].statement()
        """
        return self.as_message("finding").text(resolve_language(language))

    def remedy(self, language: Language | None = None) -> str:
        """Returns what to do about it, in words, which are empty where there is nothing to do.

        Examples:
            >>> fit.findings[0].remedy()
        """
        return self.as_message("remedy").text(resolve_language(language))

    @property
    def remedies(self) -> list[Option]:
        """The changes of options that the remedy suggests."""
        return self.as_message("remedy").remedies

    def as_message(self, part: Literal["finding", "remedy"], *advice: Message) -> Message:
        """Returns one part, still unworded, to stand within another message.

        Examples:
            >>> str(fit.findings[0].as_message("remedy"))
        """
        key = most_specific(f"{part}.{self.code}", self.variant)
        return Message(key, *advice, columns=self.columns, **self.values)

    def __repr__(self) -> str:
        return f"Finding({self.code}, {self.severity}: {self.message})"


class _SavedFinding(Finding, frozen=True):
    """A finding whose remedy needs rows that its model no longer has. It equals the one that was saved."""

    def as_message(self, part: Literal["finding", "remedy"], *advice: Message) -> Message:
        refit = [Message("advice.saved_without_rows")] if part == "remedy" else []
        return super().as_message(part, *refit, *advice)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Finding) and astuple(self) == astuple(other)

    def __ne__(self, other: object) -> bool:
        return not self == other


def for_saved_model(finding: Finding) -> Finding:
    """A remedy that needs the training rows then says that the model must be fitted again."""
    if finding.code in _CODES_ON_ROWS or any(option.call in _CALLS_ON_ROWS for option in finding.remedies):
        return _SavedFinding(*astuple(finding))
    return finding


def by_severity(findings: Iterable[Finding]) -> list[Finding]:
    """The most severe first; otherwise in the order given."""
    return sorted(findings, key=lambda finding: get_args(Severity).index(finding.severity))
