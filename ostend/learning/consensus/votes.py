"""The log and the rulings as tables over the images that a fit works with."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import scipy.sparse as sp

from ostend.arrays import Floats, Ints, distinct, find_sorted, ranges
from ostend.learning.marks import NO_IMAGE, Marks, Ruling
from ostend.learning.ranking_score import PAGE, around_short, marks_given, query_vectors
from ostend.learning.rows import Partition, Rows

T = TypeVar("T")
WRONG, RIGHT, PASSED, QUERY = range(4)  # what an experience says of an image
# Log likelihood ratios. No number of marks reaches a member's, and hardly any an example's.
MEMBER, EXAMPLE = 1e6, 1e3


@dataclass(frozen=True)
class RowsAndQueries:
    """The collection's rows after the vectors of outside queries, each numbered minus its experience's id.

    An outside query is one more example of what its experience sought, and so is treated as an image.
    """

    rows: Rows
    queries: Partition

    @classmethod
    def of(cls, rows: Rows, marks: Marks) -> "RowsAndQueries":
        outside = marks.select(marks.queries == NO_IMAGE)
        known, vectors = query_vectors(outside, rows)
        return cls(rows, Partition(-outside.ids[known][::-1], vectors[::-1]))

    def map_chosen(self, step: Callable[..., T], ids: Ints, tables: Sequence[Any], *args: Any) -> list[T]:
        """As `Rows.map_chosen`."""
        cut = int(np.searchsorted(ids, 0))
        outside = step(Partition(ids[:cut], self.take(ids[:cut])), *(table[:cut] for table in tables), *args)
        return [outside, *self.rows.map_chosen(step, ids[cut:], [table[cut:] for table in tables], *args)]

    def take(self, ids: Ints) -> Floats:
        vectors = np.empty((len(ids), self.rows.width), np.float32)
        vectors[ids < 0] = self.queries.vectors[np.searchsorted(self.queries.ids, ids[ids < 0])]
        if (ids >= 0).any():
            vectors[ids >= 0] = self.rows.take(ids[ids >= 0])
        return vectors


@dataclass(frozen=True)
class Votes:
    """One vote for each mark, query and image passed over. Images are rows of `ids`."""

    ids: Ints  # (n,) ascending: outside queries, then every image that is voted on, ruled on or sampled
    owners: Ints  # (m,) experiences
    images: Ints  # (m,)
    says: Ints  # (m,) WRONG, RIGHT, PASSED or QUERY
    users: Ints  # (e,)
    user_count: int
    ruled: sp.csr_array  # (n, rulings) log likelihood ratios. Concept r is ruling r's.

    @classmethod
    def of(cls, marks: Marks, rulings: Sequence[Ruling], rows: RowsAndQueries, sample: Ints) -> "Votes":
        outside = rows.queries.ids
        passing, passed = _passed_over(marks, rows.rows)
        owners = np.r_[marks.owners, passing, np.searchsorted(marks.ids, -outside)]
        images = np.r_[marks.images, passed, outside]
        marked = np.where(marks.images == marks.queries[marks.owners], QUERY, marks.right)
        says = np.r_[marked, np.full(len(passed), PASSED), np.full(len(outside), QUERY)]
        settled = [side for one in rulings for side in (one.members, one.examples, one.excluded)]
        ruled_ids = np.concatenate([np.empty(0, np.int64), *settled]).astype(np.int64)
        ids = distinct(np.r_[images, ruled_ids, sample])
        side = np.repeat(np.arange(len(settled)), [len(some) for some in settled])
        ratios = np.array([MEMBER, EXAMPLE, -MEMBER])[side % 3]
        ruled = sp.csr_array((ratios, (np.searchsorted(ids, ruled_ids), side // 3)), (len(ids), len(rulings)))
        places = np.asarray(np.searchsorted(ids, images))
        return cls(ids, owners, places, says, marks.users, len(marks.user_names), ruled)

    @property
    def ruling_count(self) -> int:
        return int(self.ruled.shape[1])

    def weighed(self, weights: Floats) -> Floats:
        """(m,) each vote's log likelihood ratio, from the (users, 4) table of them."""
        return weights[self.users[self.owners], self.says]

    def table(self, values: Floats) -> sp.csr_array:
        """(e, n) with one value for each vote."""
        table = sp.csr_array((values, (self.owners, self.images)), (len(self.users), len(self.ids)))
        table.eliminate_zeros()
        return table

    def evidence(self, weights: Floats, sought: sp.csr_array) -> sp.csr_array:
        """(n, k) the log likelihood ratio, by the votes, of each image being in each concept."""
        return sp.csr_array(self.table(self.weighed(weights)).T @ sought)

    def digests(self, experiences: Ints) -> Ints:
        """(n,) a hash of the votes on each image, given the experiences' ids. It is 0 for none."""
        mixed = (experiences[self.owners] * 4 + self.says).astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
        mixed = (mixed ^ (mixed >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9) >> np.uint64(33)
        return np.bincount(self.images, mixed, len(self.ids)).astype(np.uint64).astype(np.uint32)

    def ruled_among(self, concepts: int) -> sp.csr_array:
        """`ruled` with a column for every concept."""
        return widened(self.ruled, concepts)


def _passed_over(marks: Marks, rows: Rows) -> tuple[Ints, Ints]:
    """As many of a query's nearest unmarked images as fill a page with its marks: experiences and ids."""
    owners, near = around_short(marks, rows)
    near = near[:, : PAGE + 1]
    owners, stride = np.broadcast_to(owners[:, None], near.shape), rows.ids[-1] + 1
    marked = marks.owners * stride + marks.images
    free = (near != NO_IMAGE) & ~np.isin(owners * stride + near, marked[np.isin(marks.owners, owners[:, 0])])
    free &= np.cumsum(free, axis=1) <= PAGE - marks_given(marks)[owners]
    return owners[free], near[free]


def widened(table: sp.csr_array, columns: int) -> sp.csr_array:
    return sp.csr_array((table.data, table.indices, table.indptr), (table.shape[0], columns))


def dense(table: sp.csr_array, rows: Ints, columns: Ints) -> Floats:
    """`table[rows][:, columns].toarray()` for columns that ascend, at a fraction of SciPy's fixed cost."""
    starts, ends = table.indptr[rows], table.indptr[rows + 1]
    entries, values = ranges(starts, ends), np.zeros((len(rows), len(columns)), np.float32)
    found, places = find_sorted(columns, table.indices[entries])
    values[np.repeat(np.arange(len(rows)), ends - starts)[found], places] = table.data[entries[found]]
    return values


def indicator(columns: Ints, count: int) -> sp.csr_array:
    """(len(columns), count) with a 1 in each row's column, or nothing where that is negative."""
    rows = np.flatnonzero(columns >= 0)
    return sp.csr_array((np.ones(len(rows)), (rows, columns[rows])), (len(columns), count))


def best_in_each(groups: Ints, values: Floats) -> Ints:
    """Where the highest value of each group stands, in the order of the groups. The first wins a tie."""
    highest = np.full(groups.max(initial=0) + 1, -np.inf)
    np.maximum.at(highest, groups, values)
    winners = np.flatnonzero(values == highest[groups])
    return winners[np.unique(groups[winners], return_index=True)[1]]
