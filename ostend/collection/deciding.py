"""Writing a curator's decision to the log, and telling people about it afterwards."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
from sqlalchemy import Connection

from ostend.arrays import Ints
from ostend.collection.entries import as_datetime, author, name_of, write_once
from ostend.collection.labelling import Labelled, Labelling
from ostend.errors import OstendError
from ostend.storage.feedback import decisions as kinds
from ostend.storage.feedback import log
from ostend.storage.feedback.decisions import name_key

EXAMPLES = 20
Change = dict[str, Any]  # see `storage.decisions`


@dataclass(frozen=True)
class Decision:
    id: int  # of its entry, which `undo` takes
    kind: str
    user: str
    time: datetime
    concept: int | None  # the one that it is about: for a split the new one, for imported labels none
    images: int  # how many it put into a concept or took out
    summary: str
    undone: bool = False

    @classmethod
    def of(cls, entry: log.Entry, undone: bool = False) -> "Decision":
        changes = entry.body.get("changes", [])
        images = sum(
            len(change.get(part, ())) for change in changes for part in ("members", "excluded", "moved")
        )
        concept = changes[0]["concept"] if changes and entry.kind != kinds.LABELS else None
        summary = _summary(entry, changes, f"{images:,} image{'s' * (images != 1)}")
        return cls(
            entry.id, entry.kind, entry.user, as_datetime(entry.time), concept, images, summary, undone
        )


def _summary(entry: log.Entry, changes: list[Change], images: str) -> str:
    if entry.kind == log.WITHDRAW:
        return (
            f"Withdrew {entry.body.get('user') or format(len(entry.body['experiences']), ',') + ' entries'}"
        )
    if entry.kind == log.UNDO:
        return f"Undid entry {entry.target}"
    if entry.kind == kinds.LABELS:
        return f"Imported labels for {images} in {len(changes):,} concepts"
    change = changes[0]
    concept, name = f"concept {change['concept']}", change.get("name")
    called = f"{concept} {name!r}" if name else concept
    return {
        kinds.NAME: f"Named {called}" if name else f"Took the name from {concept}",
        kinds.MERGE: f"Merged {', '.join(map(str, change.get('merged', ())))} into {called}",
        kinds.SPLIT: f"Split {images} off concept {change.get('parent')} as {called}",
        kinds.ACCEPT: f"Accepted {images} into {concept}",
        kinds.CREATE: f"Made {called} from {images}",
        kinds.RULE: f"Ruled {images} {'into' if 'members' in change else 'out of'} {concept}",
        kinds.AUDIT: f"Audited {images} of {concept}",
    }[entry.kind]


class Deciding(Labelled):
    def decisions(self, limit: int | None = None) -> list[Decision]:
        """Decisions, withdrawals and undos, newest first."""
        with self.store.catalog.read() as connection:
            ids = log.ids_of_kinds(connection, (*kinds.KINDS, log.WITHDRAW, log.UNDO))[::-1][:limit].tolist()
            related, retractions = log.with_sequels(connection, ids)
        found = {entry.id: entry for entry in related}
        return [Decision.of(found[id_], not retractions.spare(found[id_])) for id_ in ids]

    def _decide(
        self,
        kind: str,
        by: str | None,
        token: str | None,
        changes: Callable[[Connection, Labelling], list[Change]],
    ) -> log.Entry:
        """`changes` runs while no one else can write, so what it checks still holds at the commit."""
        self._labelling()  # the slow part, if there is one, before other writers have to wait
        return write_once(
            self.store,
            kind,
            author(by),
            token,
            lambda connection: {"changes": changes(connection, self._labelling())},
        )


def anchored(labelling: Labelling, concept: int, leaving: Ints | None = None) -> Change:
    """A change that lets later fits find the concept again, whatever numbers they give their own."""
    rows = labelling.ranked(concept)
    rows = rows if leaving is None else rows[~np.isin(rows, leaving)]
    return {"concept": concept, "examples": labelling.ids[surer_part(rows)].tolist()}


def surer_part(ranked: Ints) -> Ints:
    return ranked[: min(EXAMPLES, (len(ranked) + 1) // 2)]


def naming(labelling: Labelling, name: str | None, *own: int) -> Change:
    """The part of a change that gives a name, which none but the concepts in `own` may have."""
    if name is None:
        return {}
    name = name_of(name, "a concept's name")
    for other in set(labelling.decisions.by_name.get(name_key(name), ())) - set(own):
        raise OstendError(
            f"Concept {other} is named {name!r} already. Choose another name, or merge the two."
        )
    return {"name": name}
