import csv
import io
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image
from prometheus_client.parser import text_string_to_metric_families

from ostend import Collection
from ostend.storage.feedback import log
from ostend.web import uploads
from ostend.web.background import Background
from tests.web.sites import EACH, key, keys, serving, write_picture


def found(answer):
    return [(hit["key"], hit["score"], hit["concept"]) for hit in answer.raise_for_status().json()["hits"]]


def expected(hits):
    return [(hit.key, hit.score, hit.concept) for hit in hits]


def log_length(collection):
    with collection.store.catalog.read() as connection:
        return log.last_entry(connection)


def test_search_gives_what_python_gives(api, collection):
    query = key("red", 0)
    marks = {"positive": keys("red", [1, 2]), "negative": [key("blue", 1)], "exclude": [key("red", 3)]}
    for options in {}, {"k": 5, "learned": False}, {"where": "site = north and depth > 9"}, marks:
        hits = expected(collection.search(query, **options))
        assert found(api.get("/api/search", params={"key": query, **options})) == hits
        assert found(api.post("/api/search", json={"key": query, **options})) == hits
    vector = collection.vectors(query)[0].tolist()
    assert found(api.post("/api/search", json={"vector": vector})) == expected(
        collection.search(vector=vector)
    )


def test_an_uploaded_picture_is_searched_and_logged(api, collection, tmp_path, monkeypatch):
    monkeypatch.setattr(uploads, "KEPT_PICTURES", 1)
    file = tmp_path / "outside.png"
    write_picture(file, (40, 70, 200), 99)
    picture = api.post("/api/pictures", content=file.read_bytes()).json()["picture"]
    assert found(api.get("/api/search", params={"picture": picture})) == expected(
        collection.search(image=file)
    )
    marked = {"user": "ana", "picture": picture, "positive": [key("blue", 1)]}
    saved = api.post("/api/experiences", json=marked).json()["id"]
    with collection.store.catalog.read() as connection:
        assert Image.open(io.BytesIO(log.picture_of(connection, saved))).size == (60, 40)
    assert api.post("/api/pictures", content=b"no picture").status_code == 400
    assert api.get(f"/api/pictures/{picture}").status_code == 200
    write_picture(file, (0, 0, 0), 1)
    api.post("/api/pictures", content=file.read_bytes())
    assert "again" in api.get(f"/api/pictures/{picture}").json()["detail"]


@pytest.mark.parametrize("order", ["mixed", "first", "newest"])
def test_pages_of_images_cover_the_collection_once(api, collection, order):
    pages = [
        api.get("/api/images", params={"order": order, "offset": at, "limit": 50}).json() for at in (0, 50)
    ]
    assert sorted(one["key"] for page in pages for one in page["images"]) == sorted(collection.keys())
    first = pages[0]["images"][0]
    assert api.get(f"/api/images/{first['image']}/thumbnail").content == collection.thumbnail(first["key"])


def test_a_retried_write_counts_once(site, api, collection):
    red, green, blue = map(site.concept_of, ["red", "green", "blue"])
    own = collection.record("ana", key("red", 0))
    writes = [
        ("experiences", {"user": "ana", "query": key("red", 0), "positive": [key("red", 1)]}),
        (f"experiences/{own}/marks", {"user": "ana", "negative": [key("blue", 1)]}),
        (f"concepts/{red}/name", {"by": "ana", "name": "Red"}),
        (f"concepts/{red}/split", {"by": "ana"}),
        (f"concepts/{green}/accept", {"by": "ana", "down_to": key("green", 12)}),
        (f"concepts/{green}/rule", {"by": "ana", "keys": [key("green", 0)], "member": False}),
        (f"concepts/{blue}/audit", {"by": "ana", "right": [key("blue", 9)]}),
        ("concepts", {"by": "ana", "keys": [key("blue", 0)], "name": "One"}),
        ("concepts/merge", {"by": "ana", "concepts": [green, blue]}),
        ("withdrawals", {"by": "ana", "user": "doubter"}),
        (f"entries/{own}/undo", {"by": "ana"}),
    ]

    def send(path, body):
        return (
            api.post(f"/api/{path}", json=body, headers={"Idempotency-Key": path}).raise_for_status().json()
        )

    for path, body in writes:
        before = log_length(collection)
        with ThreadPoolExecutor(3) as pool:
            answers = [*pool.map(send, [path] * 3, [body] * 3), send(path, body)]
        assert answers == [answers[0]] * 4 and log_length(collection) == before + 1, path


def test_steps_that_come_again_late_do_not_overrule_later_ones(api, collection):
    steps = [{"token": "1", "positive": keys("red", [1, 2])}, {"token": "2", "cleared": [key("red", 1)]}]
    for some in steps, steps[:1]:
        body = {"user": "ana", "query": key("red", 0), "steps": some}
        api.post("/api/experiences", json=body, headers={"Idempotency-Key": "search"}).raise_for_status()
    assert [one.positive for one in collection.experiences("ana")] == [[key("red", 2)]]


