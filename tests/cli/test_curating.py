import json
import shlex
import subprocess
import sys

import pytest
from click.testing import CliRunner

from ostend.cli import main
from tests.curated import group, grouped_collection, write_lines

A, B = group("a"), group("b")


@pytest.fixture
def ostend(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    grouped_collection(tmp_path / "c").close()

    def run(command, status=0, stdin=None):
        result = CliRunner().invoke(main, shlex.split(command), input=stdin, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return json.loads(result.stdout) if "--json" in command else result.output

    return run


def test_importing_listing_and_withdrawing_feedback(ostend, tmp_path):
    right, wrong = ({"query": A[0], side: [A[1]]} for side in ("positive", "negative"))
    write_lines(
        tmp_path / "log.jsonl", right | {"user": "ana", "negative": ["gone"]}, wrong | {"user": "ben"}
    )
    assert "line 1: no image has the key 'gone'" in ostend("feedback import c log.jsonl", 1)
    assert "Imported 2 experiences" in ostend("feedback import c log.jsonl --skip-unknown")
    assert ostend("review contested c").splitlines()[1].split() == [A[1], "-", "ana", "ben"]
    assert "entry 3" in ostend("feedback withdraw c --user ben")
    assert [e["user"] for e in ostend("feedback list c --json")] == ["ana"]
    ostend("undo c 3")
    assert "Withdrew ben (undone)" in ostend("decisions c")
    assert "ben" in ostend("feedback list c")
    ostend("log export c copy.jsonl")
    assert "ostend log import" in ostend("feedback import c copy.jsonl", 1)
    assert "0 entries; 4 were in the log" in ostend("log import c copy.jsonl")


def test_curating(ostend, tmp_path):
    assert "no concepts yet" in ostend("concepts c")
    assert "Labelled 120 images and made 4 concepts" in ostend("labels folders c")
    ostend("concept merge c a b --name both")
    ostend("concept split c both --from - --name few", stdin="\n".join(B[:5]))
    ostend(f"concept accept c few {B[5]} --by ana")
    ostend(f"concept rule c few {B[0]} --out")
    ostend(f"concept create c {A[0]} {A[1]}")
    ostend("concept name c id:3 sea")
    sizes = {one["name"]: one["size"] for one in ostend("concepts c --json")}
    assert sizes == {"both": 52, "sea": 30, "d": 30, "few": 5, None: 2}
    assert f"{B[5]} few 1.000 accepted ana" in " ".join(ostend("concept show c few").split())
    write_lines(tmp_path / "t.csv", "file;site", f"{B[1]};north", "gone;south")
    assert "1 rows match no image" in ostend("metadata import c t.csv")
    assert ostend("metadata list c site --json") == [["north", 1]]
    assert [n["images"] for n in ostend("concept count c site --concept few --json")] == [1, 4]
    assert "120 images" in ostend("export c out.csv")


def test_an_audit_by_spreadsheet(ostend, tmp_path):
    ostend("labels folders c")
    ostend("review sample c a sample.csv -n 10")
    ostend("review sample c a sample.csv", 1)
    assert "line 2: the mark ''" in ostend("review audit c a sample.csv", 1)
    file = tmp_path / "sample.csv"
    file.write_text(file.read_text().replace('""', "no", 2).replace('""', "yes"))
    assert "precision 0.80, 95% interval 0.49 to 0.94" in ostend("review audit c a sample.csv")


def test_marking_and_export_load_no_flow_libraries(ostend, tmp_path):
    script = (
        "import sys; from ostend import Collection; c = Collection.open('c');"
        "c.record('ana', 'a/0.jpg', 'a/1.jpg'); c.create_concept('a/0.jpg'); c.export('out.csv');"
        "print(sorted({'prefect', 'dask', 'numba', 'sklearn', 'pyarrow'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"
