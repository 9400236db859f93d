"""Rounds weights to integers, so that a layer's output changes as little as it can."""

from collections.abc import Iterable, Iterator

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFilter
from scipy import linalg

from ostend.arrays import Floats
from ostend.encoders.graph import INPUT

# Seven bits: without VNNI, x86 adds pairs of byte products in 16 bits, and eight would overflow.
_LARGEST_WEIGHT = 63
# High, because the pictures that give the moments are drawn, and real ones will differ.
_DAMPING = 0.3
_PANEL = 64


def quantised(weight: Floats, moments: Floats | None) -> tuple[NDArray[np.int8], Floats]:
    """Integer weights (inputs, outputs), and the step of each column.

    Given the inputs' second moments, each row's rounding error is made up for by the rows after it (GPTQ).
    """
    steps = np.maximum(np.abs(weight).max(axis=0) / _LARGEST_WEIGHT, np.finfo(np.float32).tiny)
    if moments is None:
        return np.round(weight / steps).astype(np.int8), steps
    # The strongest inputs go first, while most rows are left to make up for them.
    order = np.argsort(-moments.diagonal(), kind="stable")
    damped = moments[np.ix_(order, order)] + _DAMPING * moments.diagonal().mean() * np.eye(len(order))
    upper = linalg.cholesky(damped[::-1, ::-1], lower=True)[::-1, ::-1]
    carry = np.ascontiguousarray((upper / upper.diagonal()).T, np.float32)
    wanted = (weight / steps)[order].astype(np.float32)
    rounded, errors = np.empty(weight.shape, np.int8), np.empty_like(wanted)
    for start in range(0, len(order), _PANEL):
        owed = carry[start : start + _PANEL, :start] @ errors[:start]
        for row, earlier in enumerate(owed, start):
            target = wanted[row] + earlier + carry[row, start:row] @ errors[start:row]
            rounded[order[row]] = target.round().clip(-_LARGEST_WEIGHT, _LARGEST_WEIGHT)
            errors[row] = wanted[row] - rounded[order[row]]
    return rounded, steps


def second_moments(graph: bytes, inputs: Iterable[NDArray[np.uint8]]) -> list[Floats]:
    """For each output of the graph, the sum of x x^T over its rows and over the inputs."""
    session = onnxruntime.InferenceSession(graph, providers=["CPUExecutionProvider"])
    outputs = zip(*(session.run(None, {INPUT: values}) for values in inputs), strict=True)
    return [rows.T @ rows for rows in map(np.concatenate, outputs)]


def drawn_pictures(count: int, side: int) -> Iterator[Image.Image]:
    """Overlapping shapes of every size, contrast and sharpness: like photos, but from nobody's data set."""
    random = np.random.RandomState(0)
    for _ in range(count):
        ground, contrast = random.uniform(30, 220) + random.normal(0, 25, 3), 2 ** random.uniform(2.5, 6.5)
        image = Image.new("RGB", (side, side), tuple(ground.clip(0, 255).astype(int)))
        draw, shapes = ImageDraw.Draw(image), int(2 ** random.uniform(4, 11))
        for reach in np.sort(side / 2 / np.sqrt(random.uniform(1, shapes, shapes)))[::-1]:
            centre = random.uniform(0, side, 2)
            colour = ground + contrast * (random.normal() + random.normal(0, 0.4, 3))
            corners = centre + reach * random.normal(size=(random.randint(3, 6), 2))
            draw.polygon(corners.ravel().tolist(), tuple(colour.clip(0, 255).astype(int)))
        yield image.filter(ImageFilter.GaussianBlur(random.uniform(0, 1.6) ** 2))
