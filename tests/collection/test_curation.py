import shutil
from collections import Counter

import numpy as np
import pyarrow.parquet as pq
import pytest
from scipy.stats import binomtest

from ostend import Collection, OstendError
from ostend.storage.feedback.decisions import read_rulings
from tests.curated import concept_of, exported, group, grouped_collection, keys_in, teach, write_lines

A, B, C, D = map(group, "abcd")


def refit(c, **options):
    c.learn(method="ssem", components=4, **options)


@pytest.fixture(scope="module")
def learned(tmp_path_factory):
    with grouped_collection(tmp_path_factory.mktemp("learned") / "c") as collection:
        teach(collection)
        refit(collection)
    return collection.path


@pytest.fixture
def c(learned, tmp_path):
    with Collection.open(shutil.copytree(learned, tmp_path / "c")) as collection:
        yield collection


def state(c):
    return [(one.concept, one.name, one.origin, one.probability) for one in c.labels(c.keys())]


def test_concepts_hold_the_groups_from_typical_to_borderline(c):
    assert sorted(sorted(keys_in(c, one.id)) for one in c.concepts()) == sorted(map(sorted, (A, B, C, D)))
    first = c.concepts(typical=3)[0]
    ranked = [label.key for label in c.concept_images(first.id)]
    assert first.typical == ranked[:3]
    assert [label.key for label in c.concept_images(first.id, "borderline", 1, 2)] == ranked[-2:-4:-1]
    distances = np.linalg.norm(c.vectors(ranked) - c.vectors(ranked).mean(0), axis=1)
    assert distances[:5].mean() < distances[-5:].mean()


@pytest.mark.parametrize("count", [1, 2, 7, 1000])
def test_typical_images_are_the_first_of_each_concept(c, count):
    c.merge_concepts([concept_of(c, A[0]), concept_of(c, B[0])])
    c.create_concept(C[:3])
    for one in c.concepts(typical=count):
        assert one.typical == [label.key for label in c.concept_images(one.id)][:count]


DECISIONS = {
    "name": lambda c, a, b: c.name_concept(a, "ants"),
    "merge": lambda c, a, b: c.merge_concepts([a, b]),
    "split": lambda c, a, b: c.split_concept(a),
    "split off": lambda c, a, b: c.split_concept(a, A[:4]),
    "accept": lambda c, a, b: c.accept(a, A[5]),
    "create": lambda c, a, b: c.create_concept([A[0], B[0]], "pair"),
    "rule in": lambda c, a, b: c.rule(A[0], b),
    "rule out": lambda c, a, b: c.rule(A[0], a, member=False),
}


@pytest.mark.parametrize("decide", DECISIONS.values(), ids=DECISIONS)
def test_a_decision_shows_at_once_for_every_reader_and_can_be_undone(c, decide):
    other = Collection.open(c.path)
    before = state(other)
    decision = decide(c, concept_of(c, A[0]), concept_of(c, B[0]))
    after = state(other)
    assert after != before
    assert {hit.key: hit.concept for hit in other.search(vector=np.ones(6), k=200)} == {
        label.key: label.concept for label in other.labels(c.keys())
    }
    undo = c.undo(decision.id)
    assert state(other) == before
    assert [d.undone for d in c.decisions()] == [False, True]
    c.undo(undo)
    assert state(other) == after


@pytest.mark.parametrize("method", ["consensus", "ssem", "robust"])
def test_decisions_outlast_a_cold_fit(c, method):
    a = c.name_concept(concept_of(c, A[0]), "ants").concept
    c.merge_concepts([concept_of(c, B[0]), concept_of(c, C[0])], "both")
    c.rule(D[0], "ants", by="cara")
    c.rule(A[2], "ants", member=False)
    c.learn(method=method, components=None if method == "consensus" else 3, cold=True, seed=7)
    assert c.concept("ants").id == a
    assert A[2] not in keys_in(c, "ants")
    assert len(keys_in(c, "ants") & set(A)) >= 25
    assert min(len(keys_in(c, "both") & set(part)) for part in (B, C)) >= 15
    (label,) = c.labels(D[0])
    assert (label.name, label.origin, label.who, label.probability) == ("ants", "ruled", "cara", 1)


def test_a_split_finds_the_lobes_and_passes_nothing_off_as_checked(c):
    d = concept_of(c, D[0])
    new = c.split_concept(d, name="lobe").concept
    assert (keys_in(c, d), keys_in(c, "lobe")) == (set(D[:20]), set(D[20:]))
    assert {(label.origin, label.probability) for label in c.concept_images(new)} == {("predicted", None)}
    c.merge_concepts([concept_of(c, A[0]), new])
    assert keys_in(c, "lobe") == {*A, *D[20:]}


