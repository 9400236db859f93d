"""Questions for the whole collection: what has been marked so far decides what is worth asking."""

from collections.abc import Iterable

import numpy as np
from sqlalchemy import Connection, func, select

from ostend.arrays import Ints
from ostend.collection.base import key_list
from ostend.collection.inquiry import filtered
from ostend.collection.view import View
from ostend.search.questions import Asked, Coverage, for_collection
from ostend.storage.feedback.tallies import read_tally
from ostend.storage.library.keys import image_ids, keys_of
from ostend.storage.schema.models import rounds
from ostend.storage.tables.conditions import Where


def survey(
    connection: Connection, view: View, k: int, exclude: Iterable[str], where: Where | None
) -> tuple[str | None, Asked | None]:
    """The key to compare with, and the images to ask about."""
    index = filtered(connection, view, where)
    if index.size < 2:
        return None, None
    marks, size = read_tally(connection).marks, int(view.labels.ids[-1]) + 1
    seen = connection.scalar(select(func.max(rounds.c.seen))) or 0
    excluded = np.array(image_ids(connection, key_list(exclude, "exclude")), int)
    given = marks.images != marks.queries[marks.owners]

    def counted(images: Ints) -> Ints:
        return np.bincount(images, minlength=size)[:size]

    unlearned = marks.images[given & (marks.revisions > seen)[marks.owners]]
    coverage = Coverage(counted(marks.images[given & marks.right]), counted(np.r_[unlearned, excluded]) > 0)
    picked = for_collection(
        index, view.model, coverage, k, seed=int(marks.revisions.max(initial=0)) + len(excluded)
    )
    if picked is None:
        return None, None
    return keys_of(connection, [picked[0]])[picked[0]], picked[1]
