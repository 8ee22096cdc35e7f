"""A document as one self-contained page, or as a fragment for a notebook."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from oddsmith.messages import say
from oddsmith.report.charts.canvas import NARROW, draw_figure, text_width
from oddsmith.report.charts.theme import Figure, as_svg
from oddsmith.report.document import Chart, Document, ReportBlock
from oddsmith.report.formats import escape_unprintable
from oddsmith.report.table_blocks import TextTable, as_text

_MOST_ROWS = 500
_PIXELS_PER_INCH, _POINTS_PER_INCH = 96, 72
# In points: the margin that `canvas.grid` leaves to the right of each panel.
_PAST_THE_AXES = 18
# On the narrowest phone, in pixels: the page, a table's text against a chart's, and what a column needs.
_PHONE_PIXELS, _PHONE_PIXELS_PER_INCH, _CELL_PADDING, _LEAST_FOR_WORDS = 332, 96, 8, 84
_UNBREAKABLE = re.compile(r"[^ ～]+～?")
_EXPONENT = re.compile(r"[\d.]+e-\d+")
_TAG = re.compile(r"<[^<>]+>")
_REFERENCE = re.compile(r'(?<= id=")|(?<=href="#)|(?<=url\(#)')
_UNUSED = re.compile(r'<g id="[^"]*"| xmlns(?::xlink)?="[^"]*"')
_FLAG = re.compile(r"--[a-z][a-z-]{0,24}")
_SPARE_DIGITS = re.compile(r"(?<=\.\d\d)\d+")


def page(document: Document, template: str = "page.html") -> str:
    chart_numbers = itertools.count()
    helpers = {
        "say": lambda key: say(key, document.language),
        "as_text": lambda table: as_text(table, document.language, _MOST_ROWS),
        "picture": lambda chart: _picture(chart, f"c{next(chart_numbers)}-"),
    }
    return _environment().get_template(template).render(helpers, document=document)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("oddsmith.report.render"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: value if isinstance(value, Markup) else escape_unprintable(value),
    )
    environment.filters |= {
        "runs": _runs,
        "prose": _prose,
        "cell": _cell,
        "is_stacked": _is_stacked,
        "spanners": _spanners,
    }
    return environment


def _runs(blocks: Sequence[ReportBlock]) -> list[tuple[str, list[ReportBlock]]]:
    """Neighbouring blocks of one kind, under the kind's name."""
    return [(kind.__name__, list(run)) for kind, run in itertools.groupby(blocks, type)]


def _prose(text: str) -> Markup:
    """A browser would break a flag at its hyphens."""
    return Markup(_FLAG.sub(r'<span class="flag">\g<0></span>', str(escape(escape_unprintable(text)))))


def _cell(text: str) -> Markup:
    """A long name may break after an underscore, but a number not at the sign of its exponent."""
    escaped = str(escape(escape_unprintable(text))).replace("_", "_<wbr>")
    return Markup(_EXPONENT.sub(r'<span class="whole">\g<0></span>', escaped))


def _picture(chart: Chart, prefix: str) -> dict[str, Any]:
    """For a phone, a wide chart also has its narrow form, or else the `panels` to show one below the other."""
    figure = draw_figure(chart)
    width = figure.get_figwidth()
    picture = {
        "svg": _inline_svg(figure, prefix),
        "width": round(width * _PIXELS_PER_INCH),
        "narrow": width <= NARROW,
    }
    if chart.draw_narrow:
        phone = _inline_svg(draw_figure(replace(chart, draw=chart.draw_narrow)), f"{prefix}n-")
        return picture | {"phone": phone, "panels": []}
    return picture | {
        "phone": None,
        "panels": _panels(figure) if width > NARROW else [],
        "id": f"{prefix}all",
    }


def _inline_svg(figure: Figure, prefix: str) -> Markup:
    svg = as_svg(figure)
    svg = re.sub(r"<style.*?</style>", "", svg[svg.index("<svg") :], count=1, flags=re.DOTALL)
    inlined = _TAG.sub(lambda tag: _inline_tag(tag[0], prefix), svg)
    return Markup(inlined.replace("<g>", f'<g id="{prefix}all">', 1))


def _panels(figure: Figure) -> list[dict[str, Any]]:
    """The part of the drawing that each axes has, and then any key's, in points from its top left corner."""
    width, height = _POINTS_PER_INCH * figure.get_size_inches()
    boxes = [axes.get_position() for axes in figure.axes]
    corners = sorted({(-round(box.y1, 4), round(box.x1, 4)) for box in boxes})
    keys = _keys_beside(figure)
    if len(corners) + len(keys) < 2:
        return []
    tops, rights = (sorted(set(values)) for values in zip(*corners, strict=True))
    edges = [0.0, *(min(width, right * width + _PAST_THE_AXES) for right in rights)]
    if not keys:
        edges[-1] = width

    def panel(*box: float, hidden: Sequence[tuple[float, ...]] = ()) -> dict[str, Any]:
        pixels = box[2] * _PIXELS_PER_INCH / _POINTS_PER_INCH
        return {"box": " ".join(f"{side:.1f}" for side in box), "width": f"{pixels:.0f}", "hidden": hidden}

    tall = height / len(tops)
    places = [(tops.index(top), rights.index(right)) for top, right in corners]
    return [
        *(
            panel(edges[column], row * tall, edges[column + 1] - edges[column], tall, hidden=keys)
            for row, column in places
        ),
        *(panel(*key) for key in keys),
    ]


def _keys_beside(figure: Figure) -> list[tuple[float, ...]]:
    """The left, top, width and height of each legend that stands to the right of its axes."""
    scale, keys = _POINTS_PER_INCH / figure.dpi, []
    for axes in figure.axes:
        if (legend := axes.get_legend()) and (box := legend.get_window_extent()).x0 >= axes.bbox.x1:
            # The reader's font may be wider, so it has all the room to the right.
            sides = (box.x0 - 2, figure.bbox.y1 - box.y1, figure.bbox.x1 - box.x0 + 2, box.height)
            keys.append(tuple(round(side * scale, 1) for side in sides))
    return keys


def _is_stacked(table: TextTable) -> bool:
    """Whether, even with every cell wrapped, its columns are too many for a phone."""
    full = [row.cells for row in table.rows if len(row.cells) == len(table.columns)]
    needs = []
    for column, *cells in zip(table.columns, *full, strict=True):
        words = (word for text in (column.heading, *cells) for word in _UNBREAKABLE.findall(text))
        longest = max(map(text_width, words), default=0.0) * _PHONE_PIXELS_PER_INCH
        needs.append(
            0 if column.minor else _CELL_PADDING + (_LEAST_FOR_WORDS if column.format == "text" else longest)
        )
    return sum(needs) > _PHONE_PIXELS


def _spanners(table: TextTable) -> list[tuple[str, int]]:
    """Each heading of the upper row with the columns that it spans, or nothing where there is no such row."""
    names = [column.spanner[0] if column.spanner else "" for column in table.columns]
    return [(name, len(list(run))) for name, run in itertools.groupby(names)] if any(names) else []


def _inline_tag(tag: str, prefix: str) -> str:
    """One tag made fit to share a page: unique ids, and no more digits than a screen can show."""
    tag = _UNUSED.sub(lambda found: "<g" if found[0].startswith("<") else "", tag)
    return _REFERENCE.sub(prefix, " ".join(_SPARE_DIGITS.sub("", tag).split()) if ' d="' in tag else tag)
