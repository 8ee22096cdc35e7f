"""The full-width operators that a Chinese or Japanese keyboard types, told apart from the same signs in names."""

import re
from collections.abc import Callable, Collection

from oddsmith.errors import OddsmithError

# Each becomes one character, so a place in the formula stays the same.
PLAIN_SIGNS = str.maketrans("～〜＋－−＊／：＾（），＝［］【】｜．。\u3000", "~~+--*/:^(),=[][]|.. ")
_SIGNS = "".join(map(chr, PLAIN_SIGNS))
_PIECE = re.compile(f"[{_SIGNS}]|[^{_SIGNS}]+")
_QUOTED_OR_WORD = re.compile(r"""`[^`]*`|(?P<word>[^ \t\n~+\-*/:^(),=\[\]`|]+)""")
_NAME_WITH_UNIT = re.compile(r"[^（）]+（[^（）]*）")
_MOST_PIECES = 12  # In one name. Each length that is tried costs a search of the columns.


def with_plain_signs(text: str, resolve: Callable[[str], str], functions: Collection[str]) -> str:
    """Signs stay as they are in backticks, and within the longest stretch that names a column."""

    def is_column(name: str) -> bool:
        try:
            resolve(name)
        except OddsmithError:
            return False
        return True

    def name_length(pieces: list[str]) -> int:
        """How many pieces from the first make a name with a sign in it, or 0."""
        for count in range(min(len(pieces), _MOST_PIECES), 1, -1):
            name = "".join(pieces[:count])
            if name == name.strip() and "\u3000" not in name and is_column(name):
                return count
        # A misspelt name with its unit is kept whole, for the error to offer the nearest column.
        is_misspelt = pieces[0] not in (*functions, *_SIGNS) and _NAME_WITH_UNIT.fullmatch(
            "".join(pieces[:4])
        )
        return 4 if is_misspelt else 0

    def convert(found: re.Match[str]) -> str:
        if not found["word"]:
            return found[0]
        pieces, out = _PIECE.findall(found[0]), ""
        while pieces:
            count = name_length(pieces)
            out += "".join(pieces[:count]) if count else pieces[0].translate(PLAIN_SIGNS)
            del pieces[: count or 1]
        return out

    return _QUOTED_OR_WORD.sub(convert, text)
