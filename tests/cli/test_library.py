"""`ostend add` and its kin, as a user runs them."""

import json
import shutil

import numpy as np
import pytest
from click.testing import CliRunner

from ostend import Collection
from ostend.cli import main
from ostend.settings import SETTINGS_FILE, write_settings
from tests.photos import fill, put


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(fill(tmp_path / "pics", range(8)).parent)
    return tmp_path


def ostend(line, status=0):
    result = CliRunner().invoke(main, line.split(), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def test_a_library_is_added_rescanned_moved_and_reencoded(here, prefect_server):
    put(here / "pics/bad\x1b[2J.jpg", b"")
    put(here / "pics/film.mp4", b"x")
    said = ostend("add c pics --encoder classic --name lab --bands 2,1,0 --intensity-range 0 255 --workers 0")
    assert (
        "Skipped lab/bad\\x1b[2J.jpg: empty file" in said and "1 video" in said and "Added 8 images" in said
    )
    assert json.loads(ostend("encoder show c --json"))["bands"] == [2, 1, 0]
    assert json.loads(ostend("sources skipped c --json"))[0]["reason"] == "empty file"

    shutil.move("pics", "moved")
    assert "offline" in ostend("add c --workers 0", status=1) and "offline" in ostend("sources list c")
    ostend("sources move c lab moved")
    for seed in range(6):
        (here / f"moved/{seed:03}.jpg").unlink()
    assert "--confirm-removals" in ostend("add c --encoder classic --workers 0")
    assert "images gone: 6" in ostend("add c --confirm-removals --workers 0")

    assert "Switched 2 images" in ostend("encoder change c classic --padding --workers 0")
    assert "padding: True" in ostend("encoder show c")
    assert "2 images left" in ostend("sources forget c lab")


@pytest.mark.parametrize("options", ["--encoder dinov2", "--padding", "--frame 2", "--metric cosine"])
def test_add_never_changes_the_encoder(options):
    Collection.create("c", "classic")
    assert "ostend encoder change" in ostend(f"add c pics {options}", status=1)


@pytest.mark.parametrize(
    "line", ["add c nowhere", "add c pics --encoder nope", "add c", "add c pics --name a/b"]
)
def test_a_refused_add_makes_no_collection(here, line):
    ostend(line, status=1)
    assert not (here / "c").exists()


def test_a_failed_add_leaves_no_collection_unless_it_holds_images(here, prefect_server, monkeypatch):
    assert "no scheduler" in ostend("add new/c pics --encoder classic --scheduler slrum", status=1)
    assert not (here / "new").exists()

    def fail(*_):
        raise OSError("the disk is full")

    monkeypatch.setattr("ostend.flows.ingest._close", fail)
    ostend("add c pics --encoder classic --workers 0", status=1)
    assert len(Collection.open("c")) == 8


def test_failed_vectors_leave_things_as_they_were(here, urls):
    np.savez("bad.npz", keys=["a", "b"], vectors=[[1, 0], [np.nan, 1]])
    np.savez("good.npz", keys=["a", "b"], vectors=np.eye(2))
    assert "NaN" in ostend("add-vectors c bad.npz", status=1) and not (here / "c").exists()

    (here / "c").mkdir()
    write_settings(here / "c", **urls())
    ostend("add-vectors c bad.npz", status=1)
    assert [file.name for file in (here / "c").iterdir()] == [SETTINGS_FILE]
    added = ostend("add-vectors c good.npz --metric euclidean --json")
    assert json.loads(added) == {"added": 2, "images": 2}

    Collection.create("empty", "vectors").close()
    ostend("add-vectors empty bad.npz", status=1)
    assert len(Collection.open("empty")) == 0


def test_vectors_are_added_removed_and_restored(here):
    np.save("v.npy", np.eye(3))
    put(here / "keys.txt", b"a\nb\nc\n")
    assert "--keys" in ostend("add-vectors c v.npy", status=1) and not (here / "c").exists()
    assert "Added 3 images" in ostend("add-vectors c v.npy --keys keys.txt --metric euclidean")
    assert "add-vectors" in ostend("add c v.npy", status=1)
    assert "Removed 2" in ostend("remove c a b") and "Restored 1" in ostend("restore c b")
    assert Collection.open("c").keys() == ["b", "c"]
