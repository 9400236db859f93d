import json
import re

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from ostend.cli import experiments, main
from ostend.evaluation import reproduction
from tests.learning.problems import blobs
from tests.photos import photo, put

SMALL = ["--method", "ssem", "--components", "4", "--events", "20", "--queries", "10"]


@pytest.fixture
def vectors(tmp_path):
    x, y = blobs(4, 40, spread=1)
    np.savez(tmp_path / "blobs.npz", X=x, y=y)
    return tmp_path / "blobs.npz"


def ostend(*words):
    return CliRunner().invoke(main, [str(word) for word in words], catch_exceptions=False)


def test_simulate_prints_tables_and_draws_a_figure(vectors, tmp_path):
    figure = tmp_path / "curves.png"
    result = ostend("simulate", vectors, *SMALL, "--repeats", 1, "--held-back", 0, "--figure", figure)
    assert result.exit_code == 0, result.output
    assert re.search(r"^20 +160 +0\.\d+ +0\.\d+ +- +- .* 100\.0%$", result.stdout, re.MULTILINE)
    assert "round 3" in result.stdout
    assert Image.open(figure).width > 500


def test_repeats_on_dask_workers_give_what_one_process_gives(vectors):
    words = (
        "simulate",
        vectors,
        *SMALL,
        "--repeats",
        2,
        "--set",
        "starts=1",
        "--set",
        "criterion=bic",
        "--json",
    )
    here, there = (json.loads(ostend(*words, "--workers", workers).stdout) for workers in (0, 1))
    assert [pause["events"] for pause in here] == [0, 4, 8, 12, 16, 20]
    assert here == there


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--set", "speed=3"], "no option 'speed'"),
        (["--set", "starts"], "NAME=VALUE"),
        (["--held-back", 0.95], "hold fewer back"),
        (["--removals", 0.5], "needs --ratio"),
        (["--noise", "nan"], "must be a number"),
        (["--components", 0], "whole number from 1"),
        (["--figure", "curves.doc"], "must end in"),
    ],
)
def test_simulate_explains_what_it_refuses(vectors, words, message):
    result = ostend("simulate", vectors, *SMALL, "--workers", 0, *words)
    assert result.exit_code != 0
    assert message in result.output


def test_simulate_draws_over_no_original(tmp_path):
    original = put(tmp_path / "cats" / "a.jpg", photo(0))
    assert "never written to" in ostend("simulate", tmp_path, "--figure", original).output
    assert original.read_bytes() == photo(0)


def test_reproduce_draws_every_figure_of_both_papers(vectors, tmp_path):
    out = tmp_path / "out"
    sizes = "--repeats", 1, "--scale", 0.03, "--queries", 5, "--workers", 0
    assert ostend("reproduce", vectors, "--out", out, *sizes).exit_code == 0
    expected = [f"first-{n:02}.png" for n in range(4, 15)] + [f"second-{n:02}.png" for n in range(2, 6)]
    assert sorted(path.name for path in out.glob("*.png")) == expected
    page = (out / "claims.md").read_text()
    assert all(f"({name})" in page for name in expected)
    assert "0.03 times as long" in page
    assert "no sampling error" in page
    # Four classes cannot fill seven discriminants, and marks cannot help covering more images.
    assert re.search(r"cut to 7-12 \|.*\| no \|", page)
    assert re.search(r"ever marked rises \|.*\| yes \|", page)
    assert tuple(reproduction.EXPERIMENTS) == experiments.EXPERIMENTS


def test_reproduce_needs_images_for_all_but_the_synthetic_experiment(tmp_path):
    assert "needs IMAGES" in ostend("reproduce", "--only", "static", "--out", tmp_path).output
    assert "never written to" in ostend("reproduce", tmp_path, "--out", tmp_path / "out").output
