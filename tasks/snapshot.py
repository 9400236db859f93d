"""What the learn and score flows read from the catalog: one consistent picture, taken by the driver."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sqlalchemy import Connection, func, select

from ostend.arrays import Floats, Ints
from ostend.encoders import load_encoder
from ostend.learning.marks import NO_IMAGE, Marked, Marks, Ruling
from ostend.learning.space import Space
from ostend.storage import log
from ostend.storage.decisions import read_rulings
from ostend.storage.experiences import Recorded, read_experiences
from ostend.storage.rounds import StoredRound, current_rounds
from ostend.storage.schema.library import images
from ostend.storage.segments import Placement, locate_present
from ostend.storage.store import State, Store, read_state
from ostend.storage.versions import Version, get_version, list_versions


@dataclass(frozen=True)
class Standing:
    """The part that is quick to read, and tells whether there is anything to do."""

    state: State
    seen: int
    retracted: int
    last_image_change: int
    rounds: Sequence[StoredRound]
    live: Version | None
    newest: Version | None


@dataclass(frozen=True)
class Snapshot:
    standing: Standing
    placement: Placement
    experiences: Sequence[Recorded]
    query_vectors: dict[int, Floats]
    rulings: tuple[Ruling, ...]

    def marks(self, space: Space) -> Marks:
        """Marks on removed images rest until those return."""
        present = set(self.placement.ids.tolist())

        def marked(one: Recorded) -> Marked:
            positive, negative = ([i for i in one.marked(side) if i in present] for side in (True, False))
            query = one.query if one.query is not None and one.query in present else NO_IMAGE
            if one.text is not None and positive:
                query = positive[0]  # a model of pictures cannot place words, so a picture stands in
            vector = self.query_vectors.get(one.id)
            vector = None if vector is None else space.prepare(np.array([vector], np.float32))[0]
            return Marked(one.user, query, positive, negative, one.id, one.revision, vector)

        return Marks.of(marked(one) for one in self.experiences if not present.isdisjoint(one.marks))


def read_standing(connection: Connection) -> Standing:
    state = read_state(connection)
    return Standing(
        state,
        log.last_entry(connection),
        log.last_retraction(connection),
        connection.scalar(select(func.max(images.c.changed))) or 0,
        current_rounds(connection, state.encoder),
        get_version(connection, state.live_version)[0] if state.live_version else None,
        next(iter(list_versions(connection, 1)), None),
    )


def take_snapshot(store: Store) -> Snapshot:
    with store.catalog.read() as connection:
        standing = read_standing(connection)
        placement = locate_present(connection, standing.state.encoder)
        experiences = read_experiences(connection)
        outside = {
            one.id: _query_vector(connection, standing.state, one)
            for one in experiences
            if one.query is None and one.text is None
        }
        rulings = read_rulings(connection)

    def present(ids: Ints) -> Ints:
        return ids[np.isin(ids, placement.ids, kind="table")]

    return Snapshot(
        standing,
        placement,
        experiences,
        {experience: vector for experience, vector in outside.items() if vector is not None},
        tuple(
            Ruling(r.concept, present(r.members), present(r.excluded), present(r.examples)) for r in rulings
        ),
    )


def _query_vector(connection: Connection, state: State, experience: Recorded) -> Floats | None:
    """After a change of encoder the query is read anew, from its picture."""
    if experience.vector is not None and experience.encoder == state.encoder:
        return np.asarray(experience.vector) if len(experience.vector) == state.width else None
    if state.spec.reads_images and (picture := log.picture_of(connection, experience.id)):
        from ostend.images.decoding import decode

        return load_encoder(state.spec).encode([decode(picture, state.spec.picture)])[0]
    return None