def test_bad_requests_name_their_cause_and_write_nothing(api, collection):
    before, query = log_length(collection), key("red", 0)
    refused = [
        (api.get("/api/search"), 400, "one query"),
        (api.get("/api/search", params={"key": "nope"}), 404, "nope"),
        (api.get("/api/search", params={"key": query, "k": "many"}), 422, "k"),
        (api.get("/api/search", params={"key": query, "where": "colour = 3"}), 400, "colour"),
        (api.get("/api/search", params={"text": "a horse"}), 400, "siglip"),
        (api.get("/api/images/99999/thumbnail"), 404, "99999"),
        (api.get(f"/api/images/{2**70}/large"), 422, "image"),
        (api.get("/api/concepts/99999"), 400, "99999"),
        (api.get("/api/export", params={"version": "nope"}), 400, "nope"),
        (api.post("/api/experiences", json={"user": "a", "query": query, "positve": []}), 422, "positve"),
        (api.post("/api/experiences", json={"user": "a", "query": query, "positive": ["nope"]}), 404, "nope"),
        (api.post("/api/experiences", json={"user": " ", "query": query}), 400, "name"),
    ]
    for answer, status, word in refused:
        assert (answer.status_code, word in answer.json()["detail"]) == (status, True), answer.text
    for body in b"{", b"[" * 100_000, rb'{"key": "\ud800"}', rb'{"\ud800": 1}', b'{"vector": [NaN]}', b"\xff":
        assert api.post(
            "/api/search", content=body, headers={"Content-Type": "application/json"}
        ).is_client_error
    assert log_length(collection) == before


def test_a_tagged_export_stays_the_same(site, api, collection):
    red = site.concept_of("red")
    api.post(f"/api/concepts/{red}/name", json={"by": "ana", "name": "Red"})
    api.post(f"/api/models/{collection.models()[0].version}/tags", json={"tag": "paper"}).raise_for_status()
    then = api.get("/api/export").text
    assert {row["key"] for row in csv.DictReader(io.StringIO(then)) if row["name"] == "Red"} == {
        label["key"] for label in api.get(f"/api/concepts/{red}/images").json()
    }
    api.post(f"/api/concepts/{red}/name", json={"by": "ana", "name": "Crimson"})
    assert api.get("/api/export", params={"version": "paper"}).text == then != api.get("/api/export").text
    assert [one["id"] for one in api.get("/api/concepts", params={"name": "Crimson"}).json()] == [red]
    assert "Crimson" in api.get("/api/log").text


def test_the_dashboard_and_the_metrics_count_what_happened(api, collection):
    for number in range(3):
        api.get("/api/search", params={"key": key("red", number)})
    shown, trials = api.get("/api/dashboard").json(), collection.trials()
    assert (shown["latency"]["searches"], shown["status"]["unlearned"]) == (3, 1)
    assert shown["coverage"] == pytest.approx((EACH - 1) / EACH)  # no colour's image 7 was marked
    assert shown["gain"]["mean"] == pytest.approx(np.mean([one.learned - one.plain for one in trials]))
    assert [file["key"] for file in shown["skipped"]] == ["photos/broken.jpg"]
    assert {user["name"]: user["misses"] is None for user in shown["users"]} == {
        "simulated-0": False,
        "simulated-1": False,
        "doubter": True,
    }
    families = text_string_to_metric_families(api.get("/metrics").text)
    samples = {
        (one.name, one.labels.get("route")): one.value for family in families for one in family.samples
    }
    assert (
        samples["ostend_requests_total", "search"] == samples["ostend_request_seconds_count", "search"] == 3
    )
    assert samples["ostend_images", None] == len(collection)


def test_learning_is_left_to_the_background_service(collection):
    asked = []
    with serving(collection, Background(learn=lambda: asked.append(1), busy=lambda: "Reading")) as site:
        assert site.client().post("/api/learn").status_code == 202
        assert site.client().get("/api/status").json()["busy"] == "Reading"
    assert asked == [1]


def test_supplied_vectors_have_no_pictures(tmp_path):
    collection = Collection.create(tmp_path / "vectors", encoder="vectors")
    collection.add_vectors(["a", "b"], [[1, 0], [1, 1]])
    with serving(collection) as site:
        api = site.client()
        (hit,) = api.get("/api/search", params={"key": "a", "questions": 3}).json()["hits"]
        assert {
            api.get(f"/api/images/{hit['image']}/{size}").status_code for size in ("thumbnail", "large")
        } == {204}
        assert len(api.get("/api/map").json()["x"]) == 2
