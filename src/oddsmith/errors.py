"""Errors that a user can mend, and the wording that they share."""

import difflib
from collections.abc import Iterable


class OddsmithError(ValueError):
    """Says what was found, where, and what to do about it."""


class ConvergenceError(OddsmithError):
    """The solver stopped before it reached the optimum."""


def list_text(values: Iterable[object], most: int = 12) -> str:
    """Values joined for a message, cut short when there are many."""
    texts = [str(value) for value in values]
    rest = f", and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


def unknown_name(kind: str, name: str, known: Iterable[str]) -> OddsmithError:
    """The error for a column, level or choice that does not exist, with the nearest one that does."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    nearest = difflib.get_close_matches(name.casefold(), by_folded, n=1)
    hint = f' Did you mean "{by_folded[nearest[0]]}"?' if nearest else ""
    return OddsmithError(f'There is no {kind} "{name}".{hint} Available: {list_text(by_folded.values())}.')


def require_choice(option: str, value: object, choices: Iterable[object]) -> None:
    allowed = list(choices)
    if value not in allowed:
        raise OddsmithError(f"{option} must be one of {list_text(map(repr, allowed))}, not {value!r}.")
