"""Small collections whose right answers are known."""

import json

import numpy as np
from PIL import Image

from ostend import Collection


def blobs(count=600, classes=4, width=6, seed=0, spread=5.0):
    rng = np.random.default_rng(seed)
    labels = np.arange(count) % classes
    centres = rng.normal(size=(classes, width)) * spread
    return (centres[labels] + rng.normal(size=(count, width))).astype(np.float32), labels


def collection_of(path, vectors, metric="euclidean", **urls):
    """Row i has the key str(i)."""
    collection = Collection.create(path, encoder="vectors", metric=metric, **urls)
    collection.add_vectors([str(row) for row in range(len(vectors))], vectors)
    return collection


def teach(collection, labels, count=60, seed=0, user="simulated", wrong=False):
    """Each simulated experience marks 20 random images, truthfully or the other way round."""
    rng = np.random.default_rng(seed)
    file = collection.path.parent / f"{user}-{seed}.jsonl"
    with file.open("w") as lines:
        for _ in range(count):
            query, *shown = rng.choice(len(labels), 21, replace=False).tolist()
            right = [str(row) for row in shown if (labels[row] == labels[query]) != wrong]
            rest = [str(row) for row in shown if str(row) not in right]
            print(
                json.dumps({"user": user, "query": str(query), "positive": right, "negative": rest}),
                file=lines,
            )
    collection.import_feedback(file)


def rows_of(hits):
    return [int(hit.key) for hit in hits]


def write_pictures(folder, count=24, classes=3):
    """Noise in one tint for each class. Returns the keys that they get, with their classes."""
    rng, found = np.random.default_rng(0), {}
    for number in range(count):
        label = number % classes
        file = folder / f"class {label}" / f"{number:03}.png"
        file.parent.mkdir(parents=True, exist_ok=True)
        pixels = rng.integers(0, 120, (24, 32, 3)) + 130 * (np.arange(3) == label)
        Image.fromarray(pixels.astype(np.uint8)).save(file)
        found[file.relative_to(folder.parent).as_posix()] = label
    return found


def mark_pictures(collection, classes):
    for query in sorted(classes)[::2]:
        right = [key for key in classes if classes[key] == classes[query] and key != query]
        collection.record(
            "simulated", query, right, [key for key in classes if classes[key] != classes[query]]
        )
