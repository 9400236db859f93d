"""A large collection beside LanceDB, and beside smaller ones of its own kind.

python -m benchmarks.scale EMBEDDINGS.npz --images 1000000

The file holds real embeddings X and their classes y; a folder with one subfolder a class serves too.
"""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.features import print_costs
from benchmarks.scale import changes, learning, searching
from benchmarks.scale.blends import Blends
from benchmarks.timing import Result, report
from ostend.evaluation.labelled import Labelled, load_labelled


def results(real: Labelled, images: int, home: Path) -> Iterator[Result]:
    collections, costs = [], []
    for count in 1000, images // 10, images:
        blends = Blends.of(real, count)
        index = blends.faiss_index()
        collections.append(learning.fill(home / f"{count}.ostend", blends, index, count // 50))
        costs.append(learning.learn_apart(collections[-1].path))
        print(f"Learned {count:,} images: {costs[-1]}", flush=True)
    small, _, large = collections
    table, lance_seconds = searching.build_lancedb(blends, home / "lance")
    full = costs[-1].seconds
    yield Result(
        f"Learn {images // 50:,} experiences; LanceDB's write and index", full, lance_seconds, at_most=5
    )
    yield Result("The same; at a tenth of the size", full, costs[1].seconds, at_most=12)
    yield Result("Its peak memory; the limit", costs[-1].gigabytes, learning.LIMIT_GB, at_most=1, unit="GB")
    yield learning.errors(large, blends)
    yield from searching.compare(large, blends, table, index)
    large.import_feedback(blends.write_log(index, 100, 1, home / "more.jsonl"))
    more = learning.learn_apart(large.path)
    print(f"Learned 100 more: {more}", flush=True)
    yield Result("Learn 100 more; the full learn", more.seconds, full, at_most=0.1)
    yield from changes.compare(large, small)
    yield changes.many_additions(large)
    print_costs([collection.path for collection in collections])


parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("labelled", type=Path)
parser.add_argument("--images", type=int, default=1_000_000)
arguments = parser.parse_args()
with tempfile.TemporaryDirectory() as scratch:
    report(results(load_labelled(arguments.labelled, "dinov2"), arguments.images, Path(scratch)))
