"""What the learn and score flows read from the catalog: one consistent picture, taken by the driver."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from sqlalchemy import Connection, func, select

from ostend.arrays import Floats, Ints
from ostend.encoders import load_encoder
from ostend.learning.marks import NO_IMAGE, Marks, Ruling
from ostend.learning.space import Space
from ostend.storage.feedback import log
from ostend.storage.feedback.decisions import read_rulings
from ostend.storage.feedback.experiences import Recorded, in_batches
from ostend.storage.feedback.tallies import read_tally
from ostend.storage.library.segments import Placement, changed_since, locate_present
from ostend.storage.models.rounds import StoredRound, current_rounds, images_renewed
from ostend.storage.models.versions import Version, get_version, list_versions
from ostend.storage.schema.library import images
from ostend.storage.store import State, Store, read_state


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
    changed: Ints  # the images that came, went or changed since the live version
    renewed: int  # of those that the last round knew, as `images_renewed`
    logged: Marks  # with outside queries as the encoder gave them
    rulings: tuple[Ruling, ...]

    def marks(self, space: Space) -> Marks:
        queries = self.logged.query_vectors
        prepared = space.prepare(np.array(list(queries.values()), np.float32)) if queries else ()
        return replace(self.logged, query_vectors=dict(zip(queries, prepared, strict=True)))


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
        live = standing.live
        changed = changed_since(connection, live.basis.generation) if live else placement.ids
        renewed = images_renewed(connection, standing.rounds[-1].id) if standing.rounds else 0
        marks = _marks(connection, standing.state, placement.ids)
        rulings = read_rulings(connection)

    def present(ids: Ints) -> Ints:
        return ids[np.isin(ids, placement.ids, kind="table")]

    return Snapshot(
        standing,
        placement,
        changed,
        renewed,
        marks,
        tuple(
            Ruling(r.concept, present(r.members), present(r.excluded), present(r.examples)) for r in rulings
        ),
    )


def _marks(connection: Connection, state: State, present: Ints) -> Marks:
    """Marks on removed images rest until those return."""
    tally = read_tally(connection)
    marks, owners = tally.marks, tally.marks.owners
    here, asked = np.isin(marks.images, present, kind="table"), marks.images == marks.queries[owners]
    marks_own_query = tally.counts > np.bincount(owners[~asked], minlength=len(marks))
    says_something = np.bincount(owners[here & (~asked | marks_own_query[owners])], minlength=len(marks)) > 0
    starts = owners[here].searchsorted(np.arange(len(marks) + 1))
    queries = np.where(np.isin(marks.queries, present), marks.queries, NO_IMAGE)
    outside = marks.ids[(marks.queries == NO_IMAGE) & says_something]
    marks = replace(marks, queries=queries, starts=starts, images=marks.images[here], right=marks.right[here])
    vectors = {}
    for one in (one for some in in_batches(connection, outside) for one in some):
        row = marks.ids.searchsorted(one.id)
        if one.text is None and (vector := _query_vector(connection, state, one)) is not None:
            vectors[one.id] = vector
        elif one.text is not None and marks.right[starts[row]]:
            queries[row] = marks.images[
                starts[row]
            ]  # a model of pictures cannot place words, so a picture stands in
    return replace(marks, query_vectors=vectors).select(says_something).with_own_users()


def _query_vector(connection: Connection, state: State, experience: Recorded) -> Floats | None:
    """After a change of encoder the query is read anew, from its picture."""
    if experience.vector is not None and experience.encoder == state.encoder:
        return np.asarray(experience.vector, np.float32) if len(experience.vector) == state.width else None
    if state.spec.reads_images and (picture := log.picture_of(connection, experience.id)):
        from ostend.images.decoding import decode

        return load_encoder(state.spec).encode([decode(picture, state.spec.picture)])[0]
    return None
