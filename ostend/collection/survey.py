"""Questions for the whole collection: what has been marked so far decides what is worth asking."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from sqlalchemy import Connection, func, select

from ostend.arrays import Bools, Ints
from ostend.collection.base import key_list
from ostend.collection.inquiry import filtered
from ostend.collection.view import View
from ostend.search.questions import Asked, Coverage, for_collection
from ostend.storage import log
from ostend.storage.conditions import Where
from ostend.storage.keys import image_ids, keys_of
from ostend.storage.schema.log import entries
from ostend.storage.schema.models import rounds


@dataclass(frozen=True)
class _Read:
    """The log's marks, counted by image id, up to entry `until`."""

    until: int
    learned: int  # the last entry that `learn` had seen
    right: Ints
    unlearned: Bools


def survey(
    connection: Connection, view: View, k: int, exclude: Iterable[str], where: Where | None
) -> tuple[str | None, Asked | None]:
    """The key to compare with, and the images to ask about."""
    index = filtered(connection, view, where)
    if index.size < 2:
        return None, None
    read = view.memo["coverage"] = _read_on(connection, view, view.memo.get("coverage"))
    excluded = np.array(image_ids(connection, key_list(exclude, "exclude")), int)
    resting = read.unlearned.copy()
    resting[excluded[excluded < len(resting)]] = True
    picked = for_collection(
        index, view.model, Coverage(read.right, resting), k, seed=read.until + len(excluded)
    )
    if picked is None:
        return None, None
    return keys_of(connection, [picked[0]])[picked[0]], picked[1]


def _read_on(connection: Connection, view: View, read: _Read | None) -> _Read:
    size = int(view.labels.ids[-1]) + 1
    seen = connection.scalar(select(func.max(rounds.c.seen))) or 0
    if read is None or read.learned != seen:
        read = _Read(0, seen, np.zeros(size, int), np.zeros(size, bool))
    until = read.until
    right, unlearned = [], []
    newer = entries.c.id > until, entries.c.kind.in_((log.EXPERIENCE, log.MARKS))
    for until, body in connection.execute(
        select(entries.c.id, entries.c.body).where(*newer).order_by(entries.c.id)
    ):
        right += body.get("positive", ())
        if until > seen:
            unlearned += [*body.get("positive", ()), *body.get("negative", ())]

    def counted(images: list[int]) -> Ints:
        return np.bincount(np.array(images, int), minlength=size)[:size]

    return _Read(until, seen, read.right + counted(right), read.unlearned | (counted(unlearned) > 0))
