"""The stored index against a ranking of every row, made here from the model's own descriptions."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from ostend.learning.contract import Description
from ostend.learning.plain import PlainNeighbours
from ostend.search.cells import Centres, lay_out
from ostend.search.codes import Coder
from ostend.search.layout import Layout
from ostend.search.ranking import Block, ranker_for
from ostend.search.sieve import Sieve, Sketcher
from tests.clusters import blobs, collection_of, rows_of, teach

IMAGES = 20_000
QUERIES = range(0, 400, 20)


def by_every_row(collection, vectors, query, among):
    model, rows = collection.view().model, np.setdiff1d(among, [query])
    images = model.describe(vectors, np.arange(len(vectors)) + 1)
    shares = np.zeros((len(vectors), model.concept_count + 1))
    np.put_along_axis(shares, images.concepts, images.memberships, 1)
    distances = cdist(images.points[[query]], images.points[rows], "sqeuclidean")[0]
    return rows[np.argsort(-model.score(shares[rows] @ shares[query], distances), kind="stable")[:20]]


def agreement(collection, vectors, among, **options):
    pages = [(rows_of(collection.search(str(q), **options)), q) for q in QUERIES[::2]]
    return np.mean(
        [np.isin(page, by_every_row(collection, vectors, q, among)).sum() / 20 for page, q in pages]
    )


def sheets(count, width):
    """Classes that spread in three directions of many, as real vectors do in a few dozen."""
    flat, labels = blobs(count, classes=5, width=3, spread=10)
    turn = np.linalg.qr(np.random.default_rng(1).normal(size=(width, 3)))[0].T
    return (flat @ turn).astype(np.float32), labels


@pytest.fixture(
    params=[("ssem", 5, 3), (None, None, 80), ("ssem", 5, 80)], ids=["by concept", "coded", "both"]
)
def large(request, tmp_path, monkeypatch):
    method, components, width = request.param
    monkeypatch.setattr("ostend.tasks.indexing.SHARD_ROWS", 5000)
    monkeypatch.setattr("ostend.learning.consensus.survey.MOST_SAMPLED", 1000)
    vectors, labels = sheets(IMAGES + 300, width)
    collection = collection_of(tmp_path / "c", vectors[:IMAGES])
    collection.learn(method, components, partition_rows=7000)
    assert (collection.view().index.coder is not None) == (width == 80)
    return collection, vectors, labels


def test_a_search_reads_few_rows_and_agrees_with_ranking_all(large, tmp_path, monkeypatch):
    collection, vectors, labels = large
    every = np.arange(IMAGES)
    assert collection.view().labels.ids.tolist() == list(every + 1)
    assert max(collection.search(str(query)).share_read for query in QUERIES) < 0.2
    assert agreement(collection, vectors, every) >= 0.98
    assert collection.search("0")[:5] == collection.search("0", 5, exact=True)

    table = tmp_path / "rows.csv"
    table.write_text("key,row,kind\n" + "".join(f"{row},{row},{labels[row]}\n" for row in every))
    collection.import_metadata(table)
    assert sorted(rows_of(collection.search("500", k=1000, where="row < 322"))) == list(range(322))
    monkeypatch.setattr("ostend.search.index.GATHERED_ROWS", 100)
    for kept in 300, 9000:
        assert agreement(collection, vectors, every[-kept:], where=f"row >= {IMAGES - kept}") >= 0.98

    # New images are read with their cells, and a query from far outside the codes' range with none.
    collection.add_vectors(map(str, range(IMAGES, len(vectors))), vectors[IMAGES:])
    gone = rows_of(collection.search("0", 10))
    collection.remove(map(str, gone))
    assert agreement(collection, vectors, np.setdiff1d(np.arange(len(vectors)), gone)) >= 0.98
    for row in range(IMAGES, len(vectors), 30):
        page = collection.search(vector=vectors[row], k=3)
        assert page == collection.search(vector=vectors[row], k=3, exact=True)
        assert row in rows_of(page) or collection.view().index.layout.by_concept
    far = vectors[0] * 30
    assert collection.search(vector=far, k=3) == collection.search(vector=far, k=3, exact=True)


def test_near_copies_that_share_a_code_keep_their_exact_order(tmp_path, monkeypatch):
    monkeypatch.setattr("ostend.learning.consensus.survey.MOST_SAMPLED", 1000)
    vectors, _ = sheets(9000, 80)
    vectors[:200] = vectors[0] + 0.001 * np.random.default_rng(0).normal(size=(200, 80))
    collection = collection_of(tmp_path / "c", vectors)
    collection.learn()
    assert collection.view().index.coder.step > 0.01
    assert rows_of(collection.search("7")) == cdist(vectors[7:8], vectors)[0].argsort()[1:21].tolist()


def test_data_without_clusters_is_read_more_widely_and_still_agrees(tmp_path, monkeypatch):
    monkeypatch.setattr("ostend.learning.consensus.survey.MOST_SAMPLED", 1000)
    vectors = np.random.default_rng(0).normal(size=(IMAGES, 24)).astype(np.float32)
    collection = collection_of(tmp_path / "c", vectors)
    collection.learn()
    assert collection.search("0").share_read > 0.3
    assert agreement(collection, vectors, np.arange(IMAGES)) >= 0.97


def test_a_sieve_leaves_few_rows_of_a_broad_reading_and_the_page_still_agrees(tmp_path, monkeypatch):
    monkeypatch.setattr("ostend.learning.consensus.survey.MOST_SAMPLED", 1000)
    monkeypatch.setattr("ostend.tasks.indexing.FEWEST_SKETCHED", IMAGES)
    monkeypatch.setattr("ostend.tasks.indexing.SHARD_ROWS", 5000)
    monkeypatch.setattr("ostend.search.index.GATHERED_ROWS", 100)
    vectors = np.random.default_rng(0).normal(100, 1, (IMAGES + 50, 67)).astype(np.float32)
    vectors[-1500:-50] = vectors[-51] + 0.01 * (vectors[:1450] - 100)
    collection = collection_of(tmp_path / "c", vectors[:IMAGES])
    collection.learn()
    copy = str(IMAGES - 7)  # among more near copies than the sieve leaves rows
    assert collection.search(copy) == collection.search(copy, exact=True)
    sifted, sift = [], Layout.sift
    monkeypatch.setattr(Layout, "sift", lambda *args: sifted.append(sift(*args)) or sifted[-1])
    assert agreement(collection, vectors, np.arange(IMAGES)) >= 0.97
    assert len(sifted) == len(QUERIES[::2])
    assert 10 * max(map(len, sifted)) < collection.search("0").share_read * IMAGES

    # More of the query's neighbours go than the sieve leaves rows.
    gone = rows_of(collection.search("0", 1000, exact=True))
    collection.remove(str(row) for row in gone if row not in QUERIES)
    collection.add_vectors(map(str, range(IMAGES, len(vectors))), vectors[IMAGES:])
    present = np.union1d(np.setdiff1d(np.arange(len(vectors)), gone), QUERIES)
    nearest = present[cdist(vectors[:1], vectors[present])[0].argsort()[1:41]]
    assert np.isin(rows_of(collection.search("0")), nearest).sum() == 20
    table = tmp_path / "rows.csv"
    table.write_text("key,third\n" + "".join(f"{row},{row % 3}\n" for row in present))
    collection.import_metadata(table)
    sifted.clear()
    assert agreement(collection, vectors, present[present % 3 == 0], where="third = 0") >= 0.97
    assert sifted
    assert collection.check() == []


@dataclass(frozen=True)
class Halves(PlainNeighbours):
    """Two concepts, by the sign of the first value. Sharing one is worth far more than a sketch's error."""

    concept_count: int = 2

    def describe(self, vectors, ids=None):
        concepts = (vectors[:, :1] > 0).astype(np.int32)
        return Description(vectors, concepts, np.ones_like(vectors[:, :1]), vectors[:, 0] * 0)

    def score(self, shared, squared_distance):
        return 25 * shared - squared_distance


