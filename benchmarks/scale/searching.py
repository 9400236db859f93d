"""Search beside LanceDB and bare FAISS, each at its cheapest setting that reaches the recall."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import faiss
import lancedb
import numpy as np
import pyarrow

from benchmarks.scale.blends import Blends
from benchmarks.scale.learning import SITES
from benchmarks.timing import Result, latencies, latency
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


def recall(search: Search, truth: dict[int, Iterable[int]]) -> float:
    return float(np.mean([len({*search(query)} & {*right}) / PAGE for query, right in truth.items()]))


def cheapest(settings: dict[str, Search], truth: dict[int, Iterable[int]]) -> tuple[float, str, Search]:
    """The first setting that reaches the recall, or else the last: its recall, name and search."""
    for name, search in settings.items():  # noqa: B007
        if (reached := recall(search, truth)) >= RECALL:
            break
    return reached, f"{name}, recall {reached:.3f}", search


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
            cheapest(
                {f"{n} probes{', refined' * bool(refine)}": lance(n, refine, where) for n in probes}, truth
            )
            for refine in (None, 2)
        ]
        _, setting, peer = min(tried, key=lambda found: (found[0] < RECALL, latency(found[2], queries)))

        def ours(query: int, exact: bool = False, where: str | None = where) -> list[int]:
            return blends.rows_of(collection.search(str(query), PAGE, where=where, exact=exact))

        agreement = recall(ours, {query: ours(query, exact=True) for query in queries})
        searches = [
            peer,
            lambda query, where=where: collection.search(str(query), PAGE, where=where),
            lambda query, where=where: collection.search(vector=vectors[query], where=where),
        ]
        if where is None:
            _, bare_setting, bare = cheapest({f"{n} probes": _bare(index, vectors, n) for n in probes}, truth)
            searches += [bare, _refinement(collection, queries)]
        lance_ms, by_key, by_vector, *more = latencies(searches, queries)
        yield Result(f"{case} by key; LanceDB, {setting}", by_key, lance_ms, at_least=2, unit="ms")
        yield Result(f"{case} by vector; LanceDB", by_vector, lance_ms, at_least=2, unit="ms")
        yield Result(
            "The recall asked of LanceDB; our agreement with reading all",
            RECALL,
            agreement,
            at_most=1,
            unit="",
        )
        if more:
            yield Result(f"Search by key; bare FAISS, {bare_setting}", by_key, more[0], unit="ms")
            yield Result("A refinement round; a plain search", more[1], by_key, at_most=3, unit="ms")
    read = np.mean([collection.search(str(query)).share_read for query in queries])
    yield Result("Rows read; all rows", 100 * read, 100, at_most=0.02, unit="%")


def _bare(index: faiss.Index, vectors: np.ndarray, probes: int) -> Search:
    parameters = faiss.SearchParametersIVF(nprobe=probes)
    return lambda query: index.search(vectors[query : query + 1], PAGE, params=parameters)[1][0].tolist()


def _refinement(collection: Collection, queries: Sequence[int]) -> Callable[[int], object]:
    marks = {}
    for query in queries:
        page = [hit.key for hit in collection.search(str(query))]
        marks[query] = {"positive": page[:-4], "negative": page[-4:]}
    return lambda query: collection.search(str(query), **marks[query])
