"""Search beside LanceDB and bare FAISS, each at its cheapest setting that reaches the recall."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from statistics import median

import faiss
import lancedb
import numpy as np
import pyarrow

from benchmarks.scale.blends import Blends
from benchmarks.scale.learning import SITES
from benchmarks.timing import Result
from ostend import Collection
from ostend.evaluation.users import PAGE

RECALL = 0.98
Search = Callable[[int], Iterable[int]]


def build_lancedb(blends: Blends, folder: Path) -> tuple[lancedb.table.Table, float]:
    """The table with its index, and the seconds that writing and indexing took."""
    count, width = blends.vectors.shape
    vectors = pyarrow.FixedSizeListArray.from_arrays(blends.vectors.ravel(), width)
    rows = pyarrow.table(
        {"key": np.arange(count).astype(str), "site": np.arange(count) % SITES, "vector": vectors}
    )
    start = time.perf_counter()
    table = lancedb.connect(folder).create_table("images", rows)
    table.create_index(metric="l2", index_type="IVF_SQ", num_partitions=2 ** round(np.log2(count**0.5)))
    seconds = time.perf_counter() - start
    table.create_scalar_index("site", index_type="BITMAP")
    return table, seconds


def latency(search: Callable[[int], object], queries: Sequence[int]) -> float:
    """The median in milliseconds, after a pass that warms every cache."""
    for _ in range(2):
        spent = []
        for query in queries:
            start = time.perf_counter()
            search(query)
            spent.append(time.perf_counter() - start)
    return 1000 * median(spent)


def recall(search: Search, truth: dict[int, Iterable[int]]) -> float:
    return float(np.mean([len({*search(query)} & {*right}) / PAGE for query, right in truth.items()]))


def cheapest(settings: dict[str, Search], truth: dict[int, Iterable[int]]) -> tuple[str, float]:
    """The first setting that reaches the recall, or else the last, with its latency."""
    for name, search in settings.items():  # noqa: B007
        if (reached := recall(search, truth)) >= RECALL:
            break
    return f"{name}, recall {reached:.3f}", latency(search, list(truth))


def compare(
    collection: Collection, blends: Blends, table: lancedb.table.Table, index: faiss.Index
) -> Iterator[Result]:
    vectors = blends.vectors
    queries = np.random.default_rng(1).choice(len(vectors), 200, replace=False).tolist()
    probes = [2, 4, 6, 8, 10, 12, 16, 20, 24, 32, 48, 64, 96, 128, 256]

    def lance(count: int, refine: int | None, where: str | None) -> Search:
        def search(query: int) -> list[int]:
            asked = table.search(vectors[query]).nprobes(count).limit(PAGE).select(["key", "_distance"])
            asked = asked.refine_factor(refine) if refine else asked
            return list(
                map(
                    int,
                    (asked.where(where, prefilter=True) if where else asked).to_arrow()["key"].to_pylist(),
                )
            )

        return search

    for case, where, step in ("Search", None, 1), ("Search in 1% of the rows", "site = 0", SITES):
        nearest = faiss.knn(vectors[queries], np.ascontiguousarray(vectors[::step]), PAGE)[1] * step
        truth = dict(zip(queries, nearest.tolist(), strict=True))
        tried = [
            cheapest({f"{n} probes": lance(n, refine, where) for n in probes}, truth) for refine in (None, 2)
        ]
        setting, peer = min(tried, key=lambda found: (float(found[0].split()[-1]) < RECALL, found[1]))

        def ours(query: int, exact: bool = False, where: str | None = where) -> list[int]:
            return [int(hit.key) for hit in collection.search(str(query), PAGE, where=where, exact=exact)]

        agreement = recall(ours, {query: ours(query, exact=True) for query in queries})
        by_key = latency(lambda query, where=where: collection.search(str(query), PAGE, where=where), queries)
        by_vector = latency(
            lambda query, where=where: collection.search(vector=vectors[query], where=where), queries
        )
        yield Result(
            f"{case} by key (agreement {agreement:.3f}); LanceDB, {setting}",
            by_key,
            peer,
            at_least=2,
            unit="ms",
        )
        yield Result(f"{case} by vector; LanceDB", by_vector, peer, at_least=2, unit="ms")
        if where is None:
            bare = {f"{n} probes": _bare(index, vectors, n) for n in probes}
            setting, peer = cheapest(bare, truth)
            yield Result(f"Search by key; bare FAISS, {setting}", by_key, peer, unit="ms")
            yield _refinement(collection, queries, by_key)
    read = np.mean([collection.search(str(query)).share_read for query in queries])
    yield Result("Rows read; all rows", 100 * read, 100, at_most=0.02, unit="%")


def _bare(index: faiss.Index, vectors: np.ndarray, probes: int) -> Search:
    parameters = faiss.SearchParametersIVF(nprobe=probes)
    return lambda query: index.search(vectors[query : query + 1], PAGE, params=parameters)[1][0].tolist()


def _refinement(collection: Collection, queries: Sequence[int], plain: float) -> Result:
    marks = {}
    for query in queries:
        page = [hit.key for hit in collection.search(str(query))]
        marks[query] = {"positive": page[:-4], "negative": page[-4:]}
    refined = latency(lambda query: collection.search(str(query), **marks[query]), queries)
    return Result("A refinement round; a plain search", refined, plain, at_most=3, unit="ms")