def test_a_sieve_keeps_the_farther_rows_that_win_by_their_concept():
    vectors, model = np.random.default_rng(0).normal(size=(IMAGES, 66)).astype(np.float32), Halves()
    vectors[:, 0] = np.where(np.arange(IMAGES) % 100, -0.1, 0.1)
    images = Block(np.arange(IMAGES), model.describe(vectors))
    whole, sketcher = lay_out(images, PlainNeighbours()), Sketcher.fitted_to(vectors)
    sketches = [sketcher.encode(whole.shard(0).description.points)]
    layout = replace(whole, sieve=Sieve(sketcher, whole.cell_starts, lambda: sketches))
    sifted = 0
    for query in range(0, 2000, 50):
        rank = ranker_for(model, images.description[[query]])
        rows = layout.sift(rank, np.arange(len(layout.typical)), 20, None)
        if rows is not None:
            sifted += 1
            scores = (
                25 * (vectors[:, 0] == vectors[query, 0]) - cdist(vectors[[query]], vectors, "sqeuclidean")[0]
            )
            assert np.isin(np.argsort(-scores)[:20], layout.ids[rows]).sum() >= 19
    assert sifted >= 20


def test_added_images_of_a_new_kind_find_each_other_and_a_refinement_is_as_exact(tmp_path, monkeypatch):
    monkeypatch.setattr("ostend.learning.consensus.survey.MOST_SAMPLED", 1000)
    monkeypatch.setattr("ostend.flows.reindex.MOST_LOOSE", 400)
    vectors, _ = sheets(12_000, 80)
    collection = collection_of(tmp_path / "c", vectors)
    collection.learn()
    for query in map(str, QUERIES):
        page = [hit.key for hit in collection.search(query)]
        marks = {"positive": page[:10], "negative": page[10:]}
        assert (
            len(
                {*rows_of(collection.search(query, **marks))}
                & {*rows_of(collection.search(query, **marks, exact=True))}
            )
            >= 18
        )
    strange = np.random.default_rng(0).normal(size=(600, 80)).astype(np.float32)
    strange = 2 * strange + 30 * strange[0] / np.linalg.norm(strange[0]) + vectors[::20] / 4
    for start in 0, 300:  # the second half is stored as a patch
        collection.add_vectors(
            [f"new {row}" for row in range(start, start + 300)], strange[start : start + 300]
        )
        for key in "new 1", "new 100", "new 200":
            assert collection.search(key) == collection.search(key, exact=True)
    assert collection.view().version.files.patch


