from dataclasses import replace

import numpy as np
import pytest

from ostend import Collection
from ostend.evaluation.labelled import Labelled, load_labelled, three_gaussians
from ostend.evaluation.memory import MemoryCollection
from ostend.evaluation.reproduction import changing
from ostend.evaluation.reproduction.study import Study, exceeds
from ostend.evaluation.simulation import Scenario, run_once, simulate
from ostend.tasks.pools import InProcess
from tests.learning.problems import blobs, log_of
from tests.shared_data import shared

VECTORS, LABELS = blobs(4, 100, spread=0.9)
DATA = Labelled.of([str(row) for row in range(400)], VECTORS, LABELS, "none")


def stored_collection(folder, data, log):
    """Its keys are the rows of `data`."""
    collection = Collection.create(folder / "c", encoder="vectors", metric=data.metric)
    collection.add_vectors(data.keys, data.vectors)
    for one in log:
        collection.record(one.user, str(one.query), [*map(str, one.positive)], [*map(str, one.negative)])
    return collection


@pytest.mark.parametrize("method", [None, "ssem", "robust"])
def test_the_closed_loop_raises_precision_over_plain_neighbours(method):
    scenario = Scenario(
        (0, 80), method, learn_every=40, misses=0.05, false_alarms=0.05, held_back=0.2, queries=40
    )
    scenario = replace(scenario, components=(4,) if method else None)
    before, after = run_once(DATA, scenario, seed=0)
    assert (after.experiences, after.images, before.marked_share) == (80, 320, 0)
    assert after.plain_precision == before.plain_precision
    assert after.precision > after.plain_precision + 0.1
    assert after.jaccard > before.jaccard


@pytest.mark.parametrize(("method", "experiences"), [(None, 60), ("ssem", 15), ("robust", 15)])
def test_the_simulated_collection_answers_as_a_stored_one_does(tmp_path, method, experiences):
    log = log_of(VECTORS, LABELS, experiences)
    memory = MemoryCollection(DATA, np.ones(400, bool), log)
    memory.learn(method, (6,), {}, seed=0)
    with stored_collection(tmp_path, DATA, log) as collection:
        collection.learn(method, components=6)
        for query in range(10):
            hits, found = collection.search(key=str(query), k=20), memory.search(query, 20)
            assert [int(hit.key) for hit in hits] == found.ids.tolist()
            assert hits.share_read == found.rows_read / 400


def test_events_come_at_the_ratio_and_removed_images_are_not_found():
    scenario = Scenario(
        (400,), "robust", (6,), learn_every=150, held_back=0.3, ratio=3, removals=0.25, queries=5
    )
    (end,) = run_once(DATA, scenario, seed=0)
    assert end.experiences == pytest.approx(300, abs=25)
    assert end.images - 280 == pytest.approx(75 - 25, abs=20)
    memory = MemoryCollection(DATA, np.arange(400) < 300)
    memory.insert(300)
    memory.remove(0)
    assert sorted(memory.search(399, 400).ids) == list(range(1, 301))


def test_the_plain_baseline_is_exact_however_large_the_collection(monkeypatch):
    monkeypatch.setattr("ostend.search.cells.CELL_ROWS", 30)
    memory = MemoryCollection(DATA, np.ones(400, bool))
    for query in range(20):
        nearest = np.argsort(np.square(VECTORS - VECTORS[query]).sum(axis=1))[1:21]
        assert memory.search(query, 20).ids.tolist() == nearest.tolist()


def test_outside_queries_are_judged_before_a_small_set_runs_out_of_them():
    few = Labelled.of(DATA.keys[:36], VECTORS[:36], LABELS[:36], "none")
    ratios, *_ = changing.insertions(Study(InProcess(), repeats=1, scale=0.2, queries=3), few)
    assert "nan" not in ratios.claims[1].measured


def test_a_seed_repeats_and_another_differs():
    scenario = Scenario((10,), "ssem", (3,), learn_every=5, queries=20)
    (outcome,) = simulate(three_gaussians(0), [scenario], [1, 1, 2], InProcess())
    once, again, other = outcome["by_query"].tolist()
    assert once == again != other


def test_a_gain_must_stand_out_from_the_spread_of_the_repeats():
    base = np.array([0.1, 0.5, 0.9])
    assert exceeds(base + np.array([0.02, 0.03, 0.02]), base)
    assert not exceeds(base + np.array([0.2, -0.1, 0.02]), base)
    assert not exceeds(base, base)


def test_one_learn_on_corel12_raises_precision_by_a_tenth(tmp_path):
    data = load_labelled(shared("features", "corel12.classic.npz"))
    with stored_collection(tmp_path, data, log_of(data.vectors, data.labels, 1000, 0.05)) as collection:

        def precision():
            pages = {row: collection.search(key=str(row), k=20) for row in range(0, 1200, 6)}
            return np.mean(
                [data.labels[int(hit.key)] == data.labels[row] for row in pages for hit in pages[row]]
            )

        before = precision()
        collection.learn("ssem")
        assert precision() >= before + 0.1


def test_the_index_reads_under_6_percent_of_corel5k(tmp_path):
    data = load_labelled(shared("features", "corel5k.classic.npz"))
    with stored_collection(tmp_path, data, log_of(data.vectors, data.labels, 300)) as collection:
        collection.learn("robust", components=75, misses=0, false_alarms=0)
        pages = [collection.search(key=str(row), k=20) for row in range(0, 4999, 25)]
    assert {len(hits) for hits in pages} == {20}
    assert 0 < np.mean([hits.share_read for hits in pages]) < 0.06
