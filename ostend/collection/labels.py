"""Labels that a team has already, from a table or from folder names, as named concepts."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import compress

import numpy as np
from sqlalchemy import Connection, select

from ostend.arrays import find_sorted
from ostend.collection.deciding import Change, Deciding
from ostend.collection.entries import author, name_of
from ostend.collection.labelling import INFERRED, PREDICTED
from ostend.collection.tables import keyed_table
from ostend.errors import OstendError, some_of
from ostend.readers.feedback import checked_name
from ostend.readers.problems import BadFile, BadLine
from ostend.readers.tables import Table
from ostend.readers.text import FilePath
from ostend.readers.values import is_missing
from ostend.storage.bulk import lists_by_range, without_gc
from ostend.storage.feedback import log
from ostend.storage.feedback.decisions import LABELS, name_key, read_decisions
from ostend.storage.library.keys import keys_of
from ostend.storage.schema.library import PRESENT, keys, sources
from ostend.storage.store import new_concept_ids, next_generation
from ostend.storage.tables.conditions import Where
from ostend.storage.tables.filters import matching_images

LABEL_COLUMNS = "label", "class", "classname", "category", "concept", "labels"
CONCEPT_LIMIT = 20_000


@dataclass
class LabelReport:
    entry: int | None = None  # which `undo` takes; None if nothing changed
    labelled: int = 0
    concepts: int = 0  # that are new
    unchanged: int = 0  # images that had that label already
    overruled: list[str] = field(default_factory=list)  # a curator had decided otherwise, which stands
    conflicts: list[str] = field(default_factory=list)  # images that were given two labels, and got neither
    unmatched: list[BadLine] = field(default_factory=list)
    respelled: dict[str, str] = field(default_factory=dict)  # labels taken as another, but for letter case
    blank: dict[str, int] = field(default_factory=dict)  # rows with a word for no value, such as NA
    predictions: int = 0  # rows of an export that no person decided


class Labels(Deciding):
    @without_gc()
    def import_labels(
        self,
        path: FilePath,
        column: str | None = None,
        *,
        key_column: str | None = None,
        encoding: str = "utf-8-sig",
        by: str | None = None,
    ) -> LabelReport:
        """From a CSV or Parquet table with a key and a label in each row. An empty label says nothing."""
        with self.store.catalog.read() as connection:
            keyed = keyed_table(connection, path, key_column, encoding, LABEL_COLUMNS)
        table, report = keyed.table, LabelReport(unmatched=keyed.unmatched)
        names = table.columns[_label_column(table, column, keyed.key_column)]
        origins = table.columns.get(table.find(["origin"]) or "")
        pairs, bad = [], []
        says_nothing, checked = cache(_says_nothing), cache(partial(checked_name, what="the label"))
        for row, image in keyed.images.items():
            if origins and origins[row] in (PREDICTED, INFERRED):
                report.predictions += 1
            elif (name := names[row]) and says_nothing(name):
                report.blank[name] = report.blank.get(name, 0) + 1
            elif name:
                try:
                    pairs.append((image, checked(name)))
                except ValueError as error:
                    bad.append(BadLine(table.lines[row], str(error)))
        if bad:
            raise BadFile(table.path, bad)
        return self._label(pairs, report, by)

    @without_gc()
    def import_folder_labels(
        self, level: int | None = None, *, where: Where | None = None, by: str | None = None
    ) -> LabelReport:
        """An image's label is the name of its own folder, or of the one `level` below its source."""
        if level is not None and level < 0:
            raise OstendError("level counts folders from the source, which is 0.")

        @cache
        def label_of(folder: str) -> str | None:
            folders = folder.split("/")
            below = folders[1:] if folders[0] in roots else folders
            label = below[-1:] if level is None else below[level - 1 : level] if level else folders[:1]
            return name_of(label[0], "a folder's name") if label and label[0].strip() else None

        pairs = []
        with self.store.catalog.read() as connection:
            chosen = matching_images(connection, where or {})
            roots = set(connection.scalars(select(sources.c.name)))
            named = select(keys.c.image, keys.c.key).where(keys.c.state == PRESENT, keys.c.image.is_not(None))
            for ids, names in lists_by_range(connection, named, keys.c.image):
                wanted = find_sorted(chosen, np.array(ids, int))[0].tolist()
                for image, key in compress(zip(ids, names, strict=True), wanted):
                    if label := label_of(key.rpartition("/")[0]):
                        pairs.append((image, label))
        if not pairs:
            raise OstendError(
                "No image lies in such a subfolder. With --level 0, each source's name is the label."
            )
        return self._label(pairs, LabelReport(), by)

    def _label(self, pairs: list[tuple[int, str]], report: LabelReport, by: str | None) -> LabelReport:
        same = {name: name_key(name) for name in dict.fromkeys(name for _, name in pairs)}
        spellings = {key: name for name, key in reversed(same.items())}
        if len(spellings) > CONCEPT_LIMIT:
            raise OstendError(
                f"There are {len(spellings):,} different labels, such as {some_of(list(same))}, "
                f"and the limit is {CONCEPT_LIMIT:,}. Is that the right column?"
            )
        report.respelled = {name: spellings[key] for name, key in same.items() if name != spellings[key]}
        labels: dict[int, str] = {}
        conflicts = {image for image, name in pairs if labels.setdefault(image, same[name]) != same[name]}
        members: dict[str, list[int]] = defaultdict(list)
        for image in sorted(labels.keys() - conflicts):
            members[labels[image]].append(image)
        with self.store.catalog.write() as connection:
            report.conflicts = sorted(keys_of(connection, list(conflicts)).values())
            named = {spellings[key]: members[key] for key in sorted(members)}
            if changes := _changes(connection, named, report):
                (report.entry,) = log.append(
                    connection, [log.Entry(LABELS, author(by), {"changes": changes})]
                )
                next_generation(connection)
        return report


