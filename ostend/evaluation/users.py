"""Simulated users, who know the true classes and sometimes click the wrong way."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ostend.arrays import Bools, Floats, Ints
from ostend.learning.marks import Marked

PAGE = 20
PFRL_NEAREST = 10
PFRL_SHARPNESS = 8.0


@dataclass(frozen=True)
class SimulatedUser:
    name: str = "simulated"
    misses: float = 0.0  # alpha: the chance of marking a relevant image wrong
    false_alarms: float = 0.0  # beta: the chance of marking an irrelevant image right

    def judge(self, relevant: Bools, rng: np.random.Generator) -> Bools:
        return relevant ^ (rng.random(len(relevant)) < np.where(relevant, self.misses, self.false_alarms))


def crowd(noise: float, size: int = 20, false_alarms: float | None = None) -> list[SimulatedUser]:
    """Users who each flip a mark with probability `noise`, or `false_alarms` for an irrelevant image."""
    rates = noise, noise if false_alarms is None else false_alarms
    return [SimulatedUser(f"simulated-{number}", *rates) for number in range(1, size + 1)]


@dataclass(frozen=True)
class Session:
    """One search, in rows of the vectors."""

    user: str
    query: int
    pages: tuple[Ints, ...]  # no image is shown twice
    verdicts: tuple[Bools, ...]  # for each page

    def experience(self, negatives: bool = True) -> Marked:
        shown, right = np.concatenate(self.pages), np.concatenate(self.verdicts)
        return Marked(
            self.user, self.query, shown[right].tolist(), shown[~right].tolist() if negatives else []
        )

    def results(self, feedback_round: int) -> Ints:
        """The best page after that many rounds: what was marked right so far, then the next page."""
        kept = [page[right] for page, right in zip(self.pages[:feedback_round], self.verdicts, strict=False)]
        return np.concatenate([*kept, self.pages[feedback_round]])[: len(self.pages[0])]


def pfrl_weights(query: Floats, marked: Floats, right: Bools) -> Floats:
    """Probabilistic feature relevance learning (Peng, Bhanu and Qing, 1999).

    A feature's relevance is the share of positives among the marked images nearest the query on it.
    """
    nearest = np.argsort(np.abs(marked - query), axis=0, kind="stable")[:PFRL_NEAREST]
    weights = np.exp(PFRL_SHARPNESS * right[nearest].mean(axis=0))
    return weights / weights.sum()


def run_session(
    vectors: Floats,
    labels: Ints,
    query: int,
    user: SimulatedUser,
    rng: np.random.Generator,
    *,
    pages: int = 2,
    first_page: Ints | None = None,
    searchable: Bools | None = None,
) -> Session:
    """The user marks `first_page` (plain neighbours by default), then pages that PFRL finds."""
    unseen = np.ones(len(vectors), bool) if searchable is None else searchable.copy()
    unseen[query] = False
    gaps = np.square(vectors - vectors[query])
    page = _nearest(gaps.sum(axis=1), unseen) if first_page is None else first_page
    shown, verdicts = [page], [user.judge(labels[page] == labels[query], rng)]
    while len(shown) < pages:
        unseen[page] = False
        weights = pfrl_weights(vectors[query], vectors[np.concatenate(shown)], np.concatenate(verdicts))
        page = _nearest(gaps @ weights.astype(gaps.dtype), unseen)
        shown.append(page)
        verdicts.append(user.judge(labels[page] == labels[query], rng))
    return Session(user.name, query, tuple(shown), tuple(verdicts))


def simulated_log(
    vectors: Floats,
    labels: Ints,
    count: int,
    users: Sequence[SimulatedUser],
    seed: int = 0,
    *,
    pages: int = 2,
) -> Iterator[Marked]:
    """`count` experiences of random queries, with rows for image ids."""
    rng = np.random.default_rng(seed)
    for _ in range(count):
        query, user = int(rng.integers(len(vectors))), users[int(rng.integers(len(users)))]
        yield run_session(vectors, labels, query, user, rng, pages=pages).experience()


def _nearest(distances: Floats, unseen: Bools) -> Ints:
    rows = np.flatnonzero(unseen)
    if len(rows) > PAGE:
        rows = rows[np.argpartition(distances[rows], PAGE)[:PAGE]]
    return rows[np.lexsort((rows, distances[rows]))]
