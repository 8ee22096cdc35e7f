"""A MkDocs hook that sets `$$` formulas as MathML, which browsers show with no script or font from elsewhere."""

import re

from latex2mathml.converter import convert

FORMULA = re.compile(r"^\$\$\n(.*?)\n\$\$$", re.MULTILINE | re.DOTALL)


def on_page_markdown(markdown, **_):
    return FORMULA.sub(lambda found: f"<div>{convert(found[1], display='block')}</div>", markdown)
