"""python -m docs.tutorials: runs both tutorials in Jupyter, and writes their outputs into the pages.

It also writes each as a notebook to run for oneself. It needs nbclient and ipykernel.
"""

import base64
import json
import re
from pathlib import Path

DOCS = Path(__file__).parent
PAGES = (DOCS / "tutorial.md", DOCS / "tutorial.zh.md")
IMAGES = "tutorial-images"
CODE = re.compile(r"^```python\n(.*?)\n```\n", re.MULTILINE | re.DOTALL)
OUTPUT = re.compile(r"\n<!-- output -->\n.*?<!-- end -->\n", re.DOTALL)


def pieces(page):
    """Prose and code by turns, without the outputs."""
    return CODE.split(OUTPUT.sub("", page.read_text(encoding="utf-8")))


def notebook(page):
    cells = []
    for place, text in enumerate(pieces(page)):
        kind = (
            {"cell_type": "code", "outputs": [], "execution_count": None}
            if place % 2
            else {"cell_type": "markdown"}
        )
        cells.append(kind | {"id": str(place), "metadata": {}, "source": text.strip()})
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    content = {"nbformat": 4, "nbformat_minor": 5, "metadata": {"kernelspec": kernel}, "cells": cells}
    return json.dumps(content, ensure_ascii=False, indent=1) + "\n"


def shown(output, image, title):
    if output.get("name") == "stderr":
        raise RuntimeError(output.text)
    data = output.get("data", {})
    if "image/png" not in data:
        return f"```text\n{(output.get('text') or data['text/plain']).rstrip()}\n```\n"
    (DOCS / IMAGES / image).write_bytes(base64.b64decode(data["image/png"]))
    return f"![{title}]({IMAGES}/{image})\n"


def run(page):
    import nbclient
    import nbformat

    page.with_suffix(".ipynb").write_text(text := notebook(page), encoding="utf-8")
    executed = nbclient.NotebookClient(nbformat.reads(text, 4), coalesce_streams=True).execute()
    parts, title = [], ""
    for piece, cell in zip(pieces(page), executed.cells, strict=True):
        if cell.cell_type == "markdown":
            title = [title, *re.findall(r"^#+ (.*)", piece, re.MULTILINE)][-1]
            parts.append(piece)
            continue
        parts.append(f"```python\n{piece}\n```\n")
        outputs = [
            shown(one, f"{page.stem}-{cell.id}-{place}.png", title) for place, one in enumerate(cell.outputs)
        ]
        if outputs:
            parts.append("\n".join(["\n<!-- output -->\n", *outputs, "<!-- end -->\n"]))
    page.write_text("".join(parts), encoding="utf-8")
    return executed


if __name__ == "__main__":
    (DOCS / IMAGES).mkdir(exist_ok=True)
    for old in (DOCS / IMAGES).glob("*.png"):
        old.unlink()
    for tutorial in PAGES:
        run(tutorial)
