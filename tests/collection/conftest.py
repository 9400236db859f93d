import pytest

from tests.curated import grouped_collection


@pytest.fixture
def c(tmp_path):
    with grouped_collection(tmp_path / "c") as collection:
        yield collection
