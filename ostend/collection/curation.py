"""Curators' decisions. Each is one log entry: it shows at once, outlasts every fit, and can be undone.

All take `by`, who decides, and `token`, with which a repeated call counts once.
"""

from collections.abc import Iterable

import numpy as np
from sqlalchemy import Connection

from ostend.arrays import Ints
from ostend.collection.base import Keys, key_list
from ostend.collection.concepts import Concepts
from ostend.collection.deciding import Change, Decision, anchored, naming, surer_part
from ostend.collection.exports import Exports
from ostend.collection.labelling import ConceptRef, Labelling
from ostend.collection.labels import Labels
from ostend.collection.review import Review
from ostend.errors import OstendError
from ostend.storage.feedback import decisions as kinds
from ostend.storage.store import new_concept_ids

SPLIT_SAMPLE = 5_000


class Curation(Concepts, Review, Labels, Exports):
    def name_concept(
        self, concept: ConceptRef, name: str | None, *, by: str | None = None, token: str | None = None
    ) -> Decision:
        """None takes its name away."""

        def changes(_: Connection, labelling: Labelling) -> list[Change]:
            own = labelling.resolve(concept)
            return [anchored(labelling, own) | {"name": None} | naming(labelling, name, own)]

        return Decision.of(self._decide(kinds.NAME, by, token, changes))

    def merge_concepts(
        self,
        concepts: Iterable[ConceptRef],
        name: str | None = None,
        *,
        by: str | None = None,
        token: str | None = None,
    ) -> Decision:
        """Into the first of them, which keeps its id, and the first name that any of them has."""
        given = [concepts] if isinstance(concepts, str | int) else list(concepts)

        def changes(_: Connection, labelling: Labelling) -> list[Change]:
            own = list(dict.fromkeys(map(labelling.resolve, given)))
            if len(own) < 2:
                raise OstendError("A merge needs two or more different concepts.")
            kept, *others = (anchored(labelling, concept) for concept in own)
            return [kept | {"merged": own[1:]} | naming(labelling, name, *own), *others]

        return Decision.of(self._decide(kinds.MERGE, by, token, changes))

    def split_concept(
        self,
        concept: ConceptRef,
        keys: Keys | None = None,
        name: str | None = None,
        *,
        by: str | None = None,
        token: str | None = None,
    ) -> Decision:
        """Moves `keys` into a new concept. Without them, the smaller of two groups of look-alikes moves."""
        chosen = None if keys is None else key_list(keys)

        def changes(connection: Connection, labelling: Labelling) -> list[Change]:
            parent = labelling.resolve(concept)
            new = {"concept": new_concept_ids(connection, 1)[0], "parent": parent} | naming(labelling, name)
            if chosen is None:
                stay, go = (labelling.ids[rows] for rows in _two_groups(labelling, parent))
                new |= {"moved": go.tolist(), "examples": surer_part(go).tolist()}
                return [new, {"concept": parent, "examples": surer_part(stay).tolist()}]
            rows = _selection(connection, labelling, chosen)
            _check_within(labelling, rows, parent)
            return [
                new | {"members": labelling.ids[rows].tolist()},
                anchored(labelling, parent, leaving=rows),
            ]

        return Decision.of(self._decide(kinds.SPLIT, by, token, changes))

    def accept(
        self,
        concept: ConceptRef,
        down_to: str | None = None,
        *,
        keys: Keys | None = None,
        by: str | None = None,
        token: str | None = None,
    ) -> Decision:
        """Confirms images in bulk: those of `concept_images` from the first `down_to` a key, or `keys`."""
        if (down_to is None) == (keys is None):
            raise OstendError("Say what to accept: either a key to go down to, or a list of keys.")
        chosen = key_list([down_to] if keys is None else keys)  # type: ignore[list-item]

        def changes(connection: Connection, labelling: Labelling) -> list[Change]:
            own, rows = labelling.resolve(concept), _selection(connection, labelling, chosen)
            if down_to is not None:
                _check_within(labelling, rows, own)
                ranked = labelling.ranked(own)
                rows = ranked[: np.flatnonzero(ranked == rows[0])[0] + 1]
            # An earlier decision to the same effect keeps its origin and its author.
            rows = rows[~(labelling.decided[rows] & (labelling.concepts[rows] == own))]
            return [anchored(labelling, own) | {"members": labelling.ids[rows].tolist()}]

        return Decision.of(self._decide(kinds.ACCEPT, by, token, changes))

    def create_concept(
        self, keys: Keys, name: str | None = None, *, by: str | None = None, token: str | None = None
    ) -> Decision:
        """A new concept from a selection. The next `learn` finds more images for it."""
        chosen = key_list(keys)

        def changes(connection: Connection, labelling: Labelling) -> list[Change]:
            members = labelling.ids[_selection(connection, labelling, chosen)].tolist()
            return [
                {"concept": new_concept_ids(connection, 1)[0], "members": members} | naming(labelling, name)
            ]

        return Decision.of(self._decide(kinds.CREATE, by, token, changes))

    def rule(
        self,
        keys: Keys,
        concept: ConceptRef,
        member: bool = True,
        *,
        by: str | None = None,
        token: str | None = None,
    ) -> Decision:
        """Settles that an image is in a concept, or is not. No number of marks changes that."""
        chosen = key_list(keys)

        def changes(connection: Connection, labelling: Labelling) -> list[Change]:
            rows = _selection(connection, labelling, chosen)
            change = anchored(labelling, labelling.resolve(concept), leaving=rows)
            return [change | {"members" if member else "excluded": labelling.ids[rows].tolist()}]

        return Decision.of(self._decide(kinds.RULE, by, token, changes))


def _selection(connection: Connection, labelling: Labelling, keys: list[str]) -> Ints:
    if not keys:
        raise OstendError("No image was chosen.")
    return np.unique(labelling.rows_of(connection, keys))


def _check_within(labelling: Labelling, rows: Ints, concept: int) -> None:
    if outside := np.count_nonzero(labelling.concepts[rows] != concept):
        which = "That image is" if len(rows) == 1 else f"{outside:,} of these images are"
        raise OstendError(f"{which} not in concept {concept}. Nothing was changed.")


def _two_groups(labelling: Labelling, concept: int) -> tuple[Ints, Ints]:
    """Rows by two-means, the larger group first, each from its centre outwards. Decided images stay out."""
    from scipy.cluster.vq import kmeans, vq

    rows = labelling.ranked(concept)
    block = labelling.view.describe_images(labelling.ids[rows[~labelling.decided[rows]]])
    if block is not None:
        rows, points = labelling.ids.searchsorted(block.ids), block.description.points
        sample = np.random.default_rng(0).permutation(len(points))[:SPLIT_SAMPLE]
        if np.ptp(points[sample], axis=0).any():
            groups, distances = vq(points, kmeans(points[sample], 2, rng=0)[0])
            outwards = np.argsort(distances, kind="stable")
            smaller, larger = sorted((rows[outwards[groups[outwards] == group]] for group in (0, 1)), key=len)
            if len(smaller):
                return larger, smaller
    raise OstendError(
        f"Concept {concept} has too few different images that no person has placed. "
        "Choose the images to split off."
    )
