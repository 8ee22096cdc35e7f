"""The choice of language."""

from oddsmith.errors import require_choice
from oddsmith.messages import LANGUAGES, Language, audience, default_language


def set_language(language: Language | None) -> None:
    """Choose the language of errors, findings, summaries, charts, reports, notes and reasons, for the process.

    A call's own `language` comes before this, and this before the locale. Give "en" or "zh", or None to undo it.

    Examples:
        >>> oddsmith.set_language("zh")
        >>> oddsmith.set_language(None)
    """
    audience.language = None if language is None else resolve_language(language)


def resolve_language(language: Language | None) -> Language:
    """The language that a call asked for, checked, or else the default."""
    if language is None:
        return default_language()
    require_choice("language", language, LANGUAGES)
    return language
