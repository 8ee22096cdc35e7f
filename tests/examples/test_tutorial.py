"""The tests of the manual run the tutorial's own asserts."""

from tests.test_docs import ROOT, samples


def test_both_languages_have_the_same_code():
    english, chinese = (list(samples(ROOT / "docs" / name)) for name in ("tutorial.md", "tutorial.zh.md"))
    assert english == chinese
    assert len(english) > 10
    assert all("assert" in code for _, code in english[1:])
