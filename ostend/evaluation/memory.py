"""A collection without storage, for hundreds of refits. Its learner and index are the real ones."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ostend.arrays import Bools, Ints
from ostend.evaluation.labelled import Labelled
from ostend.learning.contract import Live, Model, Problem, Round, in_process
from ostend.learning.marks import NO_IMAGE, Marked, Marks
from ostend.learning.methods import DEFAULT_METHOD, method_named
from ostend.learning.plain import PlainNeighbours
from ostend.learning.rows import ArrayRows
from ostend.search.cells import lay_out
from ostend.search.index import Index
from ostend.search.ranking import Block
from ostend.search.reading import Found


@dataclass
class MemoryCollection:
    """An image's id is its row in `data`."""

    data: Labelled
    present: Bools
    log: list[Marked] = field(default_factory=list)
    scores: Mapping[str, float] = field(default_factory=dict)  # each candidate's consistency
    live: Live | None = None
    previous: Round | None = None
    index: Index = field(init=False)

    def __post_init__(self) -> None:
        self._build_index()

    @property
    def model(self) -> Model:
        return self.live.model if self.live else PlainNeighbours()

    def insert(self, row: int) -> None:
        self.present[row] = True
        self.index = self.index.changed(np.empty(0, int), [self.described(np.array([row]))])

    def remove(self, row: int) -> None:
        self.present[row] = False
        self.index = self.index.changed(np.array([row]), [])

    def learn(
        self, method: str | None, components: tuple[int, ...] | None, options: Mapping[str, Any], seed: int
    ) -> None:
        ids, name = np.flatnonzero(self.present), method or DEFAULT_METHOD
        rows, marks = ArrayRows(ids, self.data.vectors[ids]), Marks.of(map(self._still_present, self.log))
        problem = Problem(
            rows, marks, self.data.metric, (), seed, components, options, self.previous, self.live
        )
        learner = method_named(name)
        self.previous = fitted = learner.fit(problem, in_process)
        self.scores = {
            candidate: learner.consistency(problem, model, fitted.state)
            for candidate, model in fitted.candidates.items()
        }
        if model := learner.promote(problem, fitted, self.scores, in_process, method is not None).model:
            self.live = Live(model, name, seen=len(self.log))
            self._build_index()

    def search(self, row: int, k: int) -> Found:
        """A row that is not present is a query from outside. With no model, every row is read."""
        rows = np.array([row])
        stored = self.index.lookup(rows)
        query = stored.description if stored else self.model.describe(self.data.vectors[rows])
        return self.index.search_for(self.model, query, k, rows if stored else rows[:0])

    def described(self, ids: Ints) -> Block:
        return Block(ids, self.model.describe(self.data.vectors[ids], ids))

    def _build_index(self) -> None:
        self.index = Index(lay_out(self.described(np.flatnonzero(self.present)), self.model))

    def _still_present(self, experience: Marked) -> Marked:
        if self.present[[experience.query, *experience.positive, *experience.negative]].all():
            return experience
        return replace(
            experience,
            query=experience.query if self.present[experience.query] else NO_IMAGE,
            positive=[image for image in experience.positive if self.present[image]],
            negative=[image for image in experience.negative if self.present[image]],
        )
