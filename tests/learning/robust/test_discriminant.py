import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from ostend.evaluation.metrics import jaccard
from ostend.learning import robust
from ostend.learning.robust.discriminant import DiscriminantEm, discriminants, over_split_start
from ostend.learning.robust.seeds import Seed
from ostend.learning.robust.settings import Settings
from ostend.learning.rows import ArrayRows
from ostend.learning.steered.steering import FIXED, Steering
from ostend.mixture.kernel import accumulate
from ostend.mixture.parameters import Mixture
from ostend.mixture.statistics import total
from tests.learning.problems import blobs, learn, log_of, problem_of


def rows_of(vectors, partition_rows=1 << 17):
    return ArrayRows(np.arange(len(vectors)), vectors.astype(np.float32), partition_rows)


def unit_mixture(means):
    count, width = np.shape(means)
    return Mixture(np.full(count, 1 / count), means, np.tile(np.eye(width), (count, 1, 1)))


def test_discriminants_match_scikit_learn_and_keep_95_percent():
    vectors, labels = blobs(6, 50, 8)
    axes, _ = discriminants(accumulate(vectors, np.eye(6, dtype=np.float32)[labels], "full"), 0.95, 0)
    peer = LinearDiscriminantAnalysis(solver="eigen").fit(vectors, labels)
    kept = np.sum(peer.explained_variance_ratio_.cumsum() < 0.95) + 1
    assert np.abs(axes) == pytest.approx(np.abs(peer.scalings_[:, :kept]), abs=1e-3)


@pytest.mark.parametrize(("most_concepts", "count"), [(1, 2), (5, 5)])
def test_the_start_has_the_seeds_centres_then_random_images(most_concepts, count):
    vectors, _ = blobs()
    seeds = [Seed(inside, np.ones(5), inside[:0]) for inside in (np.arange(5), np.arange(5, 10))]
    start = over_split_start(rows_of(vectors), seeds, most_concepts, seed=0)
    assert len(start) == count
    assert start.means[:2] == pytest.approx(vectors[:10].reshape(2, 5, -1).mean(axis=1))
    assert all(mean in vectors for mean in start.means[2:])


def test_trimming_across_partitions_drops_each_components_furthest_tenth():
    rng, means = np.random.default_rng(0), np.array([[0, 0], [30, 0]])
    groups = [mean + scale * rng.normal(size=(1000, 2)) for mean, scale in zip(means, (1, 3), strict=True)]
    em = DiscriminantEm(rows_of(rng.permutation(np.concatenate(groups)), 300), Steering(), Settings(), 0)
    statistics = total(em.e_step(unit_mixture(means)))
    for number, group in enumerate(groups):
        nearest = group[np.argsort(np.linalg.norm(group - means[number], axis=1))[:900]]
        assert statistics.counts[number] == pytest.approx(900, abs=6)
        assert np.trace(statistics.scatter[number]) == pytest.approx(
            900 * nearest.var(axis=0).sum(), rel=0.03
        )


def test_light_components_go_and_the_marks_follow_the_rest():
    vectors = np.random.default_rng(0).normal(size=(205, 2)) + np.repeat(
        [[50, 0], [0, 0], [0, 50]], [5, 100, 100], 0
    )
    steering = Steering(np.array([0, 204]), np.array([0, 2]), np.ones(2))
    start = unit_mixture([[50, 0], [0, 0], [0, 50]])
    em = DiscriminantEm(rows_of(vectors), steering, Settings(), spared=0)
    assert len(em.run(start)) == 2
    assert (em.steering.images.tolist(), em.steering.components.tolist()) == ([204], [1])
    assert len(DiscriminantEm(rows_of(vectors), steering, Settings(), spared=1).run(start)) == 3


def test_clutter_takes_scattered_images_and_leaves_the_components_tight():
    rng, means = np.random.default_rng(0), np.array([[-10, 0], [10, 0], [0, 15]])
    vectors = np.r_[np.repeat(means, 200, axis=0) + rng.normal(size=(600, 2)), rng.uniform(-25, 25, (150, 2))]
    em = DiscriminantEm(rows_of(vectors), Steering(), Settings(trimmed=0), 0)
    mixture = em.run(unit_mixture(means))
    assert 1 - mixture.weights.sum() == pytest.approx(0.2, abs=0.03)
    back = np.linalg.inv(em.projection)
    assert np.trace(back.T @ mixture.covariances @ back, axis1=1, axis2=2) == pytest.approx([2] * 3, abs=0.4)


def test_marks_find_the_few_features_that_matter_among_louder_ones():
    vectors, labels = blobs(4, 100, 3, spread=4)
    vectors = np.c_[vectors, 4 * np.random.default_rng(1).normal(size=(400, 12))].astype(np.float32)
    learned = learn(robust, problem_of(vectors, log_of(vectors, labels, 80, 0.05), components=(4, 6)))
    assert learned.model.summary()["dimension"] <= 4
    assert jaccard(labels, learned.model.describe(vectors).concepts[:, 0]) > 0.85
    assert learned.model is learned.round.candidates[max(learned.scores, key=learned.scores.get)]


def test_an_image_that_marks_fix_is_not_trimmed():
    vectors = np.r_[np.random.default_rng(0).normal(size=(98, 2)), [[9, 0], [0, 9]]]
    plain, steered = (
        total(DiscriminantEm(rows_of(vectors), steering, Settings(), 0).e_step(unit_mixture([[0, 0]])))
        for steering in (Steering(), Steering(np.array([98]), np.array([0]), np.array([FIXED])))
    )
    assert steered.counts * steered.means - plain.counts * plain.means == pytest.approx(
        vectors[98:99], abs=1e-3
    )


def test_the_querys_concept_ranks_before_nearer_images_of_another():
    model = learn(robust, problem_of(blobs()[0], components=(4,))).model
    scores = model.score(np.array([0.9, 0.6, 0.01, 0.0]), np.array([400.0, 9, 4, 0]))
    assert np.argsort(-scores).tolist() == [1, 0, 3, 2]
