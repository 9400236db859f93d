"""What a team could do with the same vectors and marks, without Ostend."""

from collections.abc import Iterator, Sequence

import numpy as np
import scipy.sparse
from sklearn.covariance import shrunk_covariance
from sklearn.svm import SVC

from benchmarks.quality.world import Pager, World, squared_distances, top_page
from ostend.evaluation.users import PAGE, pfrl_weights
from ostend.learning.marks import Marked, Marks


def first_pages(world: World, log: Sequence[Marked], queries: Sequence[int]) -> Iterator[list[np.ndarray]]:
    """Pages for `queries` and for the outside ones: plain neighbours first, then every setting of the peer.

    The peer learns a metric from images marked right together, and remembers which pairs those were.
    """
    marks, vectors = Marks.of(log), world.vectors
    shape = len(marks), len(vectors)
    yes, no = (
        scipy.sparse.csr_array(
            (np.ones(side.sum(), np.float32), (marks.owners[side], marks.images[side])), shape
        )
        for side in (marks.right, ~marks.right)
    )
    memory = np.tanh((yes.T @ yes - yes.T @ no - no.T @ yes).toarray() / 2)
    deviations = (
        vectors[marks.images[marks.right]] - (yes @ vectors / yes.sum(1)[:, None])[marks.owners[marks.right]]
    )
    whitenings = [np.eye(vectors.shape[1])]
    whitenings += [
        np.linalg.cholesky(np.linalg.inv(shrunk_covariance(np.cov(deviations.T), s))) for s in (0.03, 0.5)
    ]
    for whitening in whitenings:
        nearness = [
            -squared_distances(side @ whitening, vectors @ whitening)
            for side in (vectors[queries], world.outside)
        ]
        recalled = [memory[np.argpartition(-near, 10)[:, :10]].mean(1) for near in nearness]
        recalled[0] += memory[queries]
        for weight in 0, 1, 2, 4, 8, 16:
            scores = [
                near + weight * near.std() * extra for near, extra in zip(nearness, recalled, strict=True)
            ]
            scores[0][np.arange(len(queries)), queries] = -np.inf
            yield [np.argpartition(-side, PAGE)[:, :PAGE] for side in scores]


def refiners(world: World) -> dict[str, Pager]:
    """Rules that rank by one search's own marks: PFRL, Qdrant's three, and a support vector machine."""
    vectors = world.vectors

    def nearness(points: np.ndarray) -> np.ndarray:
        return -squared_distances(vectors, points)

    def pfrl(right: list[int], wrong: list[int]) -> np.ndarray:
        weights = pfrl_weights(
            vectors[right[0]], vectors[right + wrong], np.arange(len(right + wrong)) < len(right)
        )
        return -np.square(vectors - vectors[right[0]]) @ weights.astype(np.float32)

    def average_vector(right: list[int], wrong: list[int]) -> np.ndarray:
        return nearness((2 * vectors[right].mean(0) - vectors[wrong or right].mean(0))[None])[:, 0]

    def sum_scores(right: list[int], wrong: list[int]) -> np.ndarray:
        return nearness(vectors[right]).sum(1) - nearness(vectors[wrong]).sum(1)

    def best_score(right: list[int], wrong: list[int]) -> np.ndarray:
        good, bad = (nearness(vectors[side]).max(1, initial=-np.inf) for side in (right, wrong))
        return np.where(good > bad, good, good.min() - 1 - bad + np.nan_to_num(bad.min(), neginf=0))

    def svm(right: list[int], wrong: list[int]) -> np.ndarray:
        if not wrong:
            return average_vector(right, wrong)
        marked = vectors[right + wrong]
        gamma = 1 / (marked.shape[1] * marked.var())
        machine = SVC(gamma=gamma, class_weight="balanced").fit(marked, np.arange(len(marked)) < len(right))
        return np.exp(gamma * nearness(machine.support_vectors_)) @ machine.dual_coef_[0]

    def paged(rule) -> Pager:
        def page(query: int, positive: list[int], negative: list[int]) -> np.ndarray:
            if not positive and not negative:
                return world.near_positives(query, [], [])
            return top_page(rule([query, *positive], negative), [query, *positive, *negative])

        return page

    return {rule.__name__: paged(rule) for rule in (pfrl, average_vector, sum_scores, best_score, svm)}
