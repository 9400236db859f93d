import json
import re
import time

import pytest
from click.testing import CliRunner

from ostend.cli import main
from ostend.storage import accounts
from ostend.storage.schema.accounts import access_tokens
from ostend.web import access, guard
from ostend.web.background import Background
from tests.web.sites import PASSWORD, TOKEN, key, serving

EXPERIENCE = {"query": key("red", 0), "positive": [key("red", 1)]}
READS_BY_POST = {"/api/search", "/api/pictures", "/api/images/keys", "/api/session"}
FOR_MARKERS = {"/api/experiences", "/api/experiences/1/marks", "/api/entries/1/undo", "/api/learn"}


def operations(api):
    paths = api.get("/api/openapi.json").json()["paths"]
    return [(method.upper(), re.sub("{.*?}", "1", path)) for path in paths for method in paths[path]]


def users(site, verb, *arguments, typed=None):
    return CliRunner().invoke(main, ["users", verb, str(site.collection.path), *arguments], input=typed)


def test_only_health_and_signing_in_answer_without_a_token(site, api):
    everything = [*operations(api), ("GET", "/panels"), ("GET", "/api/openapi.json")]
    assert len(everything) > 40
    for stranger in site.client(None), site.client("a guess"):
        answered = {path for method, path in everything if stranger.request(method, path).status_code != 401}
        assert answered == {"/healthz", "/api/session"}
        assert stranger.get("/api/session").json() == {
            "accounts": False,
            "identity": None,
            "collection": None,
        }


def test_the_link_sets_a_cookie_that_scripts_cannot_read(site):
    visitor = site.client(None)
    assert "set-cookie" not in visitor.get("/?token=wrong").headers
    answer = visitor.get(f"/?token={TOKEN}")
    assert answer.status_code == 303 and "token" not in answer.headers["location"]
    assert "HttpOnly" in answer.headers["set-cookie"] and TOKEN not in answer.headers["set-cookie"]
    assert visitor.get("/api/status").status_code == 200


def test_every_write_needs_its_role(site, api):
    writes = [
        (method, path) for method, path in operations(api) if method != "GET" and path not in READS_BY_POST
    ]
    viewer, marker = site.account("vic", "viewer"), site.account("mia", "marker")
    assert {viewer.request(*one, json={}).status_code for one in writes} == {403}
    assert {marker.request(*one, json={}).status_code for one in writes if one[1] not in FOR_MARKERS} == {403}
    assert marker.get("/api/log").status_code == 403
    assert viewer.get("/api/search", params={"key": key("red", 0)}).status_code == 200
    named = site.account("cy", "curator").post(
        f"/api/concepts/{site.concept_of('red')}/name", json={"name": "Red"}
    )
    assert named.json()["user"] == "cy"


def test_marks_carry_the_signed_in_name(site, api):
    mia, other = site.account("mia", "marker"), site.account("max", "marker")
    saved = mia.post("/api/experiences", json=EXPERIENCE).json()["id"]
    assert site.collection.experience(saved).user == "mia"
    assert mia.post("/api/experiences", json=EXPERIENCE | {"user": "max"}).status_code == 403
    assert other.post(f"/api/experiences/{saved}/marks", json={"negative": [key("red", 1)]}).is_client_error
    assert other.post(f"/api/entries/{saved}/undo").status_code == 403
    assert site.collection.experience(saved).positive == [key("red", 1)]
    assert mia.post(f"/api/entries/{saved}/undo").status_code == 200
    assert "name" in api.post("/api/experiences", json=EXPERIENCE).json()["detail"]
    assert site.collection.experiences("mia") == []


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://elsewhere.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "same-site"},
        {"Sec-Fetch-Site": "cross-site"},
    ],
)
def test_other_sites_cannot_post(site, headers):
    visitor, body = site.client(None), EXPERIENCE | {"user": "ana"}
    visitor.get(f"/?token={TOKEN}")
    assert visitor.post("/api/experiences", json=body, headers=headers).status_code == 403
    assert site.collection.experiences("ana") == []
    assert visitor.post("/api/experiences", json=body, headers={"Origin": site.url[:-1]}).status_code == 200


def test_signing_in_and_out(site):
    assert users(site, "add", "Ana", "--role", "curator", typed=f"{PASSWORD}\n").exit_code == 0
    visitor = site.client(None)
    assert visitor.post("/api/session", json={"name": "ana ", "password": PASSWORD}).status_code == 204
    assert visitor.get("/api/session").json()["identity"] == {"name": "Ana", "role": "curator"}
    (cookie,) = visitor.cookies.values()
    stored = b"".join(file.read_bytes() for file in site.collection.path.glob("catalog*"))
    assert b"$argon2id$" in stored and PASSWORD.encode() not in stored and cookie.encode() not in stored
    assert site.client(cookie).get("/api/status").status_code == 200
    visitor.delete("/api/session")
    assert site.client(cookie).get("/api/status").status_code == 401


