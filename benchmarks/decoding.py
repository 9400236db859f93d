"""12-megapixel JPEGs: `decode` against decoding them in full with Pillow (libjpeg-turbo), on one core.

    python -m benchmarks.decoding [FOLDER]

Uses the folder's JPEGs of 8 megapixels or more, and synthetic ones: a photo enlarged, with sensor-like noise.
`decode` gives the upright sRGB picture at working size, and its fingerprint. The peer decodes in full and
shrinks to that size; the line after it leaves even the shrinking out.
"""

import argparse
from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.datasets import load_sample_image

from benchmarks.timing import Result, best_of, print_table
from ostend.images.decoding import decode
from ostend.images.kinds import image_format

SIZE = (4032, 3024)
MOST_FILES = 20


def synthetic(noise: int, **options: object) -> bytes:
    scene = np.asarray(Image.fromarray(load_sample_image("china.jpg")).resize(SIZE), np.int16)
    grain = np.random.default_rng(0).integers(-noise, noise + 1, (*scene.shape[:2], 1), np.int16)
    buffer = BytesIO()
    Image.fromarray((scene + grain).clip(0, 255).astype(np.uint8)).save(buffer, "JPEG", **options)
    return buffer.getvalue()


def large_jpegs(folder: Path) -> list[bytes]:
    found = []
    for path in sorted(folder.rglob("*.[jJ][pP]*[gG]")):
        data = path.read_bytes()
        if image_format(data) == "JPEG" and np.prod(Image.open(BytesIO(data)).size) >= 7_900_000:
            found.append(data)
        if len(found) == MOST_FILES:
            break
    return found


def compare(case: str, files: list[bytes], runs: int) -> list[Result]:
    def milliseconds(read) -> float:
        return 1000 * best_of(lambda: [read(data) for data in files], runs) / len(files)

    decode(files[0])  # Loads the compiled code.
    measured = milliseconds(decode)
    shrunk = milliseconds(lambda data: Image.open(BytesIO(data)).reduce(8))
    bare = milliseconds(lambda data: Image.open(BytesIO(data)).load() and None)
    case = f"{case}, {np.mean([len(data) for data in files]) / 1e6:.1f} MB"
    return [
        Result(case, measured, shrunk, at_least=3, unit="ms"),
        Result("  against the bare full decode", measured, bare, unit="ms"),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--runs", type=int, default=7)
    options = parser.parse_args()
    cases = {
        "12 MP, quality 85": [synthetic(3, quality=85)],
        "12 MP, quality 92": [synthetic(6, quality=92)],
        "12 MP, progressive": [synthetic(3, quality=90, progressive=True)],
    }
    if options.folder and (files := large_jpegs(options.folder)):
        cases[f"{len(files)} camera files"] = files
    print_table([result for case, files in cases.items() for result in compare(case, files, options.runs)])


if __name__ == "__main__":
    main()