def _says_nothing(label: str) -> bool:
    """R writes NA where there is no label. "None" is a class in many data sets."""
    return is_missing(label) and label.casefold() != "none"


def _label_column(table: Table, given: str | None, key_column: str) -> str:
    if given is not None:
        return table.require([given])
    others = [name for name in table.columns if name != key_column]
    if len(others) == 1:
        return others[0]
    is_export = all(table.find([name]) for name in ("concept", "name"))
    return table.require(["name"] if is_export else LABEL_COLUMNS, "Name the labels' column with --column.")


def _changes(connection: Connection, members: dict[str, list[int]], report: LabelReport) -> list[Change]:
    decisions = read_decisions(connection)
    # A label whose concept has been renamed or merged since an earlier import still means that concept.
    imported = (
        change for e in decisions.entries.values() if e.kind == LABELS for change in e.body["changes"]
    )
    concepts = {name_key(c["name"]): decisions.current(c["concept"]) for c in imported if c.get("name")}
    concepts |= {key: named[0] for key, named in decisions.by_name.items()}
    changes, overruled = [], []
    for name, images in members.items():
        concept = concepts.get(name_key(name))
        fresh = []
        for image, now, entry in zip(images, *decisions.placed(np.array(images)).tolist(), strict=True):
            if now == concept:
                report.unchanged += 1
            elif (entry and decisions.entries[entry].kind != LABELS) or (
                image in decisions.excluded and decisions.is_excluded(image, concept or 0)
            ):
                overruled.append(image)
            else:
                fresh.append(image)
        if fresh:
            own = (
                {"concept": concept}
                if concept
                else {"concept": new_concept_ids(connection, 1)[0], "name": name}
            )
            changes.append(own | {"members": fresh})
            report.concepts += concept is None
            report.labelled += len(fresh)
    report.overruled = sorted(keys_of(connection, overruled).values())
    return changes
