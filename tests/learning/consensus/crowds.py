"""Made-up collections, simulated users, and the steps of `learn` without storage."""

from dataclasses import replace

import numpy as np
from scipy.spatial.distance import cdist

from ostend.evaluation.users import crowd, simulated_log
from ostend.learning import consensus
from ostend.learning.contract import Live, Problem, in_process
from ostend.learning.marks import Marks
from ostend.learning.rows import ArrayRows


def masked_classes(classes=5, size=80, seed=0, gap=5.0):
    """Classes lie apart in quiet features, and loud ones that say nothing mislead plain neighbours."""
    rng = np.random.default_rng(seed)
    labels = np.arange(classes * size) % classes
    quiet = gap * np.eye(classes)[labels] + rng.normal(size=(len(labels), classes))
    return np.hstack([quiet, 6 * rng.normal(size=(len(labels), 6))]).astype(np.float32), labels


def far_classes(classes, size, width=16):
    rng = np.random.default_rng(0)
    labels = np.arange(classes * size) % classes
    vectors = rng.normal(size=(classes, width))[labels] + 0.2 * rng.normal(size=(len(labels), width))
    return vectors.astype(np.float32), labels


def log_of(vectors, labels, count, users=None, seed=0):
    return list(simulated_log(vectors, labels, count, users or crowd(0.05, 6), seed))


def problem_of(vectors, log=(), metric="euclidean", **rest):
    return Problem(ArrayRows(np.arange(len(vectors)), vectors), Marks.of(log), metric, **rest)


def learn(problem, named=False):
    fitted = consensus.fit(problem, in_process)
    scores = {
        name: consensus.consistency(problem, one, fitted.state) for name, one in fitted.candidates.items()
    }
    return fitted, consensus.promote(problem, fitted, scores, in_process, named)


def model_of(vectors, log=(), **rest):
    return consensus.unpack(learn(problem_of(vectors, log, **rest))[1].model.pack())


def after(problem, earlier, fitted, verdict):
    return replace(problem, previous=fitted, live=Live(verdict.model, "consensus", len(earlier.marks)))


def described(model, vectors):
    return model.describe(vectors, np.arange(len(vectors)))


def concepts_of(model, vectors):
    return described(model, vectors).concepts[:, 0]


def precision(model, vectors, labels, outside=None):
    """At 20, for every image as a query, or for the (vectors, labels) of outside ones."""
    images = described(model, vectors)
    queries, sought = (model.describe(outside[0]), outside[1]) if outside else (images, labels)
    mine, theirs = (np.zeros((len(side), model.concept_count + 1)) for side in (queries, images))
    np.put_along_axis(mine, queries.concepts, queries.memberships, 1)
    np.put_along_axis(theirs, images.concepts, images.memberships, 1)
    scores = model.score(mine @ theirs.T, cdist(queries.points, images.points, "sqeuclidean"))
    if not outside:
        np.fill_diagonal(scores, -np.inf)
    return (labels[np.argsort(-scores, axis=1)[:, :20]] == sought[:, None]).mean()
