import json

from click.testing import CliRunner

from ostend import Collection
from ostend.cli import main
from tests.photos import fill


def test_a_change_of_encoder_reports_in_json(tmp_path, prefect_server):
    with Collection.create(tmp_path / "c", "classic") as collection:
        collection.add(fill(tmp_path / "pics", range(3)))
    words = ["encoder", "change", str(tmp_path / "c"), "classic", "--padding", "--workers", "0", "--json"]
    report = json.loads(CliRunner().invoke(main, words, catch_exceptions=False).stdout)
    assert (report["switched"], report["images"]) == (True, 3)
