import itertools
import math

import numpy as np
import pytest

from ostend.evaluation.labelled import load_labelled
from ostend.learning.marks import NO_IMAGE, Marked, Marks
from ostend.learning.robust import merging
from ostend.learning.robust.merging import Beliefs, ConceptExperience, image_evidence, merge
from ostend.learning.robust.seeds import Seed, defuzz, steering_of
from tests.learning.problems import blobs, log_of
from tests.shared_data import shared


def beliefs(noise, most_concepts=18):
    return Beliefs(noise, noise, 3, most_concepts, 0.95)


def groups(pool):
    return sorted(sorted(concept.experiences) for concept in pool.concepts)


def experience(positive, negative=()):
    return Marked("u", NO_IMAGE, positive, negative)


def test_log_ratios_give_the_probabilities_of_eq_2():
    assumed = Beliefs(0.1, 0.2, 4, 18, 0.95)
    assert assumed.log_ratio(True) == pytest.approx(assumed.log_ratio_for(0.9 / (0.9 + 0.2 * 3)))
    assert assumed.log_ratio(False) == pytest.approx(assumed.log_ratio_for(0.1 / (0.1 + 0.8 * 3)))
    assert beliefs(0).log_ratio(True) == pytest.approx(math.log(99))


@pytest.mark.parametrize("said", [(True, True), (True, False), (False, True)])
def test_an_images_evidence_matches_summing_over_its_concept(said):
    alpha, beta = 0.1, 0.05

    def chance(sought):
        total = 0
        for concept in range(3):
            yes = [1 - alpha if concept == one else beta for one in sought]
            total += math.prod(p if right else 1 - p for p, right in zip(yes, said, strict=True))
        return total

    ratios = map(Beliefs(alpha, beta, 3, 18, 0.95).log_ratio, said)
    assert image_evidence(*ratios, 3) == pytest.approx(math.log(chance((0, 0)) / chance((0, 1))))


def test_shared_negatives_are_no_agreement():
    log = [experience([0, 1], range(10, 40)), experience([2, 3], range(10, 40))]
    assert groups(merge(Marks.of(log), beliefs(0.05))) == [[0], [1]]


@pytest.mark.parametrize(("common", "merged"), [(2, False), (3, True)])
def test_the_threshold_on_a_worked_case(common, merged):
    # Each shared positive multiplies the odds of 1 / 17 by 121 / 13, and they must reach 19.
    log = [experience(range(common)), experience(range(common))]
    assert len(merge(Marks.of(log), beliefs(0.05)).concepts) == 2 - merged


def test_an_experience_that_spans_two_concept_experiences_joins_them_and_ratios_add():
    log = [experience(range(5)), experience(range(5, 10), [20]), experience(range(10), [20])]
    (concept,) = merge(Marks.of(log), beliefs(0.05)).concepts
    assert concept.log_ratios == pytest.approx(dict.fromkeys(range(10), math.log(361)) | {20: -math.log(361)})


def test_two_established_concept_experiences_need_more_than_a_lone_one():
    slip = [experience([*range(8), 10, 11, 12])]
    lone, established = [experience(range(10, 18))], [experience(range(10, 18))] * 30
    log = [experience(range(8))] * 30 + slip
    assert len(merge(Marks.of(log + lone), beliefs(0.05)).concepts) == 1
    assert len(merge(Marks.of(established + log), beliefs(0.05, 300)).concepts) == 2


@pytest.mark.parametrize("local_concepts", [2, 3])
def test_the_evidence_of_thousands_of_marks_stays_finite(local_concepts):
    for first, second in itertools.product([-1e5, 1e5], repeat=2):
        assert math.isfinite(image_evidence(first, second, local_concepts))


def slow_algorithm_1(marks, assumed):
    concepts = []
    for current in merging.experiences_of(marks, assumed):
        while concepts:
            found = [
                merging.evidence(current, other, 3)
                - math.log(min(len(current.experiences), len(other.experiences)))
                for other in concepts
            ]
            if 1 / (1 + (assumed.most_concepts - 1) * math.exp(-max(max(found), -500))) < 0.95:
                break
            current.absorb(concepts.pop(int(np.argmax(found))))
        concepts.append(current)
    return sorted(sorted(concept.experiences) for concept in concepts)


@pytest.mark.parametrize("noise", [0, 0.1])
def test_the_index_finds_what_comparing_every_pair_finds(noise):
    marks = Marks.of(log_of(*blobs(6, 60, spread=1.5), 150, noise))
    assert groups(merge(marks, beliefs(noise))) == slow_algorithm_1(marks, beliefs(noise))


def test_the_images_compared_grow_no_faster_than_the_log(monkeypatch):
    compared = []
    monkeypatch.setattr(merging, "image_evidence", lambda *a: compared.append(1) or image_evidence(*a))
    log, counts = log_of(*blobs(6, 60, spread=1), 3000, 0.1), []
    for length in 300, 3000:
        compared.clear()
        merge(Marks.of(log[:length]), beliefs(0.1))
        counts.append(len(compared))
    assert counts[1] <= 15 * counts[0]


@pytest.mark.parametrize("name", ["corel12", "corel5k"])
def test_under_one_merge_in_a_hundred_joins_different_concepts_at_noise_0_1(name):
    data, joined = load_labelled(shared("features", f"{name}.classic.npz")), []
    for seed in range(3 if name == "corel12" else 1):
        marks = Marks.of(log_of(data.vectors, data.labels, 1500, 0.1, seed))
        joined += list(
            data.labels[marks.queries[merge(marks, beliefs(0.1, int(1.5 * len(data.classes)))).merges]]
        )
    assert len(joined) > 200
    assert np.mean([first != second for first, second in joined]) < 0.01


def test_at_noise_0_1_only_pooled_positives_pass_eq_7():
    yes, no = beliefs(0.1).log_ratio(True), beliefs(0.1).log_ratio(False)
    seed = defuzz(ConceptExperience([], {1: yes, 2: 2 * yes, 3: no, 4: yes + no}), beliefs(0.1), 0.1)
    assert (seed.inside.tolist(), seed.outside.tolist()) == ([2], [3])


def test_a_1_fixes_a_0_removes_and_the_stronger_evidence_wins():
    first = Seed(np.array([0, 1]), np.array([5.0, 5]), np.array([2]))
    second = Seed(np.array([1]), np.array([9.0]), np.empty(0, int))
    tau = np.array([[0.2, 0.3, 0.5]] * 3)
    steering_of([first, second]).bend(tau, slice(0, 3))
    assert tau == pytest.approx(np.array([[1, 0, 0], [0, 1, 0], [0, 0.375, 0.625]]), abs=1e-6)
