import pytest

from oddsmith.messages import audience


@pytest.fixture(autouse=True)
def in_english(monkeypatch):
    """Whatever the developer's locale, and whatever an earlier test chose."""
    monkeypatch.setenv("LANGUAGE", "en")
    monkeypatch.setattr(audience, "language", None)
