"""Real images and features that lie beside the checkout. They cannot be redistributed."""

import os
from pathlib import Path

import pytest

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def skip_outside_ci(reason):
    """CI has everything, so there a missing part is a failure."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def shared(*parts):
    path = DATA.joinpath(*parts)
    if not path.exists():
        skip_outside_ci(f"needs the test data set {'/'.join(parts)}, which is not part of the repository")
    return path
