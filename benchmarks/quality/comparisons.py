"""Each comparison gives lines of: what was measured, Ostend's figure, and what it is held against."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import LocalOutlierFactor

from benchmarks.quality.peers import first_pages, refiners
from benchmarks.quality.world import QUERIES, Pager, World, keys, pager, rows, teach
from ostend.evaluation.labelled import Labelled
from ostend.evaluation.metrics import jaccard
from ostend.evaluation.users import PAGE, SimulatedUser, crowd
from ostend.learning.marks import Marked

Lines = Iterator[tuple[str, str, str]]
USERS = crowd(0.05)


def first_page(data: Labelled, count: int, seed: int) -> Lines:
    """The best peer is the best of 18 settings, picked with the answers in hand."""
    for unequal in False, True:
        world = World.of(data, seed, unequal)
        log = world.log(count, USERS, seed)
        unmarked = sorted(
            set(range(len(world.labels))) - {i for e in log for i in (e.query, *e.positive, *e.negative)}
        )
        anywhere, unmarked = list(range(min(QUERIES, len(world.labels)))), unmarked[:QUERIES]
        queries = anywhere + unmarked
        peers = []
        for inside, outside in first_pages(world, log, queries):
            right = (world.labels[inside] == world.labels[queries, None]).mean(1)
            theirs = (world.labels[outside] == world.outside_labels[:, None]).mean()
            peers.append(
                [right[: len(anywhere)].mean(), theirs, right[len(anywhere) :].mean() if unmarked else 0]
            )
        with world.collection(log) as collection:
            ours = {
                "queries in the collection": world.precision(collection),
                "outside queries": world.outside_precision(collection),
            }
            if unmarked:
                ours[f"{len(unmarked)} queries that nobody marked"] = world.precision(collection, unmarked)
            concepts = collection.view().labels.concepts
        classes = ", unequal classes" if unequal else ""
        for (case, figure), plain, best in zip(ours.items(), peers[0], np.max(peers, 0), strict=False):
            yield f"Precision, {case}{classes}", f"{figure:.3f}", f"best peer {best:.3f}, plain {plain:.3f}"
        sizes = np.sort(np.unique(concepts, return_counts=True)[1])[::-1]
        holding = np.searchsorted(np.cumsum(sizes), 0.95 * len(concepts)) + 1
        found = f"{jaccard(world.labels, concepts):.3f}; {holding}"
        yield f"Jaccard; concepts that hold 95%{classes}", found, f"{len(data.classes)} classes"


def _open_loop(world: World, count: int, seed: int) -> str:
    with world.collection(world.log(count, USERS, seed)) as collection:
        return (
            f"{world.precision(collection):.3f} from {count:,} ordinary searches ({2 * PAGE * count:,} marks)"
        )


def closed_loop(data: Labelled, count: int, seed: int) -> Lines:
    """Ostend's own pages are marked, with a refit after each fifth."""
    world = World.of(data, seed)
    ordinary = _open_loop(world, count, seed)
    for case, asked in ("15 results and 5 questions", 5), ("20 results", 0):
        with world.collection() as collection:
            rising = []
            for step in range(5):
                teach(collection, world.log(count // 5, USERS, seed + step, pager(collection, asked)))
                rising.append(f"{world.precision(collection):.3f}")
        yield f"Precision along a closed loop, {case} a page", ", ".join(rising), ordinary


def questions(data: Labelled, count: int, seed: int) -> Lines:
    """Half as many marks as the ordinary searches have, with a refit after each tenth."""
    world, rng = World.of(data, seed), np.random.default_rng(seed)
    with world.collection() as collection:
        for _ in range(10):
            for _ in range(count // 10):
                if not (asked := collection.questions(k=PAGE)):
                    break
                user, query = USERS[rng.integers(len(USERS))], asked[0].query
                right = user.judge(world.labels[rows(asked)] == world.labels[int(query)], rng)
                collection.record(user.name, query, keys(rows(asked)[right]), keys(rows(asked)[~right]))
            collection.learn()
        marks = sum(len(one.positive) + len(one.negative) for one in collection.experiences())
        reached = f"{world.precision(collection):.3f}"
    yield f"Precision from {marks:,} answered questions", reached, _open_loop(world, count, seed)


def within_a_search(data: Labelled, count: int, seed: int) -> Lines:
    world = World.of(data, seed)

    def later_pages(page: Pager) -> np.ndarray:
        right = []

        def watched(query: int, positive: list[int], negative: list[int]) -> np.ndarray:
            shown = page(query, positive, negative)
            right.append(np.mean(world.labels[shown] == world.labels[query]))
            return shown

        for query in range(min(200, len(world.labels))):
            world.session(query, USERS[0], np.random.default_rng([seed, query]), watched, pages=3)
        return np.reshape(right, (-1, 3)).mean(0)[1:]

    peers = {name: later_pages(page) for name, page in refiners(world).items()}
    best = [max(peers, key=lambda name: peers[name][page]) for page in (0, 1)]
    against = ", ".join(f"{peers[name][page]:.3f} ({name})" for page, name in enumerate(best))
    for case, log in ("an empty log", []), ("the log", world.log(count, USERS, seed)):
        with world.collection(log) as collection:
            collection.learn()  # as a schedule does, also before anyone has marked
            yield (
                f"Precision of pages 2 and 3, with {case}",
                "{:.3f}, {:.3f}".format(*later_pages(pager(collection))),
                against,
            )


def random_users(data: Labelled, count: int, seed: int) -> Lines:
    world = World.of(data, seed)
    careless = [SimulatedUser(f"simulated-random-{number}", 0.5, 0.5) for number in range(len(USERS) // 4)]
    log = world.log(count, USERS + careless, seed)
    figures = []
    for kept in log, [one for one in log if "random" not in one.user]:
        with world.collection(kept) as collection:
            figures.append(f"{world.precision(collection):.3f}, {world.outside_precision(collection):.3f}")
    yield (
        "Precision inside and outside, a fifth of users at random",
        figures[0],
        f"{figures[1]} without their marks",
    )


def outliers(data: Labelled, count: int, seed: int) -> Lines:
    """Half of the classes give two strays each, which are 5% of a collection drawn from the other half."""
    whole, rng = World.of(data, seed), np.random.default_rng(seed)
    classes = rng.permutation(len(data.classes))
    strays = np.concatenate([np.flatnonzero(whole.labels == c)[:2] for c in classes[: len(classes) // 2]])
    usual = np.concatenate([np.flatnonzero(whole.labels == c)[:80] for c in classes[len(classes) // 2 :]])[
        : 19 * len(strays)
    ]
    chosen = rng.permutation(np.r_[strays, usual])
    world, is_stray = (
        replace(whole, vectors=whole.vectors[chosen], labels=whole.labels[chosen]),
        np.isin(chosen, strays),
    )
    log: list[Marked] = [
        one
        for one in world.log(max(100, count * len(chosen) // len(whole.labels)), USERS, seed)
        if not is_stray[one.query]
    ]
    with world.collection(log) as collection:
        ours = roc_auc_score(is_stray, collection.view().labels.outlierness)
    peer = max(
        roc_auc_score(is_stray, -LocalOutlierFactor(n).fit(world.vectors).negative_outlier_factor_)
        for n in (5, 10, 20, 40)
    )
    yield (
        f"AUC for {len(strays)} outliers among {len(chosen):,}",
        f"{ours:.3f}",
        f"LocalOutlierFactor at its best {peer:.3f}",
    )


COMPARISONS = {
    one.__name__: one for one in (first_page, closed_loop, questions, within_a_search, random_users, outliers)
}
