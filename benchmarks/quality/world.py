"""A labelled set split into a collection and outside queries, and the simulated users who mark it."""

import json
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ostend import Collection
from ostend.evaluation.labelled import Labelled
from ostend.evaluation.users import PAGE, SimulatedUser
from ostend.learning.marks import Marked

QUERIES = 400


@dataclass(frozen=True)
class World:
    """Row i of `vectors` has the key str(i). Ostend never sees a label."""

    vectors: np.ndarray
    labels: np.ndarray
    outside: np.ndarray
    outside_labels: np.ndarray
    metric: str

    @classmethod
    def of(cls, data: Labelled, seed: int, unequal: bool = False) -> "World":
        """A fifth stays outside. With `unequal`, class sizes fall off from all of a class to a tenth."""
        rng = np.random.default_rng(seed)
        rows = rng.permutation(len(data.labels))
        if unequal:
            shares = rng.permutation(np.geomspace(1, 0.1, len(data.classes)))
            rows = rows[rng.random(len(rows)) < shares[data.labels[rows]]]
        inside, outside = rows[: len(rows) * 4 // 5], rows[len(rows) * 4 // 5 :][:QUERIES]
        return cls(
            data.vectors[inside],
            data.labels[inside],
            data.vectors[outside],
            data.labels[outside],
            data.metric,
        )

    @contextmanager
    def collection(self, log: Sequence[Marked] = ()) -> Iterator[Collection]:
        """It has learned from `log`, if that holds anything."""
        with (
            tempfile.TemporaryDirectory() as home,
            Collection.create(Path(home, "c"), "vectors", self.metric) as made,
        ):
            made.add_vectors(keys(range(len(self.vectors))), self.vectors)
            if log:
                teach(made, log)
            yield made

    def session(
        self, query: int, user: SimulatedUser, rng: np.random.Generator, page: "Pager", pages: int = 2
    ) -> Marked:
        positive: list[int] = []
        negative: list[int] = []
        for _ in range(pages):
            shown = page(query, positive, negative)
            right = user.judge(self.labels[shown] == self.labels[query], rng)
            positive, negative = positive + shown[right].tolist(), negative + shown[~right].tolist()
        return Marked(user.name, query, positive, negative)

    def log(
        self, count: int, users: Sequence[SimulatedUser], seed: int, page: "Pager | None" = None
    ) -> list[Marked]:
        """Random queries of two pages each; by default from a search that knows nothing of the crowd."""
        rng = np.random.default_rng(seed)
        draws = zip(
            rng.integers(len(self.labels), size=count).tolist(),
            rng.integers(len(users), size=count),
            strict=True,
        )
        return [self.session(query, users[user], rng, page or self.near_positives) for query, user in draws]

    def near_positives(self, query: int, positive: list[int], negative: list[int]) -> np.ndarray:
        centre = self.vectors[[query, *positive]].mean(0)
        return top_page(-squared_distances(self.vectors, centre[None])[:, 0], [query, *positive, *negative])

    def precision(self, collection: Collection, queries: Sequence[int] | None = None) -> float:
        queries = range(min(QUERIES, len(self.labels))) if queries is None else queries
        return float(
            np.mean([self.labels[rows(collection.search(str(q), PAGE))] == self.labels[q] for q in queries])
        )

    def outside_precision(self, collection: Collection) -> float:
        pages = np.array([rows(collection.search(vector=vector, k=PAGE)) for vector in self.outside])
        return float(np.mean(self.labels[pages] == self.outside_labels[:, None]))


Pager = Callable[[int, list[int], list[int]], np.ndarray]


def pager(collection: Collection, questions: int = 0) -> Pager:
    """Pages of 20, of which some may be the strip of questions."""

    def page(query: int, positive: list[int], negative: list[int]) -> np.ndarray:
        marks = {"positive": keys(positive), "negative": keys(negative)}
        asked = collection.questions(str(query), questions, **marks) if questions else []
        return rows([*collection.search(str(query), PAGE - len(asked), **marks), *asked])

    return page


def teach(collection: Collection, log: Sequence[Marked]) -> None:
    """Adds the experiences, and learns."""
    file, before = collection.path.parent / "log.jsonl", collection.status().experiences
    with file.open("w") as lines:
        for number, one in enumerate(log, before):
            marks = {"positive": keys(one.positive), "negative": keys(one.negative)}
            print(
                json.dumps({"id": str(number), "user": one.user, "query": str(one.query)} | marks), file=lines
            )
    collection.import_feedback(file)
    collection.learn()


def keys(numbers) -> list[str]:
    return [str(number) for number in numbers]


def rows(hits) -> np.ndarray:
    return np.array([int(hit.key) for hit in hits], int)


def squared_distances(these: np.ndarray, those: np.ndarray) -> np.ndarray:
    lengths = np.einsum("ij,ij->i", these, these)[:, None] + np.einsum("ij,ij->i", those, those)
    return lengths - 2 * these @ those.T


def top_page(scores: np.ndarray, seen: Sequence[int]) -> np.ndarray:
    scores = scores.astype(float)
    scores[list(seen)] = -np.inf
    return np.argpartition(-scores, PAGE)[:PAGE]
