"""A document as one self-contained page, or as a fragment for a notebook."""

import itertools
import re
from collections.abc import Sequence
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from oddsmith.messages import say
from oddsmith.report.charts.canvas import NARROW, draw_figure
from oddsmith.report.charts.theme import as_svg
from oddsmith.report.document import Chart, Document, ReportBlock
from oddsmith.report.formats import escape_unprintable
from oddsmith.report.table_blocks import as_text

_MOST_ROWS = 500
_PIXELS_PER_INCH = 96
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
    environment.filters |= {"runs": _runs, "prose": _prose}
    return environment


def _runs(blocks: Sequence[ReportBlock]) -> list[tuple[str, list[ReportBlock]]]:
    """Neighbouring blocks of one kind, under the kind's name."""
    return [(kind.__name__, list(run)) for kind, run in itertools.groupby(blocks, type)]


def _prose(text: str) -> Markup:
    """A browser would break a flag at its hyphens."""
    return Markup(_FLAG.sub(r'<span class="flag">\g<0></span>', str(escape(escape_unprintable(text)))))


def _picture(chart: Chart, prefix: str) -> dict[str, Any]:
    figure = draw_figure(chart)
    svg = as_svg(figure)
    svg = re.sub(r"<style.*?</style>", "", svg[svg.index("<svg") :], count=1, flags=re.DOTALL)
    width = figure.get_figwidth()
    inlined = _TAG.sub(lambda tag: _inline_tag(tag[0], prefix), svg)
    return {"svg": Markup(inlined), "width": round(width * _PIXELS_PER_INCH), "narrow": width <= NARROW}


def _inline_tag(tag: str, prefix: str) -> str:
    """One tag made fit to share a page: unique ids, and no more digits than a screen can show."""
    tag = _UNUSED.sub(lambda found: "<g" if found[0].startswith("<") else "", tag)
    return _REFERENCE.sub(prefix, " ".join(_SPARE_DIGITS.sub("", tag).split()) if ' d="' in tag else tag)
