import base64
import os
import re

import numpy as np
import pytest
from distributed import Client, LocalCluster, get_task_stream

from ostend import Collection, OstendError
from ostend.storage.models.versions import KEPT_VERSIONS
from tests.clusters import blobs, collection_of, rows_of, teach


@pytest.fixture
def taught(tmp_path):
    def make(name="c", **shape):
        vectors, labels = blobs(**shape)
        collection = collection_of(tmp_path / name, vectors)
        teach(collection, labels)
        return collection, labels

    return make


def pages(collection):
    return [[(hit.key, hit.score) for hit in collection.search(str(row))] for row in range(8)]


@pytest.mark.parametrize("method", [None, "ssem", "robust"])
def test_the_same_input_and_seed_give_the_same_model(taught, method):
    (one, _), (other, _) = taught("one", spread=1.5), taught("other", spread=1.5)
    assert one.learn(method, seed=3).winner == other.learn(method, seed=3).winner
    assert pages(one) == pages(other)


@pytest.mark.parametrize("method", [None, "ssem"])
def test_fits_and_e_steps_run_in_worker_processes(taught, method):
    (here, _), (there, _) = taught("here"), taught("there")
    counts = (3, 4) if method else None
    here.learn(method, counts, partition_rows=300)
    closed = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, **closed) as cluster, Client(cluster) as client:
        with get_task_stream(client) as stream:
            there.learn(method, counts, partition_rows=300, scheduler=cluster.scheduler_address)
        pids = client.run(os.getpid)
    for step in "run_job", "on_partition", "sum_branch" if method else "on_chosen":
        ran_in = {pids[task["worker"]] for task in stream.data if step in str(task["key"])}
        assert ran_in
        assert os.getpid() not in ran_in
    assert {task["worker"] for task in stream.data} == set(pids)
    assert rows_of(here.search("0")) == rows_of(there.search("0"))


def test_a_run_with_nothing_new_keeps_the_version(taught):
    collection, _ = taught()
    first = collection.learn("ssem", 4)
    again = collection.learn("ssem", 4)
    assert (first.new_version, again.new_version, again.live_version) == (1, None, 1)
    collection.record("ana", "0", ["4"])
    assert collection.learn("ssem", 4).new_version == 2


def test_concept_ids_survive_refits_of_any_method(taught):
    collection, labels = taught()
    seen = []
    for method, seed in ("ssem", 0), ("ssem", 5), ("consensus", 1):
        collection.learn(method, 4, seed=seed, cold=True)
        seen.append([collection.search(str(row), k=1)[0].concept for row in range(4)])
    assert seen[0] == seen[1] == seen[2]
    assert len(set(seen[0])) == len(set(labels))


@pytest.mark.parametrize("method", [None, "ssem"])
def test_after_a_withdrawal_the_model_is_one_that_never_saw_the_marks(taught, method):
    (spoiled, labels), (clean, _) = taught("spoiled", spread=1.5), taught("clean", spread=1.5)
    teach(spoiled, labels, 40, seed=1, user="contrary", wrong=True)
    for collection in spoiled, clean:
        teach(collection, labels, 20, seed=2)
    spoiled.learn(method)
    spoiled.withdraw(user="contrary")
    assert spoiled.learn(method).new_version == 2
    clean.learn(method)
    assert pages(spoiled) == pages(clean)


def test_new_experiences_are_scored_under_the_model_before_them(taught):
    collection, labels = taught()
    collection.learn("ssem", 4)
    assert collection.trials() == []
    teach(collection, labels, 10, seed=1)
    collection.learn("ssem", 4)
    collection.score()
    newest = [experience.id for experience in collection.experiences()[-10:] if experience.positive]
    assert [(trial.experience, trial.version) for trial in collection.trials()] == [
        (one, 1) for one in newest
    ]
    assert collection.status().trials.experiences == len(newest)


def test_score_follows_the_log_and_leaves_the_live_model(taught):
    collection, labels = taught()
    before = collection.learn("ssem", (2, 4)).scores
    teach(collection, labels, 30, seed=1)
    after = collection.score()
    assert [(s.candidate, s.experiences) for s in after] == [("ssem-4", 90), ("ssem-2", 90)]
    assert after[0].consistency != before[0].consistency
    assert len(collection.models()) == 1


