"""The commands of the README, each in a process of its own, on real pictures."""

import json
import re
import shutil
import subprocess
import sys

import pytest
from PIL import Image

from ostend.evaluation.demo import write_digits


def ostend(*arguments, status=0, python=()):
    command = [sys.executable, *python, "-m", "ostend", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


@pytest.fixture
def digits(tmp_path):
    write_digits(tmp_path / "digits")
    for digit in "0124679":
        shutil.rmtree(tmp_path / "digits" / digit)
    return tmp_path / "digits"


def test_the_demo_improves_the_first_page_and_its_collection_serves_the_commands(
    digits, tmp_path, prefect_server
):
    (digits / "3" / "broken.png").write_bytes(b"")
    printed = ostend("demo", digits, "--out", tmp_path / "out", "--experiences", 150).stdout
    before, after = map(float, re.findall(r"(?:before|after).* (\d\.\d+)", printed))
    assert after > before + 0.1
    assert "broken.png" in printed
    (collection,) = (tmp_path / "out").glob("*.ostend")
    assert Image.open(collection.with_suffix(".png")).width > 1000

    assert (
        "ssem-3"
        in ostend("learn", collection, "--method", "ssem", "--components", "3-4", "--workers", 0).stdout
    )
    scores = json.loads(
        ostend("score", collection, "--json", "--workers", 0, "--figure", tmp_path / "scores.png").stdout
    )
    assert {score["method"] for score in scores} == {"consensus", "ssem"}
    assert "version 2 (ssem" in ostend("status", collection).stdout

    query = digits / "8" / "0008.png"
    searched = ostend("search", collection, query, "-k", 7, "--json", python=["-X", "importtime"])
    hits = json.loads(searched.stdout)
    assert len(hits) == 7
    assert "digits/8/0008.png" in [hit["key"] for hit in hits]
    assert not re.search(r"\| +(prefect|dask|distributed|numba|sklearn)$", searched.stderr, re.M)
    ostend("search", collection, "digits/8/0008.png", "--sheet", tmp_path / "sheet.png")
    assert Image.open(tmp_path / "sheet.png").height > 400
    assert "neither a key" in ostend("search", collection, "missing.png", status=1).stderr


def test_help_loads_nothing_heavy():
    done = ostend("--help", python=["-X", "importtime"])
    assert "search" in done.stdout
    assert not re.search(r"\| +(prefect|dask|distributed|numpy|sqlalchemy)$", done.stderr, re.M)


def test_a_missing_collection_is_named_and_not_made(tmp_path):
    assert "no collection" in ostend("learn", tmp_path / "typo.ostend", status=1).stderr
    assert not (tmp_path / "typo.ostend").exists()
