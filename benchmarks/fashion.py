"""Real images whose classes overlap: Fashion-MNIST (Xiao, Rasul and Vollgraf, 2017; MIT licence).

python -m benchmarks.fashion [FOLDER] [--images 1000000]

FOLDER holds its four idx files, as Debian's dataset-fashion-mnist does. First its 70,000 pictures are added
as files, with the classic features. Then a large collection is blended from their 384 leading principal
components: plain neighbours err there, as they hardly do among blends of a few thousand photos.
"""

import argparse
import gzip
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.decomposition import PCA

from benchmarks.scale import learning, searching
from benchmarks.scale.blends import Blends
from benchmarks.timing import Result, best_of, latency, report
from ostend import Collection
from ostend.evaluation.labelled import Labelled

DEBIAN = Path("/usr/share/datasets/fashion-mnist")


def read(folder: Path, kind: str, header: int) -> np.ndarray:
    files = (folder / f"{part}-{kind}-ubyte.gz" for part in ("train", "t10k"))
    return np.concatenate(
        [np.frombuffer(gzip.decompress(file.read_bytes()), np.uint8, offset=header) for file in files]
    )


def as_files(pictures: np.ndarray, labels: np.ndarray, home: Path) -> Iterator[Result]:
    keys = [f"fashion/{row // 1000}/{row}.png" for row in range(len(pictures))]
    for key, picture in zip(keys, pictures, strict=True):
        (home / key).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(picture).save(home / key)
    collection = Collection.create(home / "files.ostend", "classic")
    print(
        f"Added {len(keys):,} files in {best_of(lambda: collection.add(home / 'fashion'), 1):.0f} s",
        flush=True,
    )
    real = Labelled.of(keys, collection.vectors(keys), labels, "standard")
    images = Blends(real.vectors, real.labels, keys)
    collection.import_feedback(
        images.write_log(images.faiss_index(), len(keys) // 50, 0, home / "files.jsonl")
    )
    yield learned(collection, images)
    print(f"Search by key: {latency(collection.search, keys[::350]):.2f} ms", flush=True)


def as_blends(pictures: np.ndarray, labels: np.ndarray, count: int, home: Path) -> Iterator[Result]:
    vectors = PCA(384, random_state=0).fit_transform(pictures.reshape(len(labels), -1).astype(np.float32))
    blends = Blends.of(Labelled.of([], vectors, labels, "unit"), count)
    index = blends.faiss_index()
    collection = learning.fill(home / "blends.ostend", blends, index, count // 50)
    yield learned(collection, blends)
    yield from searching.compare(
        collection, blends, searching.build_lancedb(blends, home / "lance")[0], index
    )


def learned(collection: Collection, blends: Blends) -> Result:
    count = len(blends.keys)
    print(f"Learned {count:,} images: {learning.learn_apart(collection.path)}", flush=True)
    wrong = learning.errors(collection, blends)
    return replace(wrong, case=f"{count:,} images: {wrong.case}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, nargs="?", default=DEBIAN)
    parser.add_argument("--images", type=int, default=1_000_000)
    given = parser.parse_args()
    pictures, labels = (
        read(given.folder, "images-idx3", 16).reshape(-1, 28, 28),
        read(given.folder, "labels-idx1", 8),
    )
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch)
        report(chain(as_files(pictures, labels, home), as_blends(pictures, labels, given.images, home)))
