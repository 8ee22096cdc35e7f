"""Lines such as `# Exported: 2022-07-10` above the header of a text file."""

import io
import re
from collections.abc import Iterable

from oddsmith.tables.spellings import is_figure
from oddsmith.tables.text_files import Text

_MOST_COMMENTS = 5_000
_COMMENT = re.compile(r'"?#[# ]')


def comment_lines(text: Text, separators: Iterable[str]) -> int:
    """How many lines at the top are comments. A header or a row may start with # too, but splits as the rest do."""
    if not text.top(2).lstrip().startswith(("#", '"#')):
        return 0
    lines = [line.strip() for line in io.StringIO(text.top(_MOST_COMMENTS), newline="")]
    end = next((at for at, line in enumerate(lines) if line and not line.startswith(("#", '"#'))), 0)
    marked = [at for at in range(end) if lines[at]]
    if not marked:
        return 0
    gap = next((re.escape(separator) for separator in separators if separator in lines[end]), r"(?<!#)\s+")
    below = re.split(gap, lines[end])
    is_nameless = any(is_figure(cell.strip('"')) for cell in below)
    for at in reversed(marked):
        cells = re.split(gap, lines[at])
        is_header = at == marked[-1] and is_nameless and not any(map(is_figure, cells))
        is_row = len(below) > 1 and not _COMMENT.match(lines[at])
        if len(cells) != len(below) or not (is_header or is_row):
            return at + 1
    return 0
