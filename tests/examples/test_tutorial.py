"""The tests of the manual run the tutorial's own asserts."""

import pytest

from docs import tutorials
from tests.test_docs import samples


def test_both_languages_have_the_same_code():
    english, chinese = ([code for _, code in samples(page)] for page in tutorials.PAGES)
    assert english == [code.replace('oddsmith.set_language("zh")\n', "") for code in chinese]
    assert sum("assert" in code for code in english) > 10


@pytest.mark.parametrize("page", tutorials.PAGES, ids=lambda page: page.name)
def test_each_notebook_is_its_page(page):
    is_current = page.with_suffix(".ipynb").read_text(encoding="utf-8") == tutorials.notebook(page)
    assert is_current, "Run python -m docs.tutorials"
