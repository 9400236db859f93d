"""A learner's view of the experience log."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ostend.arrays import Bools, Floats, Ints

NO_IMAGE = -1


@dataclass(frozen=True)
class Marked:
    """One experience, in image ids."""

    user: str
    query: int  # NO_IMAGE for a query from outside the collection
    positive: Sequence[int]
    negative: Sequence[int]
    id: int = 0
    revision: int = 0
    query_vector: Floats | None = None


@dataclass(frozen=True)
class Around:
    """The images nearest some experiences' queries. Finding them reads every row, so they are kept."""

    revisions: Ints = field(default_factory=lambda: np.empty(0, np.int64))  # (s,) ascending
    images: Ints = field(default_factory=lambda: np.empty((0, 0), np.int64))  # (s, t) padded with NO_IMAGE


@dataclass(frozen=True)
class Marks:
    """The experiences in log order, one row each, with their marks laid end to end.

    It holds only images that are in `Rows`, and nothing withdrawn. A query from the collection is the
    first of its experience's marks, as a positive. `ids` and `revisions` serve to tell what is new: a
    cold fit must depend on the marks and their order alone.
    """

    ids: Ints  # (e,) ascending
    revisions: Ints  # (e,) the last log entry that changed each; marks may arrive one at a time
    users: Ints  # (e,) indexes into user_names
    user_names: tuple[str, ...]
    queries: Ints  # (e,) image ids, or NO_IMAGE
    starts: Ints  # (e + 1,) experience i owns images[starts[i]:starts[i + 1]]
    images: Ints  # (m,)
    right: Bools  # (m,)
    query_vectors: Mapping[int, Floats] = field(default_factory=dict)  # of outside queries, by experience id
    around: Around = field(default_factory=Around)

    @classmethod
    def of(cls, experiences: Iterable[Marked]) -> "Marks":
        """Experiences that bring no id or revision are numbered from 1."""
        names: dict[str, int] = {}
        heads, images, right, starts, vectors = [], [], [], [0], {}
        for number, one in enumerate(experiences, 1):
            identity = one.id or number
            positive = [image for image in one.positive if image != one.query]
            negative = [image for image in one.negative if image != one.query]
            if one.query != NO_IMAGE:
                positive.insert(0, one.query)
            elif one.query_vector is not None:
                vectors[identity] = one.query_vector
            images += positive + negative
            right += [True] * len(positive) + [False] * len(negative)
            starts.append(len(images))
            user = names.setdefault(one.user, len(names))
            heads.append((identity, one.revision or identity, user, one.query))
        ids, revisions, users, queries = np.array(heads, np.int64).reshape(-1, 4).T
        marks = np.array(starts, np.int64), np.array(images, np.int64), np.array(right, bool)
        return cls(ids, revisions, users, tuple(names), queries, *marks, vectors)

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def owners(self) -> Ints:
        """(m,) the row of the experience that each mark belongs to."""
        return np.repeat(np.arange(len(self)), np.diff(self.starts))

    def with_own_users(self) -> "Marks":
        """Users numbered as they first appear, so that those who are left out leave no trace."""
        used, first, users = np.unique(self.users, return_index=True, return_inverse=True)
        order = np.argsort(first)
        return replace(
            self, users=np.argsort(order)[users], user_names=tuple(self.user_names[u] for u in used[order])
        )

    def select(self, chosen: Bools) -> "Marks":
        """The experiences for which `chosen` (e,) is true."""
        kept = chosen[self.owners]
        starts = np.r_[0, np.cumsum(np.diff(self.starts)[chosen])]
        heads = {name: getattr(self, name)[chosen] for name in ("ids", "revisions", "users", "queries")}
        return replace(self, **heads, starts=starts, images=self.images[kept], right=self.right[kept])


@dataclass(frozen=True)
class Ruling:
    """What curators, or imported labels, have settled about one concept. It outweighs any marks."""

    concept: int  # the stable id
    members: Ints  # images that are in it, and so in no other
    excluded: Ints  # images that are not in it
    examples: Ints  # its typical images when it was named or merged: in it, though nobody checked each
