"""The demo: simulated users mark a labelled folder, and the first page is compared before and after."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from ostend.arrays import Floats
from ostend.collection import Collection
from ostend.evaluation.labelled import Labelled
from ostend.evaluation.users import PAGE, crowd, simulated_log
from ostend.figures import QUERY, RIGHT, WRONG, Tile, sheet

if TYPE_CHECKING:
    from matplotlib.figure import Figure

NOISE = 0.05
MOST_QUERIES = 400


def write_digits(folder: Path) -> None:
    """The UCI handwritten digits (Alpaydin and Kaynak, 1998) that scikit-learn ships, one subfolder each."""
    from sklearn.datasets import load_digits

    digits = load_digits()
    for number, (ink, label) in enumerate(zip(digits.images, digits.target, strict=True)):
        file = folder / str(label) / f"{number:04}.png"
        if not file.exists():
            file.parent.mkdir(parents=True, exist_ok=True)
            paper = Image.fromarray(np.pad(255 - ink * 255 / 16, 1, constant_values=255).astype(np.uint8))
            paper.resize((80, 80), Image.Resampling.BICUBIC).save(file)


def write_simulated_log(data: Labelled, count: int, file: Path) -> None:
    with file.open("w", encoding="utf-8") as lines:
        for one in simulated_log(data.vectors, data.labels, count, crowd(NOISE)):
            positive, negative = ([data.keys[row] for row in rows] for rows in (one.positive, one.negative))
            line = {
                "user": one.user,
                "query": data.keys[one.query],
                "positive": positive,
                "negative": negative,
            }
            print(json.dumps(line), file=lines)


@dataclass(frozen=True)
class Comparison:
    queries: list[str]
    before: Floats  # each query's first-page precision with plain neighbours
    after: Floats


def compare(collection: Collection, data: Labelled) -> Comparison:
    classes = _classes(data)
    queries = [data.keys[row] for row in np.random.default_rng(1).permutation(len(data.keys))[:MOST_QUERIES]]

    def precision(query: str, learned: bool) -> float:
        return float(
            np.mean(
                [
                    classes.get(hit.key) == classes[query]
                    for hit in collection.search(query, PAGE, learned=learned)
                ]
            )
        )

    before, after = (np.array([precision(query, learned) for query in queries]) for learned in (False, True))
    return Comparison(queries, before, after)


def before_and_after(collection: Collection, data: Labelled, compared: Comparison) -> "Figure":
    """For the query whose two precisions are nearest the means, so that it is no lucky pick."""
    gaps = np.abs(compared.before - compared.before.mean()) + np.abs(compared.after - compared.after.mean())
    query, classes = compared.queries[gaps.argmin()], _classes(data)

    def page(title: str, learned: bool) -> tuple[str, list[Tile]]:
        keys = [hit.key for hit in collection.search(query, PAGE, learned=learned)]
        right = [classes.get(key) == classes[query] for key in keys]
        tiles = [
            Tile(collection.thumbnail(key), "right" if is_right else "wrong", RIGHT if is_right else WRONG)
            for key, is_right in zip(keys, right, strict=True)
        ]
        return f"{title}: {sum(right)} of {len(keys)} right", [
            Tile(collection.thumbnail(query), "query", QUERY),
            *tiles,
        ]

    return sheet([page("Before, plain neighbours", False), page("After simulated users' marks", True)])


def _classes(data: Labelled) -> dict[str, int]:
    return dict(zip(data.keys, data.labels.tolist(), strict=True))
