"""Every feature but `learn`, through Python, the command line and HTTP, on collections of several sizes.

python -m benchmarks.features COLLECTION...

Each holds supplied vectors, a column `site`, a log and a learned model, as `benchmarks.scale` makes them.
They are changed: the log grows to one experience for ten images, and 1,000 labelled concepts are added.
"""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from benchmarks.features import command_line, over_http, python
from benchmarks.features.costs import Cost
from ostend import Collection

INTERFACES = {"Python": python.costs, "HTTP": over_http.costs, "Command": command_line.costs}


def print_costs(paths: Sequence[Path]) -> None:
    """As Markdown, ready for the docs."""
    rows: dict[tuple[str, str], list[Cost]] = {}
    header = ["Feature, in ms (first call / later ones)", "Through"]
    for path in paths:
        with Collection.open(path) as collection, tempfile.TemporaryDirectory() as scratch:
            images = len(collection)
            for interface, costs in INTERFACES.items():
                for feature, cost in costs(collection, Path(scratch)):
                    rows.setdefault((feature, interface), []).append(cost)
            experiences, concepts = collection.status().experiences, len(collection.concepts())
        header.append(f"{images:,} images, {experiences:,} experiences, {concepts:,} concepts")
    for line in header, ["---"] * len(header), *([*row, *map(str, costs)] for row, costs in rows.items()):
        print("|", " | ".join(line), "|", flush=True)
