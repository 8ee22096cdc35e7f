import pytest

from oddsmith.engine import route
from oddsmith.messages import audience


@pytest.fixture(autouse=True)
def in_english(monkeypatch):
    """Whatever the developer's locale, and whatever an earlier test chose."""
    monkeypatch.setenv("LANGUAGE", "en")
    monkeypatch.setattr(audience, "language", None)


@pytest.fixture(autouse=True)
def on_numpy(monkeypatch):
    """Or a test's route would depend on the tests before it, and on the compile cache."""
    monkeypatch.delenv("ODDSMITH_KERNELS", raising=False)
    monkeypatch.setattr(route, "_is_repaid", lambda family, seconds: False)


@pytest.fixture(params=["never", "always"], ids=["numpy", "kernels"])
def both_routes(request, monkeypatch):
    """Runs a test with large matrices under NumPy, and again under the kernels."""
    monkeypatch.setenv("ODDSMITH_KERNELS", request.param)
