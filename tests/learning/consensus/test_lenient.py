"""Logs in which nearly every mark says right, with cause or without."""

import numpy as np
import pytest
from sklearn.metrics import homogeneity_score

from ostend.evaluation.users import SimulatedUser, crowd
from ostend.learning.consensus.trust import first_weights
from ostend.learning.consensus.votes import RIGHT, RowsAndQueries, Votes
from ostend.learning.marks import Marked
from ostend.learning.neighbours import nearest
from tests.learning.consensus.crowds import concepts_of, masked_classes, model_of, problem_of

LABELS = np.arange(2000) % 4
APART = np.column_stack([np.random.default_rng(0).random((2000, 3)), 10 * np.eye(4)[LABELS]]).astype("f4")


def searches(vectors, labels, users, count, seed, at_random=False):
    rng, log = np.random.default_rng(seed), []
    queries = rng.integers(len(vectors), size=count)
    for query, page in zip(queries, nearest(vectors[queries], vectors, 25)[1][:, 1:], strict=True):
        shown = np.setdiff1d(rng.choice(len(vectors), 24), [query]) if at_random else page
        user = users[len(log) % len(users)]
        right = user.judge(labels[shown] == labels[query], rng)
        log.append(Marked(user.name, query, shown[right], shown[~right]))
    return log


@pytest.mark.parametrize(("misses", "false_alarms", "count"), [(0, 1, 2), (0.5, 0.5, 10)])
def test_where_pages_hold_nothing_wrong_careful_users_count_and_a_stray_one_does_not(
    misses, false_alarms, count
):
    stray = searches(APART, LABELS, [SimulatedUser("stray", misses, false_alarms)], count, 1, at_random=True)
    model = model_of(APART, stray + searches(APART, LABELS, crowd(0.05, 6), 150, 0))
    weights = {name: user["weight"] for name, user in model.summary()["users"].items()}
    assert model.summary()["one_sided"]
    assert weights.pop("stray") < 1.5 or not misses  # to accept all four classes may be a broad search
    assert min(weights.values()) > 2
    assert homogeneity_score(LABELS, concepts_of(model, APART)) > 0.9
    assert model.concept_count <= 12


def test_someone_who_accepts_every_page_has_little_say_in_the_first_concepts():
    vectors, labels = masked_classes(size=200, gap=8.0)
    log = searches(vectors, labels, crowd(0.05, 6), 200, 0)
    problem = problem_of(vectors, log + searches(vectors, labels, [SimulatedUser("yes", 0, 1)], 100, 1))
    votes = Votes.of(problem.marks, (), RowsAndQueries.of(problem.rows, problem.marks), np.empty(0, int))
    weights = dict(
        zip(problem.marks.user_names, first_weights(votes, np.random.default_rng(0))[:, RIGHT], strict=True)
    )
    assert weights.pop("yes") < 0.5 < 1.5 < min(weights.values())
