"""What the flows and search ask of a learning method, and of the models that it makes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Literal, Protocol, TypeVar, runtime_checkable

import numpy as np

from ostend.arrays import Bundle, Floats, Ints
from ostend.learning.marks import Marks, Ruling
from ostend.learning.rows import Rows

T = TypeVar("T")
NO_CONCEPT = -1
OUTLIER = 1.0  # an image whose `outlierness` reaches this is flagged


@dataclass(frozen=True)
class Description:
    """All that a model has to say of some images. The index stores it, and search ranks by it alone."""

    points: Floats  # (n, p) float32, in the space where the model measures distance
    concepts: Ints  # (n, t) int32, each image's likeliest concepts, best first, padded with NO_CONCEPT
    memberships: Floats  # (n, t) float32, their probabilities, 0 for padding; t is at least 1
    outlierness: Floats  # (n,) float32, higher is stranger

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, rows: Any) -> "Description":
        return Description(
            self.points[rows], self.concepts[rows], self.memberships[rows], self.outlierness[rows]
        )

    @classmethod
    def of_points(cls, points: Floats) -> "Description":
        """Of images in no concept."""
        n = len(points)
        return cls(
            points,
            np.full((n, 1), NO_CONCEPT, np.int32),
            np.zeros((n, 1), np.float32),
            np.zeros(n, np.float32),
        )

    @classmethod
    def join(cls, parts: Sequence["Description"]) -> "Description":
        return cls(*(np.concatenate([getattr(part, f.name) for part in parts]) for f in fields(cls)))


class Model(Protocol):
    """Immutable, and bounded in size by the log: it holds nothing for each unmarked image.

    Search loads it, so its module imports neither Numba, scikit-learn nor Dask at the top.
    """

    @property
    def concept_count(self) -> int:
        """Concepts are numbered from 0 within a model. Their stable ids are given later."""

    @property
    def searches_one_concept(self) -> bool:
        """Whether a search reads the query's likeliest concept alone, while that can fill the page."""

    def points(self, vectors: Floats) -> Floats:
        """Those of `describe`, without the cost of the rest."""

    def describe(self, vectors: Floats, ids: Ints | None = None) -> Description:
        """Each row by itself. `ids` let marks count; without them the rows are from outside.

        Ids that the model never saw are images added since.
        """

    def score(self, shared: Floats, squared_distance: Floats) -> Floats:
        """The ranking, higher first, from the chance of sharing a concept and the distance of `points`.

        Search breaks ties by distance, then by id.
        """

    def summary(self) -> dict[str, Any]:
        """JSON for people: settings and counts. `users` maps names to `misses` and `false_alarms` rates."""

    def pack(self) -> Bundle: ...


def ranks_by_concepts(model: Model) -> bool:
    apart, together = model.score(np.array([0.0, 1.0]), np.zeros(2))
    return bool(together > apart)


def describe_to_rank(model: Model, vectors: Floats, ids: Ints | None = None) -> Description:
    """As much of `Model.describe` as the model's ranking reads."""
    return (
        model.describe(vectors, ids)
        if ranks_by_concepts(model)
        else Description.of_points(model.points(vectors))
    )


@dataclass(frozen=True)
class Round:
    """The candidates of one run of `learn`, by name, and what the method wants to find again next time."""

    candidates: Mapping[str, Model]
    state: Bundle = field(default_factory=Bundle)


@dataclass(frozen=True)
class Live:
    model: Model
    method: str
    seen: int  # experiences with a higher revision are new to it


@dataclass(frozen=True)
class Problem:
    """Everything that a fit may depend on."""

    rows: Rows
    marks: Marks
    metric: Literal["cosine", "euclidean"]
    rulings: tuple[Ruling, ...] = ()
    seed: int = 0
    components: tuple[int, ...] | None = None  # the counts that the user asked for
    options: Mapping[str, Any] = field(default_factory=dict)  # the method's own settings, as JSON
    # Both are None for a cold start, as after a withdrawal. Images may have come and gone since.
    previous: Round | None = None  # this method's last round
    live: Live | None = None
    renewed: int = 0  # images that came back or got another vector since the last round


class Workers(Protocol):
    def __call__(
        self, job: Callable[..., T], problem: Problem, items: Sequence[Any], *shared: Any
    ) -> list[T]:
        """`job(problem, item, *shared)` for each item, each on a worker, where `rows.map` works too."""


def in_process(job: Callable[..., T], problem: Problem, items: Sequence[Any], *shared: Any) -> list[T]:
    """`Workers` for a run without Dask."""
    return [job(problem, item, *shared) for item in items]


@dataclass(frozen=True)
class Verdict:
    name: str  # the winning candidate
    model: (
        Model | None
    )  # what goes live, perhaps the winner refitted to the whole log; None keeps the live one
    reason: str  # one sentence for people


@dataclass(frozen=True)
class Update:
    """The live model after a few more marks. It has the same concepts, and describes the rest as before."""

    model: Model
    changed: Ints  # image ids
    reason: str


@runtime_checkable
class Updating(Protocol):
    """A method may have this function too."""

    def update(self, problem: Problem) -> Update | None:
        """In the driver, with no new round, where that is far cheaper and about as good; else None."""


class Method(Protocol):
    """A module with these functions. `fit` and `promote` run in the driver and leave rows to `workers`."""

    def fit(self, problem: Problem, workers: Workers) -> Round: ...

    def consistency(self, problem: Problem, model: Model, state: Bundle) -> float:
        """A stored candidate's score on today's log and images, higher is better; NaN if there is none."""

    def promote(
        self, problem: Problem, fitted: Round, scores: Mapping[str, float], workers: Workers, named: bool
    ) -> Verdict:
        """`named`: the user asked for this method, so it competes only with itself and a model goes live."""

    def unpack(self, bundle: Bundle) -> Model:
        """The inverse of `Model.pack`, for every kind of model that this method makes."""
