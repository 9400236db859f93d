"""Stores a small collection of today's format beside this file: python -m tests.stored.make

Run it once for each new format. The files of released formats never change.
"""

import json
import shutil
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from ostend import Collection
from ostend.storage import accounts
from ostend.storage.schema import FORMAT
from tests.clusters import mark_pictures, write_pictures

METHODS = "ssem", "robust", "consensus"
PASSWORD = "only for this test"


def contents(collection):
    """What must read the same in every later version."""
    keys = collection.keys()
    experiences = [
        [e.id, e.user, e.query, e.positive, e.negative, e.time.isoformat()] for e in collection.experiences()
    ]
    with collection.store.catalog.read() as connection:
        role = accounts.authenticate(connection, "curator", PASSWORD).role
    return {
        "role": role,
        "keys": keys,
        "vectors": collection.vectors().tolist(),
        "thumbnail sizes": [len(collection.thumbnail(key)) for key in keys],
        "experiences": experiences,
        "metadata": collection.metadata(keys),
        "labels": [[label.concept, label.name, label.origin, label.who] for label in collection.labels(keys)],
        "tagged": {tag: collection.view(tag).labels.concepts.tolist() for tag in METHODS},
        "first page": sorted(hit.key for hit in collection.search(keys[0], 5)),
    }


def main():
    name = Path(__file__).with_name(f"format-{FORMAT}")
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch)
        classes = write_pictures(home / "photos", 18)
        keys = sorted(classes)
        with Collection.create(home / "c", "classic") as collection:
            collection.add(home / "photos")
            mark_pictures(collection, classes)
            collection.record("simulated", image=home / keys[0], positive=keys[1:3])
            collection.record("withdrawn", keys[0], keys[-2:])
            collection.withdraw(user="withdrawn", by="curator")
            (home / "table.csv").write_text(
                "key,depth\n" + "".join(f"{key},{n}\n" for n, key in enumerate(keys))
            )
            collection.import_metadata(home / "table.csv")
            collection.create_concept(keys[:3], "Red", by="curator")
            collection.remove(keys[-1])
            with collection.store.catalog.write() as connection:
                accounts.add_account(connection, "curator", "curator", PASSWORD)
            for method in METHODS:
                collection.learn(method, 3)
                collection.tag(method)
            name.with_suffix(".json").write_text(json.dumps(contents(collection)) + "\n")
        with closing(sqlite3.connect(home / "c" / "catalog.sqlite", isolation_level=None)) as catalog:
            catalog.executescript("UPDATE sources SET location = '/data/photos'; VACUUM")
        shutil.make_archive(str(name), "zip", home / "c")


if __name__ == "__main__":
    main()
