"""Simulated users search and mark over HTTP while another process ingests and learns.

python -m benchmarks.load [--users 16] [--seconds 120]
"""

import argparse
import multiprocessing
import secrets
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import httpx
import numpy as np

from benchmarks.served import Served, served
from ostend import Collection
from ostend.evaluation.demo import write_digits

BATCHES = 7  # of images: one is there at the start, and each of the others is an ingest and a learn
PAUSE_S = 0.25  # between two clicks, on average
RETRIED = 0.2  # the share of writes that are sent twice


@dataclass
class Diary:
    """What one simulated user did and was told."""

    marks: dict[int, dict[str, bool]] = field(default_factory=dict)  # by experience, as acknowledged
    errors: list[str] = field(default_factory=list)
    versions: list[int] = field(default_factory=list)  # of each search, 0 for none
    found: set[str] = field(default_factory=set)
    search_seconds: list[float] = field(default_factory=list)
    write_seconds: list[float] = field(default_factory=list)


@dataclass(frozen=True)
class Outcome:
    diaries: list[Diary]
    logged: dict[int, dict[str, bool]]
    newest_version: int
    new_images_found: int

    @property
    def errors(self) -> list[str]:
        return [error for diary in self.diaries for error in diary.errors]

    @property
    def acknowledged(self) -> dict[int, dict[str, bool]]:
        return {experience: marks for diary in self.diaries for experience, marks in diary.marks.items()}


def run(folder: Path, users: int, seconds: float, batches: int = BATCHES) -> Outcome:
    """It takes longer than `seconds` if the last learn does."""
    write_digits(folder / "digits")
    files = sorted((folder / "digits").glob("*/*"), key=lambda file: file.name)
    first, *later = (files[batch::BATCHES] for batch in range(batches))
    collection = Collection.create(folder / "load.ostend", encoder="classic")
    _ingest(collection, first)
    there_at_first = set(collection.keys())
    with (
        served(collection.path) as server,
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as beside,
        ThreadPoolExecutor(users) as crowd,
    ):
        end = time.monotonic() + seconds
        flows = beside.submit(_ingest_and_learn, collection.path, later, seconds)
        diaries = list(
            crowd.map(partial(_use, server, lambda: time.monotonic() > end and flows.done()), range(users))
        )
        flows.result()
    logged = {
        one.id: dict.fromkeys(one.positive, True) | dict.fromkeys(one.negative, False)
        for one in collection.experiences()
    }
    found = set().union(*(diary.found for diary in diaries))
    return Outcome(diaries, logged, collection.models()[0].version, len(found - there_at_first))


def _ingest(collection: Collection, files: list[Path]) -> None:
    source = collection.path.with_name("arrived")
    for file in files:
        (source / file.parent.name).mkdir(parents=True, exist_ok=True)
        file.rename(source / file.parent.name / file.name)
    collection.add(source, workers=0)


def _ingest_and_learn(path: Path, batches: list[list[Path]], seconds: float) -> None:
    collection, started = Collection.open(path), time.monotonic()
    for done, files in enumerate(batches):
        time.sleep(max(0, started + seconds * (done + 0.3) / len(batches) - time.monotonic()))
        if done and time.monotonic() > started + seconds:
            return
        _ingest(collection, files)
        collection.learn(workers=0)


def _use(server: Served, over: Callable[[], bool], number: int) -> Diary:
    diary, rng, last = Diary(), np.random.default_rng(number), False
    with httpx.Client(
        base_url=f"{server.url}api/", headers=server.headers, timeout=60, trust_env=False
    ) as api:
        while not last:
            last = over()  # one more search begins after the last model has gone live
            try:
                _search_and_mark(api, f"simulated-{number}", rng, diary)
            except httpx.HTTPError as error:
                diary.errors.append(repr(error))
                time.sleep(PAUSE_S)
    return diary


def _search_and_mark(api: httpx.Client, user: str, rng: np.random.Generator, diary: Diary) -> None:
    def call(path: str, body: dict[str, Any], seconds: list[float], **headers: str) -> Any:
        answer = api.post(path, json=body, headers=headers).raise_for_status()
        seconds.append(answer.elapsed.total_seconds())
        return answer.json()

    def write(path: str, body: dict[str, Any]) -> int:
        once = {"Idempotency-Key": secrets.token_hex(8)}
        for _ in range(1 + (rng.random() < RETRIED)):
            saved = call(path, body | {"user": user}, diary.write_seconds, **once)
        return int(saved["id"])

    def sides(marks: dict[str, bool]) -> dict[str, list[str]]:
        return {"positive": [k for k in marks if marks[k]], "negative": [k for k in marks if not marks[k]]}

    offset = int(rng.integers(api.get("status").raise_for_status().json()["images"]))
    query = (
        api.get("images", params={"offset": offset, "limit": 1}).raise_for_status().json()["images"][0]["key"]
    )
    experience = write("experiences", {"query": query})
    marks = diary.marks[experience] = {}
    for _page in range(2):
        results = call("search", {"key": query, "questions": 5, **sides(marks)}, diary.search_seconds)
        diary.versions.append(results["version"] or 0)
        shown = results["hits"] + results["questions"]
        diary.found.update(hit["key"] for hit in shown)
        api.get(f"images/{shown[0]['image']}/thumbnail").raise_for_status()
        for at in range(0, len(shown), 5):
            time.sleep(rng.exponential(PAUSE_S))
            new = {hit["key"]: _digit(hit["key"]) == _digit(query) for hit in shown[at : at + 5]}
            write(f"experiences/{experience}/marks", sides(new))
            marks |= new


def _digit(key: str) -> str:
    return key.split("/")[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--users", type=int, default=16)
    parser.add_argument("--seconds", type=float, default=120)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        outcome = run(Path(folder), given.users, given.seconds)
    told, diaries = outcome.acknowledged, outcome.diaries
    lost = sum(len(marks.items() - outcome.logged.get(one, {}).items()) for one, marks in told.items())
    print(f"{given.users} simulated users, {len(told):,} experiences, {sum(map(len, told.values())):,} marks")
    doubled, used = len(outcome.logged) - len(told), {one for diary in diaries for one in diary.versions}
    print(f"errors: {len(outcome.errors)}, marks lost: {lost}, experiences doubled: {doubled}")
    print(f"models made: {outcome.newest_version}, used: {sorted(used - {0})}")
    print(f"images found that came in meanwhile: {outcome.new_images_found:,}")
    for name in "search", "write":
        seconds = [one for diary in diaries for one in getattr(diary, f"{name}_seconds")]
        half, most = 1000 * np.percentile(seconds, [50, 95])
        print(f"{name}: {len(seconds):,} requests, median {half:.0f} ms, 95% within {most:.0f} ms")


if __name__ == "__main__":
    main()