def test_a_rollback_holds_and_retention_spares_it_and_tags(taught):
    collection, _ = taught(count=100)
    collection.learn("ssem", 2)
    first = pages(collection)
    collection.learn("ssem", 3)
    collection.tag("paper")
    collection.rollback(1)
    for seed in range(KEPT_VERSIONS + 1):
        assert collection.learn("ssem", 4, seed=seed).live_version == 1
    assert pages(collection) == first
    assert [model.version for model in collection.models() if model.retired] == [3]
    assert len(list((collection.path / "arrays" / "index").iterdir())) == 2 * (KEPT_VERSIONS + 2)
    assert collection.view("paper").model.concept_count == 3
    with pytest.raises(OstendError, match="retired"):
        collection.rollback(3)
    assert collection.release() == collection.search("0").version == KEPT_VERSIONS + 3


def test_many_new_images_are_indexed_with_no_refit(taught, monkeypatch):
    monkeypatch.setattr("ostend.flows.reindex.MOST_LOOSE", 50)
    collection, _ = taught()
    collection.learn("ssem", 4)
    concept = collection.search("0")[0].concept
    collection.add_vectors([f"copy {row}" for row in range(60)], collection.vectors(map(str, range(60))))
    hits = collection.search("0")
    assert (hits.version, hits[0].key, hits[0].concept) == (2, "copy 0", concept)
    assert len(collection.view(2).labels.ids) == 660


def test_a_few_new_marks_on_a_large_collection_share_the_index_of_the_version_before(taught, monkeypatch):
    monkeypatch.setattr("ostend.learning.consensus.updating.LARGE", 0)
    collection, labels = taught(count=2000, spread=1.5)
    teach(collection, labels, 100, seed=1)
    first, files = collection.learn(), collection.view().version.files
    stray = str(collection.view().labels.probabilities.argmin())
    sure = [label.key for label in collection.labels(collection.keys()) if label.origin == "inferred"]
    own = [key for key in sure if labels[int(key)] == labels[int(stray)] and key != stray]
    for at in range(3):
        collection.record("simulated", own[at], [stray, *own[3:22]])
    collection.add_vectors(["twin"], collection.vectors([own[0]]))
    report = collection.learn()
    assert (report.new_version, report.scores) == (2, first.scores)
    assert "no refit" in report.reason
    assert collection.learn().new_version is None
    reader = Collection.open(collection.path)
    assert reader.view().version.files.shards == files.shards
    after = {label.key: label for label in reader.labels(reader.keys())}
    assert (after[stray].concept, after[stray].origin) == (after[own[0]].concept, "inferred")
    assert after[stray].probability > 0.95
    assert "twin" in after and len(after) == 2001
    assert len(collection.trials()) == 3
    assert collection.check() == []


def test_other_vectors_under_the_same_keys_are_learned_anew(taught, monkeypatch):
    monkeypatch.setattr("ostend.learning.consensus.updating.LARGE", 0)
    (collection, _), (fresh, _) = taught("c"), taught("fresh", seed=1)
    collection.learn()
    collection.add_vectors(fresh.keys(), fresh.vectors(fresh.keys()), replace=True)
    collection.learn()
    fresh.learn()
    assert pages(collection) == pages(fresh)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"method": "magic"}, "ssem"),
        ({"components": 0}, "components"),
        ({"components": range(1, 10**12)}, "components"),
        ({"seed": -1}, "seed"),
    ],
)
def test_a_bad_request_names_its_cause(tmp_path, arguments, cause):
    with pytest.raises(OstendError, match=cause):
        collection_of(tmp_path / "c", np.eye(3)).learn(**arguments)


def test_the_score_flow_leaves_an_artifact_with_table_and_figure(taught, prefect_server):
    from prefect.artifacts import Artifact

    from ostend.flows import score_flow

    collection, _ = taught()
    collection.learn("ssem", (3, 4))
    scores = score_flow(str(collection.path), workers=0)
    markdown = Artifact.get(f"consistency-{collection.store.state().uid[:8]}").data
    assert all(f"| {score.candidate} | {score.consistency:.4f} |" in markdown for score in scores)
    assert base64.b64decode(re.search(r"base64,([^)]+)", markdown)[1]).startswith(b"\x89PNG")
    assert collection.status().runs[0].prefect_run
