"""Errors that a user can mend. Each is a code with values, worded when it is shown."""

import difflib
import errno
import itertools
import re
import sys
import traceback
import warnings
from collections.abc import Iterable
from typing import Any

from oddsmith.messages import Language, Message, Option, phrases


class OddsmithError(ValueError):
    """Says what was found, where, and what to do about it.

    Attributes:
        code: The kind of error, which is the same in every language.
        values: What its message is filled with.

    Examples:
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

        Examples:
            >>> oddsmith.OddsmithError("invalid_memory", value="lots").text("zh")
        """
        # Other libraries raise a caught error's class again with words of their own.
        return self._message.text(language) if self._message.key in phrases() else self.code

    def __str__(self) -> str:
        return self.text()

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.code}: {self})"


class ConvergenceError(OddsmithError):
    """The solver stopped before it reached the optimum.

    Examples:
        >>> issubclass(oddsmith.ConvergenceError, oddsmith.OddsmithError)
        True
    """


class OddsmithWarning(UserWarning):
    """A file was written, but without a part that it should have had."""


def warn_ignored(key: str, **values: Any) -> None:
    """Says, at the caller's own line, that an option changes nothing. The phrase is `ignored.KEY`."""
    modules = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(sys._getframe()))
    inside = itertools.takewhile(lambda module: module.partition(".")[0] == "oddsmith", modules)
    warnings.warn(str(Message(f"ignored.{key}", **values)), OddsmithWarning, stacklevel=len(list(inside)) + 1)


def unknown_name(
    kind: str, name: str, known: Iterable[str], *advice: Message, **values: Any
) -> OddsmithError:
    """The error for a name that does not exist, with the nearest that does. `values` fill the phrase `kind.KIND`."""
    names = list(dict.fromkeys(known))
    hints = suggest_nearest(name, names), Message("advice.available", names=names)
    return OddsmithError("unknown_name", *hints, *advice, kind=Message(f"kind.{kind}", **values), name=name)


def suggest_nearest(name: str, known: Iterable[str]) -> Message | None:
    by_folded = {candidate.casefold(): candidate for candidate in known}
    nearest = difflib.get_close_matches(name.casefold(), by_folded, n=1)
    return Message("advice.nearest", name=by_folded[nearest[0]]) if nearest else None


def invalid_value(error: Exception, group: str = "") -> OddsmithError:
    """From msgspec's refusal of some options, or of those in a `group`, which ends with the path to the value."""
    detail, _, path = str(error).partition(" - at `")
    name = re.findall(r"\$\.(\w+)", path)
    if not (name or group):
        return OddsmithError("invalid_option", reason=detail)
    return OddsmithError("invalid_value", option=Option(name[0] if name else group), reason=detail)


def missing_extra(purpose: Message, extra: str) -> OddsmithError:
    """Names the extra's own packages, which can be installed however oddsmith was."""
    from importlib.metadata import requires

    declared = (line.partition(";") for line in requires("oddsmith") or ())
    packages = [
        f'"{package.strip()}"' for package, _, marker in declared if re.search(f"['\"]{extra}['\"]", marker)
    ]
    return OddsmithError("missing_extra", purpose=purpose, extra=extra, packages=" ".join(packages))


def system_reason(error: OSError) -> Message | str:
    """The commonest causes are in the locales. The others come in the system's words."""
    key = f"system.{errno.errorcode.get(error.errno or 0)}"
    return Message(key) if key in phrases() else error.strerror or str(error)


def require_choice(option: str, value: object, choices: Iterable[object]) -> None:
    if value not in (allowed := list(choices)):
        quoted = list(map(repr, allowed))
        raise OddsmithError("invalid_choice", option=Option(option), choices=quoted, value=repr(value))
