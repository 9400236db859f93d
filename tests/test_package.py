import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_wheel_holds_one_package_and_runs_outside_the_checkout(tmp_path):
    source = tmp_path / "source"
    for name in "ostend", "flows", "tasks", "storage":
        shutil.copytree(
            ROOT / name, source / name, symlinks=True, ignore=shutil.ignore_patterns("__pycache__")
        )
    for name in "pyproject.toml", "README.md", "LICENSE":
        shutil.copy(ROOT / name, source)
    expected = {path.relative_to(source).as_posix() for path in source.glob("*/**/*") if path.is_file()}
    subprocess.run(
        [sys.executable, "-m", "build", "--no-isolation", "-o", tmp_path, source],
        check=True,
        capture_output=True,
    )
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
        held = {name for name in wheel.namelist() if ".dist-info/" not in name}
    assert held == {f"ostend/{name.removeprefix('ostend/')}" for name in expected}
    script = """
import ostend, ostend.flows.runner
c = ostend.Collection.create("c", "vectors", "euclidean")
c.add_vectors(["a", "b"], [[0], [1]])
print(c.search("a")[0].key, ostend.flows.runner.__file__)
"""
    ran = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path / "site", check=True, capture_output=True, text=True
    )
    assert ran.stdout.startswith(f"b {(tmp_path / 'site').resolve()}")
