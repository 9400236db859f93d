"""A model version and its images as a reader sees them, kept up to date with the catalog."""

import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from sqlalchemy import Connection

from ostend.arrays import Floats, Ints
from ostend.errors import OstendError
from ostend.learning.contract import NO_CONCEPT, Description, Model, describe_to_rank
from ostend.learning.methods import method_named
from ostend.learning.plain import PlainNeighbours
from ostend.learning.space import Space, moments, standardised
from ostend.search.index import Index
from ostend.search.ranking import Block
from ostend.storage.catalog import directly
from ostend.storage.library.segments import SEGMENT_ROWS, Placement, changed_since, locate_present
from ostend.storage.models.indexes import open_index
from ostend.storage.models.versions import Version, get_version
from ostend.storage.store import State, Store, read_state


@dataclass(frozen=True)
class Labels:
    """What the model says of each image, by ascending id. Curators' decisions are not in it."""

    ids: Ints
    concepts: Ints  # stable ids, or NO_CONCEPT
    probabilities: Floats
    outlierness: Floats


@dataclass(frozen=True)
class View:
    state: State
    version: Version | None
    model: Model
    space: Space
    index: Index
    decisions_until: int | None = None  # for a past version, the last log entry that counts
    memo: dict[Any, Any] = field(default_factory=dict)  # for whatever holds as long as this generation does

    def stable_ids(self, concepts: Ints) -> Ints:
        """From the model's own numbers for concepts."""
        return self._stable[concepts]

    def describe_vector(self, vector: Floats, only_to_rank: bool = False) -> Description:
        """A query from outside, as the encoder gave it."""
        vectors = self.space.prepare(np.array([vector], np.float32))
        return describe_to_rank(self.model, vectors) if only_to_rank else self.model.describe(vectors)

    def describe_images(self, ids: Ints) -> Block | None:
        """Those of `ids` that are present, once each and in their order; None if none is."""
        return self.index.lookup(np.asarray(ids, np.int64))

    @cached_property
    def labels(self) -> Labels:
        nothing = Labels(np.empty(0, int), np.empty(0, int), np.empty(0, np.float32), np.empty(0, np.float32))
        return self._with(nothing, self.index.blocks())

    def later(self, state: State, gone: Ints, arrived: Sequence[Block]) -> "View":
        """In a later generation. Any labels are brought along, since each decision needs them."""
        view = replace(
            self, state=state, index=self.index.changed(gone, arrived) if len(gone) else self.index, memo={}
        )
        if (labels := vars(self).get("labels")) and len(gone):
            kept = ~np.isin(labels.ids, gone)
            labels = self._with(Labels(*(column[kept] for column in vars(labels).values())), arrived)
        if labels:
            vars(view)["labels"] = labels
        return view

    def _with(self, labels: Labels, blocks: Iterable[Block]) -> Labels:
        described = ((block.ids, block.description) for block in blocks)
        parts = [
            (ids, self.stable_ids(d.concepts[:, 0]), d.memberships[:, 0], d.outlierness)
            for ids, d in described
        ]
        columns = list(map(np.concatenate, zip(vars(labels).values(), *parts, strict=True)))
        order = np.argsort(columns[0], kind="stable")
        return Labels(*(column[order] for column in columns))

    @cached_property
    def _stable(self) -> Ints:
        return np.array([*(self.version.concepts if self.version else ()), NO_CONCEPT])


class Viewer:
    """Keeps a view, and brings it up to date at the cost of what has changed."""

    def __init__(self, store: Store, learned: bool = True) -> None:
        self.store = store
        self.learned = learned
        self._view: View | None = None
        self._lock = threading.Lock()

    def current(self, connection: Connection) -> View:
        """At least as new as what `connection` sees."""
        generation = directly(connection, "SELECT generation FROM collection")[0][0]
        if self._view is None or self._view.state.generation < generation:
            with self._lock:
                if self._view is None or self._view.state.generation < generation:
                    self._view = self._refreshed(connection, self._view)
        return self._view

    def _refreshed(self, connection: Connection, view: View | None) -> View:
        state = read_state(connection)
        wanted = state.live_version if self.learned else None
        if (
            view
            and view.state.encoder == state.encoder
            and (view.version.id if view.version else None) == wanted
        ):
            since = view.state.generation
        elif wanted:
            version, _ = get_version(connection, wanted)
            view, since = stored_view(self.store, state, version), version.basis.generation
        else:
            return self._plain_view(connection, state)
        gone = changed_since(connection, since)
        if not len(gone):
            return view.later(state, gone, [])
        if view.version is None and state.spec.standardise:
            return self._plain_view(connection, state)  # the columns' scales have moved
        placement = locate_present(connection, state.encoder, since)
        arrived = _described(view.model, view.space, self._read(placement, state))
        return view.later(state, gone, arrived)

    def _plain_view(self, connection: Connection, state: State) -> View:
        parts = self._read(locate_present(connection, state.encoder), state)
        model, space = PlainNeighbours(), Space(state.spec.metric)
        if state.spec.standardise and parts:
            space = standardised(space.metric, np.sum([moments(vectors) for _, vectors in parts], axis=0))
        return View(state, None, model, space, Index(loose=_described(model, space, parts)))

    def _read(self, placement: Placement, state: State) -> list[tuple[Ints, Floats]]:
        parts = [placement[at : at + SEGMENT_ROWS] for at in range(0, len(placement.ids), SEGMENT_ROWS)]
        return [(part.ids, part.read(self.store.arrays, state.width or 0)) for part in parts]


def stored_view(store: Store, state: State, version: Version, decisions_until: int | None = None) -> View:
    """The version with exactly the images that it indexed."""
    if version.files is None:
        raise OstendError(f"Model version {version.id} is retired.")
    model = method_named(version.basis.method).unpack(store.arrays.read(version.files.model))
    index = open_index(store.arrays, version.files)
    return View(state, version, model, Space(**version.basis.space), index, decisions_until)


def _described(model: Model, space: Space, parts: list[tuple[Ints, Floats]]) -> list[Block]:
    return [Block(ids, model.describe(space.prepare(vectors), ids)) for ids, vectors in parts]
