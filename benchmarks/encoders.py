"""`dinov2` against transformers with PyTorch, from files to vectors, at 224 pixels on the same cores.

    python -m benchmarks.encoders FOLDER                 # speed
    python -m benchmarks.encoders FOLDER --precision 5   # precision on every 5th image of each subfolder

Speed is that of `Collection.add` into a new collection, thumbnails and commits included, with models already
loaded on both sides. The peer runs at the best of several batch sizes. Like `add`, it stretches the whole
picture to the square.
"""

import argparse
import os
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from transformers import AutoImageProcessor, AutoModel

from benchmarks.timing import Result, best_of, print_table
from ostend import Collection
from ostend.encoders import load_encoder, spec_for
from ostend.encoders.weights import PUBLISHED
from ostend.images.decoding import decode

BATCH_SIZES = (1, 2, 4, 8, 16, 32)


def peer() -> Callable[[list[Path], int], np.ndarray]:
    published = PUBLISHED["dinov2"]
    source = {"pretrained_model_name_or_path": published.repository, "revision": published.revision}
    processor = AutoImageProcessor.from_pretrained(
        **source, size={"height": 224, "width": 224}, do_center_crop=False
    )
    model = AutoModel.from_pretrained(**source).eval()

    @torch.inference_mode()
    def vectors(paths: list[Path], size: int) -> np.ndarray:
        batches = (
            [Image.open(path).convert("RGB") for path in paths[at : at + size]]
            for at in range(0, len(paths), size)
        )
        return np.concatenate(
            [model(**processor(batch, return_tensors="pt")).pooler_output.clone() for batch in batches]
        )

    return vectors


def add(paths: list[Path]) -> float:
    """Seconds an image."""
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(scratch, "images")
        source.mkdir()
        for number, path in enumerate(paths):
            (source / f"{number}{path.suffix}").write_bytes(path.read_bytes())
        collection = Collection.create(Path(scratch, "c.ostend"), "dinov2")
        return best_of(lambda: collection.add(source), 1) / len(collection)


def speed(paths: list[Path], count: int) -> None:
    torch.set_num_threads(os.cpu_count())
    paths = paths[:: max(1, len(paths) // count)][:count]
    vectors, few = peer(), paths[: max(BATCH_SIZES)]
    vectors(paths[:2], 2)
    best = min(BATCH_SIZES, key=lambda size: best_of(lambda: vectors(few, size), 1))
    half = paths[::2]
    theirs = best_of(lambda: vectors(half, best), 1) / len(half)
    add(paths[:2])
    case = f"add with dinov2, {len(paths)} images (peer's batch: {best})"
    print_table([Result(case, 1000 * add(paths), 1000 * theirs, at_least=2, unit="ms an image")])


def precision(paths: list[Path]) -> None:
    encoder = load_encoder(spec_for("dinov2"), os.cpu_count())
    ours = np.concatenate([encoder.encode([decode(path.read_bytes())]) for path in paths])
    ours, theirs = (x / np.linalg.norm(x, axis=1, keepdims=True) for x in (ours, peer()(paths, 4)))
    classes = np.array([path.parent.name for path in paths])
    mine, other = (
        (classes[np.argsort(-x @ x.T, axis=1)[:, 1:21]] == classes[:, None]).mean(axis=1)
        for x in (ours, theirs)
    )
    gap = mine - other
    print(f"{len(paths)} images, mean cosine to the peer's vectors {(ours * theirs).sum(axis=1).mean():.4f}")
    print(f"precision at 20: {mine.mean():.4f}, the peer {other.mean():.4f}")
    print(f"difference {gap.mean():+.4f} (standard error {gap.std() / len(gap) ** 0.5:.4f})", end=", ")
    print("target: within 0.005,", "met" if abs(gap.mean()) <= 0.005 else "NOT met")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--images", type=int, default=400)
    parser.add_argument("--precision", type=int, metavar="STEP")
    options = parser.parse_args()
    classes = sorted(path for path in options.folder.iterdir() if path.is_dir()) or [options.folder]
    paths = [path for folder in classes for path in sorted(folder.glob("*.jp*g"))[:: options.precision]]
    if options.precision:
        precision(paths)
    else:
        speed(paths, options.images)


if __name__ == "__main__":
    main()
