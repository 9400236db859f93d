"""What HTTP adds to a search, and how long the pages' requests take on a large collection.

python -m benchmarks.http_search [--images 100000] [--concepts 500]
"""

import argparse
import json
import tempfile
import time
from collections.abc import Callable
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from statistics import median
from urllib.parse import urlencode, urlsplit

import numpy as np

from benchmarks.served import served
from benchmarks.timing import timings
from ostend import Collection
from ostend.storage.accounts import add_account, issue_token

TARGET_MS = 5
WIDTH = 32
PAGES = {
    "First page": "/api/images?order=mixed&limit=120",
    "Results with questions": "/api/search?key=image-7&questions=6",
    "Concepts": "/api/concepts?typical=4",
    "One concept": "/api/concepts/{concept}/images?limit=120",
    "Map": "/api/map",
    "Outliers": "/api/outliers?limit=120",
    "Contested": "/api/contested?limit=20",
    "Dashboard": "/panels",
}


def build(path: Path, images: int, concepts: int) -> Collection:
    """Gaussian clusters, with two simulated searches in each."""
    rng = np.random.default_rng(0)
    classes = np.arange(images) % concepts
    vectors = rng.normal(size=(concepts, WIDTH))[classes] + 0.4 * rng.normal(size=(images, WIDTH))
    keys = np.array([f"image-{number}" for number in range(images)])
    collection = Collection.create(path, encoder="vectors", metric="euclidean")
    collection.add_vectors(keys.tolist(), vectors.astype(np.float32))
    log = path.with_name("log.jsonl")
    with log.open("w") as lines:
        for concept in np.tile(np.arange(concepts), 2):
            query, *right = rng.permutation(keys[classes == concept][:16])[:12].tolist()
            wrong = rng.choice(keys[classes != concept], 8, replace=False).tolist()
            line = {"user": f"simulated-{concept % 10}", "query": query, "positive": right, "negative": wrong}
            print(json.dumps(line), file=lines)
    collection.import_feedback(log)
    collection.learn(workers=0)
    return collection


def fetch(connection: HTTPConnection, token: str, path: str) -> None:
    connection.request("GET", path, headers={"Authorization": f"Bearer {token}"})
    answer = connection.getresponse()
    body = json.loads(answer.read()) if path.startswith("/api") else answer.read()
    if answer.status != 200:
        raise RuntimeError(f"{path}: {body}")


def median_ms(search: Callable[[str], object], keys: list[str]) -> float:
    seconds = []
    for key in keys:
        started = time.perf_counter()
        search(key)
        seconds.append(time.perf_counter() - started)
    return 1000 * median(seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=100_000)
    parser.add_argument("--concepts", type=int, default=500)
    parser.add_argument("--searches", type=int, default=500)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        collection = build(Path(folder) / "large.ostend", given.images, given.concepts)
        with collection.store.catalog.write() as catalog:
            add_account(catalog, "simulated", "viewer", "not a secret")
            accounts_token = issue_token(catalog, "simulated", "benchmark")
        keys = np.random.default_rng(1).choice(collection.keys(), given.searches).tolist()
        found = collection.concepts()
        print(f"{len(collection):,} images, {len(found):,} concepts\n")
        with served(collection.path) as server:
            connection = HTTPConnection(urlsplit(server.url).netloc)
            print("| Request | First, ms | Then (median), ms |\n|---|---|---|")
            for name, path in PAGES.items():
                first, *later = timings(
                    partial(fetch, connection, server.token, path.format(concept=found[0].id)), 6
                )
                print(f"| {name} | {1000 * first:.0f} | {1000 * median(later):.0f} |")

            def over_http(token: str, key: str) -> None:
                fetch(connection, token, "/api/search?" + urlencode({"key": key, "k": 20}))

            print(
                "\n| Search with | HTTP, ms | Python, ms | Added | Target | Met |\n|---|---|---|---|---|---|"
            )
            python = median_ms(collection.search, keys)
            for name, token in ("the server's token", server.token), ("an account's token", accounts_token):
                http = median_ms(partial(over_http, token), keys)
                met = "yes" if http - python <= TARGET_MS else "NO"
                print(
                    f"| {name} | {http:.2f} | {python:.2f} | {http - python:.2f} | <= {TARGET_MS} | {met} |"
                )


if __name__ == "__main__":
    main()
