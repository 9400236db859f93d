"""A reader's home folder, with all the files that the examples name."""

import json
import shutil

import numpy as np
import pyarrow as pa
import tifffile
from pyarrow import parquet

from ostend import Collection
from tests.photos import fill, photo, put
from tests.web.sites import COLOURS, write_picture

SPECIES = dict(zip(("copepod", "diatom", "larva"), COLOURS.values(), strict=True))
EACH = 16
LOOSE = "a.jpg", "b.jpg", "c.jpg", "d.jpg", "2024/cat.jpg"


def furnish(home):
    species = {f"Pictures/{name}/{number:02}.png": name for name in SPECIES for number in range(EACH)}
    for seed, (key, name) in enumerate(species.items()):
        write_picture(home / key, SPECIES[name], seed)
    shutil.copytree(home / "Pictures", home / "plankton")
    for seed, name in enumerate(LOOSE):
        put(home / "Pictures" / name, photo(seed, DateTime=f"2024:05:0{seed + 1} 10:00:00"))
    put(home / "some.jpg", photo(99))
    fill(home / "incoming", range(100, 103))
    _write_tiles(home / "sentinel")
    _write_log(home / "log.jsonl", species)
    _write_tables(home, species)
    for name in "site.pem", "site.key", "corel12", "corel5k":  # for commands that are only parsed
        (home / name).touch()

    with Collection.create(home / "photos.ostend", "classic") as collection:
        collection.add(home / "Pictures", workers=0)
        _write_vectors(home, species, collection.vectors(list(species)))
        collection.import_feedback(home / "log.jsonl")
        collection.import_metadata(home / "samples.csv")
        collection.learn(workers=0)
        collection.name_concept(collection.labels("Pictures/copepod/00.png")[0].concept, "copepod")
    with Collection.create(home / "other.ostend", "classic") as other:
        other.add(home / "Pictures", workers=0)


def _write_tiles(folder):
    folder.mkdir()
    for seed in range(3):
        bands = np.random.default_rng(seed).integers(3000, size=(32, 32, 5), dtype=np.uint16)
        tifffile.imwrite(folder / f"{seed}.tif", bands, photometric="minisblack", planarconfig="contig")


def _write_log(file, species):
    random, keys = np.random.default_rng(0), list(species)
    with file.open("w") as lines:
        for number in range(45):
            query, *shown = random.choice(keys, 21, replace=False).tolist()
            line = {
                "user": ("ana", "ben", "cleo")[number % 3],
                "query": query,
                "positive": [key for key in shown if species[key] == species[query]],
                "negative": [key for key in shown if species[key] != species[query]],
            }
            print(json.dumps(line), file=lines)


def _write_tables(home, species):
    samples = (f"{key},{('north', 'east')[at % 2]},{at},\n" for at, key in enumerate(species))
    (home / "samples.csv").write_text("key,site,depth,note\n" + "".join(samples) + "a.jpg,north,1,blurred\n")
    (home / "labels.csv").write_text(
        "key,species\n" + "".join(f"{k},{name}\n" for k, name in species.items())
    )


def _write_vectors(home, species, vectors):
    np.savez(home / "vectors.npz", X=vectors, y=list(species.values()))
    np.save(home / "embeddings.npy", vectors)
    (home / "keys.txt").write_text("\n".join(species))
    parquet.write_table(
        pa.table({"key": list(species), "vector": list(vectors)}), home / "embeddings.parquet"
    )