def test_failed_sign_ins_are_limited(site):
    site.account("ana", "marker")
    site.account("ben", "marker")
    visitor = site.client(None)

    def attempt(name, password, number=0):
        spoofed = {"X-Forwarded-For": f"192.0.2.{number}"}
        return visitor.post("/api/session", json={"name": name, "password": password}, headers=spoofed)

    failures = [attempt("ana", "a guess", number) for number in range(access.TRIES_BY_NAME_AND_ADDRESS)]
    assert {one.status_code for one in failures} == {401}
    assert attempt("nobody", "a guess").json() == failures[0].json()
    locked = attempt("ANA", PASSWORD)
    assert locked.status_code == 429 and 0 < int(locked.headers["Retry-After"]) <= access.LOCK_OUT_S
    assert attempt("ben", PASSWORD).status_code == 204


def test_changes_to_accounts_hold_at_once(site):
    users(site, "add", "ana", typed=f"{PASSWORD}\n")
    first, second, third = (site.client(users(site, "token", "ana").output.strip()) for _ in range(3))
    visitor = site.client(None)
    visitor.post("/api/session", json={"name": "ana", "password": PASSWORD})
    listed = json.loads(users(site, "tokens", "--json").output)
    users(site, "revoke", str(listed[0]["id"]))
    with site.collection.store.catalog.write() as connection:
        expiring = access_tokens.update().where(access_tokens.c.id == listed[2]["id"])
        connection.execute(expiring.values(expires=time.time() - 1))

    def statuses():
        return [one.get("/api/status").status_code for one in (first, second, third, visitor)]

    assert statuses() == [401, 200, 401, 200]
    assert second.post("/api/experiences", json=EXPERIENCE).status_code == 200
    users(site, "role", "ana", "viewer")
    assert second.post("/api/experiences", json=EXPERIENCE).status_code == 403
    users(site, "password", "ana", typed="another password\n")
    assert statuses() == [401, 200, 401, 401]
    users(site, "remove", "ana")
    assert statuses() == [401] * 4
    assert len(site.collection.experiences("ana")) == 1


def test_bad_accounts_are_refused(site):
    site.account("ana", "marker")
    assert "already" in users(site, "add", "ANA", typed=f"{PASSWORD}\n").output
    assert "8 to 256" in users(site, "add", "ben", typed="short\n").output
    assert "printable" in users(site, "add", "b\nen", typed=f"{PASSWORD}\n").output
    assert "no account" in users(site, "token", "ben").output
    with site.collection.store.catalog.read() as connection:
        assert accounts.list_accounts(connection) == [accounts.Account("ana", "marker")]


def test_sizes_are_limited(site, api, monkeypatch):
    monkeypatch.setattr(guard, "PICTURE_LIMIT", 20_000)
    monkeypatch.setattr(guard, "BODY_LIMIT", 10_000)
    assert api.post("/api/pictures", content=bytes(20_001)).status_code == 413
    assert api.post("/api/pictures", content=iter([bytes(15_000)] * 2)).status_code == 413
    assert api.post("/api/search", content=iter([b" " * 6_000] * 2)).status_code == 413
    assert site.client(None).post("/api/session", json={"password": "x" * 9_000}).status_code == 413
    assert api.get("/api/search", params={"key": key("red", 0), "k": 1_001}).status_code == 422


def test_nothing_is_served_by_path(site, api, taught):
    file = str(taught.parent / key("red", 0))
    for query in {"key": file}, {"picture": file}, {"picture": "../catalog.sqlite"}, {"image": file}:
        assert api.get("/api/search", params=query).is_client_error
    assert api.post("/api/experiences", json={"user": "ana", "image": file}).status_code == 422
    assert api.get(f"/api/images/{key('red', 0)}/large").status_code == 404
    assert api.get("/static/%2e%2e/app.py").status_code == 404


def test_a_prefix_works_whether_or_not_the_proxy_strips_it(collection):
    with serving(collection, prefix="/lab/ostend") as site:
        api, root = site.client(), site.url.removesuffix("/lab/ostend/")
        for base in root, f"{root}/lab/ostend":
            for path in "/", "/api/status", "/static/js/main.js":
                assert api.get(base + path).status_code == 200
            assert site.client(None).get(f"{base}/api/status").status_code == 401
        answer = site.client(None).get(f"{root}/lab/ostend?token={TOKEN}", follow_redirects=True)
        assert answer.url == site.url and "Path=/lab/ostend/" in answer.history[-1].headers["set-cookie"]


def test_only_the_owner_gets_the_links_to_the_schedulers(collection):
    with serving(collection, Background(links=lambda: {"Dask": "http://127.0.0.1:1/secret/"})) as site:
        assert "/secret/" in site.client().get("/panels").text
        assert "/secret/" not in site.account("cy", "curator").get("/panels").text
