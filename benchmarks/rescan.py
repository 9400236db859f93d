"""A scan that finds nothing new, against a walk that stats each file.

    python -m benchmarks.rescan [--files 100000] [--keep FOLDER]

Nearly all of its time goes to making and adding the files, which `--keep` saves for the next run.
"""

import argparse
import os
import tempfile
from io import BytesIO
from pathlib import Path

from PIL import Image

from benchmarks.timing import Result, best_of, print_table
from ostend import Collection

FILES_A_FOLDER = 500


def make_files(folder: Path, count: int) -> None:
    """Each is an image of its own, by a number after its end."""
    jpeg = BytesIO()
    Image.radial_gradient("L").resize((128, 128)).save(jpeg, "JPEG")
    for number in range(count):
        file = folder / f"roll {number // FILES_A_FOLDER:04}" / f"IMG_{number:07}.jpg"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(jpeg.getvalue() + str(number).encode())


def walk(folder: str | Path) -> None:
    """With `scandir`, which is quicker than `os.walk` and `os.stat`."""
    for entry in os.scandir(folder):
        if entry.is_dir():
            walk(entry.path)
        else:
            entry.stat()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=100_000)
    parser.add_argument("--keep", type=Path)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        home = arguments.keep or Path(scratch)
        photos, path = home / "photos", home / "photos.ostend"
        if not path.exists():
            make_files(photos, arguments.files)
            Collection.create(path, "classic").add(photos)
        collection = Collection.open(path)
        measured, peer = best_of(lambda: collection.add(photos), 5), best_of(lambda: walk(photos), 5)
        print_table([Result(f"rescan of {len(collection):,} files", measured, peer, at_most=3)])


if __name__ == "__main__":
    main()
