"""Where `make serve` puts the collection. A script that prints its arguments stands in for `ostend`."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture
def home(tmp_path):
    home = tmp_path.resolve() / "home"
    clone = home / "my work" / "clone"
    (clone / ".venv/bin").mkdir(parents=True)
    (home / "my pictures").mkdir()
    shutil.copy(Path(__file__).parents[1] / "Makefile", clone)
    (clone / ".venv/bin/ostend").write_text('#!/bin/sh\nprintf "%s\\n" "$@"\n')
    (clone / ".venv/bin/ostend").chmod(0o755)
    for name in "pyproject.toml", "constraints.txt", ".venv/installed":
        (clone / name).touch()
    return home


def serve(home, *variables):
    command = ["make", "-s", "serve", f"PYTHON={sys.executable}", *variables]
    environment = {"HOME": str(home), "PATH": os.environ["PATH"]}
    return subprocess.run(
        command, cwd=home / "my work/clone", env=environment, capture_output=True, text=True, check=False
    )


def served(home, *variables):
    verb, collection, option, folder = serve(home, *variables).stdout.splitlines()[-4:]
    assert (verb, option) == ("serve", "--add")
    return Path(collection), Path(folder)


def test_the_collection_lies_in_the_clone(home):
    collection, folder = served(home, "IMAGES=~/my pictures")
    assert (collection.parent, folder) == (Path("out"), home / "my pictures")


def test_a_folder_that_holds_the_clone_is_not_written_to(home):
    collection, _ = served(home, "IMAGES=..")
    assert collection.parent == home / ".local/share/ostend"

    refused = serve(home, "IMAGES=~/")
    assert refused.returncode and "Give OUT=" in refused.stderr
    assert served(home, "IMAGES=~/", f"OUT={home.parent}")[0].parent == home.parent


def test_a_collection_that_lies_there_already_keeps_its_marks(home):
    earlier = Path("out", served(home, "IMAGES=..")[0].name)
    (home / "my work/clone" / earlier).mkdir(parents=True)
    assert served(home, "IMAGES=..")[0] == earlier
