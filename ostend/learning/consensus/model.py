"""The fitted model, as search sees it. NumPy alone."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from typing import Any, TypeVar

import numpy as np

from ostend.arrays import Bundle, Floats, Ints, find_sorted
from ostend.learning.consensus.appearance import Appearance, Projection, likeliest
from ostend.learning.contract import NO_CONCEPT, Description
from ostend.mixture.parameters import softmax

T = TypeVar("T")
KEPT = 4  # concepts in an image's description
NEGLIGIBLE = 1e-3
DOUBT = 4.0  # being in no concept counts as this many deviations of remoteness
FLAGGED = 3.0  # deviations


@dataclass(frozen=True)
class Ranking:
    """log(chance of sharing a concept + floor) - weight * squared distance"""

    floor: float
    weight: float
    wide: bool = False  # the distance is in the model's `metric`, and not in its `projection`


@dataclass(frozen=True)
class Known:
    """The images that votes or rulings speak of."""

    ids: Ints  # (n,) ascending
    concepts: Ints  # (n, KEPT) before joining
    memberships: Floats  # (n, KEPT)
    vouched: Floats  # (n,) from 0 to 1: how far people have confirmed the likeliest concept


@dataclass(frozen=True)
class Outlook:
    joined: Ints  # (k,) the concept that users see for each fitted one: rulings and asked counts join some
    remoteness: Floats  # (2,) its median and deviation over the collection


@dataclass(frozen=True)
class ConsensusModel:
    projection: Projection
    metric: Projection
    appearance: Appearance
    known: Known
    outlook: Outlook
    ranking: Ranking | None  # None ranks as plain neighbours do, and still tells concepts and outliers
    facts: Mapping[str, Any]  # the summary, and under "fit" what the next fit has to know
    memory: Mapping[str, Any]  # arrays that only the next fit reads

    searches_one_concept = False

    @property
    def concept_count(self) -> int:
        return int(self.outlook.joined.max()) + 1

    def points(self, vectors: Floats) -> Floats:
        if self.ranking is None:
            return np.asarray(vectors, np.float32)
        return self.metric(vectors) if self.ranking.wide else self.projection(vectors)

    def describe(self, vectors: Floats, ids: Ints | None = None) -> Description:
        points = self.projection(vectors)
        concepts, memberships, remote = by_looks(self.appearance, points)
        typical, deviation = self.outlook.remoteness
        strange = (remote - typical) / deviation
        if ids is not None and len(self.known.ids):
            rows, places = find_sorted(self.known.ids, ids)
            concepts[rows], memberships[rows] = self.known.concepts[places], self.known.memberships[places]
            strange[rows] -= np.maximum(strange[rows], 0) * self.known.vouched[places]
        # Lying between two regions that nobody has searched is no cause for doubt.
        unexplored = (memberships * (concepts >= self.facts["fit"]["sought"])).sum(axis=1)
        if self.concept_count < len(self.outlook.joined):
            concepts, memberships = _summed(self.outlook.joined[concepts], memberships)
        outlierness = (strange + DOUBT * (1 - np.maximum(memberships[:, 0], unexplored))) / FLAGGED
        faint = memberships < NEGLIGIBLE
        concepts[faint], memberships[faint] = NO_CONCEPT, 0
        points = points if self.ranking and not self.ranking.wide else self.points(vectors)
        return Description(points, concepts, memberships, outlierness.astype(np.float32))

    def score(self, shared: Floats, squared_distance: Floats) -> Floats:
        if self.ranking is None:
            return -squared_distance
        return np.log(shared + self.ranking.floor) - self.ranking.weight * squared_distance

    def summary(self) -> dict[str, Any]:
        return {
            "ranking": asdict(self.ranking) if self.ranking else "distance",
            "concepts": self.concept_count,
            "components": len(
                np.unique(self.appearance.means.reshape(-1, self.projection.axes.shape[1]), axis=0)
            ),
            "dimensions": self.projection.axes.shape[1],
            "anchors": len(self.appearance.anchors),
        } | {name: fact for name, fact in self.facts.items() if name != "fit"}

    def pack(self) -> Bundle:
        arrays = {f"memory_{name}": array for name, array in self.memory.items()}
        for part in (self.projection, self.appearance, self.known, self.outlook):
            arrays |= arrays_of(part)
        arrays |= arrays_of(self.metric, "metric")
        ranking = asdict(self.ranking) if self.ranking else None
        return Bundle(arrays, {"kind": "consensus", "ranking": ranking, "facts": dict(self.facts)})

    @classmethod
    def unpack(cls, bundle: Bundle) -> "ConsensusModel":
        arrays, ranking = bundle.arrays, bundle.facts["ranking"]
        return cls(
            from_arrays(Projection, arrays),
            from_arrays(Projection, arrays, "metric" if "metric_axes" in arrays else ""),  # format 1 has none
            from_arrays(Appearance, arrays),
            from_arrays(Known, arrays),
            from_arrays(Outlook, arrays),
            Ranking(**ranking) if ranking else None,
            bundle.facts["facts"],
            {name.removeprefix("memory_"): one for name, one in arrays.items() if name.startswith("memory_")},
        )


def by_looks(appearance: Appearance, points: Floats) -> tuple[Ints, Floats, Floats]:
    """Each point's likeliest concepts, its memberships in them, and its remoteness."""
    concepts = np.empty((len(points), min(KEPT, len(appearance.offsets))), np.int32)
    memberships, remote = np.empty(concepts.shape, np.float32), np.empty(len(points), np.float32)
    for rows, contenders in appearance.contests(points):
        among, near = appearance.among(contenders), appearance.closeness(points[rows])
        distances = among.component_distances(points[rows])
        logits = among.logits(among.vote(near), distances)
        shares = softmax(np.column_stack([logits, np.zeros(len(rows), np.float32)]))
        best, memberships[rows] = likeliest(shares[:, :-1], KEPT)
        concepts[rows], remote[rows] = contenders[best], _remoteness(near, distances)
    return concepts, memberships, remote


def _remoteness(near: Floats, component_distances: Floats) -> Floats:
    """(n,) the log distance to the nearest anchors plus that to the nearest component. Spoils `near`."""
    distances = 1 / likeliest(near, 4)[1] - 1
    if distances.shape[1] > 1:
        # An anchor is no company for itself.
        distances = np.where(distances[:, :1] < 1e-3, distances[:, 1:], distances[:, :-1])
    return np.log(distances.mean(axis=1) + 0.01) + np.log(component_distances.min(axis=(1, 2)) + 0.01)


def _summed(concepts: Ints, memberships: Floats) -> tuple[Ints, Floats]:
    """Each row with the memberships of a repeated concept added up, best first."""
    same = concepts[:, :, None] == concepts[:, None, :]
    sums = np.where(np.tril(same, -1).any(axis=2), 0, np.einsum("nij,nj->ni", same, memberships))
    order = np.argsort(-sums, axis=1, kind="stable")
    return np.take_along_axis(concepts, order, 1), np.take_along_axis(sums, order, 1)


def arrays_of(part: Any, name: str = "") -> dict[str, Any]:
    """The fields of a dataclass of arrays, named after its class unless it is given a name."""
    name = name or type(part).__name__.lower()
    return {f"{name}_{one.name}": getattr(part, one.name) for one in fields(part)}


def from_arrays(kind: type[T], arrays: Mapping[str, Any], name: str = "") -> T:
    """A field that an earlier format lacks keeps its default."""
    prefix = f"{name or kind.__name__.lower()}_"
    return kind(**{key.removeprefix(prefix): one for key, one in arrays.items() if key.startswith(prefix)})
