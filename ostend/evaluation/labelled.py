"""Vectors whose true classes are known: from a folder with one subfolder a class, or from a file."""

import tempfile
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from ostend.arrays import Floats, Ints
from ostend.collection import Collection
from ostend.errors import OstendError
from ostend.learning.space import Space, moments, standardised
from ostend.progress import Listener, ignore

Scaling = Literal["standard", "unit", "none"]
EMBEDDING_WIDTH = 64  # wider vectors are taken for a network's, which are compared by cosine


@dataclass(frozen=True)
class Labelled:
    keys: Sequence[str]
    vectors: Floats  # (n, d) float32, scaled as a collection scales them
    labels: Ints  # (n,) indexes into classes
    classes: Sequence[str]
    metric: Literal["cosine", "euclidean"]
    left_out: Sequence[str] = ()  # for each file that is not here, its name and the reason

    @classmethod
    def of(cls, keys: Sequence[str], vectors: Floats, labels: Any, scaling: Scaling) -> "Labelled":
        classes, numbers = np.unique(labels, return_inverse=True)
        if len(classes) < 2:
            raise OstendError(
                f"A simulation needs two classes or more, and this has {len(classes)}. "
                "In a folder, each subfolder is one class."
            )
        vectors = np.array(vectors, np.float32)
        metric: Literal["cosine", "euclidean"] = "cosine" if scaling == "unit" else "euclidean"
        space = standardised(metric, moments(vectors)) if scaling == "standard" else Space(metric)
        return cls(keys, space.prepare(vectors), numbers, [str(name) for name in classes], metric)


def load_labelled(
    path: Path, encoder: str = "classic", scaling: Scaling | None = None, progress: Listener = ignore
) -> Labelled:
    """`encoder` is for a folder. By default a file's vectors are scaled as their width suggests."""
    if not path.exists():
        raise OstendError(f"There is no folder or file {path}.")
    return _from_folder(path, encoder, scaling, progress) if path.is_dir() else _from_file(path, scaling)


def three_gaussians(seed: int) -> Labelled:
    """The first paper's synthetic data: three upright, overlapping bands of 100 points."""
    labels = np.repeat(np.arange(3), 100)
    points = np.random.default_rng(seed).normal(size=(300, 2)) * (1, 3) + np.outer(labels - 1, (3, 0))
    return Labelled.of([str(row) for row in range(300)], points, labels, "none")


def labelled_in(collection: Collection, scaling: Scaling | None = None) -> Labelled:
    """An image's class is the subfolder of its source that it lies in."""
    keys = sorted(collection.keys())
    left_out = [f"{one.key}: {one.reason}" for one in collection.skipped()]
    left_out += [f"{key}: it is in no subfolder, and so has no class" for key in keys if key.count("/") < 2]
    keys, spec = [key for key in keys if key.count("/") >= 2], collection.store.state().spec
    scaling = scaling or ("standard" if spec.standardise else "unit" if spec.metric == "cosine" else "none")
    data = Labelled.of(keys, collection.vectors(keys), [key.split("/")[1] for key in keys], scaling)
    return replace(data, left_out=left_out)


def _from_folder(folder: Path, encoder: str, scaling: Scaling | None, progress: Listener) -> Labelled:
    with (
        tempfile.TemporaryDirectory() as scratch,
        Collection.create(Path(scratch, "c"), encoder) as collection,
    ):
        collection.add(folder, progress=progress)
        return labelled_in(collection, scaling)


def _from_file(path: Path, scaling: Scaling | None) -> Labelled:
    wanted = (
        "an .npz with the arrays X (one row of numbers an image) and y (one label a row, as numbers or text)"
    )
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as arrays:
            vectors, labels = np.asarray(arrays["X"], np.float64), arrays["y"].ravel()
    except (KeyError, ValueError, zipfile.BadZipFile) as error:
        raise OstendError(f"{path} must be a folder of images, or {wanted}: {error}") from error
    if vectors.ndim != 2 or not vectors.size or len(vectors) != len(labels):
        raise OstendError(f"{path} must be {wanted}, but X has shape {vectors.shape} and y {labels.shape}.")
    if len(broken := np.flatnonzero(~(np.abs(vectors) <= np.finfo(np.float32).max).all(axis=1))):
        raise OstendError(f"Row {broken[0]} of X in {path} holds a value that is no finite number.")
    scaling = scaling or ("unit" if vectors.shape[1] > EMBEDDING_WIDTH else "standard")
    return Labelled.of([str(row) for row in range(len(labels))], vectors, labels, scaling)