def test_accepting_down_to_here_takes_exactly_the_list_so_far(c):
    a = concept_of(c, A[0])
    c.rule(A[3], a, by="cara")
    ranked = [label.key for label in c.concept_images(a)]
    c.accept(a, down_to=ranked[24], by="dan")
    who = {label.key: label.who for label in c.concept_images(a) if label.origin in ("ruled", "accepted")}
    assert who == dict.fromkeys(ranked[:25], "dan") | {A[3]: "cara"}


def test_the_learner_gets_the_last_word_on_each_image(c):
    a, b = concept_of(c, A[0]), concept_of(c, B[0])
    c.rule(A[:3], a)
    c.rule(A[0], b)
    c.rule(A[1], a, member=False)
    c.rule(C[0], a, member=False)
    c.rule(C[0], a)
    with c.store.catalog.read() as connection:
        rulings = {ruling.concept: ruling for ruling in read_rulings(connection)}
    key = {label.image: label.key for label in c.labels(c.keys())}
    assert [key[i] for i in rulings[a].members] == [A[2], C[0]]
    assert [key[i] for i in rulings[a].excluded] == [A[1]]
    assert [key[i] for i in rulings[b].members] == [A[0]]
    assert {key[i] for i in rulings[a].examples} <= set(A[3:])
    assert len(rulings[b].examples) >= 10


def test_a_merge_takes_no_image_out_of_the_concept_that_it_was_ruled_into(c):
    a, b = concept_of(c, A[0]), concept_of(c, B[0])
    c.rule(A[:2], a)
    c.rule(A[0], b, member=False)
    c.merge_concepts([b, a])
    c.rule(A[1], b, member=False)
    assert [(label.concept, label.origin) for label in c.labels(A[:2])] == [(b, "ruled"), (None, "ruled")]


def test_the_default_learner_keeps_a_split_and_grows_a_selection(c):
    c.learn()
    d = c.name_concept(concept_of(c, D[0]), "main").concept
    c.split_concept(d, D[20:26], "lobe")
    c.learn()
    assert len(keys_in(c, "main") & set(D[:20])) >= 18
    assert keys_in(c, "lobe") > set(D[20:26])


def test_withdrawing_a_curator_takes_their_decisions(c):
    before = state(c)
    c.merge_concepts([one.id for one in c.concepts()], "all", by="ben")
    c.withdraw(user="ben")
    assert state(c) == before


def test_refusals_change_nothing(c):
    a = c.name_concept(concept_of(c, A[0]), "Ants", token="t").concept
    c.remove([A[9]])
    for call, message in [
        (lambda: c.name_concept(concept_of(c, B[0]), "ants"), "named 'ants' already"),
        (lambda: c.name_concept("bees", "x"), "The names are: 'Ants'"),
        (lambda: c.name_concept(999, "x"), "no concept 999"),
        (lambda: c.merge_concepts([a, "ants"]), "two or more"),
        (lambda: c.split_concept(a, [A[0], B[0]]), "1 of these images"),
        (lambda: c.accept(a, B[0]), "not in concept"),
        (lambda: c.create_concept([]), "No image"),
        (lambda: c.rule(A[9], a), "removed"),
        (lambda: c.record_audit(a, A[0], A[0]), "either right or wrong"),
    ]:
        with pytest.raises(OstendError, match=message):
            call()
    c.name_concept(a, "Ants", token="t")
    assert len(c.decisions()) == 1


def test_counts_by_a_column_and_growth(c, tmp_path):
    c.import_metadata(
        write_lines(tmp_path / "t.csv", "key,site", *(f"{k},{'ns'[i % 3 > 0]}" for i, k in enumerate(A)))
    )
    a, b = concept_of(c, A[0]), concept_of(c, B[0])
    c.rule(B[0], a)
    assert [(n.value, n.images) for n in c.concept_counts("site", a)] == [("n", 10), ("s", 20), (None, 1)]
    assert Counter({(n.concept, n.value): n.images for n in c.concept_counts("folder")}) == Counter(
        (label.concept, label.key[0]) for label in c.labels(c.keys())
    )
    c.add_vectors(["new"], c.vectors([C[0]]) + 0.1)
    refit(c)
    assert [c.concept(concept).growth for concept in (a, b, concept_of(c, "new"))] == [1, -1, 1]


