"""Errors that a user can mend. Each is a code with values, worded when it is shown."""

import difflib
from collections.abc import Iterable
from typing import Any

from oddsmith.messages import Language, Message, Option, phrases


class OddsmithError(ValueError):
    """Says what was found, where, and what to do about it.

    Attributes:
        code: The kind of error, which is the same in every language.
        values: What its message is filled with.

    Example:
        >>> try:
        ...     oddsmith.fit("heart_disease.csv", target="sex")
        ... except oddsmith.OddsmithError as error:
        ...     print(error.code, [remedy.text() for remedy in error.remedies])
        which_event ['event="female"', 'event="male"']
    """

    def __init__(self, code: str, /, *advice: Message | None, **values: Any) -> None:
        super().__init__(code)
        self.code, self.values = code, values
        self._message = Message(f"error.{code}", *advice, **values)

    @property
    def remedies(self) -> list[Option]:
        """The changes of options that the message suggests."""
        return self._message.remedies

    def text(self, language: Language | None = None) -> str:
        """Returns the message in "en" or "zh". By default, in the language that `set_language` or the locale chose.

        Example:
            >>> oddsmith.OddsmithError("invalid_memory", value="lots").text("zh")
        """
        # Other libraries raise a caught error's class again with words of their own.
        return self._message.text(language) if self._message.key in phrases() else self.code

    def __str__(self) -> str:
        return self.text()


class ConvergenceError(OddsmithError):
    """The solver stopped before it reached the optimum.

    Example:
        >>> issubclass(oddsmith.ConvergenceError, oddsmith.OddsmithError)
        True
    """


def unknown_name(
    kind: str, name: str, known: Iterable[str], *advice: Message, **values: Any
) -> OddsmithError:
    """The error for a name that does not exist, with the nearest that does. `values` fill the phrase `kind.KIND`."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    nearest = difflib.get_close_matches(name.casefold(), by_folded, n=1)
    suggestion = Message("advice.nearest", name=by_folded[nearest[0]]) if nearest else None
    available = Message("advice.available", names=list(by_folded.values()))
    noun = Message(f"kind.{kind}", **values)
    return OddsmithError("unknown_name", suggestion, available, *advice, kind=noun, name=name)


def require_choice(option: str, value: object, choices: Iterable[object]) -> None:
    if value not in (allowed := list(choices)):
        quoted = list(map(repr, allowed))
        raise OddsmithError("invalid_choice", option=Option(option), choices=quoted, value=repr(value))
