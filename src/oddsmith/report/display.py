"""A document on the screen or in a file."""

import io
import shutil
from pathlib import Path

from rich.console import Console, ConsoleOptions, RenderResult

from oddsmith.errors import OddsmithError
from oddsmith.files import FilePath, atomic_write
from oddsmith.report.document import Document
from oddsmith.report.render.terminal import segments

_EXTENSIONS = (".html", ".htm", ".docx", ".xlsx")
_PLAIN_WIDTH = 120


class Display:
    """What `summary()` returns: text and tables that read well printed, at the prompt and in a notebook.

    `str()` gives plain text as wide as the terminal, and `rich.print` adds colour.

    Examples:
        >>> str(fit.summary()).splitlines()[0]
        'Logistic regression of disease'
    """

    def __init__(self, document: Document) -> None:
        self._document = document

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        return segments(self._document, options.max_width)

    def __repr__(self) -> str:
        stream = io.StringIO()
        width = shutil.get_terminal_size((_PLAIN_WIDTH, 0)).columns
        Console(file=stream, width=width, color_system=None, force_jupyter=False).print(self)
        return "\n".join(line.rstrip() for line in stream.getvalue().splitlines())

    def _repr_html_(self) -> str:
        from oddsmith.report.render.html import page

        return page(self._document, "fragment.html")


def report_format(path: FilePath) -> str:
    """The extension, checked. Call it before the work that the report needs."""
    extension = Path(path).suffix.lower()
    if extension not in _EXTENSIONS:
        raise OddsmithError("report_format", name=Path(path).name)
    return extension


def write_document(document: Document, path: FilePath) -> None:
    """In the format that the extension names, whole or not at all."""
    extension = report_format(path)
    with atomic_write(path) as scratch:
        if extension == ".docx":
            from oddsmith.report.render.word import word_file

            scratch.write_bytes(word_file(document))
        elif extension == ".xlsx":
            from oddsmith.report.render.excel import excel_file

            scratch.write_bytes(excel_file(document))
        else:
            from oddsmith.report.render.html import page

            scratch.write_bytes(page(document).encode())
