"""docs/architecture.md describes the tree that is there. `make lint` holds the tree to the same layers."""

import re
import tomllib
from pathlib import Path

import pytest

from tests.docs.manual import ROOT


def names_in_table(heading, column):
    page = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    rows = re.search(rf"^\| {heading} \|.*\n.*\n((?:\|.*\n)+)", page, re.M)[1].splitlines()
    return [name for row in rows for name in re.findall(r"`(.+?)`", row.split("|")[column])]


def test_the_layers_are_those_that_the_linter_checks_in_the_same_order():
    (contract,) = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]["contracts"]
    assert contract["exhaustive"]
    paths = names_in_table("Folder", 1)
    assert [Path(path).stem for path in paths] == re.findall(r"\w+", " ".join(contract["layers"]))
    assert all((ROOT / path).exists() for path in paths)


@pytest.mark.parametrize("layer", ["flows", "storage"])
def test_every_module_of_a_large_layer_has_its_place(layer):
    modules = [file.stem for file in (ROOT / layer).glob("[!_]*.py")]
    modules += [f"{file.parent.name}/" for file in (ROOT / layer).glob("*/__init__.py")]
    assert sorted(names_in_table(f"In `{layer}/`", 2)) == sorted(modules)


def test_the_tests_mirror_the_tree():
    folders = {file.parent.relative_to(ROOT / "tests") for file in (ROOT / "tests").rglob("test_*.py")}
    assert [one for one in folders if not (ROOT / "ostend" / one).is_dir()] == [Path("docs")]
