import pytest

from ostend.mixture import moments, scores


@pytest.fixture(params=["small", "large"])
def either_size(request, monkeypatch):
    """Runs a small case as it is, and again by the routes that a large one takes."""
    if request.param == "large":
        monkeypatch.setattr(scores, "SMALLEST_EXPANDED", 0)
        monkeypatch.setattr(moments, "SMALLEST_EXPANDED", 0)
