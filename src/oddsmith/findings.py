"""Something that the user should know: a decision made for them, or a fault in the data or the model."""

from collections.abc import Iterable
from typing import Any, Literal, TypeAlias, get_args

import msgspec

from oddsmith.locales import Language, phrases, say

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
        return self.text("en")

    def text(self, language: Language) -> str:
        """The statement followed by its remedy."""
        parts = (self.statement(language), self.remedy(language))
        return say("sentence.separator", language).join(filter(None, parts))

    def statement(self, language: Language) -> str:
        return self._phrase("finding", language)

    def remedy(self, language: Language) -> str:
        return self._phrase("remedy", language)

    def _phrase(self, kind: str, language: Language) -> str:
        general = f"{kind}.{self.code}"
        specific = f"{general}.{self.variant}"
        key = specific if specific in phrases() else general
        return say(key, language, columns=self.columns, **self.values)

    def __repr__(self) -> str:
        return f"Finding({self.code}, {self.severity}: {self.message})"


def by_severity(findings: Iterable[Finding]) -> list[Finding]:
    """The most severe first; otherwise in the order given."""
    return sorted(findings, key=lambda finding: get_args(Severity).index(finding.severity))