def test_new_images_patch_the_index_until_they_are_many(tmp_path, monkeypatch):
    monkeypatch.setattr("ostend.flows.reindex.MOST_LOOSE", 10)
    monkeypatch.setattr("ostend.storage.library.segments.IDS_AT_ONCE", 200)
    vectors, labels = blobs(1000)
    collection = collection_of(tmp_path / "c", vectors[:800])
    teach(collection, labels[:800])
    collection.learn("ssem", 4)
    files = [collection.view().version.files]
    collection.remove(["1", "2"])
    for start, end in (800, 830), (830, 860), (860, 1000):
        collection.add_vectors(map(str, range(start, end)), vectors[start:end])
        files.append(collection.view().version.files)
        present = np.setdiff1d(np.arange(end), [1, 2])
        assert rows_of(collection.search("0")) == by_every_row(collection, vectors, 0, present).tolist()
        assert sum(collection.view().version.sizes) == len(present)
    assert [one.shards == files[0].shards for one in files] == [True, True, True, False]
    assert len(collection.view(2).labels.ids) == 828
    assert collection.check() == []


def test_distances_between_codes_are_those_of_the_points_within_the_slack():
    points = np.random.default_rng(0).normal(50, 1, (2000, 100)).astype(np.float32)
    coder = Coder.fitted_to(points)
    coded = np.sqrt(coder.distances(points[0], [coder.encode(points[:700]), coder.encode(points[700:])]))
    assert np.abs(coded - cdist(points[:1], points)[0]).max() < 2 * coder.step


def test_one_wide_column_leaves_an_index_without_codes():
    points, _ = sheets(3000, 100)
    assert Coder.fitted_to(points)
    points[::75, 0] = -9999
    assert Coder.fitted_to(points) is None


def test_grouped_centres_give_nearly_every_point_its_nearest():
    points, _ = blobs(20_000, classes=200, width=8)
    centres = Centres.of(points[:12_000], 600)
    assert centres.groups is not None
    assert (
        centres.nearest_to(points[-2000:]) == cdist(points[-2000:], centres.points).argmin(1)
    ).mean() > 0.99
