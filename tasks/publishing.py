"""Turns an indexed model into a model version, with stable concept ids."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from sqlalchemy import Connection

from ostend.arrays import Ints
from ostend.learning.contract import NO_CONCEPT, Model
from ostend.learning.identity import Labels, inherit_ids
from ostend.learning.marks import Ruling
from ostend.storage.arrays import Arrays, Damaged
from ostend.storage.models.indexes import open_index
from ostend.storage.models.rounds import Basis
from ostend.storage.models.versions import Version, VersionFiles, add_version
from ostend.storage.store import new_concept_ids


@dataclass(frozen=True)
class Draft:
    """A version that is stored in Zarr, and not yet in the catalog."""

    model: Model
    files: VersionFiles
    inherited: Ints
    sizes: Ints

    def commit(self, connection: Connection, basis: Basis, candidate: str, reason: str) -> int:
        concepts = self.inherited.copy()
        new = np.flatnonzero(concepts == NO_CONCEPT)
        concepts[new[np.argsort(-self.sizes[new], kind="stable")]] = new_concept_ids(connection, len(new))
        described = concepts.tolist(), self.sizes.tolist(), _without_nan(self.model.summary())
        return add_version(connection, Version(basis, candidate, reason, *described, self.files))


def draft_version(
    arrays: Arrays, model: Model, files: VersionFiles, earlier: Version | None, rulings: Sequence[Ruling]
) -> Draft:
    new, known = _labels(arrays, files), None
    if earlier and earlier.files:
        with suppress(Damaged):  # learning anew is the remedy for a damaged index
            ids, concepts = _labels(arrays, earlier.files)
            known = ids, np.array([*earlier.concepts, NO_CONCEPT])[concepts]
    return Draft(model, files, inherit_ids(model.concept_count, new, known, rulings), _sizes(model, new))


def draft_with_same_concepts(arrays: Arrays, model: Model, files: VersionFiles, earlier: Version) -> Draft:
    return Draft(model, files, np.array(earlier.concepts, int), _sizes(model, _labels(arrays, files)))


def _sizes(model: Model, labels: Labels) -> Ints:
    return np.bincount(labels[1][labels[1] != NO_CONCEPT], minlength=model.concept_count)


def _labels(arrays: Arrays, files: VersionFiles) -> Labels:
    parts = [(block.ids, block.description.concepts[:, 0]) for block in open_index(arrays, files).blocks()]
    ids, concepts = map(np.concatenate, zip(*parts, strict=True))
    order = np.argsort(ids)
    return ids[order], concepts[order]


def _without_nan(facts: dict[str, Any]) -> Any:
    """PostgreSQL and browsers take only strict JSON."""
    return json.loads(json.dumps(facts), parse_constant=lambda _: None)
