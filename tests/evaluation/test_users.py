import numpy as np
import pytest

from ostend.evaluation.users import SimulatedUser, pfrl_weights, run_session


def test_a_user_errs_at_each_of_two_rates():
    relevant = np.arange(20_000) % 2 == 0
    said = SimulatedUser(misses=0.3, false_alarms=0.1).judge(relevant, np.random.default_rng(0))
    assert (said[relevant].mean(), said[~relevant].mean()) == pytest.approx((0.7, 0.1), abs=0.015)


def test_pfrl_on_a_worked_case():
    # The ten images nearest the query are all right on the first feature, and five of them on the second.
    marked = np.c_[np.arange(20), np.roll(np.arange(20), 5)]
    weights = pfrl_weights(np.zeros(2), marked, np.arange(20) < 10)
    assert weights == pytest.approx(np.exp([8, 4]) / np.exp([8, 4]).sum())


def test_feedback_finds_more_than_the_next_neighbours_would():
    rng, labels = np.random.default_rng(0), np.arange(600) % 4
    vectors = np.c_[labels + rng.normal(0, 0.1, 600), rng.normal(0, 3, (600, 4))]
    ours, plain = [], []
    for query in range(40):
        ours.append(
            labels[run_session(vectors, labels, query, SimulatedUser(), rng).pages[1]] == labels[query]
        )
        plain.append(
            labels[np.argsort(np.linalg.norm(vectors - vectors[query], axis=1))[21:41]] == labels[query]
        )
    assert np.mean(ours) > np.mean(plain) + 0.2


def test_a_session_shows_each_searchable_image_once_and_keeps_what_was_right():
    rng, labels = np.random.default_rng(0), np.arange(60) % 2
    session = run_session(
        rng.normal(size=(60, 3)), labels, 0, SimulatedUser(), rng, pages=4, searchable=np.arange(60) < 50
    )
    experience = session.experience()
    assert sorted(experience.positive) == list(range(2, 50, 2))
    assert sorted(experience.negative) == list(range(1, 50, 2))
    assert session.results(3).tolist() == experience.positive[:20]
    assert session.experience(negatives=False).negative == []
