"""Small collections whose right answers are known."""

import json

import numpy as np

from ostend import Collection


def blobs(count=600, classes=4, width=6, seed=0, spread=5.0):
    rng = np.random.default_rng(seed)
    labels = np.arange(count) % classes
    centres = rng.normal(size=(classes, width)) * spread
    return (centres[labels] + rng.normal(size=(count, width))).astype(np.float32), labels


def collection_of(path, vectors, metric="euclidean"):
    """Row i has the key str(i)."""
    collection = Collection.create(path, encoder="vectors", metric=metric)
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
