"""Small collections with known groups, for the tests of feedback, tables and decisions."""

import csv
import json

import numpy as np
from PIL import Image

from ostend import Collection

GROUPS = "abcd"
SIZE = 30


def group(name, start=0, stop=SIZE):
    return [f"{name}/{number}.jpg" for number in range(start, stop)]


def grouped_collection(path, **urls):
    """Four groups that lie far apart. Group d has two lobes, of 20 and 10 images."""
    rng = np.random.default_rng(0)
    vectors = np.repeat(20 * np.eye(4, 6), SIZE, axis=0) + rng.normal(size=(4 * SIZE, 6))
    vectors[-10:, 5] += 9
    collection = Collection.create(path, encoder="vectors", metric="euclidean", **urls)
    collection.add_vectors([key for name in GROUPS for key in group(name)], vectors)
    return collection


def teach(collection):
    """Users mark the even images of each group, and never the odd ones."""
    rng = np.random.default_rng(1)
    for number in range(60):
        name, other = GROUPS[number % 4], GROUPS[(number + 1 + number // 4 % 3) % 4]
        query, *positive = rng.choice(group(name)[::2], 8, replace=False)
        collection.record(
            f"user{number % 3}", query, positive, rng.choice(group(other)[::2], 4, replace=False)
        )


def concept_of(collection, key):
    return collection.labels(key)[0].concept


def keys_in(collection, concept):
    return {label.key for label in collection.concept_images(concept)}


def write_lines(path, *objects):
    path.write_text("".join(f"{o if isinstance(o, str) else json.dumps(o)}\n" for o in objects), "utf-8")
    return path


def exported(collection, path, **options):
    collection.export(path, **options)
    with path.open(encoding="utf-8", newline="") as file:
        return {row["key"]: row for row in csv.DictReader(file)}


def write_picture(path, seed, taken=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    exif = Image.Exif()
    if taken:
        exif.get_ifd(0x8769)[0x9003] = taken
    Image.fromarray(np.random.default_rng(seed).integers(0, 256, (32, 32, 3), np.uint8)).save(path, exif=exif)
    return path
