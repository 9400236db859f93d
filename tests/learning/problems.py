"""Problems for the methods of the two papers, and a run of one as the learn flow makes it."""

import json
from dataclasses import dataclass

import numpy as np

from ostend.arrays import Bundle
from ostend.evaluation.users import crowd, simulated_log
from ostend.learning.contract import Problem, Round, in_process
from ostend.learning.marks import Marks
from ostend.learning.rows import ArrayRows


def blobs(count=4, size=50, width=5, spread=2.5, seed=0):
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.repeat(np.arange(count), size))
    vectors = rng.normal(size=(count, width))[labels] * spread + rng.normal(size=(len(labels), width))
    return vectors.astype(np.float32), labels


def log_of(vectors, labels, count, noise=0.0, seed=0):
    return list(simulated_log(vectors, labels, count, crowd(noise), seed))


def problem_of(vectors, log=(), ids=None, partition_rows=1 << 17, **rest):
    ids = np.arange(len(vectors)) if ids is None else ids
    return Problem(ArrayRows(ids, vectors, partition_rows), Marks.of(log), "euclidean", **rest)


def stored(bundle):
    """As it comes back from storage: read-only arrays, and JSON."""
    arrays = {name: np.array(array) for name, array in bundle.arrays.items()}
    for array in arrays.values():
        array.flags.writeable = False
    return Bundle(arrays, json.loads(json.dumps(bundle.facts, allow_nan=False)))


@dataclass
class Learned:
    model: object
    round: Round
    scores: dict

    def clusters(self, vectors, ids=None):
        return self.model.describe(vectors, np.arange(len(vectors)) if ids is None else ids).concepts[:, 0]


def learn(method, problem, workers=in_process):
    fitted = method.fit(problem, workers)
    models = {name: method.unpack(stored(model.pack())) for name, model in fitted.candidates.items()}
    fitted = Round(models, stored(fitted.state))
    scores = {name: method.consistency(problem, model, fitted.state) for name, model in models.items()}
    return Learned(method.promote(problem, fitted, scores, workers, True).model, fitted, scores)
