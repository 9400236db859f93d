import json

import pytest
from click.testing import CliRunner

from ostend import Collection
from ostend.cli import main
from ostend.collection.searching import Hits
from ostend.encoders import EncoderSpec
from tests.photos import fill, photo, put

SCREENSHOT = "Screenshot 9.41\u202fAM.jpg"  # as macOS names them


@pytest.fixture
def search(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder = fill(tmp_path / "disk" / "photos", range(3))
    put(folder / SCREENSHOT, photo(3))
    put(folder / "cafe\u0301.jpg", photo(4))
    with Collection.create("c", encoder="classic") as collection:
        collection.add(folder)
    return lambda *words: CliRunner().invoke(main, ["search", "c", *words], catch_exceptions=False)


@pytest.mark.parametrize("name", [SCREENSHOT, "caf\u00e9.jpg", "cafe\u0301.jpg"])
def test_a_key_is_found_however_odd_its_letters(search, name):
    assert len(json.loads(search(f"photos/{name}", "--json").stdout)) == 4


@pytest.mark.parametrize("query", ["001.jpg", "Photos/001.jpg", "photo/001.jpeg"])
def test_a_mistyped_key_is_refused_with_the_right_one(search, query):
    result = search(query)
    assert result.exit_code == 1
    assert "Did you mean 'photos/001.jpg'?" in result.stderr


def test_a_mistyped_file_is_never_searched_for_as_words(search, monkeypatch):
    texts = []
    monkeypatch.setattr(EncoderSpec, "reads_text", True)
    monkeypatch.setattr(Collection, "search", lambda _, text, **__: texts.append(text) or Hits())
    for query in "photos/my cat.HEIC", "scan 12.tif", "./my cat", "photos/cat", "a cat, b/w", "St. Mary":
        search(query)
    assert texts == ["a cat, b/w", "St. Mary"]


def test_a_sheet_overwrites_no_original(search, tmp_path):
    query = put(tmp_path / "query.jpg", photo(9))
    for file, seed in (query, 9), (tmp_path / "disk" / "photos" / "001.jpg", 1):
        assert search("query.jpg", "--sheet", str(file)).exit_code == 1
        assert file.read_bytes() == photo(seed)
