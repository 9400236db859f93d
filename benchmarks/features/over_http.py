"""The requests that the pages make, to a server of its own."""

import json
import secrets
from contextlib import closing
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlencode, urlsplit

from benchmarks.features.costs import Cost, Costs, after, repeated
from benchmarks.served import served
from benchmarks.timing import latency
from ostend import Collection
from ostend.storage.accounts import add_account, issue_token


def costs(c: Collection, _scratch: Path) -> Costs:
    concept = c.concepts()[0].id
    keys = [label.key for label in c.concept_images(concept, limit=50)]
    with c.store.catalog.write() as catalog:
        account = f"simulated {secrets.token_hex(4)}"
        add_account(catalog, account, "curator", "not a secret")
        token = issue_token(catalog, account, "benchmark")
    with served(c.path) as server:
        ask = partial(_ask, urlsplit(server.url).netloc, token)

        def get(path: str, **query: object) -> partial[None]:
            return partial(ask, f"{path}?{urlencode(query)}")

        record = partial(ask, "/api/experiences", {"query": keys[0], "positive": keys[1:20]})
        rule = partial(ask, f"/api/concepts/{concept}/rule", {"keys": keys[:1]})
        yield "Status", repeated(get("/api/status"))
        yield "First page of images", repeated(get("/api/images", order="mixed", limit=120))
        first = repeated(get("/api/search", key=keys[0])).first
        yield "Search", Cost(first, latency(lambda key: get("/api/search", key=key)(), keys) / 1000)
        yield "Search with 6 questions", repeated(get("/api/search", key=keys[0], questions=6))
        yield "An image's details", repeated(get("/api/image", key=keys[-1]))
        yield "Record an experience", repeated(record)
        yield "100 experiences", repeated(get("/api/experiences", offset=50))
        yield "Contested after an experience", after(record, get("/api/contested", limit=20))
        yield "Dashboard after an experience", after(record, get("/panels"))
        yield "Metrics", repeated(get("/metrics"))
        yield "Rule on an image", repeated(rule)
        yield "Concepts after a ruling", after(rule, get("/api/concepts", typical=4))
        yield "Map after a ruling", after(rule, get("/api/map"))
        yield "First page after a ruling", after(rule, get("/api/images", order="mixed", limit=120))
        server.process.kill()  # asked to stop, it would first make a backup


def _ask(address: str, token: str, path: str, body: object = None) -> None:
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
    with closing(HTTPConnection(address)) as connection:
        connection.request("POST" if body else "GET", path, json.dumps(body) if body else None, headers)
        answer = connection.getresponse()
        text = answer.read()
    if answer.status != 200:
        raise RuntimeError(f"{path}: {text!r}")
