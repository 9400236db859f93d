"""Through `Collection`. The imports come first, so that all else meets the larger log and the concepts."""

import json
from itertools import count, cycle, islice
from pathlib import Path

from benchmarks.features.costs import Costs, after, once, repeated
from ostend import Collection

CONCEPTS = 1_000


def costs(c: Collection, scratch: Path) -> Costs:
    keys = c.keys()
    yield from _imports(c, keys, scratch)
    yield from _library(c, keys)
    yield from _log(c, keys)
    yield from _concepts(c, keys)
    yield "Export labels as CSV", once(lambda: c.export(scratch / "labels.csv"))
    yield "Export labels as Parquet", once(lambda: c.export(scratch / "labels.parquet"))
    yield "Export the log", once(lambda: c.export_log(scratch / "log.jsonl"))
    yield "Status", repeated(c.status)
    yield "Maintain", once(c.maintain)
    yield "Check", once(c.check)
    yield "Back up", once(lambda: c.backup(scratch / "backups"))


def _imports(c: Collection, keys: list[str], scratch: Path) -> Costs:
    marks, labels, table = scratch / "marks.jsonl", scratch / "classes.csv", scratch / "table.csv"
    known = c.experiences()
    with marks.open("w") as lines:
        for number, e in enumerate(islice(cycle(known), max(len(keys) // 10 - len(known), 1))):
            line = {"user": e.user, "query": e.query, "positive": e.positive, "negative": e.negative}
            print(json.dumps(line | {"time": number}), file=lines)
    del known
    yield "Import feedback, up to that log", once(lambda: c.import_feedback(marks))
    labels.write_text(
        "key,label\n" + "".join(f"{k},class {n % CONCEPTS}\n" for n, k in enumerate(keys[::10]))
    )
    yield "Import labels for a tenth", once(lambda: c.import_labels(labels))
    table.write_text("key,depth\n" + "".join(f"{key},{n % 997}\n" for n, key in enumerate(keys)))
    yield "Import a column", once(lambda: c.import_metadata(table))


def _library(c: Collection, keys: list[str]) -> Costs:
    some, numbers = keys[:: len(keys) // 100][:100], count()
    vectors, added = c.vectors(some), []

    def add() -> None:
        added.append([f"copy {next(numbers)}" for _ in vectors])
        c.add_vectors(added[-1], vectors)

    yield "`len`", repeated(lambda: len(c))
    yield "All keys", once(c.keys)
    yield "100 scattered vectors", repeated(lambda: c.vectors(some), 1)
    yield "Add 100 vectors", repeated(add)
    yield "Remove 100 images", repeated(lambda: c.remove(added.pop()))
    yield "Search", repeated(lambda: c.search(keys[0]))
    yield "Plain search", repeated(lambda: c.search(keys[0], learned=False))
    yield (
        "Search with a new filter",
        repeated(lambda: c.search(keys[0], where=f"site = {next(numbers) % 100}")),
    )
    yield "Search after an addition", after(add, lambda: c.search(keys[0]))
    yield "An image's label after an addition", after(add, lambda: c.labels(keys[1]))
    yield "A column's values", once(lambda: c.column_values("site"))


def _log(c: Collection, keys: list[str]) -> Costs:
    entries = []

    def record() -> None:
        entries.append(c.record("simulated", keys[0], keys[1:20], keys[20:40]))

    yield "Record an experience", repeated(record, 7)
    yield "Add a mark", repeated(lambda: c.mark(entries[0], keys[50]))
    yield "Undo", repeated(lambda: c.undo(entries.pop()))
    yield "Withdraw a user", after(record, lambda: c.withdraw("simulated"))
    yield "1,000 experiences", once(lambda: c.experiences(limit=1000))
    yield "Questions after an experience", after(record, c.questions, 1)
    yield "Contested after an experience", after(record, lambda: c.contested(limit=20))


def _concepts(c: Collection, keys: list[str]) -> Costs:
    largest, *others = (concept.id for concept in c.concepts())
    numbers = count(1)

    def rule() -> None:
        c.rule(keys[next(numbers)], largest)

    yield "Rule on an image", repeated(rule)
    yield "Name a concept", repeated(lambda: c.name_concept(largest, f"name {next(numbers)}"))
    yield "Merge two concepts", repeated(lambda: c.merge_concepts([largest, others.pop()]))
    yield "Split the largest", once(lambda: c.split_concept(largest))
    yield "Concepts after a ruling", after(rule, lambda: c.concepts(typical=4))
    yield "A concept's page after a ruling", after(rule, lambda: c.concept_images(largest, limit=120))
    yield "Outliers after a ruling", after(rule, lambda: c.outliers(limit=120))
    yield "Counts by a column", once(lambda: c.concept_counts("site"))
