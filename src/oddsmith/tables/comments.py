"""Lines such as `# Exported: 2022-07-10` above the header of a text file."""

import io
import re
from collections.abc import Iterable

from oddsmith.tables.headers import TOP_ROWS, holds_data, holds_names
from oddsmith.tables.spellings import is_figure
from oddsmith.tables.text_files import Text

_MOST_COMMENTS = 5_000
_COMMENT = re.compile(r'"?#[# ]')
_QUOTED = re.compile(r'"([^"]*)"')


def comment_lines(text: Text, separators: Iterable[str]) -> int:
    """How many lines at the top are comments. A header or a row may start with # too, but splits as the rest do."""
    if not text.top(2).lstrip().startswith(("#", '"#')):
        return 0
    lines = [
        line.strip("\r\n ") if line.strip() else ""
        for line in io.StringIO(text.top(_MOST_COMMENTS), newline="")
    ]
    end = next((at for at, line in enumerate(lines) if line and not line.startswith(("#", '"#'))), 0)
    marked = [at for at in range(end) if lines[at]]
    if not marked:
        return 0
    gap = next((re.escape(separator) for separator in separators if separator in lines[end]), r"(?<!#)\s+")
    first, *later = (_cells(line, gap) for line in lines[end : end + TOP_ROWS] if line)
    if holds_names(first, later):
        return marked[-1] + 1
    for at in reversed(marked):
        cells = _cells(lines[at], gap)
        is_full = 2 * sum(map(bool, cells)) > len(cells)
        is_header = at == marked[-1] and is_full and holds_data(first, later)
        is_row = len(first) > 1 and not _COMMENT.match(lines[at])
        # Such as "Exported: Jul 10, 2022".
        is_detail = ": " in cells[0] and any(map(is_figure, cells))
        if len(cells) != len(first) or is_detail or not (is_header or is_row):
            return at + 1
    return 0


def _cells(line: str, gap: str) -> list[str]:
    unquoted = _QUOTED.sub(lambda quoted: re.sub(gap, "", quoted[1]), line)
    return [cell.strip() for cell in re.split(gap, unquoted)]
