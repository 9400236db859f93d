"""Any number of vectors that lie as real ones do, and a simulated log over them."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import faiss
import numpy as np

from ostend.collection.searching import Hit
from ostend.evaluation.labelled import Labelled
from ostend.evaluation.users import PAGE, crowd

NOISE = 0.3  # the length of the noise, beside a blend's 1
BLOCK = 50_000


@dataclass(frozen=True)
class Blends:
    vectors: np.ndarray  # as plain neighbours compare them
    labels: np.ndarray
    keys: list[str]

    @cached_property
    def _rows(self) -> dict[str, int]:
        return {key: row for row, key in enumerate(self.keys)}

    def rows_of(self, hits: Iterable[Hit]) -> list[int]:
        return [self._rows[hit.key] for hit in hits]

    @classmethod
    def of(cls, real: Labelled, count: int, seed: int = 0) -> "Blends":
        """Each is a noisy mix of three real vectors of one class."""
        rng, order = np.random.default_rng(seed), np.argsort(real.labels, kind="stable")
        sizes = np.bincount(real.labels)
        labels = rng.integers(len(sizes), size=count)
        vectors = np.empty((count, real.vectors.shape[1]), np.float32)
        for at in range(0, count, BLOCK):
            own, block = labels[at : at + BLOCK, None], vectors[at : at + BLOCK]
            parents = order[(np.cumsum(sizes) - sizes)[own] + rng.integers(sizes[own], size=(len(own), 3))]
            shares = rng.dirichlet(np.ones(3), len(own)).astype(np.float32)
            block[:] = np.einsum("ij,ijk->ik", shares, real.vectors[parents])
            faiss.normalize_L2(block)
            block += rng.standard_normal(block.shape, np.float32) * np.float32(NOISE / block.shape[1] ** 0.5)
            faiss.normalize_L2(block)
        return cls(vectors, labels, list(map(str, range(count))))

    def faiss_index(self) -> faiss.Index:
        cells = 2 ** round(np.log2(2 * len(self.vectors) ** 0.5))
        index = faiss.index_factory(self.vectors.shape[1], f"IVF{cells},SQ8")
        index.cp.niter, index.cp.min_points_per_centroid = 8, 1
        index.train(self.vectors[: 30 * cells])
        index.add(self.vectors)
        return index

    def write_log(self, index: faiss.Index, count: int, seed: int, file: Path) -> Path:
        """Simulated users mark the two pages nearest a random query, with 5% of their marks wrong."""
        rng, users = np.random.default_rng(seed), crowd(0.05)
        queries = rng.integers(len(self.labels), size=count)
        _, pages = index.search(
            self.vectors[queries], 2 * PAGE + 1, params=faiss.SearchParametersIVF(nprobe=4)
        )
        with file.open("w") as lines:
            for query, page in zip(queries, pages, strict=True):
                shown, user = page[(page != query) & (page >= 0)], users[rng.integers(len(users))]
                right = user.judge(self.labels[shown] == self.labels[query], rng)
                positive, negative = ([self.keys[row] for row in shown[side]] for side in (right, ~right))
                marks = {"query": self.keys[query], "positive": positive, "negative": negative}
                print(json.dumps({"user": user.name} | marks), file=lines)
        return file