def test_contested_images_show_who_said_what_until_a_ruling(c):
    assert c.contested() == []
    yes = c.record("ana", A[0], [A[2], A[1]])
    no = [c.record(user, A[4], [A[6]], [A[1]]) for user in ("ben", "cy")]
    c.record("dee", B[0], [B[2]], [A[1]])
    (found,) = c.contested()
    assert (found.label.key, found.concept) == (A[1], concept_of(c, A[0]))
    assert [(vote.user, vote.experience) for vote in found.right] == [("ana", yes)]
    assert [vote.experience for vote in found.wrong] == no
    for member in True, False:
        ruling = c.rule(A[1], found.concept, member)
        assert c.contested() == []
        c.undo(ruling.id)


def test_an_outlier_leaves_the_list_once_it_is_placed(c):
    c.add_vectors(["strange"], np.full((1, 6), -50.0))
    assert c.outliers()[0].key == "strange"
    c.create_concept("strange")
    assert "strange" not in [label.key for label in c.outliers()]


def test_an_audit_draws_evenly_and_gives_wilsons_interval(c):
    a = concept_of(c, A[0])
    drawn = Counter(label.key for seed in range(100) for label in c.audit(a, 10, seed))
    assert set(drawn) == set(A)
    assert 15 < min(drawn.values()) <= max(drawn.values()) < 55
    result = c.record_audit(a, right=A[:17], wrong=A[17:20])
    assert (result.low, result.high) == pytest.approx(binomtest(17, 20).proportion_ci(method="wilson"))
    assert (result.precision, c.concept(a).audit, c.concept(a).size) == (0.85, result, 27)


def test_export_tells_the_origins_apart(c, tmp_path):
    a = concept_of(c, A[0])
    c.rule(A[3], a, by="cara")
    c.rule(A[5], a, member=False, by="cara")
    c.accept(a, keys=[A[7]], by="dan")
    c.import_labels(write_lines(tmp_path / "l.csv", "key,label", f"{A[9]},odd"), by="eve")
    c.record("late", A[0], [A[11]])
    rows = exported(c, tmp_path / "out.csv")
    assert list(rows) == c.keys()
    told = {key: (rows[key]["origin"], rows[key]["who"], bool(rows[key]["when"])) for key in A[3:12:2]}
    assert list(told.values()) == [
        ("ruled", "cara", True),
        ("ruled", "cara", True),
        ("accepted", "dan", True),
        ("imported", "eve", True),
        ("predicted", "", False),
    ]
    markers = sorted({e.user for e in c.experiences()[:-1] if B[0] in (e.query, *e.positive)})
    assert (rows[B[0]]["origin"], rows[B[0]]["who"]) == ("inferred", "; ".join(markers))
    assert (rows[A[5]]["concept"], rows[A[3]]["concept"], rows[B[1]]["model"]) == ("", str(a), "1")
    c.export(tmp_path / "out.parquet")
    table = pq.read_table(tmp_path / "out.parquet").to_pylist()
    assert [(r["key"], r["origin"], str(r["probability"] or "")) for r in table] == [
        (r["key"], r["origin"], r["probability"]) for r in rows.values()
    ]


def test_a_tagged_version_exports_the_same_later(c, tmp_path):
    name = c.name_concept(concept_of(c, A[0]), "ants")
    c.tag("paper")
    then = exported(c, tmp_path / "then.csv")
    c.undo(name.id)
    c.merge_concepts([concept_of(c, B[0]), concept_of(c, C[0])])
    c.withdraw(user="user0")
    c.remove([A[0]])
    c.add_vectors(["new"], np.ones((1, 6)))
    refit(c)
    assert exported(c, tmp_path / "now.csv") != then
    c.export(tmp_path / "later.csv", version="paper")
    assert (tmp_path / "later.csv").read_bytes() == (tmp_path / "then.csv").read_bytes()


def test_formulas_stay_text_and_only_human_labels_come_back(c, tmp_path):
    keys = ["=1+1", "@x;=2"]
    c.add_vectors(keys, np.ones((2, 6)))
    c.create_concept(keys, "-2+3", by="+me")
    row = exported(c, tmp_path / "out.csv")["'=1+1"]
    assert (row["name"], row["who"]) == ("'-2+3", "'+me")
    with Collection.create(tmp_path / "other", encoder="vectors") as other:
        other.add_vectors(c.keys(), c.vectors())
        assert other.import_labels(tmp_path / "out.csv").predictions == 120
        assert keys_in(other, "-2+3") == set(keys)


def test_a_failed_export_leaves_the_earlier_file(c, tmp_path):
    (tmp_path / "out").mkdir()
    (file := tmp_path / "out/labels.csv").write_text("earlier")
    for path, version in (file, "nope"), (file.with_suffix(".xlsx"), None), (file / "x.csv", None):
        with pytest.raises(OstendError):
            c.export(path, version)
    assert [entry.read_text() for entry in file.parent.iterdir()] == ["earlier"]
